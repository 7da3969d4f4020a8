"""Read an answer's deltas in the background, so that the writer never waits for a check."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import AsyncIterable, Iterable
from contextlib import suppress
from typing import Literal, Self

from lettucedetect import checks
from lettucedetect.schema import InputError

Deltas = AsyncIterable[str | None] | Iterable[str | None]  # Chat APIs send None in a chunk without text.
State = Literal["writing", "paused", "finished", "failed"]

_PAUSE_SECONDS = 1.0
_DELTAS_A_TURN = 256  # An async iterable that never awaits would otherwise keep the event loop to itself.


class DeltaReader:
    """Reads from the start of an ``async with`` block to its end.

    Args:
        deltas: The answer's parts, or all of it as one string.
        max_chars: A longer answer is an error.

    Attributes:
        error: What ``deltas`` raised, or what was wrong with a delta.
    """

    def __init__(self, deltas: Deltas, max_chars: int) -> None:
        self.error: BaseException | None = None
        self._deltas = [deltas] if isinstance(deltas, str) else deltas
        self._max_chars = max_chars
        self._size = 0
        self._arrived: deque[str] = deque()
        self._news = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._task: asyncio.Task[None] | None = None
        self._is_over = False
        self._is_wanted = True
        self._is_paused = False

    async def __aenter__(self) -> Self:
        if isinstance(self._deltas, AsyncIterable):
            self._task = asyncio.create_task(self._read_async(self._deltas))
        else:
            # A plain iterator may wait on a network, so it gets a thread that no other stream needs.
            arguments = self._read_plain, self._deltas
            context = contextvars.copy_context()
            threading.Thread(
                target=context.run, args=arguments, name="lettucedetect-deltas", daemon=True
            ).start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_wanted = False
        if self._task is not None:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)

    async def take(self) -> tuple[str, State]:
        """Wait for text, the end, or a pause of a second, and return the text that is new."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if self._is_paused else _PAUSE_SECONDS):
                await self._news.wait()
        had_news = self._news.is_set()
        self._news.clear()
        is_over = self._is_over  # It is read first, since the reader sets it after its last delta.
        text = "".join(self._arrived.popleft() for _ in range(len(self._arrived)))
        self._is_paused = not had_news and not text
        if is_over:
            return text, "finished" if self.error is None else "failed"
        return text, "paused" if self._is_paused else "writing"

    async def _read_async(self, deltas: AsyncIterable[str | None]) -> None:
        try:
            count = 0
            async for delta in deltas:
                self._accept(delta)
                count += 1
                if count % _DELTAS_A_TURN == 0:
                    await asyncio.sleep(0)
        except BaseException as error:
            self.error = error
        self._is_over = True
        self._wake()

    def _read_plain(self, deltas: Iterable[str | None]) -> None:
        try:
            for delta in deltas:
                if not self._is_wanted:
                    return
                self._accept(delta)
        except BaseException as error:
            self.error = error
        self._is_over = True
        self._wake()

    def _accept(self, delta: object) -> None:
        text = "" if delta is None else checks.text("each delta", delta, field="answer")
        self._size += len(text)
        if self._size > self._max_chars:
            raise InputError(
                f"the answer has more than max_chars={self._max_chars:,} characters", field="answer"
            )
        if text:
            self._arrived.append(text)
            self._wake()

    def _wake(self) -> None:
        if not self._news.is_set():
            with suppress(RuntimeError):  # The loop has closed, so nobody waits.
                self._loop.call_soon_threadsafe(self._news.set)
