"""Work out what format an input is in. Scoring, redacting and restoring all ask here."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from lettucedetect.files.streams import BOM, MAX_LINE, lines_of

TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

PARQUET = "Parquet"
ZIP = "a zip archive, such as xlsx or docx"
OLD_OFFICE = "an old Office document"
_FIRST_BYTES = {
    PARQUET: rb"PAR1\x15",
    ZIP: rb"PK[\x03\x05]",
    OLD_OFFICE: rb"\xd0\xcf\x11\xe0",
    "a PDF": rb"\s*%PDF-",
    "an RTF document": rb"\{\\rtf",
    "an archive": rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257})ustar",
}

TextFormat = Literal["table", "JSON document", "JSON lines", "prose"]


class SniffedText(NamedTuple):
    """A text whose first lines were looked at.

    Attributes:
        format: What it seems to be.
        is_declared: Whether the file's suffix says so. If not, the format is only a guess.
        bom: The byte order mark that it began with, if any.
        lines: All of its lines, with their endings and without that mark.
    """

    format: TextFormat
    is_declared: bool
    bom: str
    lines: Iterator[str]


def binary_format(stream: io.BufferedReader) -> str | None:
    """What the first bytes say that the stream is, in words for a message. It is None for text."""
    head = stream.peek(512)
    return next((name for name, first_bytes in _FIRST_BYTES.items() if re.match(first_bytes, head)), None)


def sniff_text(text: io.TextIOWrapper, suffix: str) -> SniffedText:
    """Tell the format from the suffix and the first line that is not blank. It reads no further."""
    lines = lines_of(text)
    first = next(lines, "")
    bom = first[: len(first) - len(first.lstrip(BOM))]
    top = [first.removeprefix(bom)]
    while not top[-1].strip() and (line := next(lines, "")):
        top.append(line)
    opening = top[-1].lstrip(BOM).strip()

    text_format: TextFormat
    if suffix in TABLE_SUFFIXES:
        text_format = "table"
    elif suffix not in JSON_SUFFIXES and not opening.startswith(("{", "[")):
        text_format = "prose"
    elif len(top[-1]) + len(bom) <= MAX_LINE:
        text_format = "JSON document" if _goes_on_below(opening, suffix) else "JSON lines"
    elif suffix == ".json" and opening.startswith("["):
        # A long array that was saved on one line is still many rows, so the rest of the line is kept.
        text_format, lines = "JSON document", iter(text.read, "")
    else:
        text_format = "JSON lines"
    is_declared = suffix in TABLE_SUFFIXES + JSON_SUFFIXES
    return SniffedText(text_format, is_declared, bom, chain(filter(None, top), lines))


def _goes_on_below(line: str, suffix: str) -> bool:
    """Whether the line opens a JSON value that later lines complete."""
    try:
        json.loads(line, parse_int=str, strict=False)
    except json.JSONDecodeError as error:
        # In a file of JSON lines, one that ends too soon is more likely torn.
        may_go_on = suffix not in (".jsonl", ".ndjson") or line.startswith("[") or line.endswith(("{", "["))
        return bool(line) and may_go_on and error.pos >= len(line)
    except RecursionError:
        return False
    return False
