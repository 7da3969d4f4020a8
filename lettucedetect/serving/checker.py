"""The queue in front of one detector, which async calls, streams and HTTP routes all share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from lettucedetect.detectors.llm import LLMDetector
from lettucedetect.detectors.pipeline import Pipeline
from lettucedetect.detectors.request import Request
from lettucedetect.engine.memory import Memory
from lettucedetect.inputs import Context, Example
from lettucedetect.models.entry import inner_detector, is_built_in, language_of, max_chars_of, run_detector
from lettucedetect.outcomes import Outcome, results_of
from lettucedetect.schema import Sentence
from lettucedetect.serving.batcher import Batcher, Limits, engine_limits
from lettucedetect.serving.excerpts import Excerpt

CheckSentences = Callable[[Excerpt], Awaitable[list[Sentence]]]

_REMEMBERED_CHARS = 48_000  # About as much text as a `Memory` has room for.


class Checker:
    """Runs one example at a time for its callers, in batches that they share.

    Args:
        detector: Any detector, or the facade.
        max_queue: With this many calls waiting, a further one raises `asyncio.QueueFull`.
    """

    def __init__(self, detector: Any, max_queue: int) -> None:
        self._detector = detector
        self.batcher = Batcher(partial(_run, detector), _limits(detector), max_queue)

    @property
    def max_chars(self) -> int:
        """The longest text that the detector takes."""
        return max_chars_of(self._detector)

    @property
    def lang(self) -> str:
        """The language by whose rules answers are split."""
        return language_of(self._detector)

    async def outcome(
        self, example: Example, request: Request, is_remembered: bool = False
    ) -> Outcome[list[Any]]:
        """Check one example.

        Args:
            example: The answer and its source.
            request: What is wanted of it.
            is_remembered: Whether the request's memory already holds the passages.
        """
        call, passages = (example, request), example.evidence
        question = example.source.question if isinstance(example.source, Context) else None
        source_size = len(passages) + len(question or "")
        if is_remembered:
            source_size = max(source_size - _REMEMBERED_CHARS, 0)
        elif self._reads_once():
            return await self.batcher.submit(call, len(question or "") + len(example.answer), shared=passages)
        return await self.batcher.submit(call, source_size + len(example.answer))

    @asynccontextmanager
    async def for_stream(self, unanswered: Example, request: Request) -> AsyncIterator[CheckSentences]:
        """Give the function that checks one stream's sentences.

        A model that reads its passages once starts on them now, and keeps them until the block ends.

        Args:
            unanswered: The stream's source, with an empty answer.
            request: The settings of each check.
        """
        memory, reading = None, None
        if self._reads_once():
            memory = Memory()
            reading = asyncio.create_task(self._read_passages(unanswered, memory))

        async def check(excerpt: Excerpt) -> list[Sentence]:
            # A check that times out must not cancel the reading, which the next one needs too.
            is_remembered = reading is not None and await asyncio.shield(reading)
            # Any other model spends most of a check on the passages, so it would save little.
            skipped = excerpt.far_chars if memory else 0
            asked = replace(request, places=excerpt.places, memory=memory, skipped_chars=skipped)
            outcome = await self.outcome(unanswered._replace(answer=excerpt.text), asked, is_remembered)
            sentences: list[Sentence] = results_of([outcome])[0]
            return sentences

        try:
            yield check
        finally:
            if memory is not None and reading is not None:
                reading.cancel()
                memory.forget()  # A traceback that the caller keeps may still refer to it.

    async def _read_passages(self, unanswered: Example, memory: Memory) -> bool:
        """Fill the memory, and say whether that worked. If not, the first check meets the same fault."""
        with suppress(Exception):
            outcome = await self.outcome(unanswered, Request("spans", memory=memory))
            return not outcome.error
        return False

    def _reads_once(self) -> bool:
        """A user's own methods are called one row at a time and get no memory, so they share nothing."""
        reads_once = getattr(inner_detector(self._detector), "reads_once", False)
        return reads_once is True and is_built_in(self._detector)


def _run(detector: object, calls: Sequence[tuple[Example, Request]]) -> list[Outcome[list[Any]]]:
    """It is no method, so that no cycle keeps a dropped checker's threads alive."""
    examples, requests = zip(*calls, strict=True)
    return run_detector(detector, examples, Request(progress=False, rows=requests))


def _limits(detector: object) -> Limits:
    inner: Any = inner_detector(detector)
    if isinstance(inner, LLMDetector):  # A row is a request, and a slow one should hold up no other.
        return Limits(1, workers=inner.max_workers)
    has_engine = isinstance(inner, Pipeline) and hasattr(inner, "max_batch_tokens")
    if not has_engine:
        return Limits(1)
    limits = engine_limits(inner.device, inner.batch_size, inner.max_batch_tokens)
    # A user's own method may hold a lock or keep state, so nothing else runs in the middle of it.
    return limits._replace(is_reentrant=is_built_in(detector))
