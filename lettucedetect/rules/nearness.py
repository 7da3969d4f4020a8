"""Choose the figures of the sources that a sentence is most likely to be working with."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

from lettucedetect.rules.dates import UNKNOWN_YEAR, day_of
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.reading import read_figures
from lettucedetect.sentences.evidence import terms_of

_REACH = 120  # The most characters on either side of a figure that say what it is.
_SENTENCE_EDGE = re.compile(r"[.!?](?=\s)|[\n{}。]")
_CLAUSE_EDGE = re.compile(r"[,;](?=[\s\"])| and | or | but ")
_OUTSIDE_CLAUSE = 0.35  # The weight of a word of a figure's sentence that is not in its clause.
_MOST_HOLDERS = 100  # A word that stands near more figures than this points to none of them.
_MOST_OF_A_KIND = 6
_FEW = 8  # Where a kind has no more figures than this, even those that share no word may be meant.
_MOST = 14  # Of all kinds together.
_FROM_SOURCES = 0.2  # The cost of the nearest figure of a kind. The furthest costs 1 more.
_SAME_PASSAGE = 0.6  # What is left of that distance for a figure in the passage of the best match.
_SAME_RECORD = 0.3  # The most that a field costs beyond the nearest one of its record.


@dataclass(slots=True)
class Operand:
    """A figure to work with, or one that was worked out, and how far-fetched it is.

    Attributes:
        figure: The value. Its text is the working, if it took any steps.
        cost: 0 for a figure that the user or the sentence states. It grows with distance and with each step.
        inputs: The stated figures that went into it, of which a working may use each only once.
        steps: How many steps it took.
        is_given: Whether the user or the answer states it, and not only a passage.
        words: The stems in the clause of a figure of the sources.
        record: The same for the figures of one sentence or JSON object of the sources.
    """

    figure: Figure
    cost: float
    inputs: tuple[Figure, ...]
    steps: int = 0
    is_given: bool = False
    words: frozenset[str] = frozenset()
    record: tuple[int, int] | None = None

    def uses(self, figure: Figure) -> bool:
        """Return whether a figure of this value went into the operand."""
        return any(used.value == figure.value and used.value_like(figure) is not None for used in self.inputs)

    def holds(self, other: "Operand") -> bool:
        """Return whether another operand went into this one. Two equal figures of one sentence are two."""
        if not other.is_given and other.record == self.record:
            return any(used is other.inputs[0] for used in self.inputs)
        return any(map(self.uses, other.inputs))

    @property
    def text(self) -> str:
        """The figure as it is written inside a longer working."""
        return f"({self.figure.text})" if self.steps else self.figure.text


class FigureSet:
    """Answers whether a figure is among some others, in any spelling but in the same unit."""

    def __init__(self, figures: Iterable[Figure] = ()) -> None:
        self._units: dict[float, set[tuple[str, str]]] = defaultdict(set)
        self._days: set[tuple[int, int]] = set()
        self._months: set[float] = set()
        for figure in figures:
            self.add(figure)

    def add(self, figure: Figure) -> None:
        self._units[round(figure.value, 6)].add(_unit_key(figure))
        if figure.kind == "date":
            self._days.add((day_of(figure).month, day_of(figure).day))
            self._months.add(day_of(figure).replace(day=1).toordinal())

    def __contains__(self, figure: Figure) -> bool:
        if figure.kind == "date" and figure.is_partial:
            return (day_of(figure).month, day_of(figure).day) in self._days
        if figure.kind == "monthday" and any(day == figure.value for _, day in self._days):
            return True
        if figure.kind == "month" and figure.value in self._months:
            return True
        known = self._units.get(round(figure.value, 6), set())
        kind, unit = _unit_key(figure)
        if figure.is_bare or kind == "year":
            return any(other not in ("time", "weekday", "monthday") for other, _ in known)
        if kind not in MOMENTS and not known.isdisjoint({("count", ""), ("year", "")}):
            return True
        return any(kind == other and (unit == name or not unit or not name) for other, name in known)


class SourceFigures:
    """The figures of one example's passages, and an index of the words around them."""

    def __init__(self, passages: Sequence[str], lang: str) -> None:
        self._placed = [
            (at, figure) for at, text in enumerate(passages) for figure in read_figures(text, lang)
        ]
        self._passages = passages
        self.figures = figures = [figure for _, figure in self._placed]
        years = Counter(day_of(f).year for f in figures if f.kind == "date" and not f.is_partial)
        self.year = years.most_common(1)[0][0] if years else None
        self.all = FigureSet(figures)

    def dated(self, figure: Figure) -> Figure:
        """Put a date with no year into the year that the sources speak of, if they name one."""
        if figure.kind != "date" or not figure.is_partial or self.year in (None, UNKNOWN_YEAR):
            return figure
        day = day_of(figure).replace(year=self.year)
        if figure.weekday not in (None, day.weekday()):
            return figure
        return replace(figure, value=day.toordinal(), is_partial=False)

    def near(self, text: str) -> list[Operand]:
        """Return the few figures of each kind whose words best match a text, the nearest first."""
        scores = self._scores(text)
        best_passage = self._placed[max(scores, key=lambda at: scores[at])][0] if scores else None
        operands: list[Operand] = []
        for members in self._by_kind.values():
            candidates = members if len(members) <= _FEW else members & scores.keys()
            ranked = sorted(candidates, key=lambda at: (-scores.get(at, 0), at))[:_MOST_OF_A_KIND]
            for at in ranked:
                if ranked[0] in scores:
                    distance = 1 - scores.get(at, 0) / scores[ranked[0]]
                else:
                    distance = 1 - 1 / len(members)
                if self._placed[at][0] == best_passage:
                    distance *= _SAME_PASSAGE
                operands.append(self._operand(at, _FROM_SOURCES + distance))
        operands.sort(key=lambda operand: operand.cost)
        # The fields of one record, such as a tool's result, are mostly used together.
        nearest: dict[object, float] = {}
        for operand in (operand for operand in operands if operand.figure.key):
            operand.cost = min(operand.cost, nearest.setdefault(operand.record, operand.cost) + _SAME_RECORD)
        return sorted(operands, key=lambda operand: operand.cost)[:_MOST]

    def matching(self, text: str) -> list[tuple[Figure, float]]:
        """Return the figures that stand among words of a text, each with how well those match."""
        return [(self.figures[at], score) for at, score in self._scores(text).items()]

    def with_value_of(self, figure: Figure) -> list[Figure]:
        """Return the figures that may be this one: those of its value, and a share's fractions."""
        keys = [_value_key(figure)]
        if figure.kind == "share":
            keys.append(_value_key(replace(figure, value=figure.value / 100)))
        return [source for key in keys for source in self._by_value.get(key, {}).values()]

    def in_passage(self, passage: int) -> list[Operand]:
        """Return all the figures of one passage, at no cost."""
        first = bisect_left(self._placed, passage, key=itemgetter(0))
        last = bisect_right(self._placed, passage, key=itemgetter(0))
        return [self._operand(at, 0) for at in range(first, last)]

    def _scores(self, text: str) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for term in terms_of(text):
            holders = self._holders.get(term, {})
            if len(holders) <= _MOST_HOLDERS:
                for at, weight in holders.items():
                    scores[at] += weight * math.log(1 + len(self._placed) / len(holders))
        return scores

    def _operand(self, at: int, cost: float) -> Operand:
        passage, figure = self._placed[at]
        clause = frozenset(term for term, weight in self._words[at].items() if weight > _OUTSIDE_CLAUSE)
        record = passage, figure.start - len(_sentence_before(self._passages[passage], figure))
        dated = self.dated(figure)
        return Operand(dated, cost, (dated,), words=clause, record=record)

    @cached_property
    def _words(self) -> list[dict[str, float]]:
        return [_words_around(self._passages[passage], figure) for passage, figure in self._placed]

    @cached_property
    def _holders(self) -> dict[str, dict[int, float]]:
        holders: dict[str, dict[int, float]] = defaultdict(dict)
        for at, words in enumerate(self._words):
            for term, weight in words.items():
                holders[term][at] = weight
        return holders

    @cached_property
    def _by_value(self) -> dict[object, dict[tuple[str, str], Figure]]:
        """Each spelling of each value, once."""
        values: dict[object, dict[tuple[str, str], Figure]] = defaultdict(dict)
        for figure in self.figures:
            values[_value_key(figure)][figure.text, figure.unit] = figure
        return values

    @cached_property
    def _by_kind(self) -> dict[str, set[int]]:
        kinds: dict[str, set[int]] = defaultdict(set)
        for at, (_, figure) in enumerate(self._placed):
            kinds[figure.kind].add(at)
        return kinds


def _value_key(figure: Figure) -> object:
    """A date is looked up without its year, which an answer may leave out."""
    return (day_of(figure).month, day_of(figure).day) if figure.kind == "date" else round(figure.value, 6)


def _unit_key(figure: Figure) -> tuple[str, str]:
    """What a number counts is often reworded, so all counts with a noun are alike."""
    if figure.kind == "count" and figure.unit:
        return "count", "things"
    if figure.unit == "pound":  # The word doesn't say whether it is a weight or money.
        return "money", "sterling"
    if figure.kind == "money" and figure.scale < 1:
        return "cents", ""
    return figure.kind, figure.unit


def _sentence_before(passage: str, figure: Figure) -> str:
    return _SENTENCE_EDGE.split(passage[max(figure.start - _REACH, 0) : figure.start])[-1]


def _words_around(passage: str, figure: Figure) -> dict[str, float]:
    """Return the stems in a figure's sentence or record, with more weight for those in its clause."""
    before = _sentence_before(passage, figure)
    after = _SENTENCE_EDGE.split(passage[figure.end : figure.end + _REACH], maxsplit=1)[0]
    clause = _CLAUSE_EDGE.split(before)[-1] + figure.text + _CLAUSE_EDGE.split(after, maxsplit=1)[0]
    words = dict.fromkeys(terms_of(f"{before} {after}"), _OUTSIDE_CLAUSE)
    return words | dict.fromkeys(terms_of(clause), 1.0)
