"""Tables whose cells are all text, as records."""

import ast
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any

from lettucedetect.files.delimited import HEADER_WITHIN, IsHeader, find_layout, split_rows
from lettucedetect.files.streams import UNDECODED, encoding_advice

Record = dict[str, Any] | ValueError  # A row, or what is wrong with it.

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STRING_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})\s*,?\s*)*+\]")
_NOT_PARSED = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


class Cell(str):
    """Text from a table that has no other types, so it may spell a list. Its lines end in LF."""

    dropped: Sequence[int] = ()  # The offsets in the file of each CR that stood before an LF.

    @classmethod
    def of(cls, text: str) -> "Cell":
        """The cell that has this text in its file."""
        if "\r" not in text:
            return text if isinstance(text, Cell) else cls(text)
        cell = cls(re.sub("\r\n?", "\n", text))
        cell.dropped = [ending.start() for ending in re.finditer("\r\n", text)]
        return cell

    def offset(self, in_file: int) -> int:
        """Turn an offset in the cell as it was saved into one in this text."""
        return in_file - bisect_left(self.dropped, in_file)


class Unreadable(Cell):
    """Stands for a cell that has no text, and says why. It fails its row only if its column is used."""


def read_delimited(
    lines: Iterable[str], is_header: IsHeader, allow_stray_quotes: bool = True
) -> Iterator[Record]:
    """The rows of a CSV or TSV file, under the first line that ``is_header``."""
    lines = iter(lines)
    top = list(islice(lines, HEADER_WITHIN))
    layout = find_layout(top, is_header)
    rows = split_rows(chain(top[layout.above :], lines), layout, allow_stray_quotes)
    return records_under(ValueError(row.error) if row.error else (row.line, row.cells) for row in rows)


def records_under(rows: Iterable[tuple[int, list[str]] | ValueError]) -> Iterator[Record]:
    """The numbered rows under the first, less those that are empty or repeat it."""
    header = None
    for row in rows:
        if isinstance(row, ValueError):
            yield row
        elif header is None:
            header = row[1]
        elif any(map(str.strip, row[1])) and row[1] != header:
            yield _record(header, *row)


def _record(header: Sequence[str], line: int, cells: Sequence[str]) -> Record:
    if any(cell.strip() for cell in cells[len(header) :]):
        return ValueError(
            f"line {line} has {len(cells)} cells under {len(header)} columns; is a quote missing?"
        )
    if any(not cell.isascii() and UNDECODED.search(cell) for cell in cells):
        return ValueError(f"line {line} has bytes that don't fit the file's encoding; {encoding_advice()}")
    record: dict[str, Any] = {}
    for name, cell in zip(header, chain(map(Cell.of, cells), repeat(None)), strict=False):
        while name in record:  # Keep a repeated column, so that choosing it is seen to be ambiguous.
            name += " "
        record[name] = cell
    return record


def listed_in(value: object) -> object:
    """The list of strings or objects that JSON, Python or numpy wrote into a cell, else the value."""
    if not isinstance(value, Cell):
        return value
    text = value.strip()
    if _STRING_LIST.fullmatch(text):
        with suppress(ValueError):
            return json.loads(text)
        with suppress(*_NOT_PARSED):
            # One by one: numpy writes no commas, and Python would join such strings into one.
            return [ast.literal_eval(string) for string in re.findall(_STRING, text)]
    listed = labels_in(text) if re.match(r"""\[\s*["'{\[]""", text) else None
    is_list = isinstance(listed, list) and all(isinstance(item, str | dict | list) for item in listed)
    return listed if is_list else value


def labels_in(value: object) -> object:
    """The list that is written as JSON or Python text. Other values pass through."""
    if isinstance(value, str):
        for parse in (json.loads, ast.literal_eval, _parse_numpy_list):
            with suppress(*_NOT_PARSED):
                return parse(value.strip())
    return value


def _parse_numpy_list(text: str) -> object:
    """numpy writes no commas between the objects of an array."""
    return ast.literal_eval(re.sub(r"}\s+{", "}, {", text))
