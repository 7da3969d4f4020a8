"""Compare two runs' saved results, and show their answers side by side."""

from pathlib import Path
from typing import Any

from lettucedetect import checks
from lettucedetect.evaluation.comparison import Comparison, Pair, compare
from lettucedetect.evaluation.report import check_report, described, write_page
from lettucedetect.files.answers import Item
from lettucedetect.files.earlier import scored_input
from lettucedetect.files.results import read_run
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result
from lettucedetect.wording import option


def compare_runs(
    old: Source, new: Source, *, report: Source | None = None, overwrite: bool = False
) -> Comparison:
    """Say whether a new run is worse than an old one, as `lettucedetect compare` does. It needs no model.

    Args:
        old: A file or a folder of results that `score_file` or the command wrote.
        new: Another, from the same model and threshold. Rows are paired by id, or else by number.
        report: An HTML page to write, with the answers side by side.
        overwrite: Replace an existing report.
    """
    comparison, _ = compare_with_pairs(old, new, report, overwrite)
    return comparison


def compare_with_pairs(
    old: Source, new: Source, report: Source | None, overwrite: bool
) -> tuple[Comparison, list[Pair]]:
    """Do what `compare_runs` does, and return the paired rows too."""
    comparison, pairs = compare(old, new)
    if not report:
        return comparison, pairs
    for results in (old, new):
        source = read_run(results).get("input", {}).get("name", results)
        check_report(report, source, results, overwrite)
    before = _sides(old, [pair.old for pair in pairs])
    after = _sides(new, [pair.new for pair in pairs])
    rows = [
        {"name": pair.name, "move": pair.move, "old": old_side, "new": new_side}
        for pair, old_side, new_side in zip(pairs, before, after, strict=True)
    ]
    page = {"old": Path(old).name, "new": Path(new).name, "rows": rows}
    write_page(report, "comparison", comparison.to_dict() | described(read_run(new)) | page)
    return comparison, pairs


def _sides(path: Source, results: list[Result]) -> list[dict[str, Any]]:
    """Results don't hold their answers. Those come from the scored file, or else from the sentences."""
    rows = {result["row"] for result in results}
    items = {item.row: item for item in scored_input(path) or () if item.row in rows}
    if not items and not all("sentences" in result for result in results):
        cause = f"the input of {path} has changed or gone, so the report has only its flagged text"
        advice = f"results that were scored with {option('sentences=True')} hold their answers"
        checks.warn(UserWarning(f"{cause}; {advice}"))
    return [_side(result, items.get(result["row"])) for result in results]


def _side(result: Result, item: Item | None) -> dict[str, Any]:
    if item is None:
        return {**result, "answer": _pieced(result), "question": None, "partial": "sentences" not in result}
    question = item.values.get("question")
    shown_question = question if isinstance(question, str) else None
    return {**result, "answer": item.answer, "question": shown_question, "partial": False}


def _pieced(result: Result) -> str:
    """As much of the answer as the result holds, with each piece at its own offsets."""
    text = ""
    for piece in result.get("sentences") or result["spans"]:
        text = text.ljust(piece["start"]) + piece.get("text", "")
    return text
