"""Sum up a job's results, and show them as one self-contained HTML page."""

import hashlib
import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lettucedetect.evaluation.labels import Evaluation
from lettucedetect.evaluation.records import record_at
from lettucedetect.evaluation.summary import Summary
from lettucedetect.evaluation.thresholds import curve_of
from lettucedetect.files.answers import REVIEW_FORMAT, AnswerFile, Item
from lettucedetect.files.columns import is_empty
from lettucedetect.files.outputs import check_target
from lettucedetect.files.results import Listener, settings_path
from lettucedetect.files.streams import Source
from lettucedetect.inputs import Context
from lettucedetect.passages import Passage
from lettucedetect.schema import Evidence, Result, Sentence

_CURVE_POINTS = 400
_SUMMARY_FIGURES = ("rate", "interval", "scored", "flagged", "errors", "empty")
_SLOT = re.compile(r"\{\{([\w.]+)}}")

Passages = list[tuple[int, str]]  # Each with its position among those that the user gave.


class Report:
    """Collects a job's rows, and writes the page that shows them. ``name`` is the input's."""

    def __init__(self, name: str) -> None:
        self._name = Path(name).name
        self._rows: list[dict[str, Any]] = []
        self._labelled = Evaluation()
        self._texts: dict[str, int] = {}  # Answers often share passages, which are most of a row's size.

    def add(self, item: Item, result: Result) -> None:
        """Add a row with its result. Its sources are kept whole, since a review's file is made from them."""
        kind, passages, question = _sources_of(item)
        row = {
            **result,
            **_labels_of(item),
            "key": _review_key(item),
            "group": item.group,
            "answer": item.answer or "",
            "question": question,
            "source": kind,
            "passages": [
                (number, self._texts.setdefault(text, len(self._texts))) for number, text in passages
            ],
            "sentences": shown_sentences(item, result),
        }
        if item.id is not None:
            row["id"] = str(item.id)  # JavaScript would round a long number.
        self._rows.append(row)
        self._labelled.add(item, result, grouped=False)

    def write(self, path: Source, summary: Summary, run: dict[str, Any]) -> None:
        """Write the page. If there are labels, it also shows the accuracy and its curve."""
        groups = sorted(summary.groups.items(), key=_worst_first)
        data = {
            "name": self._name,
            **described(run),
            **_figures_of(summary),
            "groups": [{"name": name, **_figures_of(group)} for name, group in groups],
            "rows": self._rows,
            "texts": list(self._texts),
        }
        # A browser keeps each report's verdicts under this.
        data["digest"] = hashlib.sha256(json.dumps(data, default=str).encode()).hexdigest()[:32]
        if self._labelled.rows:
            data["accuracy"] = _accuracy_of(self._labelled)
        write_page(path, "report", data)


def _sources_of(item: Item) -> tuple[str | None, Passages, str | None]:
    """Whether a row has a "prompt" or a "context", its passages, and its question.

    A row that can't be read has neither, and gives what text there is.
    """
    if "prompt" not in item.values and "context" not in item.values:
        return None, [], item.question
    try:
        source = item.example(sys.maxsize).source
    except (TypeError, ValueError):
        unread = item.values.get("prompt", item.values.get("context"))
        return None, [] if is_empty(unread) else [(0, str(unread))], None
    if not isinstance(source, Context):
        return "prompt", [(0, source)], None
    passages: Passages = [
        (passage.number if isinstance(passage, Passage) else position, passage)
        for position, passage in enumerate(source.passages)
    ]
    return "context", passages, source.question


def _labels_of(item: Item) -> dict[str, Any]:
    """The row's labels, or why they can't be used. A row that has none gives nothing."""
    if is_empty(item.values.get("labels")):
        return {}
    try:
        gold = item.gold()
    except (TypeError, ValueError) as error:
        return {"bad_labels": str(error)}
    return {"labelled": bool(gold.spans), "gold": [] if gold.is_whole else gold.spans}


def _review_key(item: Item) -> str:
    """The fields that name the row in a review's file. As JSON text, an id comes back exactly as it was."""
    row = item.row if item.reviewed_row is None else item.reviewed_row  # A review can be reviewed again.
    fields = {"review": REVIEW_FORMAT, "row": row, "id": item.id, "group": item.given_group}
    named = {name: value for name, value in fields.items() if value is not None}
    return json.dumps(named, default=str, separators=(",", ":"))


def shown_sentences(item: Item, result: Result) -> list[dict[str, Any]]:
    """A result's sentences as a page shows them, with the field or the record that their evidence is from."""
    if "sentences" not in result:
        return []
    _, passages, _ = _sources_of(item)
    return [_shown_sentence(sentence, passages) for sentence in result["sentences"]]


def _shown_sentence(sentence: Sentence, passages: Passages) -> dict[str, Any]:
    evidence = [
        {"passage": piece["passage"], "text": piece["text"], "path": _path_of(piece, passages)}
        for piece in sentence["evidence"]
    ]
    return {
        "start": sentence["start"],
        "end": sentence["end"],
        "score": sentence["score"],
        "evidence": evidence,
    }


def _path_of(evidence: Evidence, passages: Passages) -> list[str]:
    """The field or the JSON record of its passage that the evidence is from."""
    if "field" in evidence:
        return [evidence["field"]]
    for number, passage in passages:
        original = passage.pieces[-1].original if isinstance(passage, Passage) else passage
        if number == evidence["passage"] and original.startswith(evidence["text"], evidence["start"]):
            return record_at(original, evidence["start"])
    return []


def _figures_of(summary: Summary) -> dict[str, Any]:
    return {name: getattr(summary, name) for name in _SUMMARY_FIGURES}


def _worst_first(named: tuple[str, Summary]) -> tuple[bool, float, int, str]:
    name, group = named
    return group.rate is None, -(group.rate or 0), -group.scored, name


def _accuracy_of(evaluation: Evaluation) -> dict[str, Any]:
    """Precision and recall with their intervals, each None where it is not defined, and their curve."""
    figures = evaluation.to_json()
    accuracy = {"rows": figures["rows"]}
    for name in "precision", "recall":
        value, interval = figures["example"][name], figures["intervals"]["example"][name]
        accuracy[name] = None if value is None else {"value": value, "interval": interval}
    curve = curve_of(evaluation)
    points = list(zip(curve.precision.round(4).tolist(), curve.recall.round(4).tolist(), strict=True))
    step = len(points) // _CURVE_POINTS + 1
    return accuracy | {"curve": points[::step] + points[-1:]}


def described(run: dict[str, Any]) -> dict[str, Any]:
    """The run's model and threshold, as a page shows them."""
    return {"model": run.get("model"), "threshold": run.get("settings", {}).get("threshold")}


def write_page(path: Source, name: str, data: dict[str, Any]) -> None:
    """Write the page of that name. It gets its data as JSON, and puts users' text only into text nodes."""
    # Without "<", no text can close the script element that holds it.
    inert = json.dumps(data, default=str, separators=(",", ":")).replace("<", "\\u003c")

    def filled(file: str) -> str:
        template = Path(__file__).with_name("pages").joinpath(file).read_text(encoding="utf-8")
        return _SLOT.sub(lambda slot: inert if slot[1] == "data" else filled(slot[1]), template)

    Path(path).write_text(filled(f"{name}.html"), encoding="utf-8")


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
