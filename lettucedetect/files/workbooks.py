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
_SHORT_DATES = {
    "mm-dd-yy": "yyyy-mm-dd",
    "m/d/yy h:mm": "yyyy-mm-dd h:mm",
}  # Each reader's locale decides how these look.


def read_workbook(stream: BinaryIO, is_header: IsHeader, sheet: str | None) -> Iterator[Record]:

    # One view has the formulas. The other has their saved values, and only if read whole the merged cells.
    saved = openpyxl.load_workbook(stream, data_only=True)
    with closing(openpyxl.load_workbook(stream, read_only=True)) as book:
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"there is no sheet {sheet!r}; the sheets are {', '.join(book.sheetnames)}")
        titles, found = [page.title for page in book.worksheets] if sheet is None else [sheet], {}
        for title in titles:
            top = enumerate(islice(_rows(book[title], saved[title]), HEADER_WITHIN))
            if (above := next((number for number, cells in top if is_header(cells)), None)) is not None:
                found[title] = above
        if len(found) > 1:
            advice = f"choose one with {option('split=...')}"
            raise ValueError(f"the sheets {', '.join(found)} all hold answers; {advice}")
        title, above = next(iter(found.items()), (titles[0], 0))
        yield from records_under(islice(enumerate(_rows(book[title], saved[title]), 1), above, None))


def _rows(page: Any, saved: Any) -> Iterator[list[str]]:
    def text(cell: Any, row: int, column: int) -> str:
        value = saved.cell(row, column)
        if (
            cell.data_type == "f"
            and isinstance(cell.value, str)
            and _PROSE.match(cell.value)
            and not value.value
        ):
            return cell.value
        if cell.data_type == "f" and value.value is None and value.data_type == "n":
            return Unreadable(
                f"cell {value.coordinate} is a formula with no saved value; open and save the workbook"
            )
        if value.data_type == "e":
            return Unreadable(f"cell {value.coordinate} holds the error {value.value}")
        if isinstance(value.value, str):
            return unescape(value.value)
        return shown(value.value, _SHORT_DATES.get(value.number_format, value.number_format))

    merged: dict[int, list[tuple[int, int]]] = {}  # By a range's first row: its column and its last row.
    for area in saved.merged_cells.ranges:
        merged.setdefault(area.min_row, []).append((area.min_col, area.max_row))
    carried: dict[int, tuple[str, int]] = {}
    page.reset_dimensions()  # Some programs store a wrong size, which would cut the sheet short.
    for row, found in enumerate(page.iter_rows(), 1):
        cells = [text(cell, row, column) for column, cell in enumerate(found, 1)]
        cells += [""] * (
            max((*carried, *(column for column, _ in merged.get(row, ()))), default=0) - len(cells)
        )
        for column, (value, last) in carried.items() if any(cells) else ():
            cells[column - 1] = value if row <= last else cells[column - 1]
        carried |= {column: (cells[column - 1], last) for column, last in merged.get(row, ())}
        yield cells
