"""Sum up a job's results, and show them as one self-contained HTML page."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lettucedetect.evaluation.labels import Evaluation
from lettucedetect.evaluation.summary import Summary
from lettucedetect.evaluation.thresholds import curve_of
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.outputs import check_target
from lettucedetect.files.results import Listener, settings_path
from lettucedetect.files.streams import Source
from lettucedetect.schema import Json, Result

_POINTS = 400  # Of the curve.


class Report:
    def __init__(self, name: str) -> None:
        self._name = Path(name).name
        self._rows: list[Json] = []
        self._labelled = Evaluation()
        self._contexts: dict[str, int] = {}  # Answers often share one, and it is most of a row's size.

    def add(self, item: Item, result: Result) -> None:
        try:
            source, answer = item.example(sys.maxsize)
        except (TypeError, ValueError):  # Show what there is of a row that failed.
            source, answer = (
                str(item.values.get("prompt") or item.values.get("context") or ""),
                item.answer or "",
            )
        context, question = (source, None) if isinstance(source, str) else ("\n\n".join(source[0]), source[1])
        number = self._contexts.setdefault(context, len(self._contexts))
        row: Json = {**result, "context": number, "group": item.group, "answer": answer, "question": question}
        with suppress(TypeError, ValueError):
            gold = item.gold()
            row |= {"labelled": bool(gold.spans), "gold": [] if gold.is_whole else gold.spans}
        self._rows.append(row)
        self._labelled.add(item, result, grouped=False)

    def write(self, path: Source, summary: Summary, run: Json) -> None:
        data = {
            "name": self._name,
            **described(run),
            **{
                name: getattr(summary, name)
                for name in ("rate", "interval", "scored", "flagged", "errors", "empty")
            },
            "groups": [(name, str(group)) for name, group in sorted(summary.groups.items())],
            "rows": self._rows,
            "contexts": list(self._contexts),
        }
        if self._labelled.rows:
            curve = curve_of(self._labelled)
            points = list(zip(curve.precision.round(4).tolist(), curve.recall.round(4).tolist(), strict=True))
            thinned = [*points[:: len(points) // _POINTS + 1], *points[-1:]]
            data |= {"accuracy": self._labelled.to_json(), "curve": thinned}
        write_page(path, "report", data)


def described(run: Json) -> Json:
    return {"model": run.get("model"), "threshold": run.get("settings", {}).get("threshold")}


def write_page(path: Source, name: str, data: Json) -> None:
    """The page gets its data as JSON, and puts users' text only into text nodes."""

    def part(file: str) -> str:
        return Path(__file__).with_name("pages").joinpath(file).read_text(encoding="utf-8")

    # Without "<", no text can close the script element that holds it.
    inert = json.dumps(data, default=str, separators=(",", ":")).replace("<", "\\u003c")
    page = re.sub(r"\{\{([\w.]+)}}", lambda m: inert if m[1] == "data" else part(m[1]), part(f"{name}.html"))
    Path(path).write_text(page, encoding="utf-8")


def check_report(report: Source, source: Source, output: Source | None, replace: bool) -> None:
    check_target(report, [source], replace)
    path = Path(report).resolve()
    if output and (path.is_relative_to(Path(output).resolve()) or path == settings_path(output).resolve()):
        raise ValueError("the report and the output must be different files")


def sum_up(
    answers: AnswerFile,
    chunks: Iterable[Sequence[tuple[Item, Result]]],
    run: Json,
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
