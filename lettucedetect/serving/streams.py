"""Check an answer sentence by sentence while it is still being written."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import Executor
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from lettucedetect import checks
from lettucedetect.detectors.request import Request
from lettucedetect.inputs import Example
from lettucedetect.schema import Sentence
from lettucedetect.serving.checker import Checker, CheckSentences
from lettucedetect.serving.deltas import DeltaReader, Deltas
from lettucedetect.serving.excerpts import Excerpt, Segment, Transcript


class Checked(NamedTuple):
    """A segment and its verdict. There is none for bare markup, or for text that was let pass unchecked."""

    segment: Segment
    verdict: Sentence | None


@dataclass(frozen=True)
class Stream:
    """One answer that is being written, and how it is checked.

    Attributes:
        checker: The detector's queue.
        splitting: The threads that split the text, so that the event loop does not.
        unanswered: The source, with an empty answer.
        deltas: The answer's parts.
        request: The settings of each check.
        timeout: The most seconds that one check may take, its wait in the queue included.
        passes_on_error: Whether the text of a failed check goes on without a verdict.
    """

    checker: Checker
    splitting: Executor
    unanswered: Example
    deltas: Deltas
    request: Request
    timeout: float | None = None
    passes_on_error: bool = False

    async def sentences(self) -> AsyncGenerator[Sentence, None]:
        """Yield each sentence's verdict."""
        async with aclosing(self.segments()) as segments:
            async for _, verdict in segments:
                if verdict is not None:
                    yield verdict

    async def segments(self) -> AsyncGenerator[Checked, None]:
        """Yield all of the answer as it is checked. The last segment may be only whitespace.

        The deltas are read on while a check runs, so the next check takes all that was finished meanwhile.
        """
        loop, transcript = asyncio.get_running_loop(), Transcript(self.checker.lang)
        async with (
            self.checker.for_stream(self.unanswered, self.request) as check,
            DeltaReader(self.deltas, self.checker.max_chars) as reader,
        ):
            state = "writing"
            while state not in ("finished", "failed"):
                text, state = await reader.take()
                for excerpt in await loop.run_in_executor(self.splitting, transcript.add, text, state):
                    verdicts = {verdict["start"]: verdict for verdict in await self._verdicts(check, excerpt)}
                    for segment, (start, _) in zip(excerpt.segments, excerpt.places, strict=True):
                        verdict = verdicts.get(start)
                        yield Checked(segment, _moved(verdict, segment.start - start) if verdict else None)
            if reader.error is not None:
                raise reader.error
        if transcript.rest:
            yield Checked(Segment(gap=transcript.rest, text="", start=0, kind="prose", head=0), None)

    async def _verdicts(self, check: CheckSentences, excerpt: Excerpt) -> list[Sentence]:
        deadline = asyncio.timeout(self.timeout)
        try:
            async with deadline:
                return await check(excerpt)
        except Exception as error:
            late = f"a check took longer than timeout={self.timeout} seconds"
            if self.passes_on_error:
                # An error's message may quote the text, which does not belong in a log.
                cause = late if deadline.expired() else f"a check failed with {type(error).__name__}"
                checks.warn(RuntimeWarning(f'{cause}, and on_error="pass" let its text through unchecked'))
                return []
            if deadline.expired():
                raise TimeoutError(late) from None
            raise


def _moved(verdict: Sentence, distance: int) -> Sentence:
    """Turn a verdict's offsets into its excerpt into offsets into the whole answer."""
    verdict["start"] += distance
    verdict["end"] += distance
    for span in verdict["spans"]:
        span["start"] += distance
        span["end"] += distance
    return verdict
