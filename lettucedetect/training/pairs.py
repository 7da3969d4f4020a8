"""Labelled pairs, the passages behind them, and a split that keeps each source on one side."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from lettucedetect.inputs import Example

_PASSAGE_CHARS = 200  # A prompt's line of this length is evidence rather than a question or an instruction.


class Pair(NamedTuple):
    """An example, the (start, end) of its unsupported spans, its source's name and its row in the file."""

    example: Example
    spans: list[tuple[int, int]]
    group: str | None = None
    row: int = -1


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


def hold_out(pairs: Sequence[Pair], share: float, rng: random.Random) -> tuple[list[Pair], list[Pair]]:
    """Split into training and validation pairs, by whole sources, with spans on both sides."""
    sources = _sources(pairs)
    rng.shuffle(sources)
    flagged = [rows for rows in sources if any(pairs[row].spans for row in rows)]
    if len(flagged) < 2:
        raise ValueError(
            f"training needs labelled spans in two sources, one of them for validation, but {len(flagged)} "
            f"of the {len(sources)} found have any. Rows that share a passage are one source, "
            "unless group_by=... names the column that tells sources apart"
        )
    wanted, kept = share * len(pairs), max(flagged, key=len)
    flagged.remove(kept)
    smallest = min(flagged, key=len)
    held = set(next((rows for rows in flagged if len(rows) <= wanted), smallest))
    for rows in sources:
        if rows is not kept and len(held) + len(rows) / 2 <= wanted:
            held.update(rows)
    return [pair for row, pair in enumerate(pairs) if row not in held], [pairs[row] for row in sorted(held)]


def _sources(pairs: Sequence[Pair]) -> list[list[int]]:
    """Row numbers, joined by equal evidence, and by an equal group or else a shared passage."""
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
            links.append(("group", pair.group))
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
