"""Convert a time from one time zone into another."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from lettucedetect.rules.dates import day_of
from lettucedetect.rules.figures import Figure

_WINTER, _SUMMER = date(2025, 1, 15), date(2025, 7, 15)
# Each zone's names: in its standard time, in its summer time, and then all year.
_NAMES = {
    "UTC": ("", "", "UTC", "GMT"),
    "America/New_York": ("EST", "EDT", "ET", "Eastern"),
    "America/Chicago": ("CST", "CDT", "CT", "Central"),
    "America/Denver": ("MST", "MDT", "MT", "Mountain"),
    "America/Los_Angeles": ("PST", "PDT", "PT", "Pacific"),
    "Europe/London": ("", "BST", "UK"),
    "Europe/Paris": ("CET", "CEST", "Central European"),
    "Europe/Athens": ("EET", "EEST", "Eastern European"),
    "Asia/Kolkata": ("", "", "IST", "India"),
    "Asia/Singapore": ("", "", "SGT"),
    "Asia/Tokyo": ("", "", "JST", "Japan"),
    "Australia/Brisbane": ("", "", "AEST"),
}
_NAME = "|".join(sorted((name for names in _NAMES.values() for name in names if name), key=len, reverse=True))
_OFFSET = r"(?:UTC|GMT) ?(?P<sign>[-+−]) ?(?P<hours>1[0-4]|0?[0-9])(?::(?P<minutes>[0-5][0-9]))?"
_CITY = r"[A-Z][a-z]+(?: [A-Z][a-z]+)?"
_ZONE = re.compile(
    rf"\b(?:{_OFFSET}|(?P<name>{_NAME})|(?P<city>{_CITY})(?= time)|(?<=[Ii]n )(?P<place>{_CITY}))\b"
)
_SPOKEN_OF = re.compile(
    rf"\b(?:{_NAME}|(?:your|my|local|(?!What|The|Which){_CITY}) time|time ?zone)\b|:[0-9]{{2}}Z"
)
_GAP = re.compile(r"[ *(]*(?:in )?|(?: ?(?:[-–]|to|and|until) ?[0-9:.]+ ?(?:[ap]\.?m\.?)?)[ *(]*")
_REACH = 40  # How far from a time its zone and its date may stand.
_MOST = 12  # More times than this would give any hour by chance.


class Zone(NamedTuple):
    """A time zone. ``season`` is a day of the half year that a name such as EST is only used in."""

    name: str
    clock: tzinfo
    season: date | None = None


class ZonedTime(NamedTuple):
    """A time of the sources with its zone, and with its day if they give that."""

    time: Figure
    zone: Zone
    day: date | None


def is_spoken_of(text: str) -> bool:
    """Return whether a text speaks of any time zone."""
    return bool(_SPOKEN_OF.search(text))


def is_unnamed_in(text: str) -> bool:
    """Return whether a text speaks of a zone with no name that is known here, as "your time" does."""
    return any(not zone_in(match[0]) for match in _SPOKEN_OF.finditer(text))


def zone_after(text: str) -> Zone | None:
    """Return the zone that follows a time, or the range that it opens, given the text after it."""
    if text.startswith("Z"):
        return Zone("UTC", timezone(timedelta()))
    match = _ZONE.search(text)
    return _zone(match) if match and _GAP.fullmatch(text, 0, match.start()) else None


def zone_in(text: str) -> Zone | None:
    """Return the last zone that a text names, also by a city."""
    named = [zone for match in _ZONE.finditer(text) if (zone := _zone(match))]
    return named[-1] if named else None


def read_times(text: str, figures: Sequence[Figure]) -> Iterator[ZonedTime]:
    """Yield those times of a text that have a zone, given all its figures."""
    for at, time in enumerate(figures):
        if time.kind == "time" and (zone := zone_after(text[time.end : time.end + _REACH])):
            beside = [f for f in figures[max(at - 2, 0) : at + 3] if abs(f.start - time.start) < _REACH]
            days = [day_of(figure) for figure in beside if figure.kind == "date" and not figure.is_partial]
            yield ZonedTime(replace(time, text=f"{time.text} {zone.name}"), zone, days[0] if days else None)


def converted(times: Sequence[ZonedTime], to: Zone) -> Iterator[tuple[Figure, float]]:
    """Yield each time of another zone, with its minutes since midnight in this one.

    Where nothing says whether summer time applies, both readings are given.
    """
    for time, zone, day in times if len(times) <= _MOST else ():
        if zone.name == to.name:
            continue
        settled = zone.season or to.season or day
        for when in [settled] if settled else [_WINTER, _SUMMER]:
            noon = datetime(when.year, when.month, when.day, 12, tzinfo=zone.clock)
            shift = noon.astimezone(to.clock).replace(tzinfo=None) - noon.replace(tzinfo=None)
            yield time, time.value + shift / timedelta(minutes=1)


def _zone(match: re.Match[str]) -> Zone | None:
    if match["hours"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        return Zone(match[0], timezone(offset if match["sign"] == "+" else -offset))
    return _zones_by_name().get(match[0])


@cache
def _zones_by_name() -> dict[str, Zone]:
    """Load the database when a zone is first named, since that takes about a tenth of a second."""
    cities = {
        key.rpartition("/")[2].replace("_", " "): key for key in sorted(available_timezones()) if "/" in key
    }
    zones = {city: Zone(f"{city} time", ZoneInfo(key)) for city, key in cities.items()}
    for key, (standard, summer, *all_year) in _NAMES.items():
        seasons = [(standard, _WINTER), (summer, _SUMMER), *((name, None) for name in all_year)]
        zones |= {name: Zone(name, ZoneInfo(key), season) for name, season in seasons if name}
    return zones
