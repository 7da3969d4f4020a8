"""A bounded queue whose items run together if they wait together."""

import asyncio
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Limits(NamedTuple):
    """The most items in a batch, their greatest total size, and the most batches that run at once."""

    rows: int
    size: float = float("inf")
    workers: int = 1


class Batcher(Generic[T, R]):
    """Whenever a worker is free it takes what is waiting, so there is no timer. Any event loop may use it.

    ``run`` gives one result for each item, and is called in a thread.
    """

    def __init__(self, run: Callable[[Sequence[T]], Sequence[R]], limits: Limits, max_queue: int) -> None:
        self.max_queue, self.max_running = max_queue, limits.rows * limits.workers
        self.on_batch: Callable[[int], object] = lambda rows: None
        self._run, self._limits = run, limits
        self._waiting: dict[Future[R], tuple[T, int]] = {}  # Oldest first.
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(limits.workers, thread_name_prefix="lettucedetect-batcher")
        _rest()  # This thread has loaded a model, which another will run.

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    async def submit(self, item: T, size: int) -> R:
        future: Future[R] = Future()
        with self._lock:
            if len(self._waiting) >= self.max_queue:
                raise asyncio.QueueFull(
                    f"the queue is full, with {self.max_queue} calls waiting; try later, or raise max_queue"
                )
            self._waiting[future] = item, size
        try:
            await asyncio.sleep(0)  # Calls that were started together all join before the first one runs.
            self._pool.submit(self._work)
            return await asyncio.wrap_future(future)
        finally:
            with self._lock:
                self._waiting.pop(future, None)

    def _work(self) -> None:
        """Each call asks for one turn, so none is left waiting. Most turns find that theirs is done."""
        batch: dict[Future[R], T] = {}
        with self._lock:
            total = 0
            for future, (item, size) in list(self._waiting.items()):
                total += size
                # Two rows of any size keep two cores busy.
                if len(batch) == self._limits.rows or (total > self._limits.size and len(batch) > 1):
                    break
                del self._waiting[future]
                if future.set_running_or_notify_cancel():
                    batch[future] = item
        if batch:
            self._settle(batch)
            _rest()  # The next batch may be another batcher's.

    def _settle(self, batch: dict[Future[R], T]) -> None:
        try:
            self.on_batch(len(batch))
            results = list(zip(batch, self._run(list(batch.values())), strict=True))
        except Exception as error:
            if len(batch) == 1:
                # A future can't carry StopIteration, which a mock raises when it runs out of replies.
                is_lost = isinstance(error, StopIteration)
                return next(iter(batch)).set_exception(RuntimeError(repr(error)) if is_lost else error)
        else:
            for future, result in results:
                future.set_result(result)
            return None
        for future, item in batch.items():  # Nothing says whose fault it was, so each runs again alone.
            self._settle({future: item})
        return None


def _rest() -> None:
    """Keep this thread from slowing the one that has work. Without a model, there is no need for torch."""
    if "lettucedetect.engine.kernels.lanes" in sys.modules:
        from lettucedetect.engine.kernels.lanes import release_helpers

        release_helpers()
