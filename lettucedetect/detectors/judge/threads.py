"""Make many requests at once, in threads that end with the call."""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

_GRACE = 1.0  # The seconds that a call which ends early waits for its threads.
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


def stop_if_cancelled() -> None:
    """Raise CancelledError if the call that this thread works for has ended."""
    cancelled = _cancelled.get()
    if cancelled is not None and cancelled.is_set():
        raise CancelledError


def concurrently(
    work: Callable[[int], T], count: int, workers: int
) -> Generator[tuple[int, T | BaseException], None, None]:
    """Call ``work`` with each index, and yield the index and the result or exception as each call ends.

    Closing the generator cancels the calls that have not begun, and those that use `stop_if_cancelled`.
    The threads are daemons, unlike an executor's, so Ctrl-C need not wait for a client that ignores that.
    """
    pending: SimpleQueue[int] = SimpleQueue()
    done: SimpleQueue[tuple[int, T | BaseException]] = SimpleQueue()
    cancelled = threading.Event()

    def serve() -> None:
        _cancelled.set(cancelled)
        with suppress(Empty):
            while not cancelled.is_set():
                index = pending.get_nowait()
                try:
                    done.put((index, work(index)))
                except BaseException as error:
                    done.put((index, error))

    for index in range(count):
        pending.put(index)
    threads = []
    try:
        for _ in range(min(workers, count)):
            thread = threading.Thread(target=serve, name="lettucedetect-judge", daemon=True)
            thread.start()
            threads.append(thread)
        for _ in range(count):
            index, outcome = done.get()
            if isinstance(outcome, KeyboardInterrupt | SystemExit):
                raise outcome
            yield index, outcome
    finally:
        cancelled.set()
        deadline = time.monotonic() + _GRACE
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
