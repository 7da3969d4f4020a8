"""Turn rows into lines of results, in this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol, TypeVar

from lettucedetect.detectors.base import BaseDetector, Found, Outcomes, Request, job_outcomes
from lettucedetect.files.answers import Item
from lettucedetect.files.results import marked_if_empty
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.outcomes import Outcome, warn_of
from lettucedetect.schema import Json, Result

T = TypeVar("T")
Tick = Callable[[], object]

ROWS_AT_ONCE = 256


class Scorer(Protocol):
    """What a job needs: one here in this process, or a cluster of them."""

    def describe(self) -> Json:
        """The model's name, and the settings that decide the results."""

    def chunks(self, items: Iterator[Item], tick: Tick) -> Iterator[tuple[list[Item], Outcomes]]:
        """The rows with their outcomes, in order. ``tick`` may count rows before their chunk is done."""


class LocalScorer:
    def __init__(
        self, detector: BaseDetector | HallucinationDetector, min_confidence: float, sentences: bool = False
    ) -> None:
        self._detector = detector.detector if isinstance(detector, HallucinationDetector) else detector
        self._min_confidence = float(Request(min_confidence=min_confidence).min_confidence)
        self._format = "sentences" if sentences else "spans"

    def describe(self) -> Json:
        settings = self._detector.result_settings() | {"min_confidence": self._min_confidence}
        if self._format == "sentences":
            settings["sentences"] = True
        if "overflow" in settings:
            settings["overflow"] = "window"
        name = getattr(self._detector, "model_path", None) or settings.get("model")
        return {"settings": settings, "model": str(name)}

    def chunks(self, items: Iterator[Item], tick: Tick) -> Iterator[tuple[list[Item], Outcomes]]:
        return ((chunk, self.score(chunk, tick)) for chunk in batched(items, ROWS_AT_ONCE))

    def score(self, items: Sequence[Item], tick: Tick | None = None) -> Outcomes:
        """A row that can't be read gets its error, and the others go to the detector together."""
        outcomes: Outcomes = [Outcome() for _ in items]
        examples = {}
        for at, item in enumerate(items):
            try:
                examples[at] = item.example(self._detector.max_chars)
            except (TypeError, ValueError) as error:
                outcomes[at].error = str(error)
        request = Request(self._format, self._min_confidence, progress=False, tick=tick, strict=True)
        found = job_outcomes(self._detector, [*examples.values()], request)
        for at, outcome in zip(examples, found, strict=True):
            outcomes[at] = outcome
            outcome.notes += ["the answer is empty, so it is neither clean nor flagged"] * (
                not examples[at].answer.strip()
            )
        return outcomes


def results_for(items: Sequence[Item], outcomes: Outcomes) -> list[Result]:
    """The outcomes as lines of results, and their notes as warnings that name the file's rows."""
    if cause := next((outcome.error for outcome in outcomes if outcome.gave_up), None):
        raise RuntimeError(f"stopped before row {items[0].row}: {cause}")  # Resuming tries these rows again.
    warn_of((item.row, outcome) for item, outcome in zip(items, outcomes, strict=True))
    return list(map(_line, items, outcomes))


def _line(item: Item, outcome: Outcome[Found]) -> Result:
    line: Result = {"row": item.row} if item.id is None else {"row": item.row, "id": item.id}
    if outcome.error:
        return {**line, "error": outcome.error}
    spans = outcome.result or []
    line = {**line, "spans": spans, "score": outcome.score, "hallucinated": bool(spans)}
    return marked_if_empty(
        item, line if outcome.sentences is None else {**line, "sentences": outcome.sentences}
    )


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch
