"""Whether paired answers got worse by more than chance, judged by their flags and by their scores."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lettucedetect.evaluation.summary import Z

_LEVEL = 0.02  # The flags' interval has 2.5% on each side, so the two tests together stay under 5%.
_LEAST_MEAN_CHANGE = 0.01  # Over thousands of rows, a drift that matters to nobody is still no chance.
_SUREST = 0.001  # Scores are kept this far from 0 and 1, whose odds are infinite.
_STEP = 0.1  # Changes in log odds are counted in these steps, so a model's rounding counts as none.
_EXACT_UP_TO = 300


def paired_interval(worse: int, better: int, rows: int) -> tuple[float, float]:
    """Agresti and Min's interval (2005). Half a row more in each of the four cells suits it to few rows."""
    net = worse - better
    rows += 2
    margin = Z * math.sqrt(worse + better + 1 - net**2 / rows)
    return max(-1.0, (net - margin) / rows), min(1.0, (net + margin) / rows)


def p_value_of_rise(old_scores: ArrayLike, new_scores: ArrayLike) -> float:
    """The chance of so large a rise, if each pair's two scores could as well be swapped.

    This is the one-sided paired permutation test, on the sum of the changes in log odds.
    """
    steps = np.rint((_log_odds(new_scores) - _log_odds(old_scores)) / _STEP).astype(int)
    sizes = np.abs(steps[steps != 0])
    if len(sizes) > _EXACT_UP_TO:
        return NormalDist().cdf(-steps.sum() / math.sqrt(np.square(sizes).sum()))
    chances = np.zeros(sizes.sum() + 1)  # The chance of each total of the changes that are rises.
    chances[0] = 1
    for size in sizes:
        chances = (chances + np.roll(chances, size)) / 2
    return min(1.0, float(chances[steps[steps > 0].sum() :].sum()))


def _log_odds(scores: ArrayLike) -> NDArray[np.float64]:
    clipped = np.clip(np.asarray(scores, float), _SUREST, 1 - _SUREST)
    return np.log(clipped / (1 - clipped))


def verdict_on(
    interval: tuple[float, float], old_scores: Sequence[float], new_scores: Sequence[float]
) -> str:
    """Say "worse", "better" or "no clear change". The flags' interval decides if it can, else the scores."""
    if interval[0] > 0:
        return "worse"
    if interval[1] < 0:
        return "better"
    if _rose(old_scores, new_scores):
        return "worse"
    return "better" if _rose(new_scores, old_scores) else "no clear change"


def _rose(before: Sequence[float], after: Sequence[float]) -> bool:
    return fmean(after) - fmean(before) >= _LEAST_MEAN_CHANGE and p_value_of_rise(before, after) <= _LEVEL
