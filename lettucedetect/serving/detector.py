"""A detector's calls for async code."""

import inspect
from collections.abc import AsyncGenerator, Sequence
from functools import partial
from typing import Any

from lettucedetect import checks, inputs
from lettucedetect.detectors.base import (
    BaseDetector,
    Found,
    Outcomes,
    Request,
    as_asked,
    job_outcomes,
    language_of,
    with_sentences,
)
from lettucedetect.detectors.llm import LLMDetector
from lettucedetect.detectors.pipeline import Pipeline
from lettucedetect.inputs import Context, Example, Passages
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.outcomes import Outcome
from lettucedetect.schema import Sentence
from lettucedetect.sentences.splitting import Place
from lettucedetect.serving.batcher import Batcher, Limits
from lettucedetect.serving.streams import Deltas, checked_sentences

MAX_QUEUE = 256
# A CPU is at full speed long before this, and a larger batch would only keep its first row waiting.
_CPU_CHARS = 12_000

_Call = tuple[Example, Request]


class AsyncDetector:
    """Awaitable calls that never block the event loop. Those that wait at the same time share forwards.

    Args:
        detector: Any detector. One of your own classes is called one row at a time, through its own methods.
        max_queue: With this many calls waiting, a further one raises `asyncio.QueueFull`.
    """

    def __init__(self, detector: BaseDetector | HallucinationDetector, *, max_queue: int = MAX_QUEUE) -> None:
        self.detector = detector
        self._inner: Any = detector.detector if isinstance(detector, HallucinationDetector) else detector
        if not callable(getattr(detector, "predict", None)):
            raise TypeError(f"AsyncDetector takes a detector, got {type(detector).__name__}")
        run = partial(_outcomes, detector, self._inner)
        self._batcher = Batcher(run, _limits(self._inner), checks.positive_int("max_queue", max_queue))

    async def predict(
        self,
        context: Passages,
        answer: str,
        question: str | None = None,
        output_format: str | None = None,
        min_confidence: float = 0.0,
    ) -> Found:
        """The detector's `predict`, whose default format it has too."""
        (example,) = inputs.context_examples([context], [answer], [question], self._max_chars)
        return await self._result(example, self._request(output_format, min_confidence))

    async def predict_prompt(
        self, prompt: str, answer: str, output_format: str | None = None, min_confidence: float = 0.0
    ) -> Found:
        """The detector's `predict_prompt`."""
        (example,) = inputs.prompt_examples([prompt], [answer], self._max_chars)
        return await self._result(example, self._request(output_format, min_confidence))

    def stream(
        self, context: Passages, deltas: Deltas, question: str | None = None, min_confidence: float = 0.0
    ) -> AsyncGenerator[Sentence, None]:
        """Each sentence of the answer that ``deltas`` spells, once it is complete and has been checked.

        A sentence is read with all that came before it. If ``deltas`` raises, so does this, after the
        sentences that were complete.
        """
        source = inputs.context_example(context, "", question, self._max_chars).source
        confidence = checks.probability("min_confidence", min_confidence)

        async def check(answer: str, places: Sequence[Place]) -> list[Sentence]:
            return await self._result(
                Example(source, answer), Request("sentences", confidence, places=places)
            )

        return checked_sentences(deltas, check, language_of(self._inner), self._max_chars)

    @property
    def _max_chars(self) -> int:
        return (
            limit if isinstance(limit := getattr(self._inner, "max_chars", None), int) else checks.MAX_CHARS
        )

    def _request(self, output_format: str | None, min_confidence: float) -> Request:
        if output_format is None:
            own = inspect.signature(self.detector.predict).parameters.get("output_format")
            output_format = own.default if own and isinstance(own.default, str) else "tokens"
        return Request(output_format, min_confidence)

    async def _result(self, example: Example, request: Request) -> Found:
        return as_asked([await self._outcome(example, request)])[0]

    async def _outcome(self, example: Example, request: Request) -> Outcome[Found]:
        return await self._batcher.submit((example, request), len(example.evidence) + len(example.answer))


def _limits(detector: Any) -> Limits:
    if isinstance(detector, LLMDetector):  # A row is a request, and a slow one should hold up no other.
        return Limits(1, workers=detector.max_workers)
    if not isinstance(detector, Pipeline) or not hasattr(detector, "max_batch_tokens"):
        return Limits(1)
    own: Any = detector
    return Limits(own.batch_size, _CPU_CHARS if str(own.device) == "cpu" else 4 * own.max_batch_tokens)


def _outcomes(given: Any, inner: Any, calls: Sequence[_Call]) -> Outcomes:
    if not (_is_ours(given) and _is_ours(inner)):
        return [_by_own_method(given, inner, *call) for call in calls]
    examples, requests = zip(*calls, strict=True)
    return job_outcomes(inner, examples, Request(progress=False, rows=requests))


def _is_ours(detector: object) -> bool:
    """Whether its calls are still views of the pipeline, and not overridden or patched."""
    names = ("predict", "predict_prompt", "score_batch", "score_prompt_batch")
    ours = {getattr(kind, name) for kind in (Pipeline, LLMDetector, HallucinationDetector) for name in names}
    return all(getattr(getattr(detector, name, None), "__func__", None) in ours for name in names)


def _by_own_method(given: Any, inner: Any, example: Example, request: Request) -> Outcome[Found]:
    """A detector of a user's own need not know of sentences, so those are made from its spans."""
    (source, answer), form = example, "tokens" if request.output_format == "tokens" else "spans"
    if isinstance(source, Context):
        call = partial(given.predict, source.passages, answer, source.question)
    else:
        call = partial(given.predict_prompt, source, answer)
    outcome: Outcome[Found] = Outcome(call(form, min_confidence=request.min_confidence))
    return with_sentences(inner, [example], [outcome], request)[0]
