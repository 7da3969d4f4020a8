"""Guard an output: never over an input, one job at a time, and whole or not at all."""

import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

import filelock

from lettucedetect.files.streams import Source
from lettucedetect.wording import option


def check_target(target: Source, sources: Iterable[Source], replace: bool, advice: str = "") -> None:
    """Refuse to write over or into an input, and over anything else unless ``replace``."""
    path = Path(target)
    if any(_is_in_input(path, source) for source in sources):
        raise ValueError(f"{path} is the input, which is never overwritten")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_file() and not replace:
        raise FileExistsError(f"{path} exists; use {advice}{option('overwrite=True')} to replace it")


def _is_in_input(path: Path, source: Source) -> bool:
    if not path.exists():
        return False
    if source == "-":
        try:
            return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
        except OSError:
            return False
    if path.resolve().is_relative_to(Path(source).resolve()):
        return True
    return Path(source).exists() and path.samefile(source)


@contextmanager
def lock(output: Source, file: Path | None = None) -> Iterator[None]:
    """Claim ``output`` through a lock ``file``, by default a hidden one beside it.

    No other job can be writing it then, so the drafts that a killed job left are removed.
    """
    path = Path(output).resolve()
    file = file or path.with_name(f".{path.name}.lock")
    try:
        held = filelock.FileLock(file).acquire(blocking=False)
    except filelock.Timeout:
        raise OSError(f"another job is writing {output}") from None
    with held:
        try:
            for draft in path.parent.glob(f".{glob.escape(path.name)}.????????.draft"):
                draft.unlink()
            yield
        finally:
            with suppress(OSError):  # On Windows, releasing it removes it.
                file.unlink()


@contextmanager
def replacing(target: Source, private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of ``target`` once all of it is on disk, and not if anything fails.

    Only its owner can read the draft. The finished file gets the mode of the one that it replaces, or that
    of any new file, unless it is to stay ``private``.
    """
    path = Path(target).resolve()
    draft = path.with_name(f".{path.name}.{token_hex(4)}.draft")
    try:
        usual_mode = _mode_of_new_file(draft)
        with open(draft, "xb", opener=_open_privately) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not private:
            draft.chmod(stat.S_IMODE(path.stat().st_mode) if path.exists() else usual_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def appending_privately(target: Source) -> Iterator[BinaryIO]:
    """A file to add to, which only its owner can read. What was added is on disk when the block ends."""
    with open(target, "ab", opener=_open_privately) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _open_privately(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


def _mode_of_new_file(path: Path) -> int:
    """Found by making one, since reading the umask means changing it for every thread."""
    path.touch(exist_ok=False)
    mode = stat.S_IMODE(path.stat().st_mode)
    path.unlink()
    return mode
