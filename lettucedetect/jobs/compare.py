"""Compare two runs' saved results, and show their answers side by side."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from lettucedetect import checks
from lettucedetect.evaluation.comparison import Comparison, Pair, compare
from lettucedetect.evaluation.report import check_report, described, write_page
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.results import read_run
from lettucedetect.files.streams import Source
from lettucedetect.schema import Json, Result


def compare_runs(
    old: Source, new: Source, *, report: Source | None = None, overwrite: bool = False
) -> Comparison:
    """`lettucedetect compare`, from Python: pair two files or folders that `score` wrote, with no model."""
    return compare_with_pairs(old, new, report, overwrite)[0]


def compare_with_pairs(
    old: Source, new: Source, report: Source | None, overwrite: bool
) -> tuple[Comparison, list[Pair]]:
    found, pairs = compare(old, new)
    if report:
        runs = read_run(old), read_run(new)
        for results, run in zip((old, new), runs, strict=True):
            check_report(report, run.get("input", {}).get("name", results), results, overwrite)
        before = _sides(old, runs[0], [pair.old for pair in pairs])
        after = _sides(new, runs[1], [pair.new for pair in pairs])
        rows = [
            {"name": pair.name, "move": pair.move, "old": first, "new": second}
            for pair, first, second in zip(pairs, before, after, strict=True)
        ]
        names = {"old": Path(old).name, "new": Path(new).name}
        write_page(report, "comparison", found.to_dict() | described(runs[1]) | names | {"rows": rows})
    return found, pairs


def _sides(path: Source, run: Json, results: list[Result]) -> list[Json]:
    """Results don't hold their answers. Those come from the scored file, or else from the sentences."""
    items = _scored_items(path, run.get("input", {}), {result["row"] for result in results})
    if not items and not all("sentences" in result for result in results):
        cause = f"the input of {path} has changed or gone, so the report has only its flagged text"
        checks.warn(UserWarning(f"{cause}; results that were scored with sentences=True hold their answers"))
    return [
        {
            **result,
            "answer": item.answer if (item := items.get(result["row"])) else _pieced(result),
            "question": item and isinstance(asked := item.values.get("question"), str) and asked,
            "partial": not item and "sentences" not in result,
        }
        for result in results
    ]


def _scored_items(path: Source, saved: Json, rows: Collection[int]) -> dict[int, Item]:
    name = Path(saved.get("name", ""))
    for source in filter(Path.exists, (name, Path(path).parent / name.name)) if saved.get("sha256") else ():
        with suppress(OSError, ValueError):
            answers = AnswerFile(source, saved["columns"], saved.get("split"), saved.get("encoding"))
            if answers.survey()["sha256"] == saved["sha256"]:
                return {item.row: item for item in answers if item.row in rows}
    return {}


def _pieced(result: Result) -> str:
    """Each known piece at its own offsets."""
    text = ""
    for piece in result.get("sentences") or result["spans"]:
        text = text.ljust(piece["start"]) + piece.get("text", "")
    return text
