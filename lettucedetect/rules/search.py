"""Search for a short working that gives a figure, and refuse it where chance would have found one too."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, permutations

from lettucedetect.rules import matching, offsets
from lettucedetect.rules.arithmetic import STEP, Arithmetic
from lettucedetect.rules.cues import Setting
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import Operand
from lettucedetect.sentences.evidence import terms_of

_MOST_COST = 3.6  # No working is more far-fetched than this.
_FEW = 3  # With no more operands than this, there is little to choose from.
_BEAM = 40  # Only this many first steps, the cheapest, are taken further.
_RIVALRY = 0.25  # A working that costs this much more than another is still as likely.
_MOST_CHANCE = 0.15  # The highest share of the round values near a figure that workings as cheap may give.


class Search:
    """All that follows in a step or two from the operands of one sentence."""

    def __init__(self, operands: list[Operand], setting: Setting) -> None:
        self._operands, self._setting = operands, setting
        prices = [operand for operand in operands if operand.figure.kind == "money"]
        self._arithmetic = Arithmetic(
            counted=setting.counted,
            priced=frozenset(word for price in prices for word in price.words),
            rated=frozenset(name for price in prices for name in price.figure.per if name != "person"),
        )

    def working(self, target: Figure, is_marked: bool) -> Operand | None:
        """Return the likeliest working that gives a figure, if there is one. One step is tried before two.

        Args:
            target: The figure.
            is_marked: Whether the words beside it say that it was worked out.
        """
        setting = self._setting
        is_cued = is_marked or setting.asks_for_figure or target.kind in MOMENTS
        is_only_choice = len(self._operands) <= _FEW

        def is_allowed(result: Operand) -> bool:
            if target.kind not in MOMENTS and result.uses(target):
                return False
            return setting.fits(result, target) and (is_cued or setting.is_obvious(result, is_only_choice))

        for results in self._results(may_take_two_steps=is_cued or bool(setting.asked)):
            matches = [result for result in results if matching.gives(result, target) and is_allowed(result)]
            if matches:
                best = min(matches, key=setting.cost_of)
                most = setting.cost_of(best) + _RIVALRY
                rivals = [rival for rival in results if setting.cost_of(rival) <= most and is_allowed(rival)]
                return best if matching.chance(rivals, target) <= _MOST_CHANCE else None
        return None

    def is_quoted(self, target: Figure) -> bool:
        """Return whether a passage has this figure among words that the sentence or the question uses."""
        terms = terms_of(f"{self._setting.sentence} {self._setting.question}").keys() - terms_of(target.text)
        return any(operand.uses(target) and operand.words & terms for operand in self._operands)

    def convertible(self, kind: str, count: int) -> list[Figure]:
        """Return the figures that the sentence may be restating, given how many of that kind it has.

        They are the nearest ones, and none if more are equally near, since then only reading tells which.
        """
        alike = [operand for operand in self._operands if operand.figure.kind == kind]
        stated = [operand.figure for operand in alike if not operand.cost]
        others = [operand for operand in alike if operand.cost and not operand.figure.is_factor]
        nearest = min((operand.cost for operand in others), default=0.0)
        tied = [operand.figure for operand in others if operand.cost <= nearest + _RIVALRY / 2]
        return stated + (tied if len({figure.value for figure in tied}) <= count else [])

    def _results(self, may_take_two_steps: bool) -> Iterator[list[Operand]]:
        yield self._first_steps
        if may_take_two_steps:
            yield self._first_steps + self._second_steps

    @cached_property
    def _first_steps(self) -> list[Operand]:
        results = [result for pair in permutations(self._operands, 2) for result in self._steps(*pair)]
        return _cheapest(results)

    @cached_property
    def _second_steps(self) -> list[Operand]:
        """A second step takes another operand. Two products may also be added, as on a bill."""
        results: list[Operand] = []
        beam = self._first_steps[:_BEAM]
        for first in beam:
            for operand in self._operands:
                if not any(map(first.uses, operand.inputs)):
                    results += [*self._steps(first, operand), *self._steps(operand, first)]
            # A fee is often taken from the same amount that it is a share of.
            if first.figure.kind == "money" and len(first.inputs) == 2:
                results += self._shares_of_input(first)
        products = [result for result in beam if "×" in result.figure.text]
        for first, second in combinations(products, 2):
            if first.inputs[0] is not second.inputs[0] and first.cost + second.cost < _MOST_COST:
                results += [*self._arithmetic.sums(first, second), *self._arithmetic.sums(second, first)]
        return _cheapest(results)

    def _shares_of_input(self, difference: Operand) -> Iterator[Operand]:
        """Yield a difference as a percentage of either of its two amounts, which is a change in percent."""
        for operand in self._operands:
            if "−" in difference.figure.text and difference.uses(operand.figure):
                free = Operand(operand.figure, 0, operand.inputs)
                yield from (step for step in self._steps(difference, free) if step.figure.kind == "share")

    def _steps(self, first: Operand, second: Operand) -> Iterator[Operand]:
        if first.cost + second.cost + STEP <= _MOST_COST:
            steps = offsets.steps if first.figure.kind in MOMENTS else self._arithmetic.steps
            yield from steps(first, second)


def _cheapest(results: list[Operand]) -> list[Operand]:
    """Sort by cost, and drop the repeats that come from taking the same figures in another order."""
    distinct: dict[object, Operand] = {}
    for result in sorted(results, key=lambda result: result.cost):
        figure = result.figure
        if result.cost <= _MOST_COST:
            key = (figure.kind, figure.unit, figure.value, frozenset(map(id, result.inputs)))
            distinct.setdefault(key, result)
    return list(distinct.values())
