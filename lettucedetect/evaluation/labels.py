"""Compare results with a file's labels, overall and by group, with bootstrap intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lettucedetect import checks
from lettucedetect.evaluation import metrics
from lettucedetect.evaluation.summary import FEW, wilson
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.gold import Gold
from lettucedetect.files.labelling import Identity
from lettucedetect.files.results import marked_if_empty, read_results
from lettucedetect.files.streams import Source
from lettucedetect.schema import Result, Span
from lettucedetect.wording import option

Figures = dict[str, dict[str, float]]  # By level and name. An undefined figure is NaN.

_RESAMPLES = 1000


@dataclass
class Evaluation:
    """Collects a few numbers for each row. The rows that can't be measured are left out, and counted.

    Attributes:
        errors: The cause for each row that failed, or whose labels can't be used.
        bad_labels: How many of those errors are due to blank or unusable labels.
        unlabelled: How many rows a separate file of labels passes over.
    """

    rows: list[tuple[float, ...]] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    groups: dict[str, "Evaluation"] = field(default_factory=dict)
    empty: int = 0
    bad_labels: int = 0
    unlabelled: int = 0

    def add(self, item: Item, result: Result, grouped: bool) -> None:
        """Count a row's result against its labels, and in the row's group too if ``grouped``."""
        if grouped:
            self.groups.setdefault(item.group, Evaluation()).add(item, result, grouped=False)
        if item.is_unlabelled:
            self.unlabelled += 1
        elif item.has_failed_judge:
            self.errors[item.row] = str(item.values["labels"])
        elif result.get("empty"):
            self.empty += 1
        elif "error" in result:
            self.errors[item.row] = result["error"]
        else:
            self._add_scored(item, result)

    def _add_scored(self, item: Item, result: Result) -> None:
        try:
            gold = item.gold()
        except (TypeError, ValueError) as error:
            self.errors[item.row] = str(error)
            self.bad_labels += 1
            return
        try:
            self.count(gold, result["spans"], checks.probability("the score", result.get("score")))
        except ValueError as error:
            self.errors[item.row] = str(error)

    def count(self, gold: Gold, spans: Sequence[Span], score: float) -> None:
        """Count one answer. A label for the whole answer says nothing about characters."""
        flagged = [(span["start"], span["end"]) for span in spans]
        overlap = [math.nan] * 3 if gold.is_whole else metrics.character_overlap(gold.spans, flagged)
        self.rows.append((bool(gold.spans), bool(spans), score, *overlap))

    @property
    def table(self) -> NDArray[np.float64]:
        """For each row: labelled, flagged, the score, and the characters in both, flagged and labelled."""
        return np.array(self.rows, float).reshape(-1, 6)

    @property
    def hallucinated(self) -> int:
        """How many answers are labelled as having a hallucination."""
        return sum(bool(row[0]) for row in self.rows)

    @property
    def rarer_kind(self) -> int:
        """How many answers there are with a hallucination or without one, whichever is fewer."""
        return min(self.hallucinated, len(self.rows) - self.hallucinated)

    def at(self, threshold: float, min_confidence: float = 0.0) -> "Evaluation":
        """The same answers, flagged by their scores. Scores don't tell which characters that would flag."""
        rows: list[tuple[float, ...]] = [
            (gold, score > threshold and score >= min_confidence, score, math.nan, math.nan, math.nan)
            for gold, _, score, *_ in self.rows
        ]
        groups = {name: group.at(threshold, min_confidence) for name, group in self.groups.items()}
        return replace(self, rows=rows, groups=groups)

    def figures(self) -> Figures:
        """The example-level and the span-level figures."""
        return _measure(self.table)

    def resamples(self) -> list[Figures]:
        """The figures of seeded resamples. Evaluations with equally many rows draw the same ones."""
        table, chance = self.table, np.random.default_rng(0)
        return [
            _measure(table[chance.integers(len(table), size=len(table))])
            for _ in range(_RESAMPLES if self.rows else 0)
        ]

    def to_json(self) -> dict[str, Any]:
        """The counts, and the figures with their 95% intervals. An undefined figure is None."""
        resamples = self.resamples()
        summary: dict[str, Any] = {"rows": len(self.rows), "errors": len(self.errors), "empty": self.empty}
        summary |= {"bad_labels": self.bad_labels, "unlabelled": self.unlabelled}
        intervals: dict[str, dict[str, list[float] | None]] = {}
        for level, figures in self.figures().items():
            summary[level] = dict.fromkeys(figures)
            intervals[level] = dict.fromkeys(figures)
            behind = rows_behind(self.table, level)
            for name, value in figures.items():
                if not math.isnan(value):
                    resampled = [resample[level][name] for resample in resamples]
                    summary[level][name] = value
                    intervals[level][name] = _interval(value, resampled, behind[name])
        summary["intervals"] = intervals
        if self.groups:
            summary["groups"] = {name: group.to_json() for name, group in sorted(self.groups.items())}
        return summary


def _measure(table: NDArray[np.float64]) -> Figures:
    gold, flagged, score = table[:, :3].T
    answers = metrics.Overlap((gold * flagged).sum(), flagged.sum(), gold.sum())
    characters = metrics.Overlap(*table[~np.isnan(table[:, 3]), 3:].sum(axis=0))
    false_alarm_rate = metrics.share(answers.predicted - answers.both, len(table) - answers.gold, math.nan)
    others = {"auroc": metrics.auroc(gold, score), "false_alarm_rate": false_alarm_rate}
    return {"example": answers.scores(math.nan) | others, "span": characters.scores(math.nan)}


def rows_behind(table: NDArray[np.float64], level: str) -> dict[str, int]:
    """How many rows each figure of that level rests on."""
    is_labelled, is_flagged, _, _, flagged_characters, labelled_characters = table.T
    gold = (is_labelled if level == "example" else labelled_characters) > 0
    flagged = (is_flagged if level == "example" else flagged_characters) > 0
    wrong, right = int(gold.sum()), int((~gold).sum())
    return {
        "precision": int(flagged.sum()),
        "recall": wrong,
        "f1": int((gold | flagged).sum()),
        "auroc": min(wrong, right),
        "false_alarm_rate": right,
    }


def _interval(value: float, resampled: Sequence[float], rows: int) -> list[float]:
    """Resampling four rows that are all right only ever gives 1, so Wilson's interval widens such a one."""
    low, high = np.nanpercentile([value, *resampled], [2.5, 97.5]).tolist()
    if rows < FEW or low == high:
        wilson_low, wilson_high = wilson(value, rows)
        return [min(low, wilson_low), max(high, wilson_high)]
    return [low, high]


def join(answers: AnswerFile, predictions: Source) -> Iterator[tuple[Item, Result]]:
    """Pair each row with its saved result. It refuses results that are incomplete, or are another file's."""
    saved: dict[int, Result] = {}
    for result in read_results(predictions):
        if saved.setdefault(result["row"], result) is not result:
            raise ValueError(f"{predictions} has row {result['row']} twice")
    mismatch, advice = f"{predictions} was not made from {answers.name}", ""
    for item in answers:
        if item.reviewed_row is not None:
            advice = f"; give the scored file as the input, and the review as {option('labels=...')}"
        if item.row not in saved:
            raise ValueError(f"{predictions} has no result for row {item.row}; finish it with score --resume")
        result = saved.pop(item.row)
        if not Identity.of_item(item).could_be(Identity.of_result(result)):
            raise ValueError(f"{mismatch}: row {item.row} has another id or answer{advice}")
        yield item, marked_if_empty(item, result)
    if saved:
        raise ValueError(f"{mismatch}, which has no row {min(saved)}{advice}")
