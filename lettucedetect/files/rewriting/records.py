"""Cut a text file into records: lines, JSON values or a table's rows."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from lettucedetect.files.columns import key_of
from lettucedetect.files.delimited import HEADER_WITHIN, find_layout, split_rows
from lettucedetect.files.rewriting import leaves
from lettucedetect.files.rewriting.leaves import Fields, Leaf
from lettucedetect.files.streams import MAX_LINE, UNDECODED, lines_of

_TABLES, _JSON = (".csv", ".tsv", ".tab"), (".json", ".jsonl", ".ndjson")
_OPENS_JSON = re.compile(r'\ufeff?\s*(?:\[\s*)*(?:\{\s*"[^"\n]*"\s*:|[{\[]\s*$|\[\s*")')


class Record(NamedTuple):
    """``raw + ending`` is the text that it was read from, and ``line`` is 0 for a whole file."""

    raw: str
    leaves: list[Leaf]
    ending: str = ""
    line: int = 0
    is_header: bool = False


@dataclass(frozen=True)
class Cutter:
    """``by_line`` says what one text is where the input has no structure: each line, or all of them."""

    fields: Fields
    by_line: bool
    max_chars: int

    def as_plain(self, text: io.TextIOWrapper) -> Iterator[Record]:
        if self.by_line:
            lines = enumerate(self._lines(text, self.max_chars), 1)
            yield from (_record(line, number) for number, line in lines)
        else:
            whole = _checked(text.read(self.max_chars + 1), 1)
            yield Record(whole, [leaves.plain(whole)])

    def as_found(self, text: io.TextIOWrapper, suffix: str) -> Iterator[Record]:
        """By the suffix, or else by the first line."""
        lines, top = self._lines(text, MAX_LINE), []
        for line in lines:
            top.append(line)
            if line.strip():
                break
        first = "".join(top[-1:])
        is_json, lines = suffix in _JSON or bool(_OPENS_JSON.match(first)), chain(top, lines)
        if suffix in _TABLES or (self.fields and not is_json):
            yield from self._table(lines)
        elif is_json and not leaves.is_json(first) and first.strip():
            yield self._json(_joined(lines, MAX_LINE), 0)
        else:
            yield from self._mixed(lines, suffix in _JSON or bool(self.fields))

    def _mixed(self, lines: Iterator[str], all_json: bool) -> Iterator[Record]:
        """A log can have lines of JSON among lines of text."""
        run, size, number = list[str](), 0, 0
        for number, line in enumerate(lines, 1):
            if line.strip() and (all_json or self._is_json_line(line)):
                yield from [_record("".join(run), number - 1)] if run else ()
                run, size = [], 0
                yield self._json(line, number)
            elif self.by_line or all_json:  # A placeholder must not swallow a tab, which may part cells.
                cells = re.finditer(r"[^\t]+", (record := _record(line, number)).raw)
                yield record._replace(leaves=[leaves.plain(cell[0], cell.start()) for cell in cells])
            else:
                run.append(line)
                if (size := size + len(line)) > self.max_chars:
                    break  # The job refuses it.
        if run or not (number or self.by_line or all_json):
            yield Record(whole := "".join(run), [leaves.plain(whole)])

    def _is_json_line(self, line: str) -> bool:
        """A torn one with escapes counts too, to be refused: as text, a name behind one would be missed."""
        if re.match(r'\s*\{"[^"]*":.*\\', line):
            return True
        return (
            line.lstrip("\ufeff \t")[:1] in "{[" + '"' * self.by_line and '"' in line and leaves.is_json(line)
        )

    def _json(self, raw: str, number: int) -> Record:
        if not leaves.is_json(raw):
            where = f"line {number}" if number else "it"
            raise ValueError(f"{where} is not valid JSON; --stdin-mode line reads it as plain text")
        record = _record(raw, number)
        return record._replace(leaves=list(leaves.json_leaves(record.raw, self.fields)))

    def _table(self, lines: Iterator[str]) -> Iterator[Record]:
        top, wanted = list(islice(lines, HEADER_WITHIN)), list(self.fields.unmatched)
        layout = find_layout(top, lambda cells: bool(wanted) and all(_has(cells, name) for name in wanted))
        header = None
        yield from (Record(line, []) for line in top[: layout.above])
        for row in split_rows(chain(top[layout.above :], lines), layout):
            if isinstance(row, ValueError):
                raise row
            record, cells = _record(row.raw, row.line), list(leaves.cell_leaves(row, layout))
            if header is None:
                header = row.cells
                if missing := [self.fields.unmatched[name] for name in wanted if not _has(header, name)]:
                    raise ValueError(f"it has no field {missing[0]!r}")
                for name in header:
                    self.fields.select((name,))
                # The first row may be data. Only one of plain identifiers is sure to be a header.
                is_sure = self.fields or all(leaves.IDENTIFIER.fullmatch(name) for name in header)
                found = [
                    leaf for cell in cells if not is_sure for leaf in leaves.opened(cell, self.fields, ())
                ]
                yield record._replace(leaves=found, is_header=True)
            elif self.fields and any(cell.strip() for cell in row.cells[len(header) :]):
                raise ValueError(
                    f"line {row.line} has more cells than the header, so its columns can't be told"
                )
            else:
                named = zip(cells, chain(header, [""] * len(cells)), strict=False)
                found = [leaf for cell, name in named for leaf in leaves.opened(cell, self.fields, (name,))]
                yield record._replace(leaves=found)

    def _lines(self, text: io.TextIOWrapper, limit: int) -> Iterator[str]:
        for number, line in enumerate(lines_of(text, limit + 2), 1):
            if len(line) > limit + 2:
                raise ValueError(f"line {number} has more than {limit:,} characters")
            yield _checked(line, number)


def _has(header: Sequence[str], field: str) -> bool:
    return any(f"{field}.".startswith(f"{key_of(name)}.") for name in header)


def _record(text: str, number: int) -> Record:
    raw = text.rstrip("\r\n")
    return Record(raw, [leaves.plain(raw)], text[len(raw) :], number)


def _checked(text: str, first_line: int) -> str:
    """A name that is misread would be missed."""
    if found := re.search("\0", text) or (not text.isascii() and UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise ValueError(
            f"line {line} has bytes that are not text in its encoding; name that with encoding=..."
        )
    return text


def _joined(lines: Iterator[str], limit: int) -> str:
    whole = io.StringIO(newline="")
    for line in lines:
        if whole.write(line) and whole.tell() > limit:
            raise ValueError(f"it is one JSON value of more than {limit:,} characters; write it as JSONL")
    return whole.getvalue()
