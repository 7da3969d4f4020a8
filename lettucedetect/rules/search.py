"""Search for a short working that gives a figure, and refuse it where chance would have found one too."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, permutations

from lettucedetect.rules import matching, offsets
from lettucedetect.rules.arithmetic import STEP, Arithmetic
from lettucedetect.rules.cues import Setting
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import Operand
from lettucedetect.rules.tiers import Tier
from lettucedetect.sentences.evidence import terms_of

# The costs of workings. A step costs 0.5, and a figure of the sources 0.2 to 1.2 by its distance.
_IN_PASSING = 1.3  # Up to here, it explains a figure that is only mentioned in passing.
_OBVIOUS = 1.7  # Up to here, a working that words call for is the one that a reader would think of.
_PLAIN = 2.2  # Up to here, it shows that the operands are clear.
_POSSIBLE = 2.35  # Up to here, and a step more for each further step, it saves a figure from a flag.
_MOST_COST = 3.6  # No working of one or two steps is more far-fetched than this.
_MOST_COST_OF_THREE = 4.4
_RIVALRY = 0.25  # A working that costs this much more than another is still as likely.
_FAR_FETCHED = 0.9  # One that costs this much more than what the sentence spells out is not meant.
_NEARER = 0.5  # A figure that costs this much less than another is plainly the one meant.

_FEW = 3  # With no more operands than this, there is little to choose from.
_BEAM = 40  # Only this many workings, the cheapest, are taken a step further.
_MOST_CHANCE = 0.15  # The highest share of the round values near a figure that workings as cheap may give.
_MOST_CHANCE_IF_OBVIOUS = 0.4


class Search:
    """All that follows in up to three steps from the operands of one sentence."""

    def __init__(self, operands: list[Operand], setting: Setting, tiers: list[Tier]) -> None:
        self._operands = [operand for operand in operands if not operand.steps]
        self._totals = [operand for operand in operands if operand.steps]
        self.setting = setting
        amounts = [operand.figure for operand in self._operands if operand.is_given or operand.figure.key]
        self._tiered = [(tier, amount) for tier in tiers for amount in amounts]
        self._totals += [price for tier, amount in self._tiered for price in tier.prices(amount)]
        prices = [operand for operand in self._operands if operand.figure.kind == "money"]
        self._arithmetic = Arithmetic(
            counted=setting.counted,
            priced=frozenset(word for price in prices for word in price.words),
            rated=frozenset(name for price in prices for name in price.figure.per if name != "person"),
            rounding=setting.rounding,
            subtracts=setting.subtracts,
        )

    def working(self, target: Figure, is_marked: bool) -> Operand | None:
        """Return the likeliest working that gives a figure, if there is one. Shorter ones are tried first.

        Args:
            target: The figure.
            is_marked: Whether the words beside it say that it was worked out.
        """
        setting = self.setting
        is_cued = is_marked or setting.asks_for_figure or target.kind in MOMENTS
        is_only_choice = len(self._operands) <= _FEW

        def is_allowed(result: Operand) -> bool:
            if target.kind not in MOMENTS and result.uses(target):
                return False
            if self._passes_over_nearer(result) or self._ignores_tier(result):
                return False
            return setting.fits(result, target) and (is_cued or setting.is_obvious(result, is_only_choice))

        for results in self._results(target, is_cued):
            matches = [result for result in results if matching.gives(result, target) and is_allowed(result)]
            if matches:
                best = min(matches, key=setting.cost_of)
                most = setting.cost_of(best) + _RIVALRY
                rivals = [rival for rival in results if setting.cost_of(rival) <= most and is_allowed(rival)]
                is_obvious = is_cued and best.cost <= _OBVIOUS + STEP * (best.steps - 1) / 2
                limit = _MOST_CHANCE_IF_OBVIOUS if is_obvious else _MOST_CHANCE
                if matching.chance(rivals, target) <= limit and not self._is_coincidence(best, target):
                    return best
        return None

    def contradicts(self, target: Figure, is_called_for: bool, is_misread: bool) -> bool:
        """Return whether a plain working gives another figure near this one, and no working gives this one.

        Args:
            target: The figure.
            is_called_for: Whether words say that it was worked out. A change of unit needs none.
            is_misread: Whether it misreads a figure of the sources, so that no plain working is needed.
        """
        setting = self.setting
        short = self._first_steps + self._second_steps if is_called_for else []
        plain = [result for result in short if result.cost <= _PLAIN and setting.fits(result, target)]
        plain += [Operand(figure, 0, (figure,)) for figure in self._restated(target, is_called_for)]
        if not is_misread and not any(matching.is_mistaken_for(result, target) for result in plain):
            return False
        *_, results = self._results(target, is_called_for)
        possible = [
            result
            for result in results
            if matching.may_give(result, target) and result.cost <= _POSSIBLE + STEP * (result.steps - 1)
        ]
        possible = [r for r in possible if setting.may_fit(r, target) and not self._ignores_tier(r)]
        if spelt_out := [setting.cost_of(result) for result in plain if setting.uses_all_shown(result)]:
            most = min(spelt_out) + _FAR_FETCHED
            possible = [result for result in possible if result.steps == 1 or setting.cost_of(result) <= most]
        possible += [operand for operand in self._operands if matching.may_give(operand, target)]
        return all(result.uses(target) and target.kind not in MOMENTS for result in possible)

    def _is_coincidence(self, result: Operand, target: Figure) -> bool:
        """Return whether a figure is more likely meant as a quotation than as the result of a working.

        That is so for a figure in passing, whose sentence shows nothing of the working, if the working is
        not a plain one or if the figure stands among the words that a passage has around another.
        """
        if any(map(result.uses, self.setting.shown)) or not self.setting.is_aside(target):
            return False
        if result.cost > _IN_PASSING + STEP * result.is_given:
            return True
        if "−" in result.figure.text and self.setting.compares_by(target):
            return False
        terms = terms_of(self.setting.clause_of(target)).keys()
        others = (operand for operand in self._operands if not operand.is_given)
        return any(other.figure.kind == target.kind and other.words & terms for other in others)

    def _ignores_tier(self, result: Operand) -> bool:
        return any(tier.is_ignored_by(result, amount) for tier, amount in self._tiered)

    def _passes_over_nearer(self, result: Operand) -> bool:
        """Return whether a working uses a share, or a period to move a date, though another is nearer."""
        kind = "duration" if result.figure.kind in MOMENTS else "share"
        alike = [operand for operand in self._operands if operand.figure.kind == kind and operand.words]
        used = [operand.cost for operand in alike if result.uses(operand.figure)]
        others = [operand.cost for operand in alike if not operand.is_given]
        return bool(used and others) and min(used) > min(others) + _NEARER

    def _restated(self, target: Figure, is_called_for: bool) -> list[Figure]:
        """Return the nearest figure that a target may be meant to give in another unit, or as its weekday."""
        if target.kind == "weekday":
            return self.convertible("date", 1) if is_called_for else []
        if target.kind == "time":
            is_converted = is_called_for and target.unit == "12-hour"
            return [time for time in self.convertible("time", 1) if is_converted and time.unit == "24-hour"]
        if target.kind in (*MOMENTS, "count", "money"):
            return []
        return [figure for figure in self.convertible(target.kind, 1) if figure.unit != target.unit]

    def is_quoted(self, target: Figure) -> bool:
        """Return whether a passage has this figure among words that the sentence or the question uses."""
        terms = terms_of(f"{self.setting.sentence} {self.setting.question}").keys() - terms_of(target.text)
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

    def _results(self, target: Figure, is_cued: bool) -> Iterator[list[Operand]]:
        """Yield the workings of one step, of up to two and of up to three, as far as words call for them."""
        yield self._first_steps
        if is_cued or self.setting.asked or self.setting.expects(target):
            yield self._first_steps + self._second_steps
        if is_cued and target.kind not in MOMENTS:
            yield self._first_steps + self._second_steps + self._third_steps

    @cached_property
    def _first_steps(self) -> list[Operand]:
        results = [result for pair in permutations(self._operands, 2) for result in self._steps(*pair)]
        return _cheapest(results + self._totals, _MOST_COST)

    @cached_property
    def _second_steps(self) -> list[Operand]:
        """A second step takes another operand. Two products may also be added, as on a bill."""
        beam = sorted(self._first_steps, key=self.setting.cost_of)[:_BEAM]
        results = self._one_step_on(beam, _MOST_COST)
        for first in beam:
            if len(first.inputs) == 2:
                results += self._shares_of_input(first)
        products = [result for result in beam if "×" in result.figure.text and result not in self._totals]
        for first, second in combinations(products, 2):
            if first.inputs[0] is not second.inputs[0] and first.cost + second.cost < _MOST_COST:
                results += [*self._arithmetic.sums(first, second), *self._arithmetic.sums(second, first)]
        return _cheapest(results, _MOST_COST)

    @cached_property
    def _third_steps(self) -> list[Operand]:
        beam = sorted(self._second_steps, key=self.setting.cost_of)[:_BEAM]
        return _cheapest(self._one_step_on(beam, _MOST_COST_OF_THREE), _MOST_COST_OF_THREE)

    def _one_step_on(self, beam: list[Operand], most: float) -> list[Operand]:
        results: list[Operand] = []
        for result in beam:
            for operand in self._operands:
                if result.cost + operand.cost + STEP <= most and not result.holds(operand):
                    results += [*self._steps(result, operand), *self._steps(operand, result)]
        return results

    def _shares_of_input(self, difference: Operand) -> Iterator[Operand]:
        """Yield a difference as a percentage of either of its two amounts, which is a change in percent."""
        for operand in self._operands:
            if "−" in difference.figure.text and difference.uses(operand.figure):
                free = Operand(operand.figure, 0, operand.inputs)
                yield from (step for step in self._steps(difference, free) if step.figure.kind == "share")

    def _steps(self, first: Operand, second: Operand) -> Iterator[Operand]:
        if first.figure.kind not in MOMENTS:
            yield from self._arithmetic.steps(first, second)
        elif not self._counts_from_other(first, second.figure):
            yield from offsets.steps(first, second)

    def _counts_from_other(self, start: Operand, duration: Figure) -> bool:
        """Return whether the sources say which date a duration counts from, and this is another."""
        if not start.words or start.words & duration.origin:
            return False
        alike = (operand for operand in self._operands if operand.figure.kind == start.figure.kind)
        return any(operand.words & duration.origin for operand in alike)


def _cheapest(results: list[Operand], most: float) -> list[Operand]:
    """Sort by cost, and drop the repeats that come from taking the same figures in another order."""
    distinct: dict[object, Operand] = {}
    for result in sorted(results, key=lambda result: result.cost):
        figure = result.figure
        if result.cost <= most:
            key = (figure.kind, figure.unit, figure.value, frozenset(map(id, result.inputs)))
            distinct.setdefault(key, result)
    return list(distinct.values())
