"""Sum up a job's results, and show them as one self-contained HTML page."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lettucedetect.evaluation.labels import Evaluation
from lettucedetect.evaluation.summary import Summary
from lettucedetect.evaluation.thresholds import curve_of
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.outputs import check_target
from lettucedetect.files.results import Listener, settings_path
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result

_CURVE_POINTS = 400
_SUMMARY_FIGURES = ("rate", "interval", "scored", "flagged", "errors", "empty")


class Report:
    """Collects a job's rows, and writes the page that shows them. ``name`` is the input's."""

    def __init__(self, name: str) -> None:
        self._name = Path(name).name
        self._rows: list[dict[str, Any]] = []
        self._labelled = Evaluation()
        self._contexts: dict[str, int] = {}  # Answers often share one, and it is most of a row's size.

    def add(self, item: Item, result: Result) -> None:
        """Add a row with its result."""
        context, question, answer = _texts_of(item)
        number = self._contexts.setdefault(context, len(self._contexts))
        row = {**result, "context": number, "group": item.group, "answer": answer, "question": question}
        with suppress(TypeError, ValueError):  # The row has no usable labels.
            gold = item.gold()
            row |= {"labelled": bool(gold.spans), "gold": [] if gold.is_whole else gold.spans}
        self._rows.append(row)
        self._labelled.add(item, result, grouped=False)

    def write(self, path: Source, summary: Summary, run: dict[str, Any]) -> None:
        """Write the page. If there are labels, it also shows the accuracy and its curve."""
        data = {
            "name": self._name,
            **described(run),
            **{name: getattr(summary, name) for name in _SUMMARY_FIGURES},
            "groups": [(name, str(group)) for name, group in sorted(summary.groups.items())],
            "rows": self._rows,
            "contexts": list(self._contexts),
        }
        if self._labelled.rows:
            curve = curve_of(self._labelled)
            points = list(zip(curve.precision.round(4).tolist(), curve.recall.round(4).tolist(), strict=True))
            step = len(points) // _CURVE_POINTS + 1
            data |= {"accuracy": self._labelled.to_json(), "curve": points[::step] + points[-1:]}
        write_page(path, "report", data)


def _texts_of(item: Item) -> tuple[str, str | None, str]:
    """A row's prompt or context, its question and its answer. Of a failed row, it gives what there is."""
    try:
        source, answer = item.example(sys.maxsize)
    except (TypeError, ValueError):
        return str(item.values.get("prompt") or item.values.get("context") or ""), None, item.answer or ""
    if isinstance(source, str):
        return source, None, answer
    return "\n\n".join(source.passages), source.question, answer


def described(run: dict[str, Any]) -> dict[str, Any]:
    """The run's model and threshold, as a page shows them."""
    return {"model": run.get("model"), "threshold": run.get("settings", {}).get("threshold")}


def write_page(path: Source, name: str, data: dict[str, Any]) -> None:
    """Write the page of that name. It gets its data as JSON, and puts users' text only into text nodes."""

    def template(file: str) -> str:
        return Path(__file__).with_name("pages").joinpath(file).read_text(encoding="utf-8")

    # Without "<", no text can close the script element that holds it.
    inert = json.dumps(data, default=str, separators=(",", ":")).replace("<", "\\u003c")

    def fill(slot: re.Match[str]) -> str:
        return inert if slot[1] == "data" else template(slot[1])

    page = re.sub(r"\{\{([\w.]+)}}", fill, template(f"{name}.html"))
    Path(path).write_text(page, encoding="utf-8")


def check_report(report: Source, source: Source, output: Source | None, replace: bool) -> None:
    """Refuse a report that would overwrite the input or the results, or anything else unless ``replace``."""
    check_target(report, [source], replace)
    path = Path(report).resolve()
    if output and (path.is_relative_to(Path(output).resolve()) or path == settings_path(output).resolve()):
        raise ValueError("the report and the output must be different files")


def sum_up(
    answers: AnswerFile,
    chunks: Iterable[Sequence[tuple[Item, Result]]],
    run: dict[str, Any],
    report: Source | None,
    listener: Listener | None,
) -> Summary:
    """Count the results, and write the report if one is named."""
    summary, page = Summary(), Report(answers.name)
    for done in chunks:
        for item, result in done:
            summary.add(result, item.group if "group" in answers.columns else None)
            if report:
                page.add(item, result)
        if listener:
            listener(done)
    if report:
        page.write(report, summary, run)
    return summary
