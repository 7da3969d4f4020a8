"""From a file or standard input to bytes, and from bytes to lines."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from lettucedetect.wording import option

Source = str | os.PathLike[str]


class Compression(NamedTuple):
    """A pattern for the first bytes of such a file, and the function that opens one."""

    first_bytes: bytes
    open: Callable[..., Any]


class Guess(NamedTuple):
    """The encoding that a text seems to have, and whether that is too uncertain to go by."""

    encoding: str
    is_ambiguous: bool


BOM = "\ufeff"
UNDECODED = re.compile("[\udc80-\udcff]")  # What the surrogateescape handler makes of a bad byte.
MAX_LINE = 50_000_000  # Characters.
COMPRESSIONS = {
    ".gz": Compression(rb"\x1f\x8b", gzip.open),
    ".bz2": Compression(rb"BZh\d1AY", bz2.open),
    ".xz": Compression(rb"\xfd7zXZ", lzma.open),
}
# Programs save these today. Among all that it knows, chardet takes a few accents for a DOS code page.
_CODE_PAGES = [f"cp{number}" for number in (874, 932, 949, *range(1250, 1259))]
_CODE_PAGES += ["gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "mac-roman"]
_UNICODE = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
]
_LEAST_CONFIDENCE = 0.05
_BLOCK = 1 << 16


def name_of(source: Source) -> str:
    """The source as a message names it."""
    return "standard input" if source == "-" else str(source)


def is_stream(source: Source) -> bool:
    """Whether the source can be read only once."""
    return source == "-" or Path(source).is_fifo() or Path(source).is_char_device()


def suffix_of(source: Source) -> str:
    """The suffix in lower case. For a compressed file it is the one before the compression's."""
    path = Path(os.fspath(source).lower())
    return path.with_suffix("").suffix if path.suffix in COMPRESSIONS else path.suffix


def encoding_advice() -> str:
    """The end of a message about bytes that don't fit an encoding."""
    return f"name it with {option('encoding=...')}"


@contextmanager
def open_bytes(source: Source) -> Iterator[io.BufferedReader]:
    """Open a file, or standard input for "-", with any compression undone."""
    with io.BufferedReader(_stdin() if source == "-" else io.FileIO(source), _BLOCK) as stream:
        head = stream.peek(8)
        compression = next((kind for kind in COMPRESSIONS.values() if re.match(kind.first_bytes, head)), None)
        try:
            yield io.BufferedReader(compression.open(stream), _BLOCK) if compression else stream
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise ValueError(f"{name_of(source)} is cut short or damaged: {error}") from None


def _stdin() -> Any:
    try:
        # Not sys.stdin itself: Python aborts at exit if a thread is still waiting on that.
        return io.FileIO(sys.stdin.fileno(), closefd=False)
    except io.UnsupportedOperation:
        return io.BytesIO(sys.stdin.read().encode(errors="surrogateescape"))


def open_text(stream: io.BufferedReader, source: Source, encoding: str | None) -> io.TextIOWrapper:
    """Decode a stream. Line endings and a byte order mark stay, so that encoding it gives the same bytes.

    Unless it is named, the encoding is chardet's, and a warning says it if it is not UTF-8.
    """
    try:
        codec = codecs.lookup(encoding or _detected_encoding(stream, source)).name
        if codec == "utf-8-sig":
            codec = "utf-8"
        elif codec in ("utf-16", "utf-32"):  # These would drop the mark, and write the machine's byte order.
            codec += "-be" if stream.peek(4).startswith(BOM.encode(f"{codec}-be")) else "-le"
        return io.TextIOWrapper(stream, codec, "surrogateescape", newline="")
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}") from None


def guess_encoding(stream: io.BufferedReader, source: Source) -> Guess:
    """Ask chardet. The stream stays at its start."""
    sample = stream.peek(_BLOCK)
    if not is_stream(source):  # ASCII shows nothing, so a file is judged where it stops being ASCII.
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        sample = next((block for block in blocks if not block.isascii()), sample)
        stream.seek(0)
    detected = chardet.detect(sample, include_encodings=_UNICODE + _CODE_PAGES)
    # chardet names no encoding for a log with colour codes.
    encoding = codecs.lookup(detected["encoding"] or "utf-8").name.replace("ascii", "utf-8")
    # With only an accent or two to go by, it takes Western text for Cyrillic or Greek.
    is_weak = encoding in _CODE_PAGES and detected["confidence"] < _LEAST_CONFIDENCE
    return Guess(
        encoding, is_weak and sample.decode(encoding, "replace") != sample.decode("cp1252", "replace")
    )


def _detected_encoding(stream: io.BufferedReader, source: Source) -> str:
    encoding, is_ambiguous = guess_encoding(stream, source)
    if is_ambiguous:
        raise ValueError(f"its encoding is unclear, and may be cp1252 or {encoding}; {encoding_advice()}")
    if not encoding.startswith("utf-8"):
        advice = f"{option('encoding=...')} names another"
        warnings.warn(f"{name_of(source)} is read as {encoding}; {advice}", stacklevel=1)
    return encoding


def lines_of(text: io.TextIOWrapper) -> Iterator[str]:
    """The lines, with their endings. One that is too long comes cut, for the caller to refuse."""
    while line := text.readline(MAX_LINE + 1):
        yield line
        while len(line) > MAX_LINE and not line.endswith(("\n", "\r")):
            line = text.readline(MAX_LINE + 1)


def read_text(source: Source) -> str:
    """All of a text file, in whatever encoding it has."""
    with open_bytes(source) as stream:
        return open_text(stream, source, None).read().removeprefix(BOM)
