"""Open inputs and work out their encoding, and guard outputs."""

import codecs
import gzip
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

import filelock

Source = str | os.PathLike[str]

UNDECODED = re.compile("[\udc80-\udcff]")  # What the surrogateescape handler makes of a bad byte.
_BLOCK = 1 << 16


def open_bytes(source: Source) -> io.BufferedReader:
    """A buffered binary stream of a file, gzipped or not, or of standard input for "-"."""
    if source != "-":
        stream = gzip.open(source) if Path(source).suffix == ".gz" else open(source, "rb", _BLOCK)  # noqa: SIM115
        return cast(io.BufferedReader, stream)
    try:
        # Not sys.stdin itself: Python aborts at exit if a thread is still waiting on that.
        return io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False), _BLOCK)
    except io.UnsupportedOperation:
        return io.BufferedReader(io.BytesIO(sys.stdin.read().encode(errors="surrogateescape")))


def encoding_of(stream: io.BufferedReader) -> str:
    """UTF-8, -16 or -32 by the first bytes, or cp1252 if most bytes above ASCII are not UTF-8.

    A file is judged whole, and a pipe by what has arrived. The stream's position stays.
    """
    head = stream.peek(_BLOCK)
    if (encoding := json.detect_encoding(head)) != "utf-8":
        return encoding
    if not stream.seekable():
        return "utf-8" if _is_mostly_utf8([head]) else "cp1252"
    start = stream.tell()
    is_utf8 = _is_mostly_utf8(iter(lambda: stream.read(_BLOCK), b""))
    stream.seek(start)
    return "utf-8" if is_utf8 else "cp1252"


def _is_mostly_utf8(blocks: Iterable[bytes]) -> bool:
    good = bad = 0
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    for block in blocks:
        if not (text := decoder.decode(block)).isascii():
            undecoded = len(text) - len(text.encode("utf-8", "ignore").decode())
            bad += undecoded
            good += len(text) - len(text.encode("ascii", "ignore")) - undecoded
    return good >= bad


def check_target(target: Source, sources: Iterable[Source], replace: bool, advice: str = "") -> None:
    """Refuse to write over or into an input, and over anything else unless ``replace``."""
    path = Path(target)
    for source in sources:
        if source == "-":
            try:
                is_input = os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
            except OSError:
                is_input = False
        else:
            is_input = path.exists() and (
                path.resolve().is_relative_to(Path(source).resolve())
                or (Path(source).exists() and path.samefile(source))
            )
        if is_input:
            raise ValueError(f"{path} is the input, which is never overwritten")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_file() and not replace:
        raise FileExistsError(f"{path} exists; use {advice}overwrite=True to replace it")


@contextmanager
def lock(output: Source, file: Path | None = None) -> Iterator[None]:
    """Claim ``output`` through a lock ``file``, by default a hidden one beside it."""
    path = Path(output).resolve()
    file = file or path.with_name(f".{path.name}.lock")
    try:
        held = filelock.FileLock(file).acquire(blocking=False)
    except filelock.Timeout:
        raise OSError(f"another job is writing {output}") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # On Windows, releasing it removes it.
                file.unlink()
