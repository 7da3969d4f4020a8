"""Whether a result is the figure that an answer states, and how likely that is to be a coincidence."""

import math
from dataclasses import replace

from lettucedetect.rules import offsets, units
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import Operand

_NEARBY = {
    "date": 15,
    "month": 6,
    "year": 5,
    "time": 120,
    "weekday": 7,
    "monthday": 15,
}  # In each kind's unit.
_GRID = {"time": 10}  # Times are mostly given to ten minutes, and other points in time to one unit.
_ROUNDING = 0.02  # The most that rounding may change a value, as a share of it.
_ROUGH_ROUNDING = 0.06  # The same after a word such as "about".
_ROUGH_ERROR = 0.08  # A figure after such a word is wrong only if it is further off than this.
_CUSTOMARY_ERROR = 0.05  # Recipes and labels give 400°F as 200°C.
_PLAINLY_ROUNDED = 1.6  # Only a working that costs no more may have been rounded with no such word.
_MISTAKE = {"date": 92, "month": 12, "time": 180, "weekday": 7, "monthday": 15}  # How far off a slip can be.


def is_conversion(source: Figure, target: Figure) -> bool:
    """Return whether a figure is another in a different unit, on the other clock, or as its weekday."""
    if target.kind == "time":
        is_other_clock = {source.unit, target.unit} == {"12-hour", "24-hour"}
        return is_other_clock and source.value == target.value and not 60 <= target.value < 13 * 60
    if target.kind in MOMENTS:
        return target.kind == "weekday" and source.kind == "date" and offsets.gap(target, source) == 0
    if source.kind == target.kind == "money":
        return math.isclose(source.value, target.value) and min(source.scale, target.scale) < 1
    if source.kind != target.kind or source.kind == "count" or source.unit == target.unit:
        return False
    values = [source.value_like(target)]
    if source.kind == "data":
        values.append(units.converted_in_binary(source.value, source.unit, target.unit))
    may_round = source.kind != "duration" or target.is_rough
    return any(value is not None and _rounds_to(value, target, may_round) for value in values)


def gives(result: Operand, target: Figure) -> bool:
    """Return whether a result is the target, as far as the target is written out."""
    if target.kind in MOMENTS:
        return offsets.gap(target, result.figure) == 0
    value = _value_for(result, target)
    if value is None:
        return False
    may_round = target.precision < 1 or target.kind == "share" or target.is_rough
    return _rounds_to(value, target, may_round)


def may_give(result: Operand, target: Figure) -> bool:
    """Return whether a result could be the target, if that is rounded freely or counts both end days."""
    figure = result.figure
    if target.kind in MOMENTS:
        if target.kind == "date" and figure.kind == "date" and result.steps and figure.unit != "workday":
            # With no year, the result may be of any year. The last day of a period is the one before its end.
            stated = replace(target, is_partial=target.is_partial or figure.is_partial)
            return 0 in (offsets.gap(stated, replace(figure, value=figure.value - n)) for n in (0, 1))
        return gives(result, target)
    value = _value_for(result, target)
    if value is None:
        return False
    if figure.unit == "day" and all(used.kind in MOMENTS for used in result.inputs):
        value = value + 1 if target.value > value and "night" not in target.text else value
    if target.is_rough:
        return abs(value - target.value) <= _ROUGH_ERROR * abs(value)
    if not result.steps and figure.kind not in ("duration", "money", "count"):
        return abs(value - target.value) <= _CUSTOMARY_ERROR * abs(value)
    if result.cost > _PLAINLY_ROUNDED:
        return gives(result, target)
    return abs(value - target.value) <= min(0.999 * target.precision, _ROUGH_ERROR * abs(value)) + 1e-9


def is_mistaken_for(result: Operand, target: Figure) -> bool:
    """Return whether a target is near enough to a result to be a failed attempt at it."""
    if target.kind in MOMENTS:
        gap = offsets.gap(target, result.figure)
        is_other_year = target.kind == "date" and gap in (365, 366)
        return gap is not None and (gap <= _MISTAKE.get(target.kind, 0) or is_other_year)
    value = _value_for(result, target)
    return value is not None and target.value / 2 <= value <= target.value * 2


def _value_for(result: Operand, target: Figure) -> float | None:
    """Return a result in the target's unit, if it is the same kind of thing."""
    figure = result.figure
    if figure.kind == "duration" == target.kind and (figure.unit == "workday") != (target.unit == "workday"):
        return figure.value if {figure.unit, target.unit} == {"day", "workday"} else None
    if figure.unit == "times" and target.kind != "count":
        return None
    return figure.value_like(target)


def _rounds_to(value: float, target: Figure, may_round: bool) -> bool:
    error = abs(value - target.value)
    if not may_round:
        return error <= 1e-9 * abs(value)
    if target.is_rough:
        return error <= min(_roundness(target) / 2, _ROUGH_ROUNDING * abs(value)) + 1e-9
    return error <= min(target.precision / 2, _ROUNDING * abs(value)) + 1e-9


def _roundness(figure: Figure) -> float:
    """Return the coarsest round step that a figure is a multiple of, such as 5 for 95 and 0.5 for 8.50."""
    magnitude = 10.0 ** math.floor(math.log10(abs(figure.value) or 1))
    for step in (magnitude / divisor for divisor in (2, 10, 20, 100, 200, 1000)):
        if figure.precision <= step <= abs(figure.value) / 8 and _is_multiple(figure.value, step):
            return step
    return figure.precision


def _is_multiple(value: float, step: float) -> bool:
    return abs(value / step - round(value / step)) < 1e-6


def chance(rivals: list[Operand], target: Figure) -> float:
    """Estimate how likely a wrong figure would be to have a working that is as cheap as the one found.

    That is the share of the equally round values around the target which such workings give.
    """
    if target.kind in MOMENTS:
        gaps = {offsets.gap(target, rival.figure) for rival in rivals}
        span = _NEARBY[target.kind]
        nearby = [gap for gap in gaps if gap and gap <= span]
        return len(nearby) / (span if target.kind == "weekday" else 2 * span / _GRID.get(target.kind, 1))
    step = _roundness(target)
    reach = max(abs(target.value) / 2, 4 * step)
    values = (_value_for(rival, target) for rival in rivals)
    hits = {
        round(value / step)
        for value in values
        if value is not None and abs(value - target.value) <= reach
        if target.is_rough or target.kind == "share" or _is_multiple(value, step)
    }
    return len(hits - {round(target.value / step)}) / (2 * reach / step)
