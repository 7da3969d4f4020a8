"""The results file: one JSON line a row, and the run's settings in a file beside it."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NotRequired, TypedDict

from lettucedetect import __version__, checks
from lettucedetect.files.answers import Item
from lettucedetect.files.outputs import check_target, lock
from lettucedetect.files.streams import Source
from lettucedetect.schema import Json, Result

FORMAT_VERSION = 1

Listener = Callable[[Sequence[tuple[Item, Result]]], object]
Save = Callable[[Sequence[Result]], None]


class _Settings(TypedDict, total=False):
    input: Json
    settings: Json
    model: str


class _Place(TypedDict):
    start: int
    end: int


class _Line(TypedDict):
    row: int
    spans: NotRequired[list[_Place]]


def settings_path(output: Source) -> Path:
    """Inside a folder of parts it is hidden, so that readers of the folder don't take it for rows."""
    return Path(output, ".meta.json") if os.path.isdir(output) else Path(f"{os.fspath(output)}.meta.json")


def to_line(result: Result) -> str:
    """ASCII alone, so that a line is safe in any terminal and any encoding."""
    return json.dumps(result, default=str) + "\n"


def marked_if_empty(item: Item, result: Result) -> Result:
    """An empty answer is neither clean nor hallucinated. Saved results need not say that it was empty."""
    is_empty = "error" not in result and item.answer is not None and not item.answer.strip()
    return {**result, "hallucinated": None, "empty": True} if is_empty else result


def read_results(output: Source) -> Iterator[Result]:
    """From a file, or from a folder of parts."""
    read_run(output)
    for path in sorted(Path(output).glob("*.jsonl")) if os.path.isdir(output) else [output]:
        with open(path, "rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield _parse(line, f"{path}, line {number}")


def check_output(path: Source, source: Source, replace: bool) -> None:
    check_target(path, [source], replace, "resume=True to finish it, or ")
    if Path(path).exists() and not Path(path).is_file():
        raise ValueError(f"the output must be a regular file, which {path} is not")
    check_target(settings_path(path), [source], True)


@contextmanager
def open_output(path: Source, run: Json, resume: bool) -> Iterator[tuple[Save, int]]:
    """Gives a function that appends results, and the number of rows that the file already holds."""
    with lock(path), open(path, "a+b") as file:
        rows = size = 0
        file.seek(0)
        for line in file if resume else ():
            if not line.endswith(b"\n"):
                opening, torn = b'{"row": %d, ' % rows, line.rstrip(b"\0")
                if not (opening.startswith(torn[: len(opening)]) and settings_path(path).exists()):
                    raise ValueError(
                        f"cannot resume: {path}, line {rows + 1} is not a line of this job's results"
                    )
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


def write_settings(output: Source, run: Json) -> None:
    settings = {"format": FORMAT_VERSION, "lettucedetect": __version__, **run}
    with settings_path(output).open("wb") as file:
        append(file, [json.dumps(settings, indent=2), "\n"])


def append(file: BinaryIO, lines: Iterable[str]) -> None:
    file.write("".join(lines).encode())
    file.flush()
    os.fsync(file.fileno())


def _parse(line: bytes, where: str) -> Result:
    with suppress(ValueError):
        if "spans" in checks.shaped(result := json.loads(line), _Line, where) or "error" in result:
            return result
    raise ValueError(f"{where} is not a line of results, with a row and its spans or error")


def read_run(output: Source) -> Json:
    """The input, the settings and the model's name. Results that were piped to their file have none."""
    return dict(_read_settings(output)) if settings_path(output).exists() else {}


def _read_settings(output: Source) -> _Settings:
    return checks.stored(settings_path(output), _Settings, FORMAT_VERSION)


def check_same_run(output: Source, run: Json) -> None:
    saved = _read_settings(output)
    settings = {"sentences": None} | saved.get("settings", {})
    changed = [key for key, value in settings.items() if run["settings"].get(key) != value]
    if any(saved.get("input", {}).get(name) != run["input"][name] for name in ("sha256", "columns")):
        changed.insert(0, "the input")
    if changed:
        raise ValueError(
            f"cannot resume {output}: {', '.join(changed)} changed since it was started "
            f"(see {settings_path(output)}); use overwrite=True to start again"
        )
