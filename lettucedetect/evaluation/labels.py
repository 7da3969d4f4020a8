"""Compare results with a file's labels, overall and by group, with bootstrap intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lettucedetect import checks
from lettucedetect.evaluation import metrics
from lettucedetect.evaluation.summary import wilson
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.gold import Gold
from lettucedetect.files.results import marked_if_empty, read_results
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result, Span

_RESAMPLES = 1000
_FEW = 30  # With fewer rows than this behind a figure, resampling alone gives too narrow an interval.


@dataclass
class Evaluation:
    """Collects a few numbers for each row. A row with an error or without labels is left out, and counted."""

    rows: list[tuple[float, ...]] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    groups: dict[str, "Evaluation"] = field(default_factory=dict)
    empty: int = 0

    def add(self, item: Item, result: Result, grouped: bool) -> None:
        """Count a row's result against its labels, and in the row's group too if ``grouped``."""
        targets = [self, self.groups.setdefault(item.group, Evaluation())] if grouped else [self]
        if result.get("empty"):
            for target in targets:
                target.empty += 1
            return
        try:
            if "error" in result:
                raise ValueError(result["error"])
            gold = item.gold()
            score = checks.probability("the score", result.get("score"))
        except (TypeError, ValueError) as error:
            for target in targets:
                target.errors[item.row] = str(error)
        else:
            for target in targets:
                target.count(gold, result["spans"], score)

    def count(self, gold: Gold, spans: Sequence[Span], score: float) -> None:
        """Count one answer. A label for the whole answer says nothing about characters."""
        flagged = [(span["start"], span["end"]) for span in spans]
        overlap = [math.nan] * 3 if gold.is_whole else metrics.character_overlap(gold.spans, flagged)
        self.rows.append((bool(gold.spans), bool(spans), score, *overlap))

    @property
    def table(self) -> NDArray[np.float64]:
        """For each row: labelled, flagged, the score, and the characters in both, flagged and labelled."""
        return np.array(self.rows, float).reshape(-1, 6)

    def figures(self) -> dict[str, dict[str, float]]:
        """The example-level and the span-level figures. An undefined one is NaN."""
        return _measure(self.table)

    def to_json(self) -> dict[str, Any]:
        """The counts, and the figures with their 95% intervals. An undefined figure is None."""
        table = self.table
        chance = np.random.default_rng(0)
        resamples = [
            _measure(table[chance.integers(len(table), size=len(table))])
            for _ in range(_RESAMPLES if self.rows else 0)
        ]
        summary: dict[str, Any] = {"rows": len(self.rows), "errors": len(self.errors), "empty": self.empty}
        intervals: dict[str, dict[str, list[float] | None]] = {}
        for level, figures in _measure(table).items():
            summary[level] = dict.fromkeys(figures)
            intervals[level] = dict.fromkeys(figures)
            rows_behind = _rows_behind(table, level)
            for name, value in figures.items():
                if self.rows and not math.isnan(value):
                    resampled = [resample[level][name] for resample in resamples]
                    summary[level][name] = value
                    intervals[level][name] = _interval(value, resampled, rows_behind[name])
        summary["intervals"] = intervals
        if self.groups:
            summary["groups"] = {name: group.to_json() for name, group in sorted(self.groups.items())}
        return summary


def _measure(table: NDArray[np.float64]) -> dict[str, dict[str, float]]:
    gold, flagged, score = table[:, :3].T
    overlaps = table[~np.isnan(table[:, 3]), 3:]
    span_scores = metrics.span_scores(overlaps)
    return {
        "example": metrics.example_scores(gold, flagged) | {"auroc": metrics.auroc(gold, score)},
        "span": span_scores if len(overlaps) else dict.fromkeys(span_scores, math.nan),
    }


def _rows_behind(table: NDArray[np.float64], level: str) -> dict[str, int]:
    """How many rows each figure of that level rests on."""
    is_labelled, is_flagged, _, _, flagged_characters, labelled_characters = table.T
    gold = (is_labelled if level == "example" else labelled_characters) > 0
    flagged = (is_flagged if level == "example" else flagged_characters) > 0
    rarer = min(gold.sum(), (~gold).sum())
    return {"precision": flagged.sum(), "recall": gold.sum(), "f1": (gold | flagged).sum(), "auroc": rarer}


def _interval(value: float, resampled: Sequence[float], rows: int) -> list[float]:
    """Resampling four rows that are all right only ever gives 1, so Wilson's interval widens such a one."""
    low, high = np.nanpercentile([value, *resampled], [2.5, 97.5]).tolist()
    if rows < _FEW or low == high:
        wilson_low, wilson_high = wilson(value, int(rows))
        return [min(low, wilson_low), max(high, wilson_high)]
    return [low, high]


def join(answers: AnswerFile, predictions: Source) -> Iterator[tuple[Item, Result]]:
    """Pair each row with its saved result. It refuses results that are incomplete, or are another file's."""
    saved: dict[int, Result] = {}
    for result in read_results(predictions):
        if saved.setdefault(result["row"], result) is not result:
            raise ValueError(f"{predictions} has row {result['row']} twice")
    for item in answers:
        if item.row not in saved:
            raise ValueError(f"{predictions} has no result for row {item.row}; finish it with score --resume")
        result = saved.pop(item.row)
        if not _belongs(item, result):
            raise ValueError(
                f"{predictions} was not made from {answers.name}: row {item.row} has another id or answer"
            )
        yield item, marked_if_empty(item, result)
    if saved:
        raise ValueError(f"{predictions} was not made from {answers.name}, which has no row {min(saved)}")


def _belongs(item: Item, result: Result) -> bool:
    if item.id is not None and "id" in result and str(result["id"]) != str(item.id):
        return False
    answer = item.answer
    if answer is None:
        return True
    quoted = [span for span in result.get("spans", []) if "text" in span]
    return all(span["text"] == answer[span["start"] : span["end"]] for span in quoted)
