"""The results file: one JSON line a row, and the run's settings in a file beside it."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lettucedetect import __version__
from lettucedetect.jobs.streams import Source, check_target, lock

FORMAT_VERSION = 1

Result = dict[str, Any]
Save = Callable[[Sequence[Result]], None]


def settings_path(output: Source) -> Path:
    """Inside a folder of parts it is hidden, so that readers of the folder don't take it for rows."""
    return Path(output, ".meta.json") if os.path.isdir(output) else Path(f"{os.fspath(output)}.meta.json")


def to_line(result: Result) -> str:
    """ASCII alone, so that a line is safe in any terminal and any encoding."""
    return json.dumps(result, default=str) + "\n"


def read_results(output: Source) -> Iterator[Result]:
    """From a file, or from a folder of parts."""
    if settings_path(output).exists():
        _read_settings(output)
    for path in sorted(Path(output).glob("*.jsonl")) if os.path.isdir(output) else [output]:
        with open(path, "rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield _parse(line, f"{path}, line {number}")


def check_output(path: Source, source: Source, replace: bool) -> None:
    check_target(path, [source], replace, "--resume to finish it, or ")
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"the output must be a regular file, which {path} is not")
    check_target(settings_path(path), [source], True)


@contextmanager
def open_output(path: Source, run: dict[str, Any], resume: bool) -> Iterator[tuple[Save, int]]:
    """Gives a function that appends results, and the number of rows that the file already holds."""
    with open(path, "a+b") as file:
        lock(file, path)
        rows = size = 0
        file.seek(0)
        for line in file if resume else ():
            if not line.endswith(b"\n"):
                break  # Torn by a kill.
            if _parse(line, f"{path}, line {rows + 1}")["row"] != rows:
                raise ValueError(f"cannot resume: {path}, line {rows + 1} is not row {rows}")
            rows, size = rows + 1, size + len(line)
        if rows:
            check_same_run(path, run)

        def save(found: Sequence[Result]) -> None:
            if found[0]["row"] == rows:  # Only now is it sure that the job can run.
                file.truncate(size)
                if not rows:  # In this order, a kill never leaves old rows beside new settings.
                    write_settings(path, run)
            append(file, map(to_line, found))

        yield save, rows


def write_settings(output: Source, run: dict[str, Any]) -> None:
    settings = {"format": FORMAT_VERSION, "lettucedetect": __version__, **run}
    with settings_path(output).open("wb") as file:
        append(file, [json.dumps(settings, indent=2), "\n"])


def append(file: BinaryIO, lines: Iterable[str]) -> None:
    file.write("".join(lines).encode())
    file.flush()
    os.fsync(file.fileno())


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


def check_same_run(output: Source, run: dict[str, Any]) -> None:
    saved = _read_settings(output)
    changed = [name for name, value in saved["settings"].items() if run["settings"].get(name) != value]
    if any(saved["input"][name] != run["input"][name] for name in ("sha256", "columns")):
        changed.insert(0, "the input")
    if changed:
        raise ValueError(
            f"cannot resume {output}: {', '.join(changed)} changed since it was started "
            f"(see {settings_path(output)}); use --overwrite to start again"
        )
