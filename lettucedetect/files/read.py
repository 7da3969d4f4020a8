"""Records from a file, a folder, the Hub or standard input."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from lettucedetect.files.delimited import IsHeader
from lettucedetect.files.ragtruth import ragtruth_rows
from lettucedetect.files.sheets import Record, read_delimited, read_workbook
from lettucedetect.files.streams import UNDECODED, Source, open_bytes, open_text, suffix_of

_TABLES = (".csv", ".tsv")
_JSON = (".jsonl", ".ndjson", ".json")
_SUFFIXES = (*_TABLES, *_JSON, ".txt", ".parquet", ".xlsx", ".gz")


def read_records(
    source: Source, is_header: IsHeader, split: str | None, encoding: str | None
) -> Iterator[Record]:
    """Yield each row, or an error in its place. Only a JSON array is held in memory whole."""
    path = Path(source)
    if (path / "response.jsonl").is_file():
        yield from _of_split(ragtruth_rows(path), split)
    elif path.is_dir() or (source != "-" and not path.exists()):
        yield from _dataset(path, split)
    else:
        with open_bytes(source) as stream:
            magic = stream.peek(4)[:4]
            if magic == b"\xd0\xcf\x11\xe0":
                raise ValueError("it is an old .xls or a locked workbook; save it as plain .xlsx or as CSV")
            if magic == b"PK\x03\x04":
                yield from read_workbook(_seekable(stream), is_header, split)
            elif magic == b"PAR1":
                yield from _of_split(_parquet(_seekable(stream)), split)
            else:
                yield from _of_split(_text(stream, source, is_header, encoding), split)


def _of_split(records: Iterable[Record], split: str | None) -> Iterator[Record]:
    return (row for row in records if split is None or not isinstance(row, dict) or row.get("split") == split)


def _seekable(stream: BinaryIO) -> BinaryIO:
    return stream if stream.seekable() else io.BytesIO(stream.read())


def _text(
    stream: io.BufferedReader, source: Source, is_header: IsHeader, encoding: str | None
) -> Iterator[Record]:
    with open_text(stream, source, encoding) as text:
        top, suffix = [], suffix_of(source)
        for line in text:
            top.append(line.removeprefix("\ufeff"))
            if top[-1].strip():
                break
        lines, opening = chain(top, text), "".join(top).strip()
        if suffix in _TABLES or not (opening.startswith(("{", "[")) or suffix in _JSON):
            yield from read_delimited(lines, is_header)
        elif re.match(r"\[\s*(\{|\]|$)|\{$", opening):
            yield from _json_array("".join(lines))
        else:
            yield from (_json_line(line, number) for number, line in enumerate(lines, 1) if line.strip())


def _json_line(line: str, number: int) -> Record:
    if not line.isascii() and UNDECODED.search(line):
        return ValueError(
            f"line {number} has bytes that don't fit the file's encoding; name it with encoding=..."
        )
    try:
        return _object(json.loads(line.removeprefix("\ufeff")), f"line {number}")
    except json.JSONDecodeError as error:
        return ValueError(f"line {number} is not valid JSON ({error.msg}, column {error.colno})")


def _json_array(text: str) -> Iterator[Record]:
    if UNDECODED.search(text):
        raise ValueError("it has bytes that don't fit its encoding; name that with encoding=...")
    if not isinstance(rows := json.loads(text), list):
        raise ValueError("it is one JSON object; the rows must be an array of objects, or one object a line")
    return (_object(row, f"item {number}") for number, row in enumerate(rows))


def _object(value: object, where: str) -> Record:
    return value if isinstance(value, dict) else ValueError(f"{where} is not a JSON object")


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
