"""The steps that move a date or a time, and that measure the time between two."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
from dateutil.relativedelta import relativedelta

from lettucedetect.rules import units
from lettucedetect.rules.arithmetic import STEP, worked_out
from lettucedetect.rules.dates import day_of, weekday_of
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import Operand

_DAY = 24 * 60  # In minutes.
_CALENDAR_UNITS = {
    "date": ("hour", "day", "workday", "week", "month", "year"),
    "month": ("month", "year"),
    "year": ("year",),
    "weekday": ("hour", "day", "workday"),
    "time": ("minute", "hour"),
}
_A_MONDAY = date(2001, 1, 1)
_LONGEST = 5000  # No offset is longer, in any unit, and so none leaves the calendar's range.


def steps(first: Operand, second: Operand) -> Iterator[Operand]:
    """Yield what a point in time gives with a duration, or with an earlier point."""
    x, y = first.figure, second.figure
    if x.kind not in MOMENTS or x.kind == "monthday":
        return
    if y.kind == "duration" and not second.steps and not y.is_factor:
        for sign, direction in (("+", 1), ("−", -1)):
            is_expected = direction == (y.direction or 1)
            may_be_meant = is_expected or (not y.direction and x.kind != "weekday" and y.unit != "workday")
            if may_be_meant and (figure := moved(x, y, direction)):
                figure.text = f"{first.text} {sign} {second.text}"
                yield worked_out(figure, first, second, 0 if is_expected else STEP)
                if x.kind == "date" and direction == 1 and y.unit in ("month", "year"):  # A term's last day.
                    last = replace(
                        figure, value=figure.value - 1, text=f"{figure.text} − 1 day", weekday=None
                    )
                    yield worked_out(last, first, second, STEP / 2)
    elif y.kind == x.kind and (x.kind != "weekday" or first.is_given or second.is_given):
        for figure in _between(y, x):
            figure.text = f"{first.text} − {second.text}"
            yield worked_out(figure, first, second)


def moved(moment: Figure, duration: Figure, direction: int) -> Figure | None:
    """Return a point in time moved forward (1) or back (-1), or None if the duration doesn't suit it."""
    if duration.unit not in _CALENDAR_UNITS.get(moment.kind, ()) or duration.value > _LONGEST:
        return None
    amount = direction * duration.value
    value: float | None
    weekday = weekday_of(moment) if moment.kind == "date" else None
    if moment.kind == "time":
        minutes = units.converted(amount, duration.unit, "minute") or 0
        value = (moment.value + minutes) % _DAY if minutes % _DAY else None
    elif moment.kind == "year":
        value = moment.value + amount
    elif moment.kind == "weekday":
        day = _moved_day(date.fromordinal(_A_MONDAY.toordinal() + int(moment.value)), amount, duration.unit)
        value = day.weekday() if day and abs(amount) <= 72 else None
    elif duration.unit == "workday":
        value = None if weekday is None else _after_workdays(moment.value, weekday, amount)
    else:
        day = _moved_day(day_of(moment), amount, duration.unit)
        value = day.toordinal() if day else None
    if value is None:
        return None
    if weekday is not None:
        weekday = int(weekday + value - moment.value) % 7
    return Figure(moment.kind, value, duration.unit, is_partial=moment.is_partial, weekday=weekday)


def _after_workdays(ordinal: float, weekday: int, count: float) -> float | None:
    """The weekday alone says where the weekends are, so the year need not be known."""
    start = date.fromordinal(_A_MONDAY.toordinal() + weekday)
    end = _moved_day(start, count, "workday")
    return ordinal + (end - start).days if end else None


def gap(stated: Figure, worked: Figure) -> float | None:
    """Return how far apart two points in time are, or None if they are not of one kind."""
    if stated.kind == "weekday" and worked.kind == "date":
        weekday = weekday_of(worked)
        return None if weekday is None else abs(stated.value - weekday)
    if stated.kind == "monthday" and worked.kind == "date":
        return abs(stated.value - day_of(worked).day)
    if stated.kind == "month" and _is_whole_months_on(worked):
        first, second = day_of(stated), day_of(worked)
        return abs(12 * (first.year - second.year) + first.month - second.month)
    if stated.kind == "year" and _is_whole_months_on(worked):
        return abs(stated.value - day_of(worked).year)
    if stated.kind != worked.kind:
        return None
    if stated.kind == "time":
        clock = _DAY // 2 if stated.is_partial or worked.is_partial else _DAY
        return min((stated.value - worked.value) % clock, (worked.value - stated.value) % clock)
    if stated.kind == "date" and stated.is_partial:
        in_that_year = day_of(stated) + relativedelta(year=day_of(worked).year)
        return abs((in_that_year - day_of(worked)).days)
    return None if worked.is_partial else abs(stated.value - worked.value)


def _is_whole_months_on(worked: Figure) -> bool:
    """A few days on, a date is mostly in the same month, so that is no working for a month or a year."""
    return worked.kind in ("date", "month") and worked.unit in ("month", "year") and not worked.is_partial


def _moved_day(day: date, amount: float, unit: str) -> date | None:
    if unit in ("hour", "year"):
        amount, unit = (amount / 24, "day") if unit == "hour" else (amount * 12, "month")
    if amount != int(amount) or abs(amount) > _LONGEST:
        return None
    if unit == "workday":
        moved_day = np.busday_offset(day, int(amount), "backward" if amount > 0 else "forward")
        return date.fromisoformat(str(moved_day))
    if unit == "month":
        return day + relativedelta(months=int(amount))
    return day + relativedelta(days=int(amount) * 7 if unit == "week" else int(amount))


def _between(earlier: Figure, later: Figure) -> Iterator[Figure]:
    difference = later.value - earlier.value
    if later.kind == "time":
        clock = _DAY // 2 if earlier.is_partial or later.is_partial else _DAY
        if difference > 0 or 0 < difference % clock <= _DAY // 2:
            yield Figure("duration", difference % clock, "minute")
    elif later.kind == "weekday":
        yield Figure("duration", difference % 7, "day")
    elif difference > 0 and later.kind == "year":
        yield Figure("duration", difference, "year")
    elif difference > 0:
        span = relativedelta(day_of(later), day_of(earlier))
        if later.kind == "date":
            yield Figure("duration", difference, "day")
        if not span.days:
            yield Figure("duration", 12 * span.years + span.months, "month")
        elif span.years:
            yield Figure("duration", span.years, "year")  # This is how an age is counted.
