"""Checks of arguments that every detector and the redactor share."""

import difflib
import inspect
import json
import math
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from importlib import import_module
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import msgspec

from lettucedetect.schema import InputError, InputTypeError

T = TypeVar("T")

MAX_CHARS = 2_000_000

_SURROGATE = re.compile("[\ud800-\udfff]")


class _Versioned(msgspec.Struct):
    format: int = 0


def whole_number(name: str, value: object, least: int = 0) -> int:
    """Return the value as an int, or raise if it is not a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)


def positive_int(name: str, value: object) -> int:
    """Return the value as an int, or raise if it is not a whole number above 0."""
    return whole_number(name, value, 1)


def positive_number(name: str, value: object) -> float:
    """Return the value as a float, or raise if it is not a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise ValueError(f"{name} must be a number above 0, got {value!r}")
    return float(value)


def probability(name: str, value: object) -> float:
    """Return the value as a float, or raise if it is not a number from 0 to 1."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number in the range [0, 1], got {value!r}")
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return the value, or raise if it is not one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def ordered(name: str, values: object, field: str | None = None) -> Iterable[object]:
    """Refuse whatever would iterate to something other than one item a row, in order."""
    is_table = hasattr(values, "columns") and hasattr(values, "shape")
    if is_table or isinstance(values, str | bytes | Mapping | Set) or not hasattr(values, "__iter__"):
        cause = f"{name} must be a list or another ordered iterable, got {_kind(values)}"
        raise InputTypeError(cause, field=field)
    return cast(Iterable[object], values)


def text(name: str, value: object, max_chars: float = float("inf"), field: str | None = None) -> str:
    """Check one text. The error never quotes it."""
    if not isinstance(value, str):
        raise InputTypeError(f"{name} must be a string, got {_kind(value)}", field=field)
    if len(value) > max_chars:
        cause = f"{name} has {len(value):,} characters, more than max_chars={max_chars:,}"
        raise InputError(cause, field=field)
    return value


def _kind(value: object) -> str:
    if isinstance(value, str):
        return "a string"
    if value is None:
        return "None"
    if isinstance(value, float) and math.isnan(value):
        return "NaN"
    return type(value).__name__


def encodable(text: str) -> str:
    """Replace each lone surrogate, which has no UTF-8 form, by one character, so that offsets hold."""
    return _SURROGATE.sub("\ufffd", text)


def gold_spans(labels: object, answer: str, where: str = "") -> list[tuple[int, int]]:
    """Return the start and end of each label, which must lie in the answer. ``where`` begins each error."""
    spans = []
    for label in ordered(f"{where}the labels", labels):
        edges: list[Any] = [label.get("start"), label.get("end")] if isinstance(label, Mapping) else [None]
        edges = [int(edge) if isinstance(edge, str) and edge.strip().isdecimal() else edge for edge in edges]
        if not all(isinstance(edge, Real) and float(edge).is_integer() for edge in edges):
            raise ValueError(f"{where}each label needs a whole-number start and end, got {label!r}")
        start, end = map(int, edges)
        if not 0 <= start <= end <= len(answer):
            raise ValueError(
                f"{where}the label ({start}, {end}) lies outside the answer's {len(answer)} characters"
            )
        spans.append((start, end))
    return spans


def shaped(value: object, shape: type[T], what: str, error: type[ValueError] = ValueError) -> T:
    """Check parsed JSON and return it as ``shape``, without any keys that the shape lacks."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as cause:
        raise error(f"{what} is not as expected: {cause}") from None


def stored(path: Path, shape: type[T], newest: int) -> T:
    """Read a JSON file that we wrote, whose ``format`` must be one that this release knows."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read {path}: {getattr(error, 'reason', error)}") from None
    version = shaped(record, _Versioned, str(path)).format
    if version > newest:
        raise ValueError(f"{path} has format {version}, which needs a newer lettucedetect")
    return shaped(record, shape, str(path))


def no_typos(passed_on: Iterable[str], *takers: Callable[..., object], closeness: float = 0.8) -> None:
    """Refuse a keyword that would be passed on although it is nearly an argument of one of ``takers``."""
    known = [name for taker in takers for name in inspect.signature(taker).parameters]
    for name in passed_on:
        if name not in known and (near := difflib.get_close_matches(name, known, 1, closeness)):
            raise TypeError(f"unknown argument {name!r}; the nearest known one is {near[0]!r}")


def extra(module: str, name: str) -> ModuleType:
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
