"""Lay out the whole run in advance: which rows, with which labels, make up each step."""

import hashlib
import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lettucedetect.detectors.chunking import Chunker
from lettucedetect.engine.batching import group_by_length
from lettucedetect.engine.rows import Row
from lettucedetect.engine.trees import families, trees_of
from lettucedetect.training.pairs import Judged, Pair

SOMEWHERE = -100  # Marks every token of an answer that is unsupported at some unknown place.

_OPENING = 0.15  # This share of a run with synthetic pairs has only those: matching is learnt first.
_DISTANT = 0.55
_GAPS = (64, 1200)  # From just out of a local layer's reach to the length of a long context.
_PACKED_TOKENS = 600  # The answers that share one reading have about this many, or as many as their passages.


class Labelled(NamedTuple):
    """A row, and for each of its kept tokens 1 if it overlaps a span, else 0, or `SOMEWHERE`."""

    row: Row
    labels: NDArray[np.int64]


Unit = list[Labelled]  # Rows that stay in one batch: what twins have in common then cancels in its gradient.
Step = list[list[Labelled]]  # Two batches, each of rows of like length.


def label(units: Sequence[Sequence[Pair]], chunker: Chunker) -> tuple[list[Unit], list[Pair]]:
    """Encode as inference does. Pairs that are too long come back apart: a cut could take their evidence."""
    encoder, too_long = chunker.encoder, []
    pairs = [(at, pair) for at, unit in enumerate(units) for pair in unit]
    prompts = encoder.ids([chunker.formatter.prompt(pair.example.source) for _, pair in pairs])
    questions = encoder.ids([chunker.formatter.question(pair.example.source) for _, pair in pairs])
    answers = encoder.tokens([pair.example.answer for _, pair in pairs])
    found: dict[int, Unit] = {}
    for (at, pair), prompt, question, (ids, offsets) in zip(pairs, prompts, questions, answers, strict=True):
        row = encoder.pair(prompt, ids, range(len(ids) + len(encoder.closing)), question)
        labels = np.zeros(len(row.keep), np.int64)
        for start, end in pair.spans:
            labels[: len(ids)] |= (offsets[:, 0] < end) & (start < offsets[:, 1])
        if len(row) <= chunker.max_length:
            found.setdefault(at, []).append(
                Labelled(row, labels * (SOMEWHERE if isinstance(pair, Judged) else 1))
            )
        else:
            too_long.append(pair)
    return list(found.values()), too_long


def packed(units: list[Unit]) -> list[Unit]:
    """Join rows that have the same passages, so that one reading of those serves them all."""
    rows = [labelled for unit in units for labelled in unit]
    packs: list[Unit] = []
    for family in families([row for row, _ in rows]):
        room = 0
        for index in family:
            row = rows[index].row
            if room <= 0:
                packs.append([])
                room = max(row.breaks[0], _PACKED_TOKENS)
            packs[-1].append(rows[index])
            room -= len(row.keep)
    return packs


def distanced(units: list[Unit], rng: random.Random, longest: float = math.inf) -> list[Unit]:
    """Put some short pairs' evidence far away, at no cost.

    ModernBERT's local layers would otherwise learn the comparing, and they can't see a real context.
    Evidence of more than ``longest`` tokens stays where it is.
    """

    moved = []
    for unit in units:
        if unit[0].row.breaks[0] <= longest and rng.random() < _DISTANT:
            gap = rng.randint(*_GAPS)
            unit = [Labelled(replace(row, gap=gap), labels) for row, labels in unit]
        moved.append(unit)
    return moved


def plan(
    files: Sequence[tuple[list[Unit], float]],
    synthetic: list[Unit],
    epochs: int,
    tokens: int,
    rng: random.Random,
    read_once: bool = False,
) -> list[Step]:
    """Steps of about ``tokens`` tokens. A file's rows come ``epochs`` x weight times, and made ones once."""
    made = _steps(synthetic, tokens, rng, read_once)
    passes = [_passes(units, weight, epochs, rng) for units, weight in files]
    given = []
    for epoch in zip(*passes, strict=True):
        given += _steps([*chain(*epoch)], tokens, rng, read_once)
    timed = [(at / len(made), step) for at, step in enumerate(made)]
    timed += [(_OPENING + (1 - _OPENING) * (at + 1) / len(given), step) for at, step in enumerate(given)]
    return [step for _, step in sorted(timed, key=lambda entry: entry[0])]


def _passes(units: list[Unit], weight: float, epochs: int, rng: random.Random) -> list[list[Unit]]:
    """A file's rows for each epoch. None comes again before all have come."""
    order = cycle(units if weight == 1 else rng.sample(units, len(units)))
    return [list(islice(order, math.ceil(weight * len(units)))) for _ in range(epochs)]


def digest(steps: list[Step]) -> str:
    found = hashlib.sha256()
    for row, labels in (labelled for step in steps for batch in step for labelled in batch):
        found.update(row.ids.tobytes() + labels.tobytes())
    return found.hexdigest()


def size(batch: list[Labelled], read_once: bool = False) -> int:
    """How many tokens the model reads for these rows."""
    if read_once:
        return sum(tree.unread_tokens for tree in trees_of([row for row, _ in batch]))
    return sum(len(row) for row, _ in batch)


def _steps(units: list[Unit], tokens: int, rng: random.Random, read_once: bool) -> list[Step]:
    """Pair batches of equal size, so that two cores can take one each and finish together."""
    units = rng.sample(units, len(units))
    groups = group_by_length([size(unit, read_once) for unit in units], len(units), tokens // 2)
    batches = sorted(
        ([row for at in group for row in units[at]] for group in groups),
        key=lambda batch: size(batch, read_once) * rng.uniform(1, 1.05),
    )
    steps = [batches[at : at + 2] for at in range(0, len(batches), 2)]
    return rng.sample(steps, len(steps))
