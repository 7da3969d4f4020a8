"""Turn rows into lines of results, in this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol, TypeVar

from lettucedetect import checks
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.detectors.request import Outcomes, Request
from lettucedetect.files.answers import Item
from lettucedetect.files.results import marked_if_empty
from lettucedetect.models.entry import inner_detector, max_chars_of, run_detector
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.outcomes import Outcome, warn_of
from lettucedetect.schema import Result

T = TypeVar("T")
Tick = Callable[[], object]

ROWS_AT_ONCE = 256
_STRETCH = 4  # A batch grows to at most this many times its size, so that all workers still get some.


class Scorer(Protocol):
    """What a job needs: one here in this process, or a cluster of them."""

    def describe(self) -> dict[str, Any]:
        """Return the model's name, and the settings that decide the results."""

    def chunks(self, items: Iterator[Item], tick: Tick) -> Iterator[tuple[list[Item], Outcomes]]:
        """Yield the rows with their outcomes, in order. ``tick`` may count rows ahead of their chunk."""


class LocalScorer:
    """Scores rows with a detector in this process.

    Args:
        detector: Any detector.
        min_confidence: Less confident spans are dropped.
        sentences: Give each row its sentences too.
    """

    def __init__(
        self, detector: BaseDetector | HallucinationDetector, min_confidence: float, sentences: bool = False
    ) -> None:
        self._detector = detector
        self._min_confidence = checks.probability("min_confidence", min_confidence)
        self._format = "sentences" if sentences else "spans"

    def describe(self) -> dict[str, Any]:
        inner = inner_detector(self._detector)
        settings = inner.result_settings() | {"min_confidence": self._min_confidence}
        if self._format == "sentences":
            settings["sentences"] = True
        if "overflow" in settings:
            settings["overflow"] = "window"  # A job reads all of a long input, whatever the detector says.
        name = getattr(inner, "model_path", None) or settings.get("model")
        return {"settings": settings, "model": str(name)}

    def chunks(self, items: Iterator[Item], tick: Tick) -> Iterator[tuple[list[Item], Outcomes]]:
        for chunk in batched(items, ROWS_AT_ONCE):
            yield chunk, self.score(chunk, tick)

    def score(self, items: Sequence[Item], tick: Tick | None = None) -> Outcomes:
        """Give its error to each row that can't be read, and send the others to the detector together."""
        outcomes: Outcomes = [Outcome() for _ in items]
        examples, max_chars = {}, max_chars_of(self._detector)
        for at, item in enumerate(items):
            try:
                examples[at] = item.example(max_chars)
            except (TypeError, ValueError) as error:
                outcomes[at].error = str(error)
        request = Request(self._format, self._min_confidence, progress=False, tick=tick, strict=True)
        scored = run_detector(self._detector, list(examples.values()), request)
        for at, outcome in zip(examples, scored, strict=True):
            outcomes[at] = outcome
            if not examples[at].answer.strip():
                outcome.notes.append("the answer is empty, so it is neither clean nor flagged")
        return outcomes


def results_for(items: Sequence[Item], outcomes: Outcomes) -> list[Result]:
    """Return the outcomes as lines of results, and warn of their notes by the file's row numbers."""
    for outcome in outcomes:
        if outcome.gave_up:  # Nothing is saved, so resuming tries these rows again.
            raise RuntimeError(f"stopped before row {items[0].row}: {outcome.error}")
    warn_of((item.row, outcome) for item, outcome in zip(items, outcomes, strict=True))
    return list(map(_line, items, outcomes))


def _line(item: Item, outcome: Outcome[list[Any]]) -> Result:
    line: Result = {"row": item.row} if item.id is None else {"row": item.row, "id": item.id}
    if outcome.error:
        return {**line, "error": outcome.error}
    spans = outcome.result or []
    line = {**line, "spans": spans, "score": outcome.score, "hallucinated": bool(spans)}
    if outcome.sentences is not None:
        line["sentences"] = outcome.sentences
    return marked_if_empty(item, line)


def batched_by_source(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield the rows in order, in lists of about that size that keep neighbours with one source together.

    A model that reads its passages once can share them only within a call.
    """
    most = min(ROWS_AT_ONCE, _STRETCH * size)
    batch: list[Item] = []
    for item in items:
        if len(batch) >= most or (len(batch) >= size and _source_of(item) != _source_of(batch[-1])):
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def _source_of(item: Item) -> list[object]:
    return [item.values.get("prompt"), item.values.get("context")]


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield the values in order, in lists of that size. The last list may be shorter."""
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch
