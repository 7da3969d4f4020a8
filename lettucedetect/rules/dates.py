"""Read the dates, months, weekdays and clock times of a text."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import pairwise

from dateutil import parser

from lettucedetect.rules.figures import Figure

UNKNOWN_YEAR = 2001  # A date with no year is held in this one, which is not a leap year.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"[0-3]?[0-9](?:st|nd|rd|th)?\b"
_YEAR = r"(?:19|20)[0-9]{2}\b"
_HALF = r"[ap]\.m\.|[ap]m\b|[AP]\.M\.|[AP]M\b"
_MOMENT = re.compile(
    rf"""(?:(?<![\w$€£.,])|(?<=[0-9]T))(?:
        (?P<date>
            {_YEAR}[-/][01]?[0-9][-/][0-3]?[0-9](?![0-9])
            | [0-3]?[0-9](?P<mark>[/.-])[0-3]?[0-9](?P=mark){_YEAR}
            | {_DAY}(?:\ of)?\ {_MONTH}(?:,?\ {_YEAR})?
            | {_MONTH}\.?\ (?:the\ )?{_DAY}(?![:.][0-9])(?:,?\ {_YEAR})?
        )
        | (?P<first_day>{_DAY})(?=\ ?(?:[-–]|to|and|or)\ ?{_DAY}\ (?P<its_month>{_MONTH}(?:\ {_YEAR})?))
        | (?<=the\ )(?P<monthday>[1-3]?[0-9])(?:st|nd|rd|th)(?=[.,;!?*)]|$|\ (?:at|and|or|to|if|so|but)\b)
        | (?P<month>{_MONTH},?\ {_YEAR})
        | (?P<weekday>{"|".join(WEEKDAYS)})\b
        | (?P<word>[Nn]oon|[Mm]idday|[Mm]idnight)\b
        | (?P<hour>[012]?[0-9])(?:
            (?:[:.](?P<minute>[0-5][0-9]))?\s?(?P<half>{_HALF})
            | :(?P<digital>[0-5][0-9]|0)(?::[0-5][0-9](?:\.[0-9]+)?(?:[+-][0-9]{{2}}:?[0-9]{{2}})?)?(?![0-9])
            | \ o['’]clock
            | (?=\ ?(?:-|–|to|and)\ ?[0-9:.]{{1,5}}\ ?(?:{_HALF}))
            | (?:(?<=\bat\ [0-9])|(?<=\bat\ 1[012]))(?=[.,;!?](?![0-9])|$|\ (?:and|on|in|for)\b)
        )
    )""",
    re.VERBOSE,
)
_BEFORE_ITS_DATE = re.compile(r"[ ,*(]{1,5}(?:the )?")
_AFTER_ITS_DATE = re.compile(r"[ *]*(?:\(|, a |,? (?:which |that )?(?:is|was|falls on|will be) a )[ *]*")


def read_moments(text: str, day_first: bool) -> list[Figure]:
    """Return the points in time that a text names, in order.

    Args:
        text: Any text.
        day_first: Whether 03/04/2026 is in April.
    """
    moments = list(_moments(text, day_first))
    for weekday, day in weekdays_with_dates(text, moments):
        day.weekday = int(weekday.value)
    return moments


def weekdays_with_dates(text: str, figures: Sequence[Figure]) -> Iterator[tuple[Figure, Figure]]:
    """Yield each weekday with the date that it is said of, as in "Monday 5 May" or "5 May is a Monday"."""
    for first, second in pairwise(figures):
        kinds = first.kind, second.kind
        if kinds == ("weekday", "date") and _BEFORE_ITS_DATE.fullmatch(text, first.end, second.start):
            yield first, second
        elif kinds == ("date", "weekday") and _AFTER_ITS_DATE.fullmatch(text, first.end, second.start):
            yield second, first


def weekday_of(day: Figure) -> int | None:
    """Return a date's weekday. What the text says of it comes before the calendar."""
    if day.weekday is None and not day.is_partial:
        return day_of(day).weekday()
    return day.weekday


def _moments(text: str, day_first: bool) -> Iterator[Figure]:
    for match in _MOMENT.finditer(text):
        if match["weekday"]:
            figure: Figure | None = Figure("weekday", WEEKDAYS.index(match["weekday"]))
        elif match["monthday"]:
            figure = Figure("monthday", int(match["monthday"]))
        elif match["date"] or match["month"] or match["first_day"]:
            figure = _date(match, day_first)
        else:
            figure = _time(match)
        if figure:
            figure.text, figure.start, figure.end = match[0], match.start(), match.end()
            yield figure


def day_of(figure: Figure) -> date:
    """Return the day that a date stands for, or the first day of a month."""
    return date.fromordinal(int(figure.value))


def _date(match: re.Match[str], day_first: bool) -> Figure | None:
    written = f"{match[0]} {match['its_month'] or ''}".replace("the ", "")
    is_day_first = bool(match["mark"]) and (day_first or match["mark"] == ".")
    try:
        day = parser.parse(written, default=datetime(UNKNOWN_YEAR, 1, 1), dayfirst=is_day_first)
    except ValueError:
        return None
    kind = "month" if match["month"] else "date"
    return Figure(kind, day.toordinal(), is_partial=not re.search("[0-9]{4}", written))


def _time(match: re.Match[str]) -> Figure | None:
    if match["word"]:
        return Figure("time", 0 if match["word"].lower() == "midnight" else 12 * 60, "12-hour")
    hour, minute = int(match["hour"]), int(match["minute"] or match["digital"] or 0)
    if hour > 24:
        return None
    if match["half"] and hour <= 12:
        hour = hour % 12 + (12 if match["half"][0] in "pP" else 0)
        return Figure("time", hour * 60 + minute, "12-hour")
    if hour > 12 or match["hour"].startswith("0"):
        return Figure("time", hour % 24 * 60 + minute, "24-hour")
    return Figure("time", hour * 60 + minute, is_partial=True)
