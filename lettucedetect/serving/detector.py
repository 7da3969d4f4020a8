"""A detector's calls for answers that come one at a time: async calls, streams and filters."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from lettucedetect import checks, inputs
from lettucedetect.detectors.base import BaseDetector
from lettucedetect.detectors.request import Request
from lettucedetect.inputs import Example, Passages, Question
from lettucedetect.models.inference import HallucinationDetector
from lettucedetect.outcomes import results_of
from lettucedetect.schema import Sentence
from lettucedetect.serving import blocking
from lettucedetect.serving.checker import Checker
from lettucedetect.serving.deltas import Deltas
from lettucedetect.serving.filtering import OnFlag, filtered
from lettucedetect.serving.streams import Stream

MAX_QUEUE = 256

_NOTICE = "[withheld]"
_SPLITTING_THREADS = 4


class AsyncDetector:
    """Awaitable calls that never block the event loop. Those that wait at the same time share forwards.

    A lone call waits for no timer. A cancelled call leaves the queue, or stops at its next batch unless other
    calls share that work. For an LLM judge, each call is a request of its own, ``max_workers`` at a time. The
    threads end when this object is dropped.

    Args:
        detector: Any detector. One of your own classes is called one row at a time, through its own methods.
        max_queue: With this many calls waiting, a further one raises `asyncio.QueueFull`.
    """

    def __init__(self, detector: BaseDetector | HallucinationDetector, *, max_queue: int = MAX_QUEUE) -> None:
        if not callable(getattr(detector, "predict", None)):
            raise TypeError(f"AsyncDetector takes a detector, got {type(detector).__name__}")
        self.detector = detector
        self._default_format = _default_format(detector.predict)
        self._checker = Checker(detector, checks.positive_int("max_queue", max_queue))
        self._splitting = ThreadPoolExecutor(_SPLITTING_THREADS, thread_name_prefix="lettucedetect-splitter")

    async def predict(
        self,
        context: Passages,
        answer: str,
        question: Question = None,
        output_format: str | None = None,
        min_confidence: float = 0.0,
        *,
        threshold: float | None = None,
    ) -> list[Any]:
        """Check an answer against passages, as the detector's `predict` does.

        Args:
            context: The passages.
            answer: The text to check.
            question: The question, or the conversation so far. With none, the answer is taken as a summary.
            output_format: ``"tokens"``, ``"spans"`` or ``"sentences"``. By default the detector's own.
            min_confidence: Drop spans that are less confident than this.
            threshold: Flag what scores above this, in place of the detector's threshold.

        Returns:
            The answer's tokens, unsupported spans or sentences.
        """
        (example,) = inputs.context_examples([context], [answer], [question], self._checker.max_chars)
        return await self._result(example, output_format, min_confidence, threshold)

    async def predict_prompt(
        self,
        prompt: str,
        answer: str,
        output_format: str | None = None,
        min_confidence: float = 0.0,
        *,
        threshold: float | None = None,
    ) -> list[Any]:
        """Check an answer against the prompt that produced it, as the detector's `predict_prompt` does.

        Args:
            prompt: The finished prompt, with the sources in it.
            answer: The text to check.
            output_format: ``"tokens"``, ``"spans"`` or ``"sentences"``. By default the detector's own.
            min_confidence: Drop spans that are less confident than this.
            threshold: Flag what scores above this, in place of the detector's threshold.

        Returns:
            The answer's tokens, unsupported spans or sentences.
        """
        (example,) = inputs.prompt_examples([prompt], [answer], self._checker.max_chars)
        return await self._result(example, output_format, min_confidence, threshold)

    def stream(
        self,
        context: Passages,
        deltas: Deltas,
        question: Question = None,
        min_confidence: float = 0.0,
        *,
        threshold: float | None = None,
    ) -> AsyncGenerator[Sentence, None]:
        """Yield a verdict on each sentence of an answer that is being written, once it is complete.

        Each sentence comes once and in order, with offsets into the whole answer. If ``deltas`` raises, so
        does this, after the sentences that were complete.

        A check covers the sentences that were finished since the last one, up to 4,000 characters. It also
        reads the whole sentences in the 1,000 characters before them, the header of a table or the fence of
        code in which those start, and up to 500 characters of earlier sentences that first gave one of their
        numbers. So an answer of up to 4,000 characters that comes as one string is checked as `predict`
        would.

        An open quote or bracket holds a sentence back until it closes, the line ends or 500 characters have
        passed. A citation that comes after a stall of a second starts the next sentence. A model that reads
        passages once keeps that reading, for up to 16,384 tokens, until the stream ends.

        Args:
            context: The passages.
            deltas: The answer's parts, as an async or a plain iterable, or all of it as one string. None
                counts as empty. A plain iterator is read in a thread of its own.
            question: The question, or the conversation so far.
            min_confidence: Drop spans that are less confident than this.
            threshold: Flag what scores above this, in place of the detector's threshold.
        """
        unanswered = inputs.context_example(context, "", question, self._checker.max_chars)
        request = Request("sentences", min_confidence, threshold=threshold)
        return Stream(self._checker, self._splitting, unanswered, deltas, request).sentences()

    def filter(
        self,
        context: Passages,
        deltas: Deltas,
        question: Question = None,
        *,
        on_flag: OnFlag = "withhold",
        notice: str = _NOTICE,
        timeout: float | None = None,
        on_error: Literal["raise", "pass"] = "raise",
        min_confidence: float = 0.0,
        threshold: float | None = None,
    ) -> AsyncGenerator[str, None]:
        """Yield an answer's text as it is checked. If nothing is flagged, it joins to exactly the input.

        Sentences are checked as in `stream`. If ``deltas`` raises, the complete sentences still come, and
        then the error, whatever ``on_error`` says. The unfinished sentence is not sent.

        A withheld sentence keeps its list, heading and quote markers, and the marks of emphasis that runs on
        into a neighbour. A table row keeps its cells, and code is withheld line by line. A line that is only
        Markdown always passes. HTML tags get no such care.

        Args:
            context: The passages.
            deltas: The answer's parts, as an async or a plain iterable, or all of it as one string.
            question: The question, or the conversation so far.
            on_flag: ``"withhold"`` puts ``notice`` in a flagged sentence's place, and ``"stop"`` raises
                `FlaggedSentence`. A plain or async function takes the `Sentence` and gives the text to send.
                A plain one runs on the event loop.
            notice: What stands in for a sentence that is withheld.
            timeout: The most seconds that one check may take, with its wait in the queue but not for
                ``deltas``.
            on_error: When a check fails or times out, ``"raise"``, or ``"pass"`` its text with a
                RuntimeWarning.
            min_confidence: Drop spans that are less confident than this.
            threshold: Flag what scores above this, in place of the detector's threshold.

        Raises:
            FlaggedSentence: With ``on_flag="stop"``, at the first flagged sentence.
            TimeoutError: If a check took longer than ``timeout``. A failed check raises its own error.
        """
        if not callable(on_flag) and on_flag not in ("withhold", "stop"):
            raise ValueError(f"on_flag must be 'withhold', 'stop' or a function, got {on_flag!r}")
        stream = Stream(
            self._checker,
            self._splitting,
            inputs.context_example(context, "", question, self._checker.max_chars),
            deltas,
            # A strict request never takes a judge's unusable reply for a clean one.
            Request("sentences", min_confidence, strict=True, threshold=threshold),
            timeout=None if timeout is None else checks.positive_number("timeout", timeout),
            passes_on_error=checks.one_of("on_error", on_error, ("raise", "pass")) == "pass",
        )
        return filtered(stream, on_flag, checks.text("notice", notice))

    def filter_sync(
        self,
        context: Passages,
        deltas: Deltas,
        question: Question = None,
        *,
        on_flag: OnFlag = "withhold",
        notice: str = _NOTICE,
        timeout: float | None = None,
        on_error: Literal["raise", "pass"] = "raise",
        min_confidence: float = 0.0,
        threshold: float | None = None,
    ) -> Generator[str, None, None]:
        """`filter` as a plain generator, for code without asyncio. Threads that call it share forwards.

        Args:
            context: The passages.
            deltas: The answer's parts, or all of it as one string. They are read in another thread.
            question: The question, or the conversation so far.
            on_flag: ``"withhold"``, ``"stop"``, or a function from the `Sentence` to the text to send, which
                runs in another thread.
            notice: What stands in for a sentence that is withheld.
            timeout: The most seconds that one check may take, its wait in the queue included.
            on_error: When a check fails or times out, ``"raise"``, or ``"pass"`` its text with a warning.
            min_confidence: Drop spans that are less confident than this.
            threshold: Flag what scores above this, in place of the detector's threshold.
        """
        texts = self.filter(
            context,
            deltas,
            question,
            on_flag=on_flag,
            notice=notice,
            timeout=timeout,
            on_error=on_error,
            min_confidence=min_confidence,
            threshold=threshold,
        )
        return blocking.iterate(texts)

    async def _result(
        self, example: Example, output_format: str | None, min_confidence: float, threshold: float | None
    ) -> list[Any]:
        if output_format is None:
            output_format = self._default_format
        outcome = await self._checker.outcome(
            example, Request(output_format, min_confidence, threshold=threshold)
        )
        result: list[Any] = results_of([outcome])[0]
        return result


def _default_format(predict: Callable[..., object]) -> str:
    """The format that this method gives when none is asked for. A judge's differs, and a user's may."""
    parameter = inspect.signature(predict).parameters.get("output_format")
    return parameter.default if parameter and isinstance(parameter.default, str) else "tokens"
