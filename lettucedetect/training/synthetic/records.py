"""Pairs from the user's own JSON records: statements of their values, right and wrong."""

import ast
import json
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lettucedetect.training.pairs import Pair
from lettucedetect.training.synthetic.facts import another_number
from lettucedetect.training.synthetic.writing import Draft, marked, phrases, unmarked, write

_FIELDS = 12  # In one pair, so that it stays short.

Record = dict[tuple[str, ...], object]


class Table(NamedTuple):
    """Flattened records, and every value that each field takes."""

    records: list[Record]
    values: dict[tuple[str, ...], list[object]]


def find(pairs: Sequence[Pair]) -> Table:
    """The objects in the pairs' evidence, written as JSON or as Python."""
    texts = [
        text
        for source in (pair.example.source for pair in pairs)
        for text in ([source] if isinstance(source, str) else source.passages)
    ]
    records = [record for text in dict.fromkeys(texts) if (record := dict(_leaves(_parse(text), ())))]
    values: dict[tuple[str, ...], list[object]] = {}
    for record in records:
        for path, value in record.items():
            values.setdefault(path, []).extend([] if value is None else [value])
    return Table(records, values)


def draft(table: Table, rng: random.Random) -> Draft:
    record = rng.choice(table.records)
    paths = rng.sample(list(record), min(len(record), _FIELDS))
    shown = {path: None if rng.random() < 0.1 else value for path, value in record.items() if path in paths}
    nested: dict[str, Any] = {}
    for (*parents, key), value in shown.items():
        level = nested
        for parent in parents:
            level = level.setdefault(parent, {})
        level[key] = value
    answer = " ".join(_statement(path, shown[path], table.values[path], rng) for path in paths[:4])
    return Draft(json.dumps(nested, ensure_ascii=False), answer)


def _statement(path: tuple[str, ...], true: object, others: list[object], rng: random.Random) -> str:
    said = true
    if rng.random() < (0.6 if true is None else 0.25):
        if isinstance(true, bool):
            said = not true
        elif isinstance(true, int | float) and re.search(r"\d", str(true)):
            said = another_number(str(true), rng)
        else:
            said = rng.choice(others or [None])
    field = unmarked(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", " ".join(path[-2:])).lower())
    patterns, wrong = phrases("facts")["fields"], str(said).casefold() != str(true).casefold()
    if said is None or isinstance(said, bool):
        return marked(write(patterns[json.dumps(said)], rng, field=field), wrong) + "."
    return write(patterns["value"], rng, field=field, value=marked(unmarked(str(said)), wrong)) + "."


def _parse(text: str) -> object:
    for parse in (json.loads, ast.literal_eval) if "{" in text else ():
        try:
            return parse(text[text.find("{") : text.rfind("}") + 1])
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, key)) if isinstance(key, str) else ()
    elif path and isinstance(value, str | int | float | None) and 0 < len(str(value)) <= 80:
        yield path, value
