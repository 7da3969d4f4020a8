"""What each threshold would give on labelled answers, from their saved scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lettucedetect.evaluation.labels import Evaluation
from lettucedetect.schema import Json

Floats = NDArray[np.float64]


class Curve(NamedTuple):
    """From the strictest cut down. Any threshold between ``below`` and ``lowest`` makes that cut."""

    lowest: Floats
    below: Floats
    precision: Floats
    recall: Floats


def curve_of(evaluation: Evaluation) -> Curve:
    """An answer is flagged when its score is above the threshold, so a score of 0 never is."""
    gold, _, scores = evaluation.table[:, :3].T
    distinct, places = np.unique(-scores[scores > 0], return_inverse=True)
    hits, flagged = (np.bincount(places, own, len(distinct)).cumsum() for own in (gold[scores > 0], None))
    return Curve(-distinct, np.append(-distinct, 0)[1:], hits / flagged, hits / max(gold.sum(), 1))


def suggest(evaluation: Evaluation, precision: float | None, recall: float | None) -> float | None:
    """The most recall at that precision, or the most precision at that recall. None if none reaches them."""
    curve = curve_of(evaluation)
    reached = (curve.precision >= (precision or 0)) & (curve.recall >= (recall or 0)) & (curve.recall > 0)
    if not reached.any():
        return None
    aims = (curve.precision, curve.recall) if precision is None else (curve.recall, curve.precision)
    best = max(np.flatnonzero(reached), key=lambda at: (aims[0][at], aims[1][at]))
    low, high = float(curve.below[best]), float(curve.lowest[best])
    rounded = (round((low + high) / 2, digits) for digits in range(2, 18))
    return next((threshold for threshold in rounded if low < threshold < high), low)


def figures_at(evaluation: Evaluation, threshold: float) -> Json:
    """The example-level figures, their intervals and the number of answers flagged."""
    rows = [(gold, score > threshold, score, *rest) for gold, _, score, *rest in evaluation.rows]
    found = Evaluation(rows).to_json()
    return {
        **found["example"],
        "intervals": found["intervals"]["example"],
        "flagged": sum(r[1] for r in rows),
    }
