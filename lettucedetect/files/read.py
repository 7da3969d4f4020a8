"""Records from a file, a folder, the Hub or standard input."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast
from zipfile import ZipFile

from lettucedetect.files import formats
from lettucedetect.files.delimited import IsHeader
from lettucedetect.files.json_rows import holds_rows, parsed, read_document, read_lines
from lettucedetect.files.ragtruth import ragtruth_rows
from lettucedetect.files.sheets import Record, read_delimited
from lettucedetect.files.streams import MAX_LINE, Source, is_stream, open_bytes, open_text, suffix_of
from lettucedetect.wording import option

_SUFFIXES = (*formats.TABLE_SUFFIXES, *formats.JSON_SUFFIXES, ".txt", ".parquet", ".xlsx", ".gz", ".zip")


def read_records(
    source: Source, is_header: IsHeader, split: str | None, encoding: str | None
) -> Iterator[Record]:
    """Yield each row, or an error in its place. Only a JSON document or a workbook is held whole."""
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
    kind = formats.binary_format(stream)
    if kind is None:
        text = formats.sniff_text(open_text(stream, source, encoding), suffix)
        yield from _of_split(_text(text, is_header), split)
        return
    if kind == formats.OLD_OFFICE:
        raise ValueError("it is an old .xls or a locked workbook; save it as plain .xlsx or as CSV")
    if kind not in (formats.PARQUET, formats.ZIP):
        raise ValueError(f"it is {kind}; export its rows as CSV, JSON, xlsx or Parquet")
    whole = io.BytesIO(stream.read()) if is_stream(source) else stream
    if kind == formats.PARQUET:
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
    """The rows whose ``split`` column has that value, and every error."""
    for record in records:
        if split is None or not isinstance(record, dict) or record.get("split") == split:
            yield record


def _text(text: formats.SniffedText, is_header: IsHeader) -> Iterator[Record]:
    if text.format == "JSON document":
        return read_document(parsed("".join(text.lines), "it"), is_header)
    if text.format == "JSON lines":
        return _json_lines(text.lines, is_header)
    return read_delimited(text.lines, is_header)


def _json_lines(lines: Iterator[str], is_header: IsHeader) -> Iterator[Record]:
    """One row a line, unless there is only one line and it holds all the rows."""
    top: list[str] = []
    filled = []
    for line in lines:
        top.append(line)
        if line.strip():
            filled.append(line)
        if len(filled) > 1 or len(line) > MAX_LINE:
            return read_lines(chain(top, lines))
    try:
        document = parsed("".join(filled), "it")
    except ValueError:
        if "".join(filled).lstrip().startswith("[{"):
            raise
        return read_lines(top)
    if isinstance(document, dict) and not holds_rows(document, is_header):
        return read_lines(top)
    return read_document(document, is_header)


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
            splits = ", ".join(map(str, data))
            raise ValueError(f"it has the splits {splits}; choose one with {option('split=...')}")
        data, split = data[split or next(iter(data))], None
    yield from _of_split(data.with_format(None), split)
