"""The figures that an answer may work with: the passages', the user's, and those it has worked out."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from lettucedetect.rules import lists, masking, zones
from lettucedetect.rules.cues import Setting
from lettucedetect.rules.dates import WEEKDAYS, day_of, weekday_of
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import FigureSet, Operand, SourceFigures
from lettucedetect.rules.reading import read_figures
from lettucedetect.rules.tiers import Tier, read_tiers
from lettucedetect.sentences.evidence import terms_of

WORKING_REACH = 1000  # How many characters before a sentence count as the answer's own working.
MOST_STATED = 6  # The most figures taken from the question, from a sentence, and from those before it.
NEARBY = 400  # The characters around a figure, and at the end of the question, that say what it is.

_EARLIER = 0.2  # The cost of a figure from an earlier sentence.
_IMPLIED = 0.3  # The cost of a number that no source states.
_RECURRING = re.compile(r"(?i)month|quarter")
# Shown working may use these numbers with no source, where one of their words is nearby.
_CONSTANTS = {
    1: r"",
    2: r"pair|couple|double|round.?trip|each way|and back",
    4: r"quarter|week",
    7: r"week",
    12: r"year|annual|dozen|feet|foot",
    16: r"ounce|oz\b",
    24: r"hour",
    30: r"month",
    52: r"year|annual",
    60: r"minute|hour",
    100: r"%|cent|pence|cm\b",
    365: r"year|annual",
    1000: r"kilo|milli|k[gm]\b|m[lLg]\b|[KMGT]B",
    1024: r"[KMGT]i?B|byte",
    3600: r"hour",
}
# When both periods are spoken of, the number of one in the other needs no source.
_IMPLIED_COUNTS = [
    (r"month", r"year|annual", Figure("duration", 12, "month", "12 months", is_factor=True)),
    (r"week", r"year|annual", Figure("duration", 52, "week", "52 weeks", is_factor=True)),
    (r"\bday|daily|night", r"week", Figure("duration", 7, "day", "7 days", is_factor=True)),
]
# These words move a date, though they hold no number.
_IMPLIED_OFFSETS = [
    (r"tomorrow|next day|following day|day after", Figure("duration", 1, "day", "1 day", direction=1)),
    (r"yesterday|day before", Figure("duration", 1, "day", "1 day", direction=-1)),
    (
        r"(?:renew|next|bill).*month|month.*(?:renew|next)",
        Figure("duration", 1, "month", "1 month", direction=1),
    ),
    (
        r"(?:renew|next).*(?:year|annual)|(?:year|annual).*renew",
        Figure("duration", 1, "year", "1 year", direction=1),
    ),
]


class Worked(NamedTuple):
    """A figure of the answer, the working that gives it, and the figures that went into that.

    A date also has its ``weekday``, if the working gives that.
    """

    figure: Figure
    working: str
    inputs: tuple[Figure, ...]
    weekday: int | None = None


class Known:
    """What supports the figures of one answer. The sources are read only when they are first needed.

    Attributes:
        accepted: The supported figures of the sentences so far, in order.
        worked: Those of them that were worked out, by their value.
    """

    def __init__(self, passages: Sequence[str], question: str, lang: str) -> None:
        self.passages, self.lang = passages, lang
        self._whole_question, self.question = question, question[-NEARBY:]
        self.accepted: list[Figure] = []
        self.worked: dict[float, Worked] = {}
        self._totals: dict[int, list[Operand]] = {}  # By the passage that they are of.
        self._tiers: dict[int, list[Tier]] = {}

    @cached_property
    def sources(self) -> SourceFigures:
        """The figures of the passages."""
        return SourceFigures(self.passages, self.lang)

    @cached_property
    def asked(self) -> list[Figure]:
        """The figures of the user's turns."""
        return read_figures(self._whole_question, self.lang)

    @cached_property
    def in_question(self) -> FigureSet:
        """The same figures, for looking one up."""
        return FigureSet(self.asked)

    @cached_property
    def terms(self) -> dict[str, None]:
        """The stems of the words of the passages and the user's turns."""
        return terms_of(" ".join([*self.passages, self._whole_question]))

    @cached_property
    def zoned_times(self) -> list[zones.ZonedTime]:
        """The times that the passages and the user give with a time zone."""
        texts = [text for text in [*self.passages, self._whole_question] if zones.is_spoken_of(text)]
        return [time for text in texts for time in zones.read_times(text, read_figures(text, self.lang))]

    @cached_property
    def _weekdays(self) -> dict[tuple[int, int], set[int | None]]:
        """The weekdays of the dates of the passages and the user, by month and day."""
        weekdays: dict[tuple[int, int], set[int | None]] = {}
        for figure in [*self.sources.figures, *self.asked]:
            if figure.kind == "date" and weekday_of(figure) is not None:
                weekdays.setdefault((day_of(figure).month, day_of(figure).day), set()).add(weekday_of(figure))
        return weekdays

    @cached_property
    def _weekdays_named(self) -> set[int]:
        """The weekdays that the passages name anywhere, also in short, but for those that have a date."""
        text = " ".join(self.passages)
        dated = Counter(figure.weekday for figure in self.sources.figures)
        counts = [len(re.findall(rf"(?i)\b{name[:3]}(?:{name[3:]}|s|rs)?\b", text)) for name in WEEKDAYS]
        return {weekday for weekday, count in enumerate(counts) if count > dated[weekday]}

    @cached_property
    def _loose_numbers(self) -> set[float]:
        """The numbers of the passages and the user that have no unit written beside them."""
        numbers: set[float] = set()
        for text in [*self.passages, self._whole_question]:
            figures = read_figures(text, self.lang)
            numbers.update(figure.value for figure in figures if figure.kind == "count" or figure.key)
            unread = masking.without(text, ((figure.start, figure.end) for figure in figures))
            numbers.update(map(float, re.findall("[0-9]{1,15}", unread)))
        return numbers

    @cached_property
    def speaks_of_months(self) -> bool:
        """Whether a passage or the user speaks of months, so that a date may recur in another one."""
        return any(_RECURRING.search(text) for text in [*self.passages, self._whole_question])

    def may_quote(self, figure: Figure) -> bool:
        """Return whether a figure's number is in the sources, though it was not read there as this figure."""
        if figure.kind == "count" and Figure("count", figure.value) in self.sources.all:
            return True
        if figure.kind == "share" and Figure("count", figure.value / 100) in self.sources.all:
            return True
        return figure.kind not in MOMENTS - {"monthday"} and figure.value in self._loose_numbers

    def weekday_of(self, day: Figure) -> int | None:
        """Return the weekday of a date of the answer, if the sources, its working or its year settle it."""
        stated = self._weekdays.get((day_of(day).month, day_of(day).day), set())
        if day.weekday in stated:
            return day.weekday
        if stated and day.weekday in self._weekdays_named:
            return None  # The sources may pair the two in a way that wasn't read, such as in two fields.
        if (worked := self.earlier_working(day)) and worked.weekday is not None:
            return worked.weekday
        if not day.is_partial:
            return day_of(day).weekday()
        return next(iter(stated)) if len(stated) == 1 else None

    def supports(self, figure: Figure) -> bool:
        """Return whether a passage or the user states a figure, or the answer has worked it out."""
        return figure in self.sources.all or figure in self.in_question or bool(self.earlier_working(figure))

    def earlier_working(self, figure: Figure) -> Worked | None:
        """Return the working of a figure that the answer has worked out before and now repeats."""
        earlier = self.worked.get(figure.value)
        return earlier if earlier and figure in FigureSet([earlier.figure]) else None

    def later_working(self, figure: Figure) -> Worked | None:
        """Return the working of a figure that the answer states first and breaks down afterwards."""
        at = bisect_left(self.accepted, figure.start, key=attrgetter("start"))
        following = self.accepted[at : at + 2 * MOST_STATED]
        return self.earlier_working(figure) or _total_of(figure, following)

    def is_constant(self, figure: Figure, text: str) -> bool:
        """Return whether a figure converts a unit, or stands for a stated share, as 0.85 does for 15% off.

        Args:
            figure: An operand of shown working.
            text: The answer around it.
        """
        if figure.kind == "money" or not figure.value:
            return False
        percent = figure.value if figure.kind == "share" else 100 * figure.value
        for value in (percent, abs(100 - percent), 100 / figure.value):
            share = Figure("share", value, "percent")
            if share in self.sources.all or share in self.in_question:
                return True
        cue = _CONSTANTS.get(int(figure.value)) if figure.value % 1 == 0 else None
        nearby = [text, self.question, *(passage[:NEARBY] for passage in self.passages[:3])]
        return cue is not None and bool(re.search(cue, " ".join(nearby)))

    def may_convert(self, source: Figure, target: Figure) -> bool:
        """What a user presumes is no evidence in any unit, so their period is converted only if they ask."""
        if source in self.sources.all or source not in self.in_question:
            return True
        return target.kind != "duration" or target.unit in self.question.lower()

    def operands(self, setting: Setting, targets: list[Figure]) -> list[Operand]:
        """Gather the figures that a sentence may be working with, each value once.

        Args:
            setting: The sentence and the question.
            targets: Its figures that have no support yet.
        """
        operands: list[Operand] = []
        earlier = self._recent(setting.start, MOST_STATED)
        given = [*setting.shown, *setting.asked, *setting.breakdown.parts]
        for figures, cost in ((given, 0.0), (earlier, _EARLIER)):
            for figure in figures:
                worked, dated = self.earlier_working(figure), self.sources.dated(figure)
                inputs = (dated, *worked.inputs[:MOST_STATED]) if worked else (dated,)
                _merge(operands, Operand(dated, cost, inputs, is_given=True))
        # The answer may choose a number of things, as in "three seats would be", if the user gave none.
        taken = {"", *(figure.unit for figure in [*setting.asked, *setting.shown])}
        chosen = [f for f in targets if f.kind in ("count", "duration") and f.unit not in taken]
        operands += [Operand(replace(f, is_factor=True), _IMPLIED, (f,), is_given=True) for f in chosen[:2]]

        text = f"{setting.sentence} {setting.question}"
        from_sources = self.sources.near(text)
        for operand in from_sources:
            _merge(operands, operand)
        words = " ".join([text.lower(), *(word for operand in from_sources[:3] for word in operand.words)])
        for short, long, count in _IMPLIED_COUNTS:
            if re.search(short, words) and re.search(long, words):
                _merge(operands, Operand(count, _IMPLIED, (count,), is_given=True))
        if any(target.kind in ("date", "weekday", "monthday") for target in targets):
            offsets = [offset for cue, offset in _IMPLIED_OFFSETS if re.search(cue, text.lower())]
            operands += [Operand(offset, _IMPLIED, (offset,)) for offset in offsets]
        totals = self._totals_near(from_sources)
        if re.search(r"averag|\bmean\b", text.lower()):
            totals += [lists.mean(total) for total in totals]
        return operands + totals

    def tiers_of(self, operands: list[Operand]) -> list[Tier]:
        """Return the tiers whose rate is among some operands."""
        passages = sorted({operand.record[0] for operand in operands if operand.record})
        for passage in passages:
            if passage not in self._tiers:
                figures = [operand.figure for operand in self.sources.in_passage(passage)]
                self._tiers[passage] = list(read_tiers(self.passages[passage], figures))
        tiers = (tier for passage in passages for tier in self._tiers[passage])
        return [tier for tier in tiers if any(operand.uses(tier.rate) for operand in operands)][:MOST_STATED]

    def _totals_near(self, nearest: list[Operand]) -> list[Operand]:
        """Return the totals of the lists that some figures are in. Each is as near as its nearest item."""
        totals = []
        for passage in sorted({operand.record[0] for operand in nearest if operand.record}):
            if passage not in self._totals:
                self._totals[passage] = lists.totals(self.passages[passage], self.sources.in_passage(passage))
            for total in self._totals[passage]:
                items = {id(item) for item in total.inputs}
                if costs := [operand.cost for operand in nearest if id(operand.inputs[0]) in items]:
                    totals.append(replace(total, cost=total.cost + min(costs)))
        return totals

    def total_of_list(self, total: Figure, shown: list[Figure], start: int) -> Worked | None:
        """Return the working if a figure is the sum of the three or more like it that stand next to it."""
        figures = self._recent(start, 3 * MOST_STATED) + shown
        # A line such as "3 x $12 = $36" adds only its result.
        used = {
            id(item) for figure in figures if (line := self.earlier_working(figure)) for item in line.inputs
        }
        return _total_of(total, figures) or _total_of(total, [f for f in figures if id(f) not in used])

    def _recent(self, start: int, count: int) -> list[Figure]:
        return [figure for figure in self.accepted[-count:] if figure.start >= start - WORKING_REACH]


def _total_of(total: Figure, figures: list[Figure]) -> Worked | None:
    alike = [f for f in figures if (f.kind, f.unit) == (total.kind, total.unit) and f.kind not in MOMENTS]
    before = [figure for figure in alike if figure.start < total.start]
    after = [figure for figure in alike if figure.start > total.start]
    for length in range(3, len(alike) + 1):
        for items in (before[-length:], after[:length]):
            if len(items) == length and math.isclose(sum(item.value for item in items), total.value):
                working = " + ".join(item.text for item in items)
                return Worked(total, f"{working} = {total.text}", tuple(items))
    return None


def _merge(operands: list[Operand], new: Operand) -> None:
    """Add an operand, unless it is there already. The one that is kept learns the other's unit and rate."""
    for old in operands:
        x, y = old.figure, new.figure
        is_same = x.value == y.value and x.value_like(y) == y.value
        if is_same and old.is_given and not old.words and not x.is_factor:
            old.figure = replace(y if x.is_bare else x, per=x.per or y.per, origin=x.origin or y.origin)
            old.figure.direction = x.direction or y.direction
            old.cost, old.words, old.record = min(old.cost, new.cost), new.words, new.record
            return
    operands.append(new)
