"""The least that a detector's figures may be, and how a run falls short of that."""

from collections.abc import Mapping
from typing import Any

from lettucedetect import checks

# Each name that a floor can have, and the level and figure that it means.
_FIGURES = {name: ("example", name) for name in ("auroc", "f1", "precision", "recall")}
_FIGURES |= {f"span_{name}": ("span", name) for name in ("f1", "precision", "recall")}


def checked_floors(floors: Mapping[str, float]) -> dict[str, float]:
    """Return the floors under their usual names, or raise if one names no figure or is not from 0 to 1."""
    checked = {}
    for name, floor in floors.items():
        figure = checks.one_of("the figure", str(name).strip().lower().replace("-", "_"), _FIGURES)
        checked[figure] = checks.probability(f"the least {figure}", floor)
    return checked


def failures(figures: Mapping[str, Any], floors: Mapping[str, float]) -> list[str]:
    """Each reason why the gate is not passed. An undefined figure is one, and so is a row with an error."""
    reasons = []
    for name, floor in floors.items():
        level, figure = _FIGURES[name]
        value = figures[level][figure]
        if value is None:
            reasons.append(f"{name} is undefined on these rows, and must be at least {floor:g}")
        elif value < floor:
            reasons.append(f"{name} is {value:g}, which is under {floor:g}")
    if figures["errors"]:
        reasons.append(f"{figures['errors']:,} of the rows could not be measured")
    return reasons
