"""Split CSV and TSV into rows, each with the text that it was read from."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from lettucedetect.files.streams import MAX_LINE

IsHeader = Callable[[Sequence[str]], bool]

HEADER_WITHIN = 50  # Lines.
_DELIMITERS = ",\t;|"
_COLUMN_NAME = re.compile(r"[^\W\d][\w.#'/-]*(?: [\w.#'/()-]+){0,3}")
_MAX_HEADER_CHARS = 100_000


class Layout(NamedTuple):
    """How many lines stand above the header, the delimiter, and whether a space follows that."""

    above: int
    delimiter: str
    spaced: bool

    @property
    def occurs_in_prose(self) -> bool:
        """Whether the cells are parted as the words of a sentence may be."""
        return self.spaced and self.delimiter in ",;"


class Row(NamedTuple):
    """A row of a table.

    Attributes:
        line: The number of its first line.
        raw: The text that it was read from, with the line ending.
        cells: Its cells, decoded.
        is_literal: Whether a quotation mark in it is just text.
        error: Why it has no cells, if it could not be split.
    """

    line: int
    raw: str
    cells: list[str]
    is_literal: bool = False
    error: str | None = None


def find_layout(top: Sequence[str], is_header: IsHeader) -> Layout:
    """Go by the first line that ``is_header``. With none, take the delimiter that fits the lines best."""
    csv.field_size_limit(MAX_LINE)

    def cells(above: int, delimiter: str) -> list[str]:
        return next(csv.reader(islice(top, above, None), delimiter=delimiter, skipinitialspace=True), [])

    for above, line in enumerate(top):
        for delimiter in _DELIMITERS:
            if is_header(cells(above, delimiter)):
                return Layout(above, delimiter, f"{delimiter} " in line)

    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(top, delimiter))
    first_with_it = next((line for line in top if delimiter in line), "")
    return Layout(0, delimiter, f"{delimiter} " in first_with_it)


def _fit(top: Sequence[str], delimiter: str) -> tuple[bool, int, int]:
    """Rank a delimiter by the rows that it splits, less those that it breaks, and then by the cells."""
    rows = list(split_rows(top, Layout(0, delimiter, spaced=True)))
    split = sum(len(row.cells) > 1 for row in rows)
    broken = sum(row.error is not None for row in rows)
    return split > 0, split - 2 * broken, sum(len(row.cells) for row in rows)


def layout_of_header(line: str, above: int = 0) -> Layout | None:
    """The layout, if the line reads like a table's header. Nothing else shows a table amid other text."""
    if len(line) > _MAX_HEADER_CHARS or line.lstrip().startswith(("{", "[")):
        return None
    for delimiter in _DELIMITERS:
        if delimiter not in line:
            continue
        layout = Layout(above, delimiter, f"{delimiter} " in line)
        cells = line.strip().strip(delimiter).split(delimiter)
        names = sum(map(is_column_name, cells))
        # "Hello, Bob" is no header.
        least = max(3, len(cells)) if layout.occurs_in_prose else max(2, len(cells) / 2)
        if names >= least:
            return layout
    return None


def is_column_name(cell: str) -> bool:
    """Whether the cell has up to four words, and starts with a letter."""
    return bool(_COLUMN_NAME.fullmatch(cell.strip().strip('"')))


def cell_spans(row: Row, layout: Layout) -> Iterator[tuple[int, int, bool]]:
    """Where each cell starts and ends in ``row.raw``, inside any quotation marks, and whether it has them."""
    at = 0
    for text in row.cells:
        while layout.spaced and not row.is_literal and row.raw.startswith(" ", at):
            at += 1
        if row.is_literal or not row.raw.startswith('"', at):
            yield at, at + len(text), False
            at += len(text) + 1
        else:
            end = at + 1 + len(text) + text.count('"')
            yield at + 1, end, True
            at = end + 2


def usual_width(top: Sequence[str], layout: Layout) -> int:
    """The number of cells that most of these lines' rows have. Of two such numbers, it is the larger."""
    rows = csv.reader(top, delimiter=layout.delimiter, skipinitialspace=layout.spaced)
    widths = Counter(len(cells) for cells in rows if any(map(str.strip, cells)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def split_rows(lines: Iterable[str], layout: Layout, allow_stray_quotes: bool = True) -> Iterator[Row]:
    """The rows from the header on, where ``lines`` starts. Together they hold every character of it.

    With ``allow_stray_quotes``, a quotation mark is text in a TSV whose lines are each a whole row.
    """
    csv.field_size_limit(MAX_LINE)
    taken: list[str] = []
    number = layout.above + 1
    width = 0

    def recorded() -> Iterator[str]:
        for line in lines:
            if len(line) > MAX_LINE:
                raise ValueError(f"line {number + len(taken)} has more than {MAX_LINE:,} characters")
            taken.append(line)
            yield line

    reader = csv.reader(recorded(), delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True)
    while True:
        try:
            cells, problem = next(reader), None
        except StopIteration:
            return
        except csv.Error as error:
            cells, problem = (
                [],
                f"lines {number} to {number + len(taken) - 1} have unbalanced quotes ({error})",
            )
        is_doubtful = problem is not None or len(taken) > 1
        if allow_stray_quotes and is_doubtful and layout.delimiter == "\t" and _are_whole_rows(taken, width):
            for at, line in enumerate(taken):
                yield Row(number + at, line, _split_at_tabs(line), is_literal=True)
        else:
            yield Row(number, "".join(taken), cells, error=problem)
        width = width or len(cells)
        number += len(taken)
        taken.clear()


def _are_whole_rows(lines: Sequence[str], width: int) -> bool:
    """Many programs never quote a TSV. Lines that are each a whole row are then not one cell's text."""
    widths = {len(cells) for cells in map(_split_at_tabs, lines) if cells != [""]}
    return width > 1 and widths == {width}


def _split_at_tabs(line: str) -> list[str]:
    return line.rstrip("\r\n").split("\t")
