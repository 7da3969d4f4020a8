"""Compare results with a file's labels, overall and by group, with bootstrap intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lettucedetect import checks
from lettucedetect.evaluation import metrics
from lettucedetect.evaluation.summary import wilson
from lettucedetect.files.answers import AnswerFile, Item
from lettucedetect.files.gold import Gold
from lettucedetect.files.results import marked_if_empty, read_results
from lettucedetect.files.streams import Source
from lettucedetect.schema import Json, Result, Span

_RESAMPLES = 1000
_FEW = 30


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
            gold, score = item.gold(), checks.probability("the score", result.get("score"))
        except (TypeError, ValueError) as error:
            for target in targets:
                target.errors[item.row] = str(error)
        else:
            for target in targets:
                target.count(gold, result["spans"], score)

    def count(self, gold: Gold, spans: Sequence[Span], score: float) -> None:
        flagged = [(span["start"], span["end"]) for span in spans]
        overlap = [math.nan] * 3 if gold.is_whole else metrics.character_overlap(gold.spans, flagged)
        self.rows.append((bool(gold.spans), bool(spans), score, *overlap))

    @property
    def table(self) -> NDArray[np.float64]:
        """For each row: labelled, flagged, the score, and the characters in both, flagged and labelled."""
        return np.array(self.rows, float).reshape(-1, 6)

    def figures(self) -> dict[str, dict[str, float]]:
        """An undefined figure is NaN."""
        return _measure(self.table)

    def to_json(self) -> Json:
        """An undefined figure is None."""
        table, chance = self.table, np.random.default_rng(0)
        samples = [
            _measure(table[chance.integers(len(table), size=len(table))])
            for _ in range(_RESAMPLES if self.rows else 0)
        ]
        found: Json = {"rows": len(self.rows), "errors": len(self.errors), "empty": self.empty}
        intervals: Json = {}
        for level, scores in _measure(table).items():
            found[level], intervals[level], rows = {}, {}, _rows_behind(table, level)
            for name, value in scores.items():
                is_defined, values = self.rows and not math.isnan(value), [s[level][name] for s in samples]
                found[level][name] = value if is_defined else None
                intervals[level][name] = _interval(value, values, rows[name]) if is_defined else None
        groups = {name: group.to_json() for name, group in sorted(self.groups.items())}
        return found | {"intervals": intervals} | ({"groups": groups} if groups else {})


def _measure(table: NDArray[np.float64]) -> dict[str, dict[str, float]]:
    gold, flagged, score = table[:, :3].T
    placed = table[~np.isnan(table[:, 3]), 3:]
    spans = metrics.span_scores(placed)
    return {
        "example": metrics.example_scores(gold, flagged) | {"auroc": metrics.auroc(gold, score)},
        "span": spans if len(placed) else dict.fromkeys(spans, math.nan),
    }


def _rows_behind(table: NDArray[np.float64], level: str) -> dict[str, int]:
    gold, flagged = (table[:, [0, 1] if level == "example" else [5, 4]] > 0).T
    rarer = min(gold.sum(), (~gold).sum())
    return {"precision": flagged.sum(), "recall": gold.sum(), "f1": (gold | flagged).sum(), "auroc": rarer}


def _interval(value: float, resampled: Sequence[float], rows: int) -> list[float]:
    """Resampling four rows that are all right only ever gives 1, so Wilson's interval widens such a one."""
    low, high = np.nanpercentile([value, *resampled], [2.5, 97.5]).tolist()
    if rows < _FEW or low == high:
        bounds = wilson(value, int(rows))
        return [min(low, bounds[0]), max(high, bounds[1])]
    return [low, high]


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
