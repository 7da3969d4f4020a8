"""The figures that an answer may work with: the passages', the user's, and those it has worked out."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from lettucedetect.rules.cues import Setting
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import FigureSet, Operand, SourceFigures
from lettucedetect.rules.reading import read_figures
from lettucedetect.sentences.evidence import terms_of

WORKING_REACH = 1000  # How many characters before a sentence count as the answer's own working.
MOST_STATED = 6  # The most figures taken from the question, from a sentence, and from those before it.
NEARBY = 400  # The characters around a figure, and at the end of the question, that say what it is.

_EARLIER = 0.2  # The cost of a figure from an earlier sentence.
_IMPLIED = 0.3  # The cost of a number that no source states.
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


class Worked(NamedTuple):
    """A figure of the answer, the working that gives it, and the figures that went into that."""

    figure: Figure
    working: str
    inputs: tuple[Figure, ...]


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

    def supports(self, figure: Figure) -> bool:
        """Return whether a passage or the user states a figure, or the answer has worked it out."""
        return figure in self.sources.all or figure in self.in_question or bool(self.earlier_working(figure))

    def earlier_working(self, figure: Figure) -> Worked | None:
        """Return the working of a figure that the answer has worked out before and now repeats."""
        earlier = self.worked.get(figure.value)
        return earlier if earlier and figure in FigureSet([earlier.figure]) else None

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

    def operands(self, setting: Setting, start: int, targets: list[Figure]) -> list[Operand]:
        """Gather the figures that a sentence may be working with, each value once.

        Args:
            setting: The sentence and the question.
            start: Where the sentence begins in the answer.
            targets: Its figures that have no support yet.
        """
        operands: list[Operand] = []
        earlier = self._recent(start, MOST_STATED)
        for figures, cost in ((setting.shown, 0.0), (setting.asked, 0.0), (earlier, _EARLIER)):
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
        return operands

    def total_of_list(self, total: Figure, shown: list[Figure], start: int) -> Worked | None:
        """Return the working if a figure is the sum of the three or more like it that stand next to it."""
        figures = self._recent(start, 2 * MOST_STATED) + shown
        alike = [f for f in figures if (f.kind, f.unit) == (total.kind, total.unit) and f.kind not in MOMENTS]
        before = [figure for figure in alike if figure.start < total.start]
        after = [figure for figure in alike if figure.start > total.start]
        for length in range(3, len(alike) + 1):
            for items in (before[-length:], after[:length]):
                if len(items) == length and math.isclose(sum(item.value for item in items), total.value):
                    working = " + ".join(item.text for item in items)
                    return Worked(total, f"{working} = {total.text}", tuple(items))
        return None

    def _recent(self, start: int, count: int) -> list[Figure]:
        return [figure for figure in self.accepted[-count:] if figure.start >= start - WORKING_REACH]


def _merge(operands: list[Operand], new: Operand) -> None:
    """Add an operand, unless it is there already. The one that is kept learns the other's unit and rate."""
    for old in operands:
        x, y = old.figure, new.figure
        is_same = x.value == y.value and x.value_like(y) == y.value
        if is_same and old.is_given and not old.words and not x.is_factor:
            old.figure = replace(
                y if x.is_bare else x, per=x.per or y.per, direction=x.direction or y.direction
            )
            old.cost, old.words, old.record = min(old.cost, new.cost), new.words, new.record
            return
    operands.append(new)
