"""Compare results with a file's labels, overall and by group, with bootstrap intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lettucedetect import checks
from lettucedetect.evaluation import metrics
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.results import marked_if_empty, read_results
from lettucedetect.files.streams import Source
from lettucedetect.schema import Json, Result

_RESAMPLES = 1000


@dataclass
class Evaluation:
    """Collects a few numbers for each row. A row with an error or without labels is left out, and counted."""

    rows: list[tuple[float, ...]] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    groups: dict[str, "Evaluation"] = field(default_factory=dict)
    empty: int = 0

    def add(self, item: Item, result: Result, grouped: bool) -> None:
        targets = [self, self.groups.setdefault(item.group, Evaluation())] if grouped else [self]
        if result.get("empty"):
            for target in targets:
                target.empty += 1
            return
        try:
            if "error" in result:
                raise ValueError(result["error"])
            gold, spans = item.gold(), [(span["start"], span["end"]) for span in result["spans"]]
            score = checks.probability("the score", result.get("score"))
        except (TypeError, ValueError) as error:
            for target in targets:
                target.errors[item.row] = str(error)
        else:
            for target in targets:
                target.rows.append((bool(gold), bool(spans), score, *metrics.character_overlap(gold, spans)))

    def to_json(self) -> Json:
        """An undefined figure is None."""
        table = np.array(self.rows, float).reshape(-1, 6)
        chance = np.random.default_rng(0)
        samples = [
            _measure(table[chance.integers(len(table), size=len(table))])
            for _ in range(_RESAMPLES if self.rows else 0)
        ]
        found: Json = {"rows": len(self.rows), "errors": len(self.errors), "empty": self.empty}
        intervals = {}
        for level, scores in _measure(table).items():
            found[level] = {
                name: value if self.rows and not math.isnan(value) else None for name, value in scores.items()
            }
            intervals[level] = {
                name: _interval([sample[level][name] for sample in samples]) for name in scores
            }
        groups = {name: group.to_json() for name, group in sorted(self.groups.items())}
        return found | {"intervals": intervals} | ({"groups": groups} if groups else {})


def _measure(table: NDArray[np.float64]) -> dict[str, dict[str, float]]:
    gold, flagged, score = table[:, :3].T
    return {
        "example": metrics.example_scores(gold, flagged) | {"auroc": metrics.auroc(gold, score)},
        "span": metrics.span_scores(table[:, 3:]),
    }


def _interval(values: Sequence[float]) -> list[float] | None:
    defined = [value for value in values if not math.isnan(value)]
    return np.percentile(defined, [2.5, 97.5]).tolist() if defined else None


def join(answers: AnswerFile, predictions: Source) -> Iterator[tuple[Item, Result]]:
    """Each row with its saved result. Refuses results that are incomplete, or are another file's."""
    saved: dict[int, Result] = {}
    for result in read_results(predictions):
        if saved.setdefault(result["row"], result) is not result:
            raise ValueError(f"{predictions} has row {result['row']} twice")
    for item in answers:
        if item.row not in saved:
            raise ValueError(f"{predictions} has no result for row {item.row}; finish it with score --resume")
        if not _belongs(item, result := saved.pop(item.row)):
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
    quoted = [span for span in result.get("spans", []) if "text" in span]
    return not isinstance(answer, str) or all(
        span["text"] == answer[span["start"] : span["end"]] for span in quoted
    )
