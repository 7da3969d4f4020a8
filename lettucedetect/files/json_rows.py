"""Rows from JSONL, or from one JSON document in any of the shapes that tables are saved in."""

import json
from collections.abc import Iterable, Iterator

from lettucedetect.exports import conversation_row, messages_in
from lettucedetect.files.delimited import IsHeader
from lettucedetect.files.sheets import Record, listed_in
from lettucedetect.files.streams import MAX_LINE, UNDECODED
from lettucedetect.schema import Json


def read_lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield as_record(parsed(line, f"line {number}", MAX_LINE), f"line {number}")
            except ValueError as error:
                yield error


def read_document(document: object, is_header: IsHeader) -> Iterator[Record]:
    if isinstance(document, dict):
        document = _rows_in(document, is_header)
    if not isinstance(document, list):
        raise ValueError("it is one JSON object; the rows must be an array of objects, or one object a line")
    rows = [document] if messages_in(document) and not is_header(list(document[0])) else document
    return (as_record(row, f"item {number}") for number, row in enumerate(rows))


def holds_rows(document: Json, is_header: IsHeader) -> bool:
    rows = _rows_in(document, is_header)
    return isinstance(rows, list) and any(
        isinstance(row, dict) and (is_header([*row]) or "messages" in row) for row in rows
    )


def parsed(text: str, where: str, limit: float = float("inf")) -> object:
    if len(text) > limit:
        raise ValueError(f"{where} has more than {limit:,} characters")
    if not text.isascii() and UNDECODED.search(text):
        raise ValueError(f"{where} has bytes that don't fit the file's encoding; name it with encoding=...")
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, " * (error.lineno > 2) + f"column {error.colno}"
        raise ValueError(f"{where} is not valid JSON ({error.msg}, {place})") from None
    except (ValueError, RecursionError):
        raise ValueError(f"{where} has a number that is too long, or is nested too deeply") from None


def as_record(value: object, where: str) -> Record:
    if isinstance(value, list) and messages_in(value):
        return {"messages": value}
    return value if isinstance(value, dict) else ValueError(f"{where} is not a JSON object")


def with_conversation(record: Record, is_header: IsHeader) -> Record:
    """A row that has messages and no answer of its own gets its answer, question and context from them."""
    if isinstance(record, ValueError) or not (messages := messages_in(listed_in(record.get("messages")))):
        return record
    try:
        return record if is_header([*record, "context"]) else conversation_row(messages) | record
    except ValueError as error:
        return error


def _rows_in(document: Json, is_header: IsHeader) -> object:
    """pandas' orientations, a dict of columns, a list under one key, or a single row."""
    values = list(document.values())
    if values and all(isinstance(value, dict) for value in values):
        if not is_header(list(document)) and "messages" not in document:
            return values
        index = dict.fromkeys(key for column in values for key in column)
        return [{name: column.get(key) for name, column in document.items()} for key in index]
    lists = [value for value in values if isinstance(value, list)]
    if is_header(list(document)) or messages_in(document.get("messages")):
        is_columns = len(lists) == len(values) > 1 and len(set(map(len, lists))) == 1
        is_columns = is_columns and not any(map(messages_in, lists))
        return (
            [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
            if is_columns
            else [document]
        )
    if {"columns", "data"} <= document.keys():
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    tables = [rows for rows in lists if rows and isinstance(rows[0], dict) and is_header(list(rows[0]))]
    return tables[0] if len(tables) == 1 else None
