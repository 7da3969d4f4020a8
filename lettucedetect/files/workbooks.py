"""An xlsx workbook's rows, each cell as the text that its author saw."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any, BinaryIO

import openpyxl
from openpyxl.utils.escape import unescape

from lettucedetect.files.cell_formats import shown
from lettucedetect.files.delimited import HEADER_WITHIN, IsHeader
from lettucedetect.files.sheets import Record, Unreadable, records_under
from lettucedetect.wording import option

# Writers such as pandas store any text that starts with = as a formula. No real one reads like these.
_PROSE = re.compile(r"=\s*(?:[=<>*/&^%:)]|$)|=[^\"'\[]*?\w\s+[^\W\d_]")
# Each reader's locale decides how these formats look, so they are read in a form that no locale misreads.
_SHORT_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}


def read_workbook(stream: BinaryIO, is_header: IsHeader, sheet: str | None) -> Iterator[Record]:
    """The rows of the named sheet, or else of the one sheet that has a header."""
    # One view has the formulas. The other has their saved values, and only if read whole the merged cells.
    saved = openpyxl.load_workbook(stream, data_only=True)
    with closing(openpyxl.load_workbook(stream, read_only=True)) as book:
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"there is no sheet {sheet!r}; the sheets are {', '.join(book.sheetnames)}")
        titles = [page.title for page in book.worksheets] if sheet is None else [sheet]
        rows_above_header: dict[str, int] = {}
        for title in titles:
            for above, cells in enumerate(islice(_rows(book[title], saved[title]), HEADER_WITHIN)):
                if is_header(cells):
                    rows_above_header[title] = above
                    break
        if len(rows_above_header) > 1:
            advice = f"choose one with {option('split=...')}"
            raise ValueError(f"the sheets {', '.join(rows_above_header)} all hold answers; {advice}")
        title = next(iter(rows_above_header), titles[0])
        numbered = enumerate(_rows(book[title], saved[title]), 1)
        yield from records_under(islice(numbered, rows_above_header.get(title, 0), None))


def _rows(page: Any, saved: Any) -> Iterator[list[str]]:
    """The text of each row's cells. A cell that is merged downwards is repeated in each of its rows."""
    merged: dict[int, dict[int, int]] = {}  # By an area's first row, and then by its column: its last row.
    for area in saved.merged_cells.ranges:
        merged.setdefault(area.min_row, {})[area.min_col] = area.max_row
    carried: dict[int, tuple[str, int]] = {}  # By column: a merged cell's text and its last row.
    page.reset_dimensions()  # Some programs store a wrong size, which would cut the sheet short.
    for row, written in enumerate(page.iter_rows(), 1):
        cells = [_text_of(cell, saved.cell(row, column)) for column, cell in enumerate(written, 1)]
        starting_here = merged.get(row, {})
        width = max([*carried, *starting_here], default=0)
        cells += [""] * (width - len(cells))
        if any(cells):
            for column, (text, last_row) in carried.items():
                if row <= last_row:
                    cells[column - 1] = text
        for column, last_row in starting_here.items():
            carried[column] = cells[column - 1], last_row
        yield cells


def _text_of(written: Any, saved: Any) -> str:
    """What a cell shows, from its two views: as it was written, and with a formula's saved value."""
    if written.data_type == "f":
        if isinstance(written.value, str) and _PROSE.match(written.value) and not saved.value:
            return written.value
        if saved.value is None and saved.data_type == "n":
            cause = f"cell {saved.coordinate} is a formula with no saved value"
            return Unreadable(f"{cause}; open and save the workbook")
    if saved.data_type == "e":
        return Unreadable(f"cell {saved.coordinate} holds the error {saved.value}")
    if isinstance(saved.value, str):
        return unescape(saved.value)
    return shown(saved.value, _SHORT_DATES.get(saved.number_format, saved.number_format))
