"""Add up what a passage lists: the items of a basket, the rows of a table, or the parts of an allowance."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lettucedetect.rules.arithmetic import QUANTITY_WORDS, STEP
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.rules.nearness import Operand
from lettucedetect.sentences.evidence import terms_of

_LONGEST = 40  # No longer list is added up.
_LIST_EDGE = re.compile(r"[\[\]]|\n\s*\n|[.!?] ")
_OBJECT_OF_NUMBERS = re.compile(r': ?\{(?:\s*"[^"]{1,40}": ?[0-9.]+,?){3,40}\s*\}')  # Such as hours by day.
_GRANTED = frozenset(
    terms_of("allowance entitlement limit quota budget capacity carried accrued bonus rollover")
)
_SPENT = frozenset(terms_of("used taken booked spent pending scheduled reserved redeemed"))


def totals(passage: str, operands: Sequence[Operand]) -> list[Operand]:
    """Return the totals of a passage's lists, given all its figures. Each counts as one step."""
    edges = [edge.start() for edge in _LIST_EDGE.finditer(passage)]
    lists: dict[int, list[Operand]] = defaultdict(list)
    for operand in operands:
        if operand.figure.kind not in (*MOMENTS, "temperature"):
            lists[bisect(edges, operand.figure.start)].append(operand)
    objects = [match.span() for match in _OBJECT_OF_NUMBERS.finditer(passage)][:_LONGEST]
    fields = [[op.figure for op in operands if start < op.figure.start < end] for start, end in objects]
    sums = [_sum(figures) for figures in fields if len(figures) >= 3]
    short = [items for items in lists.values() if len(items) <= 4 * _LONGEST]
    return sums + [
        total for items in short for add in (_columns, _basket, _remainder) for total in add(items)
    ]


def mean(total: Operand) -> Operand:
    """Return the mean of the items of a total."""
    count = len(total.inputs)
    figure = replace(total.figure, value=total.figure.value / count, text=f"{total.text} ÷ {count}")
    return replace(total, figure=figure)


def _columns(items: list[Operand]) -> Iterator[Operand]:
    """Yield the sum of each field that the records of a list share, and of three or more like amounts."""
    columns: dict[tuple[str, ...], list[Figure]] = defaultdict(list)
    for figure in (item.figure for item in items):
        columns[figure.kind, figure.unit, *figure.per].append(figure)
        if figure.key:
            columns["field", figure.key].append(figure)
    for name, column in columns.items():
        if 3 <= len(column) <= _LONGEST and name != ("count", ""):
            yield _sum(column)


def _basket(items: list[Operand]) -> Iterator[Operand]:
    """Yield the sum of quantity times price, where each record of a list has one of each."""
    quantities = [item for item in items if item.figure.kind == "count" and item.words & QUANTITY_WORDS]
    prices = [item for item in items if item.figure.kind == "money"]
    if len(prices) < 2 or [item.record for item in quantities] != [item.record for item in prices]:
        return
    lines = [(count.figure, price.figure) for count, price in zip(quantities, prices, strict=True)]
    value = sum(count.value * price.value for count, price in lines)
    text = " + ".join(f"{count.text} × {price.text}" for count, price in lines)
    yield _total(prices[0].figure, value, text, [figure for line in lines for figure in line])


def _remainder(items: list[Operand]) -> Iterator[Operand]:
    """Yield what is left of an allowance, where that has three parts or more."""
    spent = [item.figure for item in items if item.words & _SPENT]
    granted = [item.figure for item in items if item.words & _GRANTED and not item.words & _SPENT]
    parts = granted + spent
    if granted and spent and len(parts) >= 3 and len({part.unit for part in parts} - {""}) <= 1:
        value = sum(part.value for part in granted) - sum(part.value for part in spent)
        text = " − ".join([" + ".join(part.text for part in granted), *(part.text for part in spent)])
        yield _total(granted[0], value, text, parts)


def _sum(parts: list[Figure]) -> Operand:
    return _total(parts[0], sum(part.value for part in parts), " + ".join(part.text for part in parts), parts)


def _total(like: Figure, value: float, text: str, parts: list[Figure]) -> Operand:
    return Operand(Figure(like.kind, value, like.unit, text, per=like.per), STEP, tuple(parts), steps=1)
