"""Labelled pairs, the passages behind them, and a split that keeps each source on one side."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lettucedetect.inputs import Example
from lettucedetect.wording import option

_PASSAGE_CHARS = 200  # A prompt's line of this length is evidence rather than a question or an instruction.


class Pair(NamedTuple):
    """An example, the (start, end) of its unsupported spans, its source's name and its row in the file."""

    example: Example
    spans: list[tuple[int, int]]
    group: str | None = None
    row: int = -1


class Judged(Pair):
    """A pair with a verdict on its whole answer. If that is unsupported, nobody said where."""


def passages_of(pairs: Sequence[Pair]) -> list[list[str]]:
    """Each pair's passages. Those of a finished prompt are its lines, less those that most prompts have."""
    sources = [pair.example.source for pair in pairs]
    prompts = {source for source in sources if isinstance(source, str)}
    uses = Counter(line for prompt in prompts for line in set(prompt.splitlines()))
    most = max(len(prompts) / 2, 2)
    found = [
        [line for line in source.splitlines() if uses[line] <= most]
        if isinstance(source, str)
        else source.passages
        for source in sources
    ]
    return [[passage for passage in passages if passage.strip()] for passages in found]


def hold_out(
    files: Sequence[Sequence[Pair]], shares: Sequence[float], rng: random.Random
) -> tuple[list[list[Pair]], list[list[Pair]]]:
    """Each file's training and validation pairs. A source stays whole, and both sides get spans."""
    pairs = [pair for file in files for pair in file]
    owners = [at for at, file in enumerate(files) for _ in file]
    sources = _sources(pairs, owners)
    rng.shuffle(sources)
    held = {row for rows in sources if any(shares[owners[row]] == 1 for row in rows) for row in rows}
    flagged = [rows for rows in sources if any(pairs[row].spans for row in rows)]
    free = [rows for rows in flagged if rows[0] not in held]
    if len(flagged) < 2 or not free:
        remark = ", and all are held out" if len(flagged) > 1 else ""
        raise ValueError(
            f"training needs labelled spans in two sources, one of them for validation, but {len(flagged)} "
            f"of the {len(sources)} found have any{remark}. Rows that share a passage are one source, "
            f"unless {option('group_by=...')} names the column that tells sources apart"
        )
    kept = max(free, key=len)
    if len(free) == len(flagged):
        free.remove(kept)
        wanted = sum(share * len(file) for share, file in zip(shares, files, strict=True))
        smallest = min(free, key=len)
        held.update(next((rows for rows in free if len(rows) <= wanted), smallest))
    for at, (file, share) in enumerate(zip(files, shares, strict=True)):
        taken = sum(owners[row] == at for row in held)
        for rows in sources:
            added = sum(owners[row] == at and row not in held for row in rows)
            if added and rows is not kept and taken + added / 2 <= share * len(file):
                held.update(rows)
                taken += added
    sides: list[list[list[Pair]]] = [[[] for _ in files] for _ in range(2)]
    for row, pair in enumerate(pairs):
        sides[row in held][owners[row]].append(pair)
    return sides[0], sides[1]


def _sources(pairs: Sequence[Pair], owners: Sequence[int]) -> list[list[int]]:
    """Row numbers, joined by equal evidence, and by an equal group in one file or else a shared passage."""
    leaders = list(range(len(pairs)))

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    first: dict[Hashable, int] = {}
    for row, (pair, passages) in enumerate(zip(pairs, passages_of(pairs), strict=True)):
        links: list[Hashable] = [pair.example.evidence]
        if pair.group is not None:
            links.append((owners[row], pair.group))
        elif isinstance(pair.example.source, str):
            size = min(max(map(len, passages), default=0), _PASSAGE_CHARS)
            links += [passage for passage in passages if len(passage) >= size]
        else:
            links += passages
        for link in links:
            leaders[leader(row)] = leader(first.setdefault(link, row))
    sources: dict[int, list[int]] = {}
    for row in range(len(pairs)):
        sources.setdefault(leader(row), []).append(row)
    return list(sources.values())
