"""Guard an output: never over an input, one job at a time, and whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

import filelock

from lettucedetect.files.streams import Source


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


@contextmanager
def replacing(target: Source, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of ``target`` once all of it is on disk, and not if anything fails."""
    path = Path(target).resolve()
    draft = path.with_name(f".{path.name}.{token_hex(4)}")
    try:
        with open(
            draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)
        ) as file:
            if path.exists() and not private:
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
