"""Compare two runs' saved results, and show their answers side by side."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lettucedetect import checks
from lettucedetect.evaluation.comparison import Comparison, Pair, check_alike, compare
from lettucedetect.evaluation.pairing import Run, pair_up
from lettucedetect.evaluation.report import check_report, described, shown_sentences, write_page
from lettucedetect.files.labelling import LabelFile, protect_labels
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result
from lettucedetect.wording import option


def compare_runs(
    old: Source,
    new: Source,
    *,
    labels: Source | None = None,
    columns: Mapping[str, str] | None = None,
    report: Source | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Say whether a new run is worse than an old one, as `lettucedetect compare` does. It needs no model.

    Rows are paired by id. Without ids they are paired by position, or by question if the questions have
    moved.

    Args:
        old: A file or a folder of results that `score_file` or the command wrote.
        new: Another. Without ``labels`` it has new answers, scored with the same model and threshold.
        labels: A review's file, a judge's results or labelled rows. The runs then have the same answers,
            and it is their models or thresholds that are compared.
        columns: Column names by role in ``labels``, in place of the usual ones.
        report: An HTML page to write, with the answers side by side. They are read from each run's input if
            that is unchanged, and otherwise from its stored sentences.
        overwrite: Replace an existing report.
    """
    comparison, _ = compare_with_pairs(old, new, labels, columns or {}, report, overwrite)
    return comparison


def compare_with_pairs(
    old: Source,
    new: Source,
    labels: Source | None,
    columns: Mapping[str, str],
    report: Source | None,
    overwrite: bool,
) -> tuple[Comparison, list[Pair]]:
    """Do what `compare_runs` does, and return the paired rows too."""
    with _noting_warnings() as warned:
        before, after = Run(old), Run(new)
        if labels is None:
            check_alike(before, after)
        if report:
            for run in before, after:
                check_report(report, run.input.get("name", run.path), run.path, overwrite)
            protect_labels(labels, report)
        label_file = None if labels is None else _open_labels(labels, columns, after)
        comparison, pairs = compare(before, after, pair_up(before, after), label_file)
        rows = _page_rows(before, after, pairs) if report else []
    comparison = replace(comparison, warnings=warned)
    if report:
        page = {
            "old": Path(old).name,
            "new": Path(new).name,
            "old_run": described(before.saved),
            "rows": rows,
        }
        write_page(report, "comparison", comparison.to_dict() | described(after.saved) | page)
    return comparison, pairs


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Gives a list that, after the block, has the text of its warnings. They are still issued."""
    texts: list[str] = []
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield texts
    finally:
        for text, warning in {str(entry.message): entry for entry in caught}.items():
            if issubclass(warning.category, UserWarning):
                texts.append(text)
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def _open_labels(labels: Source, columns: Mapping[str, str], run: Run) -> LabelFile:
    """The scored file may hold the labels itself. It is then read as it was for scoring."""
    if Path(labels).name != Path(run.input.get("name", "")).name:
        return LabelFile(labels, columns)
    roles = {**run.input.get("columns", {}), **columns}
    return LabelFile(labels, roles, run.input.get("split"), run.input.get("encoding"), is_input=True)


def _page_rows(old: Run, new: Run, pairs: Sequence[Pair]) -> list[dict[str, Any]]:
    before = _sides(old, [pair.old for pair in pairs])
    after = _sides(new, [pair.new for pair in pairs])
    rows = []
    for pair, old_side, new_side in zip(pairs, before, after, strict=True):
        row = {"name": str(pair.name), "move": pair.move, "old": old_side, "new": new_side}
        if pair.gold is not None:
            row["labelled"] = bool(pair.gold.spans)
            old_side["gold"] = new_side["gold"] = [] if pair.gold.is_whole else pair.gold.spans
        rows.append(row)
    return rows


def _sides(run: Run, results: Sequence[Result]) -> list[dict[str, Any]]:
    """Results don't hold their answers. Those come from the scored file, or else from the sentences."""
    if run.items:
        items = [run.items[result["row"]] for result in results]
        return [
            {
                **result,
                "answer": item.answer,
                "question": item.question,
                "sentences": shown_sentences(item, result),
            }
            for result, item in zip(results, items, strict=True)
        ]
    if not all("sentences" in result for result in results):
        cause = f"the input of {run.path} has changed or gone, so the report has only its flagged text"
        advice = f"results that were scored with {option('sentences=True')} hold their answers"
        checks.warn(UserWarning(f"{cause}; {advice}"))
    return [
        {**result, "answer": _pieced(result), "question": None, "partial": "sentences" not in result}
        for result in results
    ]


def _pieced(result: Result) -> str:
    """As much of the answer as the result holds, with each piece at its own offsets."""
    text = ""
    for piece in result.get("sentences") or result["spans"]:
        text = text.ljust(piece["start"]) + piece.get("text", "")
    return text
