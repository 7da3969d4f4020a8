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
from typing import Any

import chardet

Source = str | os.PathLike[str]

UNDECODED = re.compile("[\udc80-\udcff]")  # What the surrogateescape handler makes of a bad byte.
MAX_LINE = 50_000_000  # Characters.
# Each suffix, with the first bytes of such a file and the function that opens it.
COMPRESSIONS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    ".gz": (rb"\x1f\x8b", gzip.open),
    ".bz2": (rb"BZh\d1AY", bz2.open),
    ".xz": (rb"\xfd7zXZ", lzma.open),
}
_BLOCK = 1 << 16
# What programs save today. Among all that it knows, chardet takes a few accents for a DOS code page.
_ENCODINGS = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be")),
]
_ENCODINGS += [*(f"cp{n}" for n in (874, 932, 949, *range(1250, 1259))), "gb18030", "big5hkscs"]
_ENCODINGS += ["euc_jis_2004", "koi8-r", "mac-roman"]


def name_of(source: Source) -> str:
    return "standard input" if source == "-" else str(source)


def is_stream(source: Source) -> bool:
    """Whether it can be read only once."""
    return source == "-" or Path(source).is_fifo() or Path(source).is_char_device()


def suffix_of(source: Source) -> str:
    """In lower case, and from under any compression's."""
    path = Path(os.fspath(source).lower())
    return path.with_suffix("").suffix if path.suffix in COMPRESSIONS else path.suffix


@contextmanager
def open_bytes(source: Source) -> Iterator[io.BufferedReader]:
    """A file, or standard input for "-", with any compression undone."""
    with io.BufferedReader(_stdin() if source == "-" else io.FileIO(source), _BLOCK) as stream:
        head = stream.peek(8)
        unpack = next((call for magic, call in COMPRESSIONS.values() if re.match(magic, head)), None)
        try:
            yield io.BufferedReader(unpack(stream), _BLOCK) if unpack else stream
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise ValueError(f"{name_of(source)} is cut short or damaged: {error}") from None


def _stdin() -> Any:
    try:
        # Not sys.stdin itself: Python aborts at exit if a thread is still waiting on that.
        return io.FileIO(sys.stdin.fileno(), closefd=False)
    except io.UnsupportedOperation:
        return io.BytesIO(sys.stdin.read().encode(errors="surrogateescape"))


def open_text(stream: io.BufferedReader, source: Source, encoding: str | None) -> io.TextIOWrapper:
    """Line endings stay. Unless it is named, the encoding is chardet's, and is said if it is not UTF-8."""
    if encoding is None:
        sample = stream.peek(_BLOCK)
        if not is_stream(source):  # ASCII shows nothing, so a file is judged where it stops being ASCII.
            sample = next(
                (block for block in iter(lambda: stream.read(_BLOCK), b"") if not block.isascii()), sample
            )
            stream.seek(0)
        found = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]  # None for a coloured log.
        encoding = codecs.lookup(found or "utf-8").name.replace("ascii", "utf-8")
        if not encoding.startswith("utf-8"):
            warnings.warn(
                f"{name_of(source)} is read as {encoding}; encoding=... names another", stacklevel=1
            )
    try:
        return io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}") from None


def lines_of(text: io.TextIOWrapper, limit: int = MAX_LINE) -> Iterator[str]:
    """A longer line comes cut to ``limit + 1`` characters, for the caller to refuse, and is never held."""
    while line := text.readline(limit + 1):
        yield line
        while len(line) > limit and not line.endswith(("\n", "\r")):
            line = text.readline(limit + 1)


def read_text(source: Source) -> str:
    with open_bytes(source) as stream:
        return open_text(stream, source, None).read()
