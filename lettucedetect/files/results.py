"""The results file: one JSON line a row, and the run's settings in a file beside it."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NotRequired, TypedDict

from lettucedetect import __version__, checks
from lettucedetect.files.answers import Item
from lettucedetect.files.outputs import check_target, lock, replacing
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result
from lettucedetect.wording import option

FORMAT_VERSION = 1
# It goes up when some file comes to be read differently. The first two releases saved no such number.
_READING = 2

Listener = Callable[[Sequence[tuple[Item, Result]]], object]
Save = Callable[[Sequence[Result]], None]
Change = Callable[[Result], Result | None]  # None drops the result.


class _Settings(TypedDict, total=False):
    input: dict[str, Any]
    settings: dict[str, Any]
    model: str
    reading: int


class _Place(TypedDict):
    start: int
    end: int


class _Line(TypedDict):
    row: int
    spans: NotRequired[list[_Place]]


def settings_path(output: Source) -> Path:
    """Where the settings are saved. In a folder of parts they are hidden, so as not to be read as rows."""
    return Path(output, ".meta.json") if os.path.isdir(output) else Path(f"{os.fspath(output)}.meta.json")


def to_line(result: Result) -> str:
    """A result as a line of JSON. It is all ASCII, to be safe in any terminal and any encoding."""
    return json.dumps(result, default=str) + "\n"


def marked_if_empty(item: Item, result: Result) -> Result:
    """An empty answer is neither clean nor hallucinated. Saved results need not say that it was empty."""
    if "error" in result or not item.has_empty_answer:
        return result
    return {**result, "hallucinated": None, "empty": True}


def read_results(output: Source) -> Iterator[Result]:
    """The saved results of a file, or of a folder of parts."""
    read_run(output)  # This refuses a format that is too new.
    for path in sorted(Path(output).glob("*.jsonl")) if os.path.isdir(output) else [output]:
        with open(path, "rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield _parse(line, f"{path}, line {number}")


def check_output(path: Source, source: Source, replace: bool) -> None:
    """Refuse an output that can't be written, or that exists and may not be replaced."""
    check_target(path, [source], replace, f"{option('resume=True')} to finish it, or ")
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"the output must be a regular file, which {path} is not")
    check_target(settings_path(path), [source], True)


@contextmanager
def open_output(path: Source, run: dict[str, Any], resume: bool) -> Iterator[tuple[Save, int]]:
    """Gives a function that appends results, and the number of rows that the file already holds."""
    with lock(path), open(path, "a+b") as file:
        file.seek(0)
        rows, size = _whole_lines(file, path) if resume else (0, 0)
        if rows:
            check_same_run(path, run)

        def save(results: Sequence[Result]) -> None:
            if results[0]["row"] == rows:  # Only now is it sure that the job can run.
                file.truncate(size)
                if not rows:  # In this order, a kill never leaves old rows beside new settings.
                    write_settings(path, run)
            append(file, map(to_line, results))

        yield save, rows


def _whole_lines(file: BinaryIO, path: Source) -> tuple[int, int]:
    """Check the saved results, and count their rows and bytes. A last line that a kill tore is left out."""
    rows = size = 0
    for line in file:
        where = f"{path}, line {rows + 1}"
        if not line.endswith(b"\n"):
            opening = b'{"row": %d, ' % rows
            torn = line.rstrip(b"\0")
            if not opening.startswith(torn[: len(opening)]) or not settings_path(path).exists():
                raise ValueError(f"cannot resume: {where} is not a line of this job's results")
            break
        if _parse(line, where)["row"] != rows:
            raise ValueError(f"cannot resume: {where} is not row {rows}")
        rows += 1
        size += len(line)
    return rows, size


def rewrite(output: Source, change: Change, run: dict[str, Any]) -> None:
    """Change each saved result, and then the settings."""
    with lock(output):
        rewrite_file(output, change)
        write_settings(output, run)


def rewrite_file(path: Source, change: Change) -> None:
    """Replace a file of results with a changed one, less any torn last line."""
    with replacing(path) as new, open(path, "rb") as old:
        for number, line in enumerate(old, 1):
            if line.strip() and line.endswith(b"\n"):
                result = change(_parse(line, f"{path}, line {number}"))
                if result is not None:
                    new.write(to_line(result).encode())


def write_settings(output: Source, run: dict[str, Any]) -> None:
    """Save the run's input, settings and model's name beside its results."""
    settings = {"format": FORMAT_VERSION, "lettucedetect": __version__, "reading": _READING, **run}
    with replacing(settings_path(output)) as file:
        file.write(json.dumps(settings, indent=2).encode() + b"\n")


def append(file: BinaryIO, lines: Iterable[str]) -> None:
    """Write the lines, and wait until they are on disk."""
    file.write("".join(lines).encode())
    file.flush()
    os.fsync(file.fileno())


def _parse(line: bytes, where: str) -> Result:
    with suppress(ValueError):
        result: Result = json.loads(line)
        checks.shaped(result, _Line, where)
        if "spans" in result or "error" in result:
            return result
    raise ValueError(f"{where} is not a line of results, with a row and its spans or error")


def read_run(output: Source) -> dict[str, Any]:
    """The saved input, settings and model's name. Results that were piped to their file have none."""
    return dict(_read_settings(output)) if settings_path(output).exists() else {}


def is_of_this_release(run: dict[str, Any]) -> bool:
    """Whether a saved run read its input as it is read today."""
    return run.get("reading") == _READING


def _read_settings(output: Source) -> _Settings:
    return checks.stored(settings_path(output), _Settings, FORMAT_VERSION)


def check_same_run(output: Source, run: dict[str, Any]) -> None:
    """Refuse to go on with results whose input or settings were not those of ``run``."""
    saved = _read_settings(output)
    settings = {"sentences": None} | saved.get("settings", {})
    changed = [key for key, value in settings.items() if run["settings"].get(key) != value]
    if any(saved.get("input", {}).get(name) != run["input"][name] for name in ("sha256", "columns")):
        changed.insert(0, "the input")
    if changed:
        raise ValueError(
            f"cannot resume {output}: {', '.join(changed)} changed since it was started "
            f"(see {settings_path(output)}); use {option('overwrite=True')} to start again"
        )
