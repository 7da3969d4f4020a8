"""Turn rows into lines of results, in this process."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol, TypeVar

from lettucedetect import checks
from lettucedetect.detectors.arguments import Example
from lettucedetect.detectors.base import BatchDetector
from lettucedetect.jobs.answers import Item
from lettucedetect.jobs.results import Result
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.schema import EndpointError, PredictionError, RowWarning

T = TypeVar("T")

ROWS_AT_ONCE = 256


class Scorer(Protocol):
    """What a job needs: one here in this process, or a cluster of them."""

    def describe(self) -> dict[str, Any]:
        """The model's name, and the settings that decide the results."""

    def chunks(
        self, items: Iterator[Item], tick: Callable[[], object]
    ) -> Iterator[list[tuple[Item, Result]]]:
        """Each row with its result, in order. ``tick`` may count rows before their chunk is done."""


class LocalScorer:
    """Uses a copy that shares the model, reads all of a long input, and never takes a failure for clean."""

    def __init__(self, detector: Any, min_confidence: float) -> None:
        self._min_confidence = checks.probability("min_confidence", min_confidence)
        self._detector = copy.copy(
            detector.detector if isinstance(detector, HallucinationDetector) else detector
        )
        if isinstance(self._detector, BatchDetector):
            vars(self._detector).update(overflow="window", on_error="raise")

    def describe(self) -> dict[str, Any]:
        settings = self._detector.result_settings() | {"min_confidence": self._min_confidence}
        name = getattr(self._detector, "model_path", None) or settings.get("model")
        return {"settings": settings, "model": str(name)}

    def chunks(
        self, items: Iterator[Item], tick: Callable[[], object]
    ) -> Iterator[list[tuple[Item, Result]]]:
        if isinstance(self._detector, BatchDetector):
            self._detector.progress = tick
        for chunk in batched(items, ROWS_AT_ONCE):
            yield list(zip(chunk, self.score(chunk), strict=True))

    def score(self, items: Sequence[Item]) -> list[Result]:
        detector, min_confidence = self._detector, self._min_confidence
        found = {item.row: {"row": item.row} | ({} if item.id is None else {"id": item.id}) for item in items}
        examples: dict[int, Example] = {}
        for item in items:
            try:
                examples[item.row] = item.example(detector.max_chars)
            except (TypeError, ValueError) as error:
                found[item.row]["error"] = str(error)
        rows = list(examples)
        if blank := [row for row in rows if not examples[row].answer.strip()]:
            checks.warn(RowWarning("the answer is empty, so it has no spans", blank))

        failures: dict[int, str] = {}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RowWarning)
            try:
                verdicts = _verdicts(detector, list(examples.values()), min_confidence)
            except EndpointError as error:  # No row's fault: stop, so that a resumed job tries these again.
                raise RuntimeError(
                    f"stopped before row {items[0].row}: {error.failures[min(error.failures)]}"
                ) from error
            except PredictionError as error:
                verdicts, failures = error.results, error.failures
        for message in (warning.message for warning in caught if isinstance(warning.message, Warning)):
            checks.warn(
                RowWarning(message.cause, [rows[at] for at in message.rows])
                if isinstance(message, RowWarning)
                else message
            )

        for at, (row, verdict) in enumerate(zip(rows, verdicts, strict=True)):
            found[row] |= (
                {"error": failures[at]}
                if at in failures
                else verdict | {"hallucinated": bool(verdict["spans"])}
            )
        return list(found.values())


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch


def _verdicts(detector: Any, examples: Sequence[Example], min_confidence: float) -> list[Any]:
    """A file's rows all have a prompt, or all have a context."""
    sources: list[Any] = [example.source for example in examples]
    answers = [example.answer for example in examples]
    if all(isinstance(source, str) for source in sources):
        return detector.score_prompt_batch(sources, answers, min_confidence)
    return detector.score_batch(
        [s.passages for s in sources], answers, [s.question for s in sources], min_confidence
    )
