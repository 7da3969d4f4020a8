"""Iterate over an async generator from code that has no asyncio."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Generator
from concurrent.futures import Future
from contextlib import suppress


def iterate(texts: AsyncGenerator[str, None]) -> Generator[str, None, None]:
    """Yield what ``texts`` yields. Its loop has a thread of its own, so this also works in a notebook."""
    started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

    async def keep_running() -> None:
        is_done = asyncio.Event()
        started.set_result((asyncio.get_running_loop(), is_done))
        await is_done.wait()
        # After Ctrl-C a step is still running. Then `asyncio.run` cancels it, which closes the generator too.
        with suppress(RuntimeError):
            await texts.aclose()

    async def step() -> str | None:
        return await anext(texts, None)

    thread = threading.Thread(
        target=asyncio.run, args=[keep_running()], name="lettucedetect-filter", daemon=True
    )
    thread.start()
    loop, is_done = started.result()
    try:
        while (text := asyncio.run_coroutine_threadsafe(step(), loop).result()) is not None:
            yield text
    finally:
        loop.call_soon_threadsafe(is_done.set)
