"""Rows from JSONL, or from one JSON document in any of the shapes that tables are saved in."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from lettucedetect.files.delimited import IsHeader
from lettucedetect.files.sheets import Record
from lettucedetect.files.streams import BOM, MAX_LINE, UNDECODED, encoding_advice
from lettucedetect.messages import role_of


def read_lines(lines: Iterable[str]) -> Iterator[Record]:
    """A row for each line that is not blank, or an error in its place."""
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield _as_record(parsed(line, f"line {number}", MAX_LINE), f"line {number}")
            except ValueError as error:
                yield error


def read_document(document: object, is_header: IsHeader) -> Iterator[Record]:
    """The rows of a parsed document. A list of messages is one row."""
    if isinstance(document, dict):
        document = _rows_in(document, is_header)
    if not isinstance(document, list):
        raise ValueError("it is one JSON object; the rows must be an array of objects, or one object a line")
    rows = [document] if _is_conversation(document) and not is_header(list(document[0])) else document
    return (_as_record(row, f"item {number}") for number, row in enumerate(rows))


def holds_rows(document: dict[str, Any], is_header: IsHeader) -> bool:
    """Whether the object is, or holds, rows that can be scored."""
    rows = _rows_in(document, is_header) or []
    return any(isinstance(row, dict) and (is_header(list(row)) or "messages" in row) for row in rows)


def parsed(text: str, where: str, limit: float = float("inf")) -> object:
    """Parse JSON, or raise a ValueError whose message starts with ``where``."""
    if len(text) > limit:
        raise ValueError(f"{where} has more than {limit:,} characters")
    if not text.isascii() and UNDECODED.search(text):
        raise ValueError(f"{where} has bytes that don't fit the file's encoding; {encoding_advice()}")
    try:
        return json.loads(text.removeprefix(BOM))
    except json.JSONDecodeError as error:
        # An error at the end of a single line is counted as being on line 2.
        place = f"line {error.lineno}, column {error.colno}" if error.lineno > 2 else f"column {error.colno}"
        raise ValueError(f"{where} is not valid JSON ({error.msg}, {place})") from None
    except (ValueError, RecursionError):
        raise ValueError(f"{where} has a number that is too long, or is nested too deeply") from None


def _as_record(value: object, where: str) -> Record:
    if _is_conversation(value):
        return {"messages": value}
    return value if isinstance(value, dict) else ValueError(f"{where} is not a JSON object")


def _is_conversation(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(role_of, value))


def _rows_in(document: dict[str, Any], is_header: IsHeader) -> list[Any] | None:
    """Find the rows in pandas' orientations, a dict of columns, a list under one key, or a single row."""
    values = list(document.values())
    has_column_names = is_header(list(document))
    if values and all(isinstance(value, dict) for value in values):
        if not has_column_names and "messages" not in document:
            return values
        index = dict.fromkeys(key for column in values for key in column)
        return [{name: column.get(key) for name, column in document.items()} for key in index]

    lists = [value for value in values if isinstance(value, list)]
    if has_column_names or _is_conversation(document.get("messages")):
        are_equally_long = len(lists) == len(values) > 1 and len(set(map(len, lists))) == 1
        if are_equally_long and not any(map(_is_conversation, lists)):
            return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
        return [document]
    if {"columns", "data"} <= document.keys():
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    tables = [rows for rows in lists if rows and isinstance(rows[0], dict) and is_header(list(rows[0]))]
    return tables[0] if len(tables) == 1 else None
