"""A CSV or TSV file as records, with each cell under the name of its column."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from lettucedetect.files import delimited
from lettucedetect.files.delimited import HEADER_WITHIN, Layout, Row, layout_of_header, split_rows
from lettucedetect.files.json_scan import Trail
from lettucedetect.files.leaves import take_apart
from lettucedetect.files.rewriting.fields import Fields
from lettucedetect.files.rewriting.records import Cell, Line, Record, split_ending

GUESSED_WITHIN = 10  # The lines in which a text that no suffix declares is searched for a header.
_MOST_HEADER_ROWS = 8
_FIELD_NAME = re.compile(r"([a-z_][\w.-]*)?", re.ASCII)  # A first row of these is judged as JSON's keys are.


def table_records(lines: Iterator[str], fields: Fields) -> Iterator[Record]:
    """One record for each row. With ``fields``, the header is the first row that has them all."""
    top = list(islice(lines, HEADER_WITHIN))
    layout = delimited.find_layout(top, lambda cells: bool(fields) and not fields.missing_from(cells))
    for number, line in enumerate(top[: layout.above], 1):
        raw, ending = split_ending(line)
        yield Record(raw, [], ending, number)

    rows = split_rows(chain(top[layout.above :], lines), layout)
    if fields:
        yield from _limited_to(fields, rows, layout)
    else:
        yield from _every_cell(rows, layout, delimited.usual_width(top, layout))


def rows_amid_prose(lines: Iterator[str], layout: Layout) -> Iterator[Record | Line]:
    """The rows of what seems to be a table, and the lines between them that are prose.

    It may be a live pipe, so nothing is read ahead and nothing is refused. ``lines`` starts at the header.
    """
    columns: list[Trail] = []
    header_line = 0
    is_after_prose = False
    for row in split_rows(lines, layout):
        # A title may have looked like a header too, but the real one is wider or has another delimiter.
        headed = layout_of_header(row.raw, row.line - 1) if row.line <= GUESSED_WITHIN else None
        if headed and headed.delimiter != layout.delimiter and len(row.cells) == 1:
            yield from rows_amid_prose(chain([row.raw], lines), headed)
            return
        if headed and len(row.cells) > len(columns):
            is_first = not columns
            trails = _possible_names(columns, len(row.cells))
            columns, header_line, is_after_prose = _with_names(columns, row.cells), row.line, False
            # Cut into cells, a sentence would lose the context that the model needs.
            is_prose = is_first and layout.occurs_in_prose
            yield Line(row.line, row.raw) if is_prose else _record(row, _cells(row, layout, trails))
            continue

        fits = row.error is None and len(row.cells) == len(columns) and not row.raw.startswith('{"')
        if not fits and (is_after_prose or len(row.cells) == 1 or row.raw.startswith('{"')):
            is_after_prose = True
            yield Line(row.line, row.raw)
        elif row.error or (layout.occurs_in_prose and row.cells and not fits):
            raw, _ = split_ending(row.raw)
            yield _record(row, [Cell(raw, take_apart(raw, tuple(chain(*columns))))])
        else:
            is_after_prose = False
            yield _record(row, _cells(row, layout, _possible_names(columns, len(row.cells))))
            if row.line == header_line + 1 and _is_second_header(row, columns):
                columns = _with_names(columns, row.cells)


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
        fits = len(row.cells) == width or (len(row.cells) == len(columns) and not row.cells[-1])
        if fits and not row.is_literal:  # Quotation marks that were taken for text may have held one cell.
            cells = _cells(row, layout, columns)
            yield _record(row, [cell._replace(leaves=fields.selected(cell.leaves)) for cell in cells])
        else:  # Any of its cells could belong to a field, so none is spared.
            yield _record(row, _cells(row, layout, _possible_names(columns, len(row.cells))))


def _every_cell(rows: Iterator[Row], layout: Layout, width: int) -> Iterator[Record]:
    """The header may stand below titles, or be missing. So the top rows are data, and name the cells too."""
    columns: list[Trail] = []
    header: Row | None = None
    rows_taken = header_at = 0
    for row in rows:
        _refuse_if_broken(row)
        is_repeated_header = header is not None and row.cells == header.cells
        cells = _cells(row, layout, [] if is_repeated_header else _possible_names(columns, len(row.cells)))
        if not columns and all(map(_FIELD_NAME.fullmatch, row.cells)):
            cells = list(map(_as_key, cells))
        yield _record(row, cells)._replace(is_header=row.line == 1)

        if not any(map(str.strip, row.cells)):
            continue
        rows_taken += 1
        if header is None and rows_taken <= _MOST_HEADER_ROWS:
            columns = _with_names(columns, row.cells)
            if _reads_as_header(row.cells, width):
                header, header_at = row, rows_taken
                del columns[len(row.cells) :]  # A title may have had more cells.
        elif header and rows_taken == header_at + 1 and _is_second_header(row, columns):
            columns = _with_names(columns, row.cells)


def _with_names(columns: Sequence[Trail], cells: Sequence[str]) -> list[Trail]:
    names = [(cell,) for cell in cells]
    return [(*above, *name) for above, name in zip_longest(columns, names, fillvalue=())]


def _is_second_header(row: Row, columns: Sequence[Trail]) -> bool:
    """A header can have two rows, and a title can pass for its first. A list of settings has one."""
    if any(name.strip().lower() == "value" for name in chain(*columns)):
        return False
    return all(delimited.is_column_name(cell) for cell in row.cells if cell.strip())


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
    for index, (start, _, is_quoted) in enumerate(delimited.cell_spans(row, layout)):
        text = row.cells[index]
        leaves = take_apart(text, trails[index] if index < len(trails) else ())
        cells.append(Cell(text, leaves, start, is_quoted, None if row.is_literal else layout.delimiter))
    return cells


def _record(row: Row, cells: list[Cell]) -> Record:
    raw, ending = split_ending(row.raw)
    return Record(raw, cells, ending, row.line)


def _refuse_if_broken(row: Row) -> None:
    if row.error:
        raise ValueError(row.error)
