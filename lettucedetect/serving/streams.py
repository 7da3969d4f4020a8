"""Check an answer sentence by sentence while it is still being written."""

import asyncio
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Sequence,
)
from contextlib import suppress

from lettucedetect import checks
from lettucedetect.schema import Sentence
from lettucedetect.sentences.splitting import Place, Splitter

Deltas = AsyncIterable[str | None] | Iterable[str | None]  # Chat APIs send None in a chunk without text.
Check = Callable[[str, Sequence[Place]], Awaitable[list[Sentence]]]

_END = object()


async def checked_sentences(
    deltas: Deltas, check: Check, lang: str, max_chars: int
) -> AsyncGenerator[Sentence, None]:
    """``deltas`` is read on while a check runs, so the next check takes all that was finished meanwhile."""
    arrived: list[str] = []
    news = asyncio.Event()

    async def read() -> None:
        size = 0
        async for delta in deltas if isinstance(deltas, AsyncIterable) else _without_blocking(deltas):
            text = "" if delta is None else checks.text("each delta", delta)
            if (size := size + len(text)) > max_chars:
                raise ValueError(f"the answer has more than max_chars={max_chars:,} characters")
            arrived.append(text)
            news.set()

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: news.set())
    answer, splitter, is_over = "", Splitter(lang), False
    try:
        while not is_over:
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), 1)
            news.clear()
            text, is_over = "".join(arrived), reader.done()
            answer += text
            arrived.clear()
            is_whole = is_over and not reader.cancelled() and not reader.exception()
            pieces = splitter.feed(text)
            pieces += splitter.close() if is_whole else [] if text else splitter.pause()
            if places := [(piece.start, piece.end) for piece in pieces]:
                done = places[-1][1]
                for sentence in await check(answer if is_whole else answer[:done], places):
                    yield sentence
        reader.result()
    finally:
        reader.cancel()
        await asyncio.gather(reader, return_exceptions=True)


async def _without_blocking(deltas: Iterable[object]) -> AsyncIterator[object]:
    """A plain iterator may wait on a network."""
    rest = iter([deltas] if isinstance(deltas, str) else deltas)
    while (delta := await asyncio.to_thread(next, rest, _END)) is not _END:
        yield delta
