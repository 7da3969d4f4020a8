"""What each threshold would give on labelled answers, from their saved scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lettucedetect.evaluation.labels import Evaluation

Floats = NDArray[np.float64]


class Curve(NamedTuple):
    """The precision and recall of each cut, from the strictest down.

    Any threshold between ``below`` and ``lowest`` makes that cut.
    """

    lowest: Floats
    below: Floats
    precision: Floats
    recall: Floats


def curve_of(evaluation: Evaluation) -> Curve:
    """Work out the curve. An answer is flagged when it scores above the threshold, so at 0 it never is."""
    gold, _, scores = evaluation.table[:, :3].T
    can_be_flagged = scores > 0
    negated, cuts = np.unique(-scores[can_be_flagged], return_inverse=True)
    lowest = -negated
    hits = np.bincount(cuts, gold[can_be_flagged], len(lowest)).cumsum()
    flagged = np.bincount(cuts, minlength=len(lowest)).cumsum()
    return Curve(lowest, np.append(lowest, 0)[1:], hits / flagged, hits / max(gold.sum(), 1))


def suggest(evaluation: Evaluation, precision: float | None, recall: float | None) -> float | None:
    """The threshold with the most recall at that precision, or the most precision at that recall.

    It is None if no threshold reaches them, and otherwise has as few digits as make the cut.
    """
    curve = curve_of(evaluation)
    reached = (curve.precision >= (precision or 0)) & (curve.recall >= (recall or 0)) & (curve.recall > 0)
    if not reached.any():
        return None
    aim, tiebreak = (curve.precision, curve.recall) if precision is None else (curve.recall, curve.precision)
    best = max(np.flatnonzero(reached), key=lambda at: (aim[at], tiebreak[at]))
    low, high = float(curve.below[best]), float(curve.lowest[best])
    for digits in range(2, 18):
        threshold = round((low + high) / 2, digits)
        if low < threshold < high:
            return threshold
    return low


def figures_at(evaluation: Evaluation, threshold: float) -> dict[str, Any]:
    """The example-level figures at a threshold, their intervals and the number of answers flagged."""
    moved = evaluation.at(threshold)
    figures, flagged = moved.to_json(), sum(is_flagged for _, is_flagged, *_ in moved.rows)
    return {**figures["example"], "intervals": figures["intervals"]["example"], "flagged": flagged}
