"""Cut a text file into records, so that each of its characters is in one of them."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise, starmap

from lettucedetect.files.delimited import layout_of_header
from lettucedetect.files.formats import SniffedText
from lettucedetect.files.leaves import Leaf, part_of, take_apart, take_json_apart
from lettucedetect.files.rewriting.fields import Fields
from lettucedetect.files.rewriting.records import Cell, Line, Record, split_ending
from lettucedetect.files.rewriting.tables import GUESSED_WITHIN, rows_amid_prose, table_records
from lettucedetect.files.streams import MAX_LINE, UNDECODED, encoding_advice
from lettucedetect.wording import option

PIECE = 2_000_000  # Longer prose is cut into pieces of about this many characters.


def records_of(text: SniffedText, fields: Fields, mode: str | None, is_stdin: bool) -> Iterator[Record]:
    """The records of a text, by its format.

    Args:
        text: The input.
        fields: What to limit the records' leaves to.
        mode: "line" or "whole" to read it as prose whatever its format, or None.
        is_stdin: Prose on standard input goes line by line, and that of a file whole.
    """
    lines = _checked(text.lines)
    # Fields can be told only in input that keeps to its format.
    is_strict = text.is_declared or bool(fields)
    if mode == "line":
        return (prose_record(*split_ending(line), number) for number, line in enumerate(lines, 1))
    if mode == "whole":
        return _prose_in_pieces(_numbered(lines))
    if text.format == "table" or (text.format == "prose" and fields):
        return table_records(lines, fields)
    if text.format == "JSON document":
        return _document(lines, fields, is_strict)
    if is_strict:
        return (_json_record(line, number, fields) for number, line in enumerate(lines, 1))
    if is_stdin:
        parts = map(_json_if_it_is, _parts_of_pipe(lines))
        return (_tabbed_line(part) if isinstance(part, Line) else part for part in parts)
    return _prose_in_pieces(map(_json_if_it_is, _parts_of_file(lines)))


def prose_record(raw: str, ending: str = "", line: int = 0) -> Record:
    """A record of any text, which may have JSON in it."""
    return Record(raw, [Cell(raw, take_apart(raw))], ending, line)


def _json_record(text: str, line: int, fields: Fields) -> Record:
    raw, ending = split_ending(text)
    try:
        leaves = take_json_apart(raw) if raw.strip() else []
    except ValueError as error:
        where = f"line {line}" if line else "it"
        as_prose = option('mode="line"', "--stdin-mode line")
        raise ValueError(f"{where} is {error}; {as_prose} reads it as plain text") from None
    return Record(raw, [Cell(raw, fields.selected(leaves))], ending, line, is_json=True)


def _json_if_it_is(part: Record | Line) -> Record | Line:
    """Make a record of a line that is all JSON. A log can have such lines among others."""
    if isinstance(part, Line) and part.text.startswith(("{", "[")) and '"' in part.text:
        with suppress(ValueError):
            return _json_record(part.text, part.number, Fields([]))
    return part


def _document(lines: Iterable[str], fields: Fields, is_strict: bool) -> Iterator[Record]:
    joined = io.StringIO(newline="")
    for line in lines:
        joined.write(line)
        if joined.tell() > MAX_LINE:
            raise ValueError(f"it is one JSON value of more than {MAX_LINE:,} characters; write it as JSONL")
    try:
        record = _json_record(joined.getvalue(), 0, fields)
    except ValueError:
        if is_strict:
            raise
        record = prose_record(joined.getvalue())
    yield record


def _parts_of_pipe(lines: Iterator[str]) -> Iterator[Record | Line]:
    """Each line as it comes, or each row once a line near the top has read like a header."""
    for line in _numbered(lines):
        layout = layout_of_header(line.text, line.number - 1) if line.number <= GUESSED_WITHIN else None
        if layout:
            yield from rows_amid_prose(chain([line.text], lines), layout)
            return
        yield line


def _parts_of_file(lines: Iterator[str]) -> Iterator[Record | Line]:
    """As for a pipe, but the next line can show that what read like a header was none."""
    top = list(islice(lines, GUESSED_WITHIN + 1))
    filled = [line for line in _numbered(top) if line.text.strip()]
    for line, following in pairwise(filled):
        layout = layout_of_header(line.text, line.number - 1)
        if layout and layout.delimiter in following.text:
            yield from _numbered(top[: layout.above])
            yield from rows_amid_prose(chain(top[layout.above :], lines), layout)
            return
    yield from _numbered(chain(top, lines))


def _numbered(lines: Iterable[str]) -> Iterator[Line]:
    return starmap(Line, enumerate(lines, 1))


def _tabbed_line(line: Line) -> Record:
    """Tabs may part cells, so no placeholder may swallow one."""
    raw, ending = split_ending(line.text)
    leaves: list[Leaf] = []
    for leaf in take_apart(raw):
        if leaf.depth or "\t" not in leaf.text:
            leaves.append(leaf)
            continue
        label: tuple[str, ...] = ()
        for cell in re.finditer(r"[^\t]+", leaf.text):
            leaves.append(part_of(leaf, cell.start(), cell.end())._replace(trail=label))
            # In "password:<tab>hunter2", the first cell names the second.
            label = tuple(re.findall(r"(?<![\w-])([\w-]++) *[:=] *$", cell[0]))
    return Record(raw, [Cell(raw, leaves)], ending, line.number)


def _prose_in_pieces(parts: Iterable[Record | Line]) -> Iterator[Record]:
    """The records as they are, and one more for each run of lines between them, unless that is very long."""
    run: list[str] = []
    size = first_line = 0
    is_empty = True
    is_in_pem_block = False
    for part in parts:
        is_empty = False
        if isinstance(part, Line):
            first_line = first_line if run else part.number
            run.append(part.text)
            size += len(part.text)
            if "-----" in part.text:
                is_in_pem_block = part.text.rfind("-----BEGIN") > part.text.rfind("-----END")
            if size < _size_to_cut_at(part.text, is_in_pem_block):
                continue
        if run:
            yield prose_record("".join(run), line=first_line)
            run, size = [], 0
        if isinstance(part, Record):
            yield part
    if run or is_empty:
        yield prose_record("".join(run), line=first_line if first_line > 1 else 0)


def _size_to_cut_at(line: str, is_in_pem_block: bool) -> float:
    """A value can span lines, so a piece ends at a blank one if it can, and in a private key last of all."""
    if is_in_pem_block:
        return 2 * PIECE
    return 1.5 * PIECE if line.strip() else PIECE


def _checked(lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise ValueError(f"line {number} has more than {MAX_LINE:,} characters")
        # A name that is misread would be missed.
        if "\0" in line or (not line.isascii() and UNDECODED.search(line)):
            raise ValueError(
                f"line {number} has bytes that are not text in its encoding; {encoding_advice()}"
            )
        yield line
