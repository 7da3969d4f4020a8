"""Many requests at once."""

import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")


def concurrently(
    work: Callable[[int], T], count: int, workers: int
) -> Generator[tuple[int, T | BaseException], None, None]:
    """Yield each call's index and its result or exception, as it ends. Closing cancels those not begun.

    The threads are daemons, unlike an executor's, so Ctrl-C need not wait for a slow server.
    """
    pending: SimpleQueue[int] = SimpleQueue()
    done: SimpleQueue[tuple[int, T | BaseException]] = SimpleQueue()
    cancelled = threading.Event()

    def serve() -> None:
        with suppress(Empty):
            while not cancelled.is_set():
                index = pending.get_nowait()
                try:
                    done.put((index, work(index)))
                except BaseException as error:
                    done.put((index, error))

    try:
        for index in range(count):
            pending.put(index)
        for _ in range(min(workers, count)):
            threading.Thread(target=serve, daemon=True).start()
        for _ in range(count):
            index, outcome = done.get()
            if isinstance(outcome, KeyboardInterrupt | SystemExit):
                raise outcome
            yield index, outcome
    finally:
        cancelled.set()
