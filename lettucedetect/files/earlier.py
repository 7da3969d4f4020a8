"""Read a file as earlier releases did.

Saved results hold a digest of their input's rows as these were read at the time. Only the same reading can
tell whether the file has changed since, so what is here must not change. Nothing is scored with it.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from lettucedetect.files import formats
from lettucedetect.files.answers import AnswerFile
from lettucedetect.files.delimited import HEADER_WITHIN, IsHeader
from lettucedetect.files.read import read_records
from lettucedetect.files.results import read_run
from lettucedetect.files.sheets import Record, read_delimited, records_under
from lettucedetect.files.streams import (
    Source,
    encoding_advice,
    guess_encoding,
    open_bytes,
    open_text,
    suffix_of,
)


def as_it_was_scored(
    saved: Mapping[str, Any],
    source: Source,
    columns: Mapping[str, str | None] | None,
    split: str | None,
    encoding: str | None,
) -> AnswerFile | None:
    """Open ``source`` in the way that gives the ``saved`` digest and columns, or give None if it changed."""
    for open_answers in _readings(source, encoding):
        with suppress(OSError, ValueError):
            answers: AnswerFile = open_answers(source, columns, split)
            survey = answers.survey()
            if all(survey[name] == saved.get(name) for name in ("sha256", "columns")):
                return answers
    return None


def scored_input(results: Source) -> AnswerFile | None:
    """Find the file that these results were made from, where it was or beside them, if it is unchanged."""
    saved = read_run(results).get("input", {})
    if not saved.get("sha256"):
        return None
    name = Path(saved.get("name", ""))
    for source in filter(Path.exists, dict.fromkeys([name, Path(results).parent / name.name])):
        answers = as_it_was_scored(
            saved, source, saved.get("columns"), saved.get("split"), saved.get("encoding")
        )
        if answers:
            return answers
    return None


def _readings(source: Source, encoding: str | None) -> Iterator[partial[AnswerFile]]:
    """Today's reading, the second release's, and the first's."""
    yield partial(AnswerFile, encoding=encoding)
    # The first release took all that is not Unicode for cp1252, and the second took any guess.
    encodings = [encoding]
    with suppress(OSError, ValueError), open_bytes(source) as stream:
        guess = None if formats.binary_format(stream) else guess_encoding(stream, source).encoding
        if guess and not guess.startswith("utf"):
            encodings = list(dict.fromkeys([encoding or guess, guess, "cp1252"]))
    for candidate in encodings:
        yield partial(AnswerFile, encoding=candidate, as_released=True)
        if Path(source).is_file():
            yield partial(AnswerFile, encoding=candidate, as_released=True, reader=_first_release_records)


def _first_release_records(
    source: Source, is_header: IsHeader, split: str | None, encoding: str | None
) -> Iterator[Record]:
    with open_bytes(source) as stream:
        kind = formats.binary_format(stream)
        text = None if kind else formats.sniff_text(open_text(stream, source, encoding), suffix_of(source))
        if kind == formats.ZIP:
            records, split = _first_release_workbook(stream, is_header, split), None
        elif text and text.format in ("table", "prose"):
            records = read_delimited(text.lines, is_header, allow_stray_quotes=False)
        else:
            records = read_records(source, is_header, split, encoding)
        for record in records:
            if isinstance(record, ValueError):
                yield ValueError(str(record).replace(encoding_advice(), "name it with --encoding"))
            elif split is None or record.get("split") == split:
                yield record


def _first_release_workbook(stream: BinaryIO, is_header: IsHeader, sheet: str | None) -> Iterator[Record]:
    """Each cell was its stored value, whatever its format showed."""
    import openpyxl

    def text_of(cell: Any) -> str:
        if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
            return str(cell.value).zfill(len(cell.number_format))
        return "" if cell.value is None else str(cell.value).replace("_x000D_", "")

    def rows_of(page: Any) -> Iterator[list[str]]:
        page.reset_dimensions()
        return ([text_of(cell) for cell in row] for row in page.iter_rows())

    with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
        for page in book.worksheets if sheet is None else [book[sheet]]:
            for above, cells in enumerate(islice(rows_of(page), HEADER_WITHIN)):
                if is_header(cells):
                    yield from records_under(islice(enumerate(rows_of(page), 1), above, None))
                    return
