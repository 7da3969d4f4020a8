"""Records from a file, a folder, the Hub or standard input."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast
from zipfile import ZipFile

from lettucedetect.files.delimited import IsHeader
from lettucedetect.files.json_rows import holds_rows, parsed, read_document, read_lines, with_conversation
from lettucedetect.files.ragtruth import ragtruth_rows
from lettucedetect.files.sheets import Record, read_delimited
from lettucedetect.files.streams import (
    MAX_LINE,
    Source,
    is_stream,
    lines_of,
    open_bytes,
    open_text,
    suffix_of,
)

_TABLES = (".csv", ".tsv")
_JSON = (".jsonl", ".ndjson", ".json")
_SUFFIXES = (*_TABLES, *_JSON, ".txt", ".parquet", ".xlsx", ".gz", ".zip")


def read_records(
    source: Source, is_header: IsHeader, split: str | None, encoding: str | None
) -> Iterator[Record]:
    """Yield each row, or an error in its place. Only a JSON document or a workbook is held whole."""
    return (with_conversation(record, is_header) for record in _records(source, is_header, split, encoding))


def _records(
    source: Source, is_header: IsHeader, split: str | None, encoding: str | None
) -> Iterator[Record]:
    path = Path(source)
    if (path / "response.jsonl").is_file():
        yield from _of_split(ragtruth_rows(path), split)
    elif path.is_dir() or (source != "-" and not path.exists()):
        yield from _dataset(path, split)
    else:
        with open_bytes(source) as stream:
            yield from _file(stream, source, suffix_of(source), is_header, split, encoding)


def _file(
    stream: io.BufferedReader,
    source: Source,
    suffix: str,
    is_header: IsHeader,
    split: str | None,
    encoding: str | None,
) -> Iterator[Record]:
    magic = stream.peek(4)[:4]
    if magic == b"\xd0\xcf\x11\xe0":
        raise ValueError("it is an old .xls or a locked workbook; save it as plain .xlsx or as CSV")
    if magic not in (b"PAR1", b"PK\x03\x04"):
        yield from _of_split(_text(open_text(stream, source, encoding), suffix, is_header), split)
        return
    whole = io.BytesIO(stream.read()) if is_stream(source) else stream
    if magic == b"PAR1":
        yield from _of_split(_parquet(whole), split)
        return
    archive = ZipFile(whole)
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if "xl/workbook.xml" in names:
        from lettucedetect.files.workbooks import read_workbook

        yield from read_workbook(whole, is_header, split)
    elif len(names) == 1:
        member = io.BufferedReader(cast(Any, archive.open(names[0])), 1 << 16)
        yield from _file(member, source, suffix_of(names[0]), is_header, split, encoding)
    else:
        raise ValueError(
            f"it is a zip archive of {len(names)} files, and no xlsx workbook; unpack the one to read"
        )


def _of_split(records: Iterable[Record], split: str | None) -> Iterator[Record]:
    return (row for row in records if split is None or not isinstance(row, dict) or row.get("split") == split)


def _text(text: io.TextIOWrapper, suffix: str, is_header: IsHeader) -> Iterator[Record]:
    lines, top = lines_of(text), [""]
    while not top[-1].strip() and (line := next(lines, None)):
        top.append(line.removeprefix("\ufeff"))
    top, opening = top[1:], top[-1].lstrip()
    if suffix in _TABLES or not (opening.startswith(("{", "[")) or suffix in _JSON):
        yield from read_delimited(chain(top, lines), is_header)
    elif not top or len(top[-1]) <= MAX_LINE:
        yield from _json(top, opening.rstrip(), lines, is_header)
    elif suffix == ".json" and opening.startswith("["):  # Saved on one line, it is still many rows.
        yield from read_document(parsed(opening + text.read(), "it"), is_header)
    else:
        yield from read_lines(chain(top, lines))


def _json(top: list[str], opening: str, lines: Iterator[str], is_header: IsHeader) -> Iterator[Record]:
    """JSONL, unless the first line is all that there is, or opens a value that later lines go on with."""
    try:
        first = parsed(opening, "it")
    except ValueError:
        if re.match(r"\[\s*(\{|\[|$)|\{$|\{.*[\[{]$", opening):
            return read_document(parsed("".join(chain(top, lines)), "it"), is_header)
        return read_lines(chain(top, lines))
    for line in lines:
        top.append(line)
        if line.strip():
            return read_lines(chain(top, lines))
    if isinstance(first, dict) and not holds_rows(first, is_header):
        return read_lines(top)
    return read_document(first, is_header)


def _parquet(stream: BinaryIO) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    for batch in ParquetFile(stream, buffer_size=1 << 20).iter_batches(256):
        yield from batch.to_pylist()


def _dataset(path: Path, split: str | None) -> Iterator[Record]:
    """A data set that was saved to a folder, or one on the Hub, which is cached and memory-mapped."""
    is_hub_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", path.as_posix()) and not path.parent.is_dir()
    if not path.exists() and (not is_hub_name or path.suffix.lower() in _SUFFIXES):
        raise FileNotFoundError("there is no such file")
    import datasets

    try:
        data = datasets.load_from_disk(str(path)) if path.is_dir() else datasets.load_dataset(path.as_posix())
    except Exception as error:
        what = "no saved data set or RAGTruth folder" if path.is_dir() else "no file, and no Hub data set"
        raise ValueError(f"it is {what} ({error})") from error
    if isinstance(data, datasets.DatasetDict):
        if split not in data and (split or len(data) > 1):
            raise ValueError(f"it has the splits {', '.join(map(str, data))}; choose one with split=...")
        data, split = data[split or next(iter(data))], None
    yield from _of_split(data.with_format(None), split)
