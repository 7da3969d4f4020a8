"""Two detectors on the same labelled answers: how each figure changed, and whether chance explains it."""

import math
from typing import Any

import numpy as np

from lettucedetect.evaluation.labels import Evaluation, rows_behind
from lettucedetect.evaluation.summary import FEW, Z

_FEWEST = 5  # With fewer right or fewer wrong answers than this, no interval is believed.
_DECISIVE = ("auroc", "f1")


def gain_of(old: Evaluation, new: Evaluation, is_tuned: bool = False) -> dict[str, Any]:
    """Each figure's ``old`` and ``new`` value, ``change`` and paired 95% ``interval``, and a ``verdict``.

    The verdict is "worse", "better", "no clear change" or "too few rows". An undefined figure is None.

    Args:
        old: One detector's evaluation.
        new: The other's, of the same answers in the same order.
        is_tuned: The new threshold was chosen on these rows. That flatters F1, so only AUROC shows a gain.
    """
    # Resampling is seeded, so both sides draw the same answers.
    resamples = list(zip(old.resamples(), new.resamples(), strict=True))
    before, after = old.figures(), new.figures()
    gain: dict[str, Any] = {"rows": len(new.rows), "hallucinated": new.hallucinated}
    for level in after:
        gain[level] = {}
        old_rows, new_rows = rows_behind(old.table, level), rows_behind(new.table, level)
        for name, value in after[level].items():
            change = value - before[level][name]
            figure: dict[str, Any] = {"old": _defined(before[level][name]), "new": _defined(value)}
            figure |= {"change": _defined(change), "interval": None}
            if not math.isnan(change):
                changes = [second[level][name] - first[level][name] for first, second in resamples]
                figure["interval"] = _interval(change, changes, min(old_rows[name], new_rows[name]))
            gain[level][name] = figure
    return gain | {"verdict": _verdict(gain["example"], new.rarer_kind, is_tuned)}


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else value


def _interval(change: float, resampled: list[float], rows: int) -> list[float]:
    """If two detectors agree on a few rows, so do all resamples. Agresti and Min's margin then widens it."""
    low, high = np.nanpercentile([change, *resampled], [2.5, 97.5]).tolist()
    margin = Z / (rows + 2)
    return [max(-1.0, min(low, change - margin)), min(1.0, max(high, change + margin))]


def _verdict(figures: dict[str, Any], rarer_kind: int, is_tuned: bool) -> str:
    if rarer_kind < _FEWEST:
        return "too few rows"
    if any(figures[name]["interval"][1] < 0 for name in _DECISIVE):
        return "worse"
    if any(figures[name]["interval"][0] > 0 for name in (("auroc",) if is_tuned else _DECISIVE)):
        return "better"
    return "too few rows" if rarer_kind < FEW else "no clear change"
