"""The results file: one JSON line a row, and the run's settings in a file beside it."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lettucedetect import __version__
from lettucedetect.jobs.streams import Source

FORMAT_VERSION = 1

Result = dict[str, Any]


def settings_path(output: Source) -> Path:
    return Path(f"{os.fspath(output)}.meta.json")


def to_line(result: Result) -> str:
    """ASCII alone, so that a line is safe in any terminal and any encoding."""
    return json.dumps(result, default=str) + "\n"


def read_results(path: Source) -> Iterator[Result]:
    if settings_path(path).exists():
        _read_settings(path)
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield _parse(line, f"{path}, line {number}")


@contextmanager
def open_results(path: Source, run: dict[str, Any], resume: bool) -> Iterator[tuple[BinaryIO, int]]:
    """Open for appending. Gives the file and the number of rows that it already holds."""
    with open(path, "a+b") as file:
        _lock(file, path)
        rows = size = 0
        file.seek(0)
        for line in file if resume else ():
            if not line.endswith(b"\n"):
                break  # Torn by a kill.
            if _parse(line, f"{path}, line {rows + 1}")["row"] != rows:
                raise ValueError(f"cannot resume: {path}, line {rows + 1} is not row {rows}")
            rows, size = rows + 1, size + len(line)
        if rows:
            _check_same_run(path, run)
        file.truncate(size)
        if not rows:  # Only now, so that a kill never leaves old rows beside new settings.
            with settings_path(path).open("wb") as settings:
                append(
                    settings,
                    [
                        json.dumps({"format": FORMAT_VERSION, "lettucedetect": __version__, **run}, indent=2),
                        "\n",
                    ],
                )
        yield file, rows


def append(file: BinaryIO, lines: Iterable[str]) -> None:
    file.write("".join(lines).encode())
    file.flush()
    os.fsync(file.fileno())


def _lock(file: BinaryIO, path: Source) -> None:
    try:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OSError(f"another job is writing {path}") from None
    except (ImportError, OSError):
        return  # Windows and some network file systems have no such lock.


def _parse(line: bytes, where: str) -> Result:
    try:
        result = json.loads(line)
        spans = [] if "error" in result else result["spans"]
        numbers = [result["row"], *(span[edge] for span in spans for edge in ("start", "end"))]
        if all(isinstance(number, int) for number in numbers):
            return result
    except (ValueError, TypeError, KeyError):
        pass
    raise ValueError(f"{where} is not a line of results, with a row and its spans or error")


def _read_settings(output: Source) -> dict[str, Any]:
    path = settings_path(output)
    try:
        saved = json.loads(path.read_bytes())
        is_newer = saved["format"] > FORMAT_VERSION
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise ValueError(f"cannot read the run's settings from {path}: {error}") from None
    if is_newer:
        raise ValueError(f"{output} has format {saved['format']}, which needs a newer lettucedetect")
    return saved


def _check_same_run(output: Source, run: dict[str, Any]) -> None:
    saved = _read_settings(output)
    changed = [name for name, value in saved["settings"].items() if run["settings"].get(name) != value]
    if any(saved["input"][name] != run["input"][name] for name in ("sha256", "columns")):
        changed.insert(0, "the input")
    if changed:
        raise ValueError(
            f"cannot resume {output}: {', '.join(changed)} changed since it was started "
            f"(see {settings_path(output)}); use --overwrite to start again"
        )
