"""Checks of arguments that every detector and the redactor share. Standard library only."""

import inspect
import warnings
from collections.abc import Collection, Iterable, Mapping, Set
from numbers import Integral, Real
from typing import Any

MAX_CHARS = 2_000_000


def positive_int(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}")
    return int(value)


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
        raise TypeError(f"{name} must be a list or another ordered iterable, got {type(values).__name__}")
    return values


def text(name: str, value: Any, max_chars: int) -> str:
    """Check one text. The error never quotes it."""
    if not isinstance(value, str):
        is_nan = isinstance(value, float) and value != value
        found = "None" if value is None else "NaN" if is_nan else type(value).__name__
        raise TypeError(f"{name} must be a string, got {found}")
    if len(value) > max_chars:
        raise ValueError(f"{name} has {len(value):,} characters, more than max_chars={max_chars:,}")
    return value


def warn(warning: Warning) -> None:
    """Issue a warning from the first line outside this package, whichever route led here."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)
