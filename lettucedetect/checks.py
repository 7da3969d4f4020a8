"""Checks of arguments that every detector and the redactor share. Standard library only."""

import inspect
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Set
from importlib import import_module
from numbers import Integral, Real
from typing import Any

MAX_CHARS = 2_000_000

_SURROGATE = re.compile("[\ud800-\udfff]")


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)


def positive_int(name: str, value: Any) -> int:
    return whole_number(name, value, 1)


def positive_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise ValueError(f"{name} must be a number above 0, got {value!r}")
    return float(value)


def probability(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number in the range [0, 1], got {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def ordered(name: str, values: Any) -> Iterable[Any]:
    """Refuse whatever would iterate to something other than one item a row, in order."""
    is_table = hasattr(values, "columns") and hasattr(values, "shape")
    if is_table or isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__iter__"):
        raise TypeError(f"{name} must be a list or another ordered iterable, got {_kind(values)}")
    return values


def text(name: str, value: Any, max_chars: float = float("inf")) -> str:
    """Check one text. The error never quotes it."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, got {_kind(value)}")
    if len(value) > max_chars:
        raise ValueError(f"{name} has {len(value):,} characters, more than max_chars={max_chars:,}")
    return value


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "a string"
    return (
        "None"
        if value is None
        else "NaN"
        if isinstance(value, float) and value != value
        else type(value).__name__
    )


def encodable(text: str) -> str:
    """A lone surrogate has no UTF-8 form. One character stands in for each, so that offsets hold."""
    return _SURROGATE.sub("\ufffd", text)


def gold_spans(labels: Any, answer: str, where: str = "") -> list[tuple[int, int]]:
    """The (start, end) of each label."""
    spans = []
    for label in ordered(f"{where}the labels", labels):
        edges: list[Any] = [label.get("start"), label.get("end")] if isinstance(label, Mapping) else [None]
        if not all(isinstance(edge, Real) and float(edge).is_integer() for edge in edges):
            raise ValueError(f"{where}each label needs a whole-number start and end, got {label!r}")
        start, end = map(int, edges)
        if not 0 <= start <= end <= len(answer):
            raise ValueError(
                f"{where}the label ({start}, {end}) lies outside the answer's {len(answer)} characters"
            )
        spans.append((start, end))
    return spans


def extra(module: str, name: str) -> Any:
    """Import a module that comes with an extra, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module}: in a clone of lettucedetect, run pip install ".[{name}]"'
        ) from error


def warn(warning: Warning) -> None:
    """Issue a warning from the first line outside this package, whichever route led here."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)
