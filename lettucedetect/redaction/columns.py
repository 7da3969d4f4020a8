"""Values under a sensitive header in a table that lies inside a text, as CSV in a tool's reply does."""

import io
import re
from collections.abc import Iterator

from lettucedetect.files.delimited import Layout, cell_spans, layout_of_header, split_rows
from lettucedetect.redaction.characters import trimmed
from lettucedetect.redaction.keys import SensitiveKeys
from lettucedetect.redaction.results import Place

_RULING = re.compile(r"[\s|+:]*[-=][\s|+:=-]*")  # As under the header of Markdown's and psql's tables.


def values_in_columns(text: str, keys: SensitiveKeys) -> Iterator[Place]:
    """Find the cells of each column whose header is a sensitive name."""
    if "\n" not in text:
        return
    lines = io.StringIO(text, newline="")
    while line := lines.readline():
        layout = layout_of_header(line)
        if layout and any(map(keys.label_of, line.split(layout.delimiter))):
            lines.seek(lines.tell() - len(line))
            yield from _values_in_table(text, lines, layout, keys)


def _values_in_table(text: str, lines: io.StringIO, layout: Layout, keys: SensitiveKeys) -> Iterator[Place]:
    """Read from a header up to the first line that is no row, and leave ``lines`` there."""
    row_start = lines.tell()
    rows = split_rows(iter(lines.readline, ""), layout)
    header = next(rows)
    labels = [keys.label_of(name) for name in header.cells]
    any_label = next(filter(None, labels), None)
    row_start += len(header.raw)
    for row in rows:
        fits = len(row.cells) == len(labels)
        if row.error and any_label and not layout.occurs_in_prose:
            yield Place(any_label, *trimmed(text, row_start, row_start + len(row.raw)))
        elif not _RULING.fullmatch(row.raw):
            if len(row.cells) < 2 or (layout.occurs_in_prose and not fits):
                break
            for column, (start, end, _) in enumerate(cell_spans(row, layout)):
                label = labels[column] if fits else any_label  # In a ragged row, any cell could be the one.
                start, end = trimmed(text, row_start + start, row_start + end)
                if label and start < end:
                    yield Place(label, start, end)
        row_start += len(row.raw)
    lines.seek(row_start)
