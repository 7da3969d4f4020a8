"""What became of each row, and how the outermost layer tells a Python caller."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from lettucedetect import checks
from lettucedetect.schema import EndpointError, PredictionError, RowWarning, Sentence, Span

T = TypeVar("T")


@dataclass
class Outcome(Generic[T]):
    """What became of one row: a result and its score, or an error.

    ``notes`` become warnings. ``gave_up`` means that the error is no fault of this row.
    """

    result: T | None = None
    score: float = 0.0
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    gave_up: bool = False
    # Each token's start, end and score, which are kept only until the sentences have been made.
    tokens: Sequence[tuple[int, int, float]] = ()
    sentences: list[Sentence] | None = None
    # The start and end of each figure that a rule cleared, and the working that cleared it.
    workings: Sequence[tuple[int, int, str]] = ()

    def as_requested(self) -> T | list[Sentence] | None:
        """Return the sentences if they were asked for, and otherwise the result."""
        return self.result if self.sentences is None else self.sentences


def warn_of(outcomes: Iterable[tuple[int, Outcome[T]]]) -> None:
    """Issue one warning for each kind of note, and name in it all the rows that have it."""
    noted: dict[str, list[int]] = {}
    for row, outcome in outcomes:
        for note in outcome.notes:
            noted.setdefault(note, []).append(row)
    for note, rows in noted.items():
        checks.warn(RowWarning(note, rows))


def results_of(outcomes: Sequence[Outcome[T]], shown: Sequence[object] | None = None) -> list[Any]:
    """Return what each row asked for, or ``shown`` in its place, and warn of the rows' notes.

    If a row failed, this raises a `PredictionError` that holds the results of the others.
    """
    warn_of(enumerate(outcomes))
    results = list(shown or (outcome.as_requested() for outcome in outcomes))
    if failures := {row: outcome.error for row, outcome in enumerate(outcomes) if outcome.error}:
        kind = EndpointError if any(outcome.gave_up for outcome in outcomes) else PredictionError
        raise kind(failures, results)
    return results


def best_confidence(spans: Iterable[Span]) -> float:
    """Score an answer by its most confident span. A span that has no confidence counts as 1."""
    return max((span.get("confidence", 1.0) for span in spans), default=0.0)
