"""Tell a figure of the sources in another spelling from a misreading of its digits.

A model sees other tokens in 120000 and $120,000, and much the same ones in 25 MB and 25 GB.
"""

import math
import re
from collections.abc import Iterator

from lettucedetect.rules.dates import day_of
from lettucedetect.rules.figures import MEASURES, MOMENTS, Figure
from lettucedetect.rules.findings import Clearing
from lettucedetect.rules.known import Known
from lettucedetect.rules.matching import is_conversion
from lettucedetect.rules.nearness import FigureSet
from lettucedetect.rules.search import Search

_DIGITS = re.compile(r"[0-9](?:[0-9,./-]*[0-9])?")
_UNIT_WORD = re.compile(r"[^\W\d_]*$")
_ALIKE = 10  # Amounts that are further apart than this factor are not mixed up.
_PLAINLY = 1.5  # How much better a clause must match one figure than any other, to be about that one.


def respelt_parts(figure: Figure, clause: str, known: Known) -> Iterator[Clearing]:
    """Yield what of a figure only respells the sources: its unit, and all of it if it is in its place."""
    originals = [source for source in known.sources.with_value_of(figure) if _is_same(source, figure)]
    if figure.kind in MEASURES:
        words = {_unit_word(source) for source in originals if source.unit == figure.unit}
        if words and _unit_word(figure) not in words:
            yield Clearing(figure.end - len(_unit_word(figure)), figure.end)
    digits = _DIGITS.findall(figure.text)
    is_copied = any(_DIGITS.findall(source.text) == digits for source in originals)
    if digits and originals and not is_copied and _is_about(clause, figure, known):
        yield Clearing(figure.start, figure.end)


def is_misread(target: Figure, search: Search, known: Known) -> bool:
    """Return whether a figure misreads the nearest one of its kind, and restates no other."""
    if target.kind == "date" and known.speaks_of_months:
        return False
    shown = FigureSet(search.setting.shown)
    nearest = [figure for figure in search.convertible(target.kind, 1) if figure not in shown]
    if not any(_misreads(figure, target) for figure in nearest):
        return False
    return not any(is_conversion(figure, target) for figure in known.sources.figures)


def _misreads(source: Figure, target: Figure) -> bool:
    """Return whether a figure keeps the digits of another of its kind, but not what they mean."""
    if target.kind == "date":
        day, stated = day_of(source), day_of(target)
        is_same_year = target.is_partial or day.year == stated.year
        has_month_in_digits = not any(letter.isalpha() for letter in source.text)
        return has_month_in_digits and is_same_year and day.day == stated.day and day.month != stated.month
    if target.kind == "time":  # 14:00 is taken for 4 pm, or for 2 am.
        is_other_clock = (source.unit, target.unit) == ("24-hour", "12-hour")
        return is_other_clock and source.value >= 13 * 60 and target.value - source.value in (120, -720)
    if target.kind in MOMENTS or not math.isclose(source.value / source.scale, target.value / target.scale):
        return False
    if source.unit == target.unit:
        return source.scale != target.scale and min(source.scale, target.scale) >= 1000
    return target.kind in MEASURES


def _is_about(clause: str, figure: Figure, known: Known) -> bool:
    """Return whether the words of a clause point to a figure, and to none that it may be mixed up with."""
    own, rival = 0.0, 0.0
    for source, score in known.sources.matching(clause):
        if _is_same(source, figure):
            own = max(own, score)
        elif _is_alike(source, figure):
            rival = max(rival, score)
    return own > _PLAINLY * rival


def _is_same(source: Figure, figure: Figure) -> bool:
    if _is_fraction_for(source, figure):
        return math.isclose(100 * source.value, figure.value)
    return (source.kind in MOMENTS) == (figure.kind in MOMENTS) and figure in FigureSet([source])


def _is_alike(source: Figure, figure: Figure) -> bool:
    if figure.kind in MOMENTS:
        return source.kind in (figure.kind, "date")
    value = 100 * source.value if _is_fraction_for(source, figure) else source.value_like(figure)
    return value is not None and abs(figure.value) / _ALIKE <= abs(value) <= abs(figure.value) * _ALIKE


def _is_fraction_for(source: Figure, figure: Figure) -> bool:
    """A tool gives a share as 0.042, and an answer as 4.2%."""
    return figure.kind == "share" and source.is_bare and 0 < source.value < 1


def _unit_word(figure: Figure) -> str:
    return str(_UNIT_WORD.findall(figure.text)[0])
