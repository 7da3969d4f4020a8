"""Results as a folder of parts. Each part is written whole, and named after its first row."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lettucedetect.files import results
from lettucedetect.files.outputs import lock
from lettucedetect.files.results import Change, Save
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result
from lettucedetect.wording import option


def check_output(output: Source, source: Source, replace: bool) -> None:
    """Refuse a folder that can't be written, that holds other files, or whose parts may not be replaced."""
    folder = Path(output)
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; name a folder to write")
    if not folder.parent.is_dir():
        raise FileNotFoundError(f"cannot write {folder}: there is no folder {folder.parent}")
    contents = set(folder.glob("[!.]*"))
    is_ours = results.settings_path(folder).exists() and contents == set(_parts(folder))
    if (contents and not is_ours) or Path(source).resolve().is_relative_to(folder.resolve()):
        raise FileExistsError(f"{folder} holds files that are not this job's results; name a new folder")
    if contents and not replace:
        raise FileExistsError(
            f"{folder} exists; use {option('resume=True')} to finish it, "
            f"or {option('overwrite=True')} to replace it"
        )


@contextmanager
def open_output(output: Source, run: dict[str, Any], resume: bool) -> Iterator[tuple[Save, int]]:
    """Gives a function that adds a part, and the number of rows that the folder already holds."""
    folder = Path(output)
    folder.mkdir(exist_ok=True)

    def save(new: Sequence[Result]) -> None:
        if not new[0]["row"]:  # Only now is it sure that the job can run, so only now do old results go.
            for part in reversed(_parts(folder)):
                part.unlink()
            results.write_settings(folder, run)
        with open(folder / ".next", "wb") as file:
            results.append(file, map(results.to_line, new))
        (folder / ".next").replace(folder / f"part-{new[0]['row']:012}.jsonl")

    with lock(folder, folder / ".lock"):
        rows = 0
        for result in results.read_results(folder) if resume and _parts(folder) else ():
            if result["row"] != rows:
                raise ValueError(f"cannot resume: {folder} has row {result['row']} where row {rows} belongs")
            rows += 1
        if rows:
            results.check_same_run(folder, run)
        yield save, rows


def rewrite(output: Source, change: Change, run: dict[str, Any]) -> None:
    """Change each saved result, and then the settings. The last part comes first, so a kill leaves no gap."""
    folder = Path(output)
    with lock(folder, folder / ".lock"):
        for part in reversed(_parts(folder)):
            results.rewrite_file(part, change)
            if not part.stat().st_size:
                part.unlink()
        results.write_settings(folder, run)


def _parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("part-*.jsonl"))
