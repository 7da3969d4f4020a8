"""Split CSV and TSV into rows, each with the text that it was read from."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from lettucedetect.files.streams import MAX_LINE

IsHeader = Callable[[Sequence[str]], bool]

HEADER_WITHIN = 50
_DELIMITERS = ",\t;|"


class Layout(NamedTuple):
    """How many lines stand above the header, the delimiter, and whether a space follows that."""

    above: int
    delimiter: str
    spaced: bool


class Row(NamedTuple):
    """``is_literal`` means that a quote in it is just text."""

    line: int
    raw: str
    cells: list[str]
    is_literal: bool = False


def find_layout(top: Sequence[str], is_header: IsHeader) -> Layout:
    """By the first line that ``is_header``. With none, by the delimiter that makes the most cells."""
    csv.field_size_limit(MAX_LINE)

    def cells(above: int, delimiter: str) -> list[str]:
        return next(csv.reader(islice(top, above, None), delimiter=delimiter, skipinitialspace=True), [])

    found = next((place for place in product(range(len(top)), _DELIMITERS) if is_header(cells(*place))), None)
    above, delimiter = found or (
        0,
        max(_DELIMITERS, key=lambda mark: sum(mark in line for line in top) + len(cells(0, mark))),
    )
    return Layout(above, delimiter, f"{delimiter} " in "".join(top[above : above + 1]))


def split_rows(lines: Iterable[str], layout: Layout) -> Iterator[Row | ValueError]:
    """The rows from the header on, or an error in a row's place. ``lines`` starts at the header."""
    taken: list[str] = []
    number, width = layout.above + 1, 0

    def recorded() -> Iterator[str]:
        for line in lines:
            if len(line) > MAX_LINE:
                raise ValueError(f"line {number + len(taken)} has more than {MAX_LINE:,} characters")
            taken.append(line)
            yield line

    reader = csv.reader(recorded(), delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True)
    while True:
        try:
            row: Row | ValueError = Row(number, "", next(reader))
        except StopIteration:
            return
        except csv.Error as error:
            row = ValueError(f"lines {number} to {number + len(taken) - 1} have unbalanced quotes ({error})")
        # Many programs never quote a TSV. Lines that are each a whole row are not one cell's text.
        plain = [line.rstrip("\r\n").split("\t") for line in taken] if layout.delimiter == "\t" else []
        is_doubtful = isinstance(row, ValueError) or len(taken) > 1
        if is_doubtful and width > 1 and {len(cells) for cells in plain if cells != [""]} == {width}:
            yield from (Row(number + at, taken[at], cells, True) for at, cells in enumerate(plain))
        else:
            yield row._replace(raw="".join(taken)) if isinstance(row, Row) else row
        width = width or (len(row.cells) if isinstance(row, Row) else 0)
        number += len(taken)
        taken.clear()
