"""Price an amount that has one price up to a threshold, and another beyond it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lettucedetect.rules.arithmetic import STEP
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import Operand
from lettucedetect.rules.units import unit_of

_REACH = 170  # The most characters between a threshold and the price beyond it.
_MOST_FIGURES = 6  # How many figures before that price are looked at.
_BEYOND_BEFORE = re.compile(r"(?i)\b(?:further|additional|extra|above|beyond|over that)\b[^.,$€£]*$")
_BEYOND_AFTER = re.compile(
    r"(?i)[^.,$€£]{0,25}?\b(?:further|additional|extra|above|beyond|thereafter|after that)\b"
)
_UP_TO = re.compile(r"(?i)\b(?:first|up to|includes?|covers) $")
_FIRST_ONE = re.compile(rf"(?i)\bfirst ([a-z]+)\b(?=.{{0,{_REACH}}}(?:further|additional|extra|each) \1)")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


@dataclass
class Tier:
    """A ``rate`` for each unit beyond a ``threshold``, and the ``base`` price, if any, up to there."""

    rate: Figure
    threshold: Figure
    base: Figure | None

    def prices(self, amount: Figure) -> Iterator[Operand]:
        """Yield the price of what an amount has beyond the threshold, and that of all of it."""
        rest = self._rest(amount)
        if not rest:
            return
        value = self.rate.value * rest
        text = f"{self.rate.text} × ({amount.text} − {self.threshold.text})"
        inputs = (self.rate, amount, self.threshold)
        price = Figure("money", value, self.rate.unit, text)
        yield Operand(price, STEP, inputs, steps=1, is_given=True)
        if base := self.base:
            times = self.threshold.value if base.per else 1
            first = base.text if times == 1 else f"{base.text} × {self.threshold.text}"
            whole = replace(price, value=base.value * times + value, text=f"{first} + {text}")
            yield Operand(whole, STEP, (base, *inputs), steps=1, is_given=True)

    def is_ignored_by(self, result: Operand, amount: Figure) -> bool:
        """Return whether a working puts one of the two prices on the whole of an amount."""
        is_priced = result.uses(self.rate) or bool(self.base and self.base.per and result.uses(self.base))
        is_whole = result.uses(amount) and not result.uses(self.threshold)
        return is_priced and is_whole and bool(self._rest(amount))

    def _rest(self, amount: Figure) -> float:
        threshold = self.threshold
        if amount.kind in (*MOMENTS, "money", "share") or amount.is_factor:
            return 0
        value = amount.value if "count" in (amount.kind, threshold.kind) else amount.value_like(threshold)
        return max((value or 0) - threshold.value, 0)


def read_tiers(passage: str, figures: Sequence[Figure]) -> Iterator[Tier]:
    """Yield the tiers of a passage, given all its figures."""
    for at, rate in enumerate(figures):
        start = max(rate.start - _REACH, 0)
        if rate.kind != "money" or not (
            _BEYOND_BEFORE.search(passage, start, rate.start) or _BEYOND_AFTER.match(passage, rate.end)
        ):
            continue
        before = [figure for figure in figures[max(at - _MOST_FIGURES, 0) : at] if figure.start >= start]
        if threshold := _threshold(passage, before, start, rate.start):
            yield Tier(rate, threshold, _base(passage, before, threshold))


def _threshold(passage: str, figures: list[Figure], start: int, end: int) -> Figure | None:
    """Return the last threshold in a stretch. "The first hour" is one too."""
    for figure in reversed(figures):
        if figure.kind not in (*MOMENTS, "money") and _UP_TO.search(passage, start, figure.start):
            return figure
    if first := _FIRST_ONE.search(passage, start, end + _REACH // 4):
        unit = unit_of(first[1])
        kind, name = (unit.kind, unit.name) if unit else ("count", first[1])
        return Figure(kind, 1, name, f"the {first[0]}", first.start(), first.end())
    return None


def _base(passage: str, figures: list[Figure], threshold: Figure) -> Figure | None:
    """Return the price that is nearest to a threshold in its sentence."""
    prices = [
        figure
        for figure in figures
        if figure.kind == "money"
        and not _SENTENCE_END.search(passage, *sorted((figure.start, threshold.start)))
    ]
    return min(prices, key=lambda price: abs(price.start - threshold.start), default=None)
