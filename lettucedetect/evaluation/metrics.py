"""Metrics as pure functions of gold and predicted spans, each a (start, end) pair."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Ranges = Iterable[tuple[int, int]]


class Overlap(NamedTuple):
    """How many things, be they characters or answers, are in both sets and in each."""

    both: float
    predicted: float
    gold: float

    def scores(self, undefined: float = 0.0) -> dict[str, float]:
        """Precision, recall and F1. One that has nothing to count is ``undefined``."""
        return {
            "precision": share(self.both, self.predicted, undefined),
            "recall": share(self.both, self.gold, undefined),
            "f1": share(2 * self.both, self.predicted + self.gold, undefined),
        }


def share(part: float, whole: float, undefined: float) -> float:
    """The part over the whole, or ``undefined`` if there is no whole."""
    return float(part / whole) if whole else undefined


def character_overlap(gold: Ranges, predicted: Ranges) -> Overlap:
    """Count one answer's characters. One under two spans counts once."""
    marked, flagged = _characters_in(gold), _characters_in(predicted)
    return Overlap(len(marked & flagged), len(flagged), len(marked))


def _characters_in(spans: Ranges) -> set[int]:
    return {at for start, end in spans for at in range(start, end)}


def span_scores(overlaps: Sequence[Overlap] | ArrayLike) -> dict[str, float]:
    """Character-level scores, with the characters summed over all answers."""
    return Overlap(*np.reshape(overlaps, (-1, 3)).sum(axis=0)).scores()


def example_scores(gold: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Answer-level scores, from one truth value an answer."""
    gold, predicted = np.asarray(gold, bool), np.asarray(predicted, bool)
    return Overlap(int((gold & predicted).sum()), int(predicted.sum()), int(gold.sum())).scores()


def auroc(gold: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive outscores a negative, ties counting half. NaN without both kinds."""
    gold, scores = np.asarray(gold, bool), np.asarray(scores, float)
    positive, negative = scores[gold], np.sort(scores[~gold])
    if not len(positive) or not len(negative):
        return float("nan")
    beaten = np.searchsorted(negative, positive, "left") + np.searchsorted(negative, positive, "right")
    return float(beaten.sum() / (2 * len(positive) * len(negative)))
