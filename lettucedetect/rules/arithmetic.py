"""The steps that make one amount of two others. Units decide which steps make sense, and what they cost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lettucedetect.rules import units
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import Operand
from lettucedetect.sentences.evidence import terms_of

STEP = 0.5  # The cost of any step.
_LOOSE = 0.5  # The further cost of a step that the units allow, but don't call for.
_LONG = frozenset({"month", "year"})  # These hold no exact number of days, so they are not added to days.
QUANTITY_WORDS = frozenset(terms_of("qty quantity count units seats"))
_DEDUCTED = frozenset(
    terms_of(
        "off discount voucher coupon credit gift deposit paid used taken spent booked deductible excess "
        "break included includes free first refund save less reduced down"
    )
)
_TAKEN_OFF = frozenset(terms_of("off discount reduced saves covered refund fell cut"))
_RATE = frozenset(terms_of("rate"))
_PUT_ON = frozenset(terms_of("vat tax tip gratuity surcharge interest rises increase markup"))
_PERIODS = frozenset({"second", "minute", "hour", "day", "week", "month", "year"})


def worked_out(figure: Figure, first: Operand, second: Operand, extra_cost: float = 0.0) -> Operand:
    """Make an operand of the result of one step."""
    cost = first.cost + second.cost + STEP + extra_cost
    steps, is_given = first.steps + second.steps + 1, first.is_given or second.is_given
    words, record = first.words | second.words, first.record or second.record
    return Operand(figure, cost, first.inputs + second.inputs, steps, is_given, words, record)


@dataclass(frozen=True)
class Arithmetic:
    """Takes steps for one sentence.

    Attributes:
        counted: What the user or the sentence gives a number of, as in "3 nights". A price for each of
            those must be multiplied before it is added to a price for the whole.
        priced: The stems in the clauses of all the prices. Children are not multiplied by the price for
            adults if another price is for children.
        rated: What some price is a rate of. If one is for each hour, a flat fee is not multiplied by hours.
        rounding: "up" if the sentence is about how many things are needed, "down" if about how many fit.
        subtracts: Whether the sentence or the question speaks of a difference, as "left" and "save" do.
    """

    counted: frozenset[str]
    priced: frozenset[str]
    rated: frozenset[str]
    rounding: str
    subtracts: bool

    def steps(self, first: Operand, second: Operand) -> Iterator[Operand]:
        """Yield what two operands give in this order."""
        if first.figure.kind in MOMENTS or second.figure.kind in MOMENTS:
            return
        yield from self.sums(first, second)
        if (
            first.figure.is_factor
            or first.figure.kind in ("share", "temperature")
            or second.figure.kind == "temperature"
        ):
            return
        yield from _exchanged(first, second)
        if second.figure.kind == "share":
            yield from _shares(first, second, self.subtracts)
        elif second.figure.value:
            yield from self._products(first, second)
            for quotient in _quotients(first, second):
                yield quotient
                is_fraction = quotient.figure.unit == "times" and quotient.figure.value % 1
                if is_fraction and quotient.steps == 1 and self.rounding:
                    yield self._in_whole_things(quotient)

    def _in_whole_things(self, quotient: Operand) -> Operand:
        """Round how often one amount holds another: up for what is needed, and down for what fits."""
        exact = quotient.figure
        value = math.ceil(exact.value) if self.rounding == "up" else math.floor(exact.value)
        return replace(
            quotient, figure=replace(exact, value=value, text=f"{exact.text}, rounded {self.rounding}")
        )

    def sums(self, first: Operand, second: Operand) -> Iterator[Operand]:
        """Yield the sum and the difference of two amounts of one kind."""
        x, y = first.figure, second.figure
        like = y if x.is_bare else x
        left, right = x.value_like(like), y.value_like(like)
        if left is None or right is None or not left or not right or x.kind in MOMENTS:
            return
        if x.kind == "temperature" and x.unit != y.unit:
            return
        if x.kind == "duration" and (x.unit in _LONG) != (y.unit in _LONG) and y.kind == "duration":
            return
        if (
            x.is_factor
            or y.is_factor
            or y.unit == "times"
            or (x.unit == "times" and y.kind != "count")
            or self.counted & (set(x.per) ^ set(y.per))
        ):
            return
        bare = first if x.is_bare else second
        may_be_price = bare.is_given or (bare.inputs[0].key and not bare.words & QUANTITY_WORDS)
        if like.kind == "money" and bare.figure.is_bare and not may_be_price:
            return  # In prose a price has its currency, and in a record it is no quantity.
        is_loose = x.kind != y.kind or x.unit != y.unit or bool(x.per and y.per and x.per != y.per)
        extra_cost = _LOOSE / 2 if is_loose else 0
        has_discount = like.kind == "money" and -1 in (x.direction, y.direction)
        may_add = not has_discount and x.kind != "temperature" and x.unit != "times"
        is_deducted = self.subtracts or x.kind != "money" or second.words & _DEDUCTED
        for sign, value in (("+", left + right), ("−", left - right)):
            if value > 0 and (sign == "−" or may_add):
                figure = Figure(like.kind, value, like.unit, f"{first.text} {sign} {second.text}")
                figure.per = x.per or y.per
                is_called_for = sign == "+" or is_deducted
                yield worked_out(
                    figure, first, second, extra_cost if is_called_for else extra_cost + 2 * _LOOSE
                )

    def _products(self, rate: Operand, count: Operand) -> Iterator[Operand]:
        """Yield an amount times a number of things. It is cheapest where the amount is a rate of those."""
        x, y = rate.figure, count.figure
        times, per = y.value, tuple(name for name in x.per if name in _PERIODS)
        if matched := _in_unit_of_rate(x, y):
            times, per, extra_cost = matched[0], tuple(name for name in x.per if name != matched[1]), 0.0
        elif y.unit in self.rated or any(self._is_price_of_other(rate, used) for used in count.inputs):
            return
        elif (
            y.kind == "count"
            and x.kind == "money"
            and rate.record
            and rate.record == count.record
            and not count.steps + rate.steps
        ):
            extra_cost = 0.0 if count.words & QUANTITY_WORDS else _LOOSE
        elif "each" in x.per and y.unit and terms_of(y.unit).keys() <= rate.words:
            extra_cost = 0.0  # As in "extra miles are 30p each".
        elif y.kind == "count" and count.is_given:
            is_rate = x.kind == "money" or x.per or "each" in rate.words
            if y.is_factor and y.unit != "thing" and not is_rate:
                return  # The answer's "3 onions" multiplies a price, but not the carrots.
            if y.is_factor or y.unit == "times" or terms_of(y.unit).keys() & rate.words:
                extra_cost = 0.0
            else:
                extra_cost = _LOOSE / 2 if x.kind == "money" or x.per else 2 * _LOOSE
        elif y.kind == "count" and (per != x.per or "each" in rate.words or x.kind in ("money", "count")):
            extra_cost = 2 * _LOOSE
        elif y.kind == "duration" and count.is_given and x.kind in ("money", "count") and not per:
            extra_cost = _LOOSE
        else:
            return
        if "−" in x.text and "%" not in x.text and not x.per:
            extra_cost += _LOOSE
        if times != 1 and (x.value != 1 or x.kind != "count"):
            figure = Figure(x.kind, x.value * times, x.unit, f"{rate.text} × {count.text}", per=per)
            yield worked_out(figure, rate, count, extra_cost)

    def _is_price_of_other(self, price: Operand, count: Figure) -> bool:
        """Return whether what a number counts has a price of its own, and this is not it."""
        if price.figure.kind != "money" or count.kind != "count" or not price.words:
            return False
        noun = terms_of(count.unit.replace("child", "child children")).keys()
        return bool(noun & self.priced) and not noun & price.words


def _shares(whole: Operand, share: Operand, subtracts: bool) -> Iterator[Operand]:
    """Yield a percentage of an amount, and the amount with it taken off and put on."""
    if share.steps > 1 or (share.steps and "÷" not in share.figure.text):
        return
    x, part = whole.figure, share.figure.value / 100
    extra_cost = 0 if x.kind == "money" or whole.is_given or whole.words & share.words else 2 * _LOOSE
    if x.kind == "count":
        extra_cost += _LOOSE / 4  # A discount is taken from the price, and not from how many were bought.
    ways = [("{1} of {0}", part), ("{0} − {1}", 1 - part), ("{0} + {1}", 1 + part)]
    if share.steps:  # This is pro rata: the part that was used, or the part that was not.
        ways = [("{0} × {1}", part), ("{0} × (1 − {1})", 1 - part)]
        extra_cost = _LOOSE / 2
        if x.kind not in ("money", "duration") or any(used.kind == "money" for used in share.inputs):
            return
    elif share.words & _TAKEN_OFF and not share.words & _PUT_ON:
        del ways[2]
    elif share.words & _PUT_ON and not share.words & _TAKEN_OFF and not subtracts:
        del ways[1]
    for text, factor in ways:
        if factor > 0:
            figure = Figure(x.kind, x.value * factor, x.unit, text.format(whole.text, share.text), per=x.per)
            yield worked_out(figure, whole, share, extra_cost)


def _exchanged(amount: Operand, rate: Operand) -> Iterator[Operand]:
    """Yield the user's amount in another currency, at a rate that is a plain number or in that currency."""
    x, y = amount.figure, rate.figure
    is_rate = (y.is_bare and rate.words >= _RATE) or (y.kind == "money" and y.unit not in ("", x.unit))
    if x.kind == "money" and x.unit and amount.is_given and is_rate and y.value and not rate.steps:
        figure = Figure("money", x.value * y.value, y.unit, f"{amount.text} × {rate.text}")
        yield worked_out(figure, amount, rate)
        if y.is_bare:  # Such a rate doesn't say which way it goes.
            figure = Figure("money", x.value / y.value, "", f"{amount.text} ÷ {rate.text}")
            yield worked_out(figure, amount, rate)


def _in_unit_of_rate(rate: Figure, count: Figure) -> tuple[float, str] | None:
    """Return a count in the unit that a rate is given for, with that unit, if there is one."""
    for name in rate.per:
        if name == count.unit or (name, count.unit) == ("day", "workday"):
            return count.value, name
        unit = units.unit_of(name)
        if unit and unit.kind == count.kind != "money":
            value = units.converted(count.value, count.unit, name)
            return None if value is None else (value, name)
    return None


def _quotients(whole: Operand, part: Operand) -> Iterator[Operand]:
    """Yield how often one amount holds another, as a count and as a percentage, or an amount shared out."""
    x, y = whole.figure, part.figure
    text = f"{whole.text} ÷ {part.text}"
    divisor = y.value_like(x)
    if y.is_factor or (y.kind != x.kind and y.value == 1):
        divisor = None
    if divisor and x.value > divisor:
        is_exact = not whole.steps + part.steps and whole.record == part.record and x.value / divisor % 1 == 0
        period = next((name for name in y.per if name in _PERIODS and name not in x.per), None)
        kind, unit = ("duration", period) if period else ("count", "times")
        if period or whole.is_given or y.per or "each" in part.words or is_exact:
            figure = Figure(kind, x.value / divisor, unit, text)
            yield worked_out(figure, whole, part, 0 if period else _LOOSE)
    elif divisor and x.value < divisor:
        are_related = whole.is_given or part.is_given or whole.record == part.record or x.kind == "money"
        figure = Figure("share", 100 * x.value / divisor, "percent", text)
        yield worked_out(figure, whole, part, 0 if are_related else _LOOSE)
    can_share_out = x.kind != y.kind and (x.kind == "money" or y.kind == "count")
    is_interval = all(figure.kind in MOMENTS for figure in part.inputs)
    if can_share_out and y.value > 1 and (y.kind == "count" or is_interval or not part.steps):
        is_loose = not (part.is_given or part.words & whole.words)
        figure = Figure(x.kind, x.value / y.value, x.unit, text, per=(y.unit or "each",))
        yield worked_out(figure, whole, part, 2 * _LOOSE if is_loose else _LOOSE)
