"""Check the working that an answer shows, as in "3 x $12 = $36" or "$95 ($80 plus $15)"."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from lettucedetect.rules import offsets
from lettucedetect.rules.figures import MOMENTS, Figure
from lettucedetect.sentences.splitting import Place

# A sentence is rewritten with one letter for each of its parts, and patterns are matched on those letters:
# n is an amount, m a point in time, w a word, v a variable, "." anything that ends a calculation, "=" an
# equals sign, "i" words that stand for one, and "a" and "b" the words "after" and "before".
_SYMBOLS = {
    "w": r"(?<=[^\W\d])[-/'’][^\W\d]+|/ ?[^\W\d]{2,}|\([^\W\d]{3}[a-z ]{0,30}\)",
    "": r"\*\*(?![0-9]\b)|\\?[$€£]",
    "+": r"\+|\bplus\b",
    "-": r"[-−–]|\bminus\b",
    "*": r"[*×·]|(?<![^\W\d])[xX](?![^\W\d])|\\times|\\cdot|\btimes\b|\bmultiplied by\b",
    "/": r"[/÷]|\\div|\bdivided by\b",
    "(": r"\(",
    ")": r"\)",
    "=": r"[=≈]",
    "i": r"\b(?:which |that )?(?:is|equals|makes|gives|(?:comes|works out) (?:to|at))\b",
    "a": r"\bafter\b",
    "b": r"\bbefore\b",
    ",": r",",
    "v": r"\b[b-zB-HJ-Z]\b|[\^√!²³<>\\{}_]",
    "W": r"[^\W\d]+",
    ".": r"\S",
}
_SYMBOL = re.compile("|".join(f"({pattern})" for pattern in _SYMBOLS.values()))
_LETTERS = [letter.lower() for letter in _SYMBOLS]
_TERM = r"\(*nw{0,4}\)*w{0,2}"
_SIDE = rf"{_TERM}(?:[-+*/]w{{0,2}}{_TERM}){{0,15}}"
_CHAIN = re.compile(rf"(?<![n)]){_SIDE}(?:(?:=|,?i)w?{_SIDE}){{1,6}}")
_EXPLAINED = re.compile(rf"(nw{{0,3}})\(({_TERM}(?:[-+*/]nw{{0,3}}){{1,15}})\)(?![-+*/=])")
_GOES_ON = re.compile(r"[-+*/]w{0,2}\(*$|[vn)]\(*$")
_AN_AMOUNT = re.compile(r" [$€£]?[0-9]")
_JOINED = re.compile(r"[0-9]\S* (?:\w+ )?(?:of|at|with|for|by) $")  # As in "3 boxes of 12 + 4".
_OFFSETS = [
    re.compile(r"(?P<from>m)(?P<way>[-+])(?P<by>n)[=i](?:w,?)?(?P<to>m)(?!w?m)"),
    re.compile(r"(?<![-+n])(?P<by>n)(?P<way>[ab])(?P<from>m),?[=i](?:w,?)?(?P<to>m)(?!w?m)"),
    re.compile(r"(?P<to>m)(?:,?i|[,(])(?P<by>n)(?P<way>[ab])(?P<from>m)(?!m|,m)"),
]
_OPERATIONS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Symbol(NamedTuple):
    """One part of a sentence."""

    letter: str
    start: int
    end: int
    figure: Figure | None = None


class Equation(NamedTuple):
    """Shown working. ``is_right`` is None where it doesn't hold, but may have been misread."""

    place: Place
    operands: list[Figure]
    result: Figure
    is_right: bool | None


def read_equations(text: str, sentence: Place, figures: Sequence[Figure]) -> Iterator[Equation]:
    """Yield the calculations in one sentence of a text, given that sentence's figures."""
    if len(figures) < 2:
        return
    symbols = _symbols(text, sentence, figures)
    letters = "".join(symbol.letter for symbol in symbols)
    for chain in _CHAIN.finditer(letters):
        yield from _chain(text, symbols, chain)
    for match in _EXPLAINED.finditer(letters):
        result, working = (symbols[slice(*match.span(group))] for group in (1, 2))
        equation = _equation(working, result, is_sure=False)
        # Brackets also hold ranges, dimensions and asides, so only a product or a sum of money is trusted.
        is_money = equation.result.kind == "money" and any(f.kind == "money" for f in equation.operands)
        is_sure = is_money and "w" not in match[1] and not {"-", "/"} & set(match[2])
        place = symbols[match.start()].start, symbols[match.end() - 1].end
        yield _equation(working, result, is_sure)._replace(place=place)
    for pattern in _OFFSETS:
        for match in pattern.finditer(letters):
            yield from _offset(symbols, match)


def _symbols(text: str, sentence: Place, figures: Sequence[Figure]) -> list[Symbol]:
    symbols: list[Symbol] = []
    starts = [sentence[0], *(figure.end for figure in figures)]
    for start, figure in zip(starts, [*figures, None], strict=True):
        for match in _SYMBOL.finditer(text, start, figure.start if figure else sentence[1]):
            letter = _LETTERS[(match.lastindex or 0) - 1]
            last = symbols[-1].figure if symbols else None
            if match[0] == "of" and last and last.kind == "share" and _AN_AMOUNT.match(text, match.end()):
                letter = "*"
            is_bullet = (
                match[0] in "-*+" and match.start() == sentence[0] and text.startswith(" ", match.end())
            )
            if letter and not is_bullet:
                symbols.append(Symbol(letter, match.start(), match.end()))
        if figure:
            symbols.append(_symbol_of(figure))
    return symbols


def _symbol_of(figure: Figure) -> Symbol:
    if figure.kind == "weekday" or (figure.value == 1 and figure.text[0] in "aA") or figure.text == "both":
        return Symbol("w", figure.start, figure.end)
    if figure.kind == "year":  # In a calculation, 2000 is more often an amount.
        return Symbol("n", figure.start, figure.end, replace(figure, kind="count"))
    return Symbol("m" if figure.kind in MOMENTS else "n", figure.start, figure.end, figure)


def _chain(text: str, symbols: list[Symbol], chain: re.Match[str]) -> Iterator[Equation]:
    """Yield each link of "a = b = c" whose left side is a calculation, or that has the result first."""
    letters = chain.string
    sides = [
        symbols[chain.start() + side.start() :][: len(side[0])] for side in re.finditer("[^=i,]+", chain[0])
    ]
    before = letters[max(chain.start() - 6, 0) : chain.start()]
    start = symbols[chain.start()].start
    begins_earlier = _GOES_ON.search(before) or _JOINED.search(text, max(start - 30, 0), start)
    is_whole = not begins_earlier and letters[chain.end() : chain.end() + 1] not in set("+*/v")
    for left, right in pairwise(sides):
        if not _has_operator(left):
            if left is not sides[0] or not _has_operator(right) or len(sides) > 2:
                continue
            left, right = right, left
            # "1 cup = 200 g + 50 g" defines a measure, and calculates nothing.
            is_whole = is_whole and all(
                s.figure.kind == "money" or s.figure.is_bare for s in right if s.figure
            )
        link = text[min(left[-1].end, right[-1].end) : max(left[0].start, right[0].start)]
        signs = {symbol.letter for symbol in left} & set("+-*/")
        # Without an equals sign, "3-5 days is 4" and "2 x 4 is $9" are no calculations.
        is_plain = "=" in link or "≈" in link or "equals" in link or _is_worded(text, left + right[:1], signs)
        equation = _equation(left, right, is_whole and is_plain, is_rough="≈" in link)
        if equation.is_right or not _has_operator(right):
            yield equation
        elif running := _equation(left, right[: _first_term(right)], is_sure=False):
            yield running if running.is_right else equation  # As in "3 + 4 = 7 x 2 = 14".


def _is_worded(text: str, side: list[Symbol], signs: set[str]) -> bool:
    """Return whether a side with no equals sign is still surely a calculation."""
    has_words = any(symbol.letter == "w" for symbol in side)
    is_dash = any(text[symbol.start : symbol.end] in ("-", "–", "x", "X", "/") for symbol in side)
    kinds = {symbol.figure.kind for symbol in side if symbol.figure}
    if "*" in signs:
        kinds -= {"count", "share"}
    return not has_words and not is_dash and len(kinds) <= 1


def _has_operator(side: list[Symbol]) -> bool:
    return any(symbol.letter in ("+", "-", "*", "/") for symbol in side)


def _first_term(side: list[Symbol]) -> int:
    return next(at for at, symbol in enumerate(side) if symbol.figure) + 1


def _equation(left: list[Symbol], right: list[Symbol], is_sure: bool, is_rough: bool = False) -> Equation:
    """Compare two sides. They agree if any of the ways to read their units makes them equal."""
    operands = [symbol.figure for symbol in left if symbol.figure]
    results = [symbol.figure for symbol in right if symbol.figure]
    result = results[0]
    ends = [symbol for symbol in left + right if symbol.letter not in ("w", ")")]
    place = min(symbol.start for symbol in ends), max(symbol.end for symbol in ends)
    pairs = [(ours, theirs) for ours in _values(left, result) for theirs in _values(right, result)]
    if any(_agree(ours, theirs, result, is_rough or result.is_rough) for ours, theirs in pairs):
        return Equation(place, operands + results[1:], result, True)
    return Equation(place, operands, result, False if is_sure and pairs else None)


def _agree(exact: float, stated: float, result: Figure, is_rough: bool) -> bool:
    """A result may be rounded up or down at its last digit, and a rough one by a twentieth."""
    if math.isclose(exact, stated, rel_tol=0.05 if is_rough else 1e-9):
        return True
    precision = result.precision if math.isclose(stated, result.value) else result.precision / 100
    return abs(exact - stated) < precision * (1 - 1e-6)


def _values(side: list[Symbol], result: Figure) -> set[float]:
    """Return the values that a side may have, by each way of reading its units and percentages."""
    figures = [symbol.figure for symbol in side if symbol.figure]
    signs = [symbol.letter for symbol in side if symbol.letter in ("+", "-", "*", "/")]
    is_changed_by_share = any(
        sign in "+-" and later.text.endswith("%") and not _is_whole(earlier)
        for sign, (earlier, later) in zip(signs, pairwise(figures), strict=False)
    )
    if is_changed_by_share and len(figures) > 2:
        return set()  # In "$80 + $20 - 15%" it is unclear what the share is of.
    if is_changed_by_share:
        change = figures[0].value * figures[1].value / 100
        return {figures[0].value + change if signs == ["+"] else figures[0].value - change}
    readings = [
        [figure.value for figure in figures],
        [figure.value / 100 if figure.kind == "share" else figure.value for figure in figures],
        [figure.value / figure.scale for figure in figures],
    ]
    readings.append([f.value_like(result) or value for f, value in zip(figures, readings[1], strict=True)])
    for like in figures[:1] + figures[-1:]:
        readings.append([f.value_like(like) or value for f, value in zip(figures, readings[1], strict=True)])
    return {value for reading in readings for value in _evaluated(side, reading)}


def _is_whole(figure: Figure) -> bool:
    """Return whether a figure is a share or stands for all of something, as in "1 - 15%"."""
    return figure.kind == "share" or (figure.is_bare and figure.value in (1, 100))


def _evaluated(side: list[Symbol], values: list[float]) -> Iterator[float]:
    """Yield a side's value by the usual order of operations, and from left to right."""
    numbers = iter(values)
    parts = [repr(next(numbers)) if s.figure else s.letter for s in side if s.letter != "w"]
    while parts.count("(") > parts.count(")") and parts[0] == "(":
        parts.pop(0)
    while parts.count(")") > parts.count("(") and parts[-1] == ")":
        parts.pop()
    in_turn = parts[0]
    for sign, number in zip(parts[1::2], parts[2::2], strict=False):
        in_turn = f"({in_turn}) {sign} {number}"
    for expression in {" ".join(parts), *([] if "(" in parts else [in_turn])}:
        try:
            yield _value_of(ast.parse(expression, mode="eval").body)
        except (SyntaxError, ZeroDivisionError):
            continue


def _value_of(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp):
        return _OPERATIONS[type(node.op)](_value_of(node.left), _value_of(node.right))
    return float(ast.literal_eval(node))


def _offset(symbols: list[Symbol], match: re.Match[str]) -> Iterator[Equation]:
    """Check a date or a time that is said to lie some time after another. Either day may be counted."""
    start, duration, result = (symbols[match.start(name)].figure for name in ("from", "by", "to"))
    if not (start and duration and result) or duration.kind != "duration":
        return
    worked = offsets.moved(start, duration, 1 if match["way"] in "+a" else -1)
    gap = offsets.gap(result, worked) if worked else None
    if gap is not None:
        place = symbols[match.start()].start, symbols[match.end() - 1].end
        is_wrong = gap > (1 if result.kind == "date" else 0) and not duration.is_rough
        is_sure = is_wrong and duration.unit != "workday" and start.kind == result.kind
        yield Equation(place, [start, duration], result, True if gap == 0 else (False if is_sure else None))
