"""Lay out the whole run in advance: which rows, with which labels, make up each step."""

import hashlib
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lettucedetect.detectors.chunking import Chunker
from lettucedetect.engine.batching import group_by_length
from lettucedetect.engine.rows import Row
from lettucedetect.training.pairs import Pair

_OPENING = 0.15  # This share of a run with synthetic pairs has only those: matching is learnt first.


class Labelled(NamedTuple):
    """A row, and 1 for each of its kept tokens that overlaps a span, else 0."""

    row: Row
    labels: NDArray[np.int64]


Step = list[list[Labelled]]  # Two batches, each of rows of like length.


def label(pairs: Sequence[Pair], chunker: Chunker) -> tuple[list[Labelled], list[Pair]]:
    """Encode as inference does. Pairs that are too long come back apart: a cut could take their evidence."""
    encoder, found, too_long = chunker.encoder, [], []
    prompts = encoder.ids([chunker.formatter.prompt(pair.example.source) for pair in pairs])
    answers = encoder.tokens([pair.example.answer for pair in pairs])
    for pair, prompt, (ids, offsets) in zip(pairs, prompts, answers, strict=True):
        row = encoder.pair(prompt, ids, range(len(ids) + len(encoder.closing)))
        labels = np.zeros(len(row.keep), np.int64)
        for start, end in pair.spans:
            labels[: len(ids)] |= (offsets[:, 0] < end) & (start < offsets[:, 1])
        if len(row) <= chunker.max_length:
            found.append(Labelled(row, labels))
        else:
            too_long.append(pair)
    return found, too_long


def plan(
    real: list[Labelled], synthetic: list[Labelled], epochs: int, tokens: int, rng: random.Random
) -> list[Step]:
    """Each real row ``epochs`` times, and each synthetic one once, in steps of about ``tokens`` tokens."""
    made = _steps(synthetic, tokens, rng)
    given = [step for _ in range(epochs) for step in _steps(real, tokens, rng)]
    timed = [(at / len(made), step) for at, step in enumerate(made)]
    timed += [(_OPENING + (1 - _OPENING) * (at + 1) / len(given), step) for at, step in enumerate(given)]
    return [step for _, step in sorted(timed, key=lambda entry: entry[0])]


def digest(steps: list[Step]) -> str:
    found = hashlib.sha256()
    for row, labels in (labelled for step in steps for batch in step for labelled in batch):
        found.update(row.ids.tobytes() + labels.tobytes())
    return found.hexdigest()


def size(batch: list[Labelled]) -> int:
    return sum(len(row) for row, _ in batch)


def _steps(rows: list[Labelled], tokens: int, rng: random.Random) -> list[Step]:
    """Pair batches of equal size, so that two cores can take one each and finish together."""
    rows = rng.sample(rows, len(rows))
    groups = group_by_length([len(row) for row, _ in rows], len(rows), tokens // 2)
    batches = sorted(
        ([rows[at] for at in group] for group in groups), key=lambda batch: size(batch) * rng.uniform(1, 1.05)
    )
    steps = [batches[at : at + 2] for at in range(0, len(batches), 2)]
    return rng.sample(steps, len(steps))
