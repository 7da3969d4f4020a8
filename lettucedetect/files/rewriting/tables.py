"""A CSV or TSV file as records, with each cell under the name of its column."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from lettucedetect.files.delimited import HEADER_WITHIN, Layout, Row, find_layout, split_rows, usual_width
from lettucedetect.files.json_scan import Trail
from lettucedetect.files.leaves import take_apart
from lettucedetect.files.rewriting.fields import Fields
from lettucedetect.files.rewriting.records import Cell, Record, split_ending

_MOST_HEADER_ROWS = 8
_FIELD_NAME = re.compile(r"([a-z_][\w.-]*)?", re.ASCII)  # A first row of these is judged as JSON's keys are.


def table_records(lines: Iterator[str], fields: Fields, is_strict: bool) -> Iterator[Record]:
    """One record for each row.

    Args:
        lines: The table's text.
        fields: With any, the header is the first row that has them all.
        is_strict: Whether it is known to be a table. If not, it may be a live pipe of prose: nothing is read
            ahead, and a row that doesn't fit is read as prose.
    """
    top = list(islice(lines, HEADER_WITHIN if is_strict else 1))
    while not is_strict and not top[-1].strip():
        top.append(next(lines))
    layout = find_layout(top, lambda cells: bool(fields) and not fields.missing_from(cells))
    for number, line in enumerate(top[: layout.above], 1):
        raw, ending = split_ending(line)
        yield Record(raw, [], ending, number)

    rows = split_rows(chain(top[layout.above :], lines), layout)
    if fields:
        yield from _limited_to(fields, rows, layout)
    else:
        yield from _every_cell(rows, layout, usual_width(top, layout), is_strict)


def _limited_to(fields: Fields, rows: Iterator[Row], layout: Layout) -> Iterator[Record]:
    header = next(rows, None)
    if header is None:
        return
    _refuse_if_broken(header)
    if missing := fields.missing_from(header.cells):
        raise ValueError(f"it has no field {missing[0]!r}")
    columns: list[Trail] = [(name,) for name in header.cells]
    for column in columns:
        fields.select(column)
    yield _record(header, [])

    width = len(columns)
    for number, row in enumerate(rows):
        _refuse_if_broken(row)
        if number == 0 and len(row.cells) == width + 1 and not row.cells[-1]:
            columns.append(())  # Some programs end each row but the header with a delimiter.
        if len(row.cells) == width or (len(row.cells) == len(columns) and not row.cells[-1]):
            cells = _cells(row, layout, columns)
            yield _record(row, [cell._replace(leaves=fields.selected(cell.leaves)) for cell in cells])
        else:  # Any of its cells could belong to a field, so none is spared.
            yield _record(row, _cells(row, layout, _possible_names(columns, len(row.cells))))


def _every_cell(rows: Iterator[Row], layout: Layout, width: int, is_strict: bool) -> Iterator[Record]:
    """The header may stand below titles, or be missing. So the top rows are data, and name the cells too."""
    columns: list[Trail] = []
    header: list[str] | None = None
    rows_taken = 0
    for row in rows:
        if is_strict:
            _refuse_if_broken(row)
        trails = [] if row.cells == header else _possible_names(columns, len(row.cells))
        if is_strict and not columns and all(map(_FIELD_NAME.fullmatch, row.cells)):
            record = _record(row, [_as_key(cell) for cell in _cells(row, layout, [])])
        elif is_strict or len(row.cells) == width:
            record = _record(row, _cells(row, layout, trails))
        else:
            raw = split_ending(row.raw)[0]
            record = _record(row, [Cell(raw, take_apart(raw, tuple(chain(*columns))))])
        yield record._replace(is_header=row.line == 1)

        if header is None and rows_taken < _MOST_HEADER_ROWS and any(map(str.strip, row.cells)):
            names = [(cell,) for cell in row.cells]
            columns = [(*above, *name) for above, name in zip_longest(columns, names, fillvalue=())]
            rows_taken += 1
            if _reads_as_header(row.cells, width):
                header = row.cells
                del columns[len(header) :]  # A title may have had more cells.


def _as_key(cell: Cell) -> Cell:
    return cell._replace(leaves=[leaf._replace(kind="key") for leaf in cell.leaves])


def _reads_as_header(cells: Sequence[str], width: int) -> bool:
    """The first column of an index often has no name."""
    has_all_names = len(cells) >= max(width, 2) and all(map(str.strip, cells[1:width]))
    return has_all_names and not any(cell.strip()[:1].isdigit() for cell in cells)


def _possible_names(columns: Sequence[Trail], cell_count: int) -> list[Trail]:
    """For each cell, the names of its column or, in a ragged row, of all the columns that it could be in."""
    missing = max(len(columns) - cell_count, 0)
    extra = max(cell_count - len(columns), 0)
    return [tuple(chain(*columns[max(at - extra, 0) : at + missing + 1])) for at in range(cell_count)]


def _cells(row: Row, layout: Layout, trails: Sequence[Trail]) -> list[Cell]:
    """Find where each of the row's cells is written, and take it apart."""
    cells = []
    at = 0
    for index, text in enumerate(row.cells):
        leaves = take_apart(text, trails[index] if index < len(trails) else ())
        while layout.spaced and not row.is_literal and row.raw.startswith(" ", at):
            at += 1
        if row.is_literal:
            cells.append(Cell(text, leaves, at))
            at += len(text) + 1
        elif row.raw.startswith('"', at):
            cells.append(Cell(text, leaves, at + 1, is_quoted=True))
            at += len(text) + text.count('"') + 3
        else:
            cells.append(Cell(text, leaves, at, delimiter=layout.delimiter))
            at += len(text) + 1
    return cells


def _record(row: Row, cells: list[Cell]) -> Record:
    raw, ending = split_ending(row.raw)
    return Record(raw, cells, ending, row.line)


def _refuse_if_broken(row: Row) -> None:
    if row.error:
        raise ValueError(row.error)
