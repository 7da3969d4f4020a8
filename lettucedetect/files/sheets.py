"""Tables whose cells are all text: CSV, TSV and xlsx."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any, BinaryIO

from lettucedetect.files.delimited import HEADER_WITHIN, IsHeader, find_layout, split_rows
from lettucedetect.files.streams import UNDECODED
from lettucedetect.schema import Json

Record = Json | ValueError  # A row, or what is wrong with it.

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_STRING_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})\s*,?\s*)*+\]")


class Cell(str):
    """Text from a table that has no other types, so it may spell a list."""


def read_delimited(lines: Iterable[str], is_header: IsHeader) -> Iterator[Record]:
    """The header is the first line that names the columns needed; it also shows the delimiter."""
    lines = iter(lines)
    layout = find_layout(top := list(islice(lines, HEADER_WITHIN)), is_header)
    header = None
    for row in split_rows(chain(top[layout.above :], lines), layout):
        if isinstance(row, ValueError):
            yield row
        elif header is None:
            header = row.cells
        else:
            yield from _record(
                header, [re.sub("\r\n?", "\n", cell) for cell in row.cells], f"line {row.line}"
            )


def read_workbook(stream: BinaryIO, is_header: IsHeader, sheet: str | None) -> Iterator[Record]:
    import openpyxl

    with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"there is no sheet {sheet!r}; the sheets are {', '.join(book.sheetnames)}")
        pages = book.worksheets if sheet is None else [book[sheet]]
        found = {}
        for page in pages:
            top = enumerate(islice(_rows(page), HEADER_WITHIN))
            if (number := next((number for number, cells in top if is_header(cells)), None)) is not None:
                found[page] = number
        if len(found) > 1:
            names = ", ".join(page.title for page in found)
            raise ValueError(f"the sheets {names} all hold answers; choose one with split=...")
        page, number = next(iter(found.items()), (pages[0], 0))
        rows = islice(enumerate(_rows(page), 1), number, None)
        _, header = next(rows, (0, []))
        for line, cells in rows:
            yield from _record(header, cells, f"line {line}")


def _rows(page: Any) -> Iterator[list[str]]:
    def text(cell: Any) -> str:
        if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
            return str(cell.value).zfill(len(cell.number_format))  # 007, as the sheet shows it.
        return "" if cell.value is None else str(cell.value).replace("_x000D_", "").replace("\r\n", "\n")

    page.reset_dimensions()  # Some programs store a wrong size, which would cut the sheet short.
    return ([text(cell) for cell in row] for row in page.iter_rows())


def _record(header: Sequence[str], cells: Sequence[str], where: str) -> Iterator[Record]:
    """The row as a record, or nothing if it is empty or repeats the header."""
    if not any(cell.strip() for cell in cells) or cells == header:
        return
    if any(cell.strip() for cell in cells[len(header) :]):
        yield ValueError(f"{where} has {len(cells)} cells under {len(header)} columns; is a quote missing?")
    elif any(not cell.isascii() and UNDECODED.search(cell) for cell in cells):
        yield ValueError(f"{where} has bytes that don't fit the file's encoding; name it with encoding=...")
    else:
        record: Json = {}
        for name, cell in zip(header, chain(map(Cell, cells), [None] * len(header)), strict=False):
            while name in record:  # Keep a repeated column, so that choosing it is seen to be ambiguous.
                name += " "
            record[name] = cell
        yield record


def passages_in(value: object) -> object:
    """The strings of a list written into a cell by JSON, Python or numpy. Other values pass through."""
    if isinstance(value, Cell) and _STRING_LIST.fullmatch(text := value.strip()):
        with suppress(ValueError):
            return json.loads(text)
        with suppress(ValueError, SyntaxError):
            # One by one: numpy writes no commas, and Python would join such strings into one.
            return [ast.literal_eval(string) for string in re.findall(_STRING, text)]
    return value


def labels_in(value: object) -> object:
    """The list of labels written as JSON or Python text. Other values pass through."""
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value)
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(re.sub(r"}\s+{", "}, {", value.strip()))
    return value
