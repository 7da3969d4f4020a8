"""A bounded queue whose calls run together if they wait together, and in which short calls pass long ones."""

import asyncio
import math
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from lettucedetect.engine import turns
from lettucedetect.wording import option

T = TypeVar("T")
R = TypeVar("R")

# A CPU is at full speed long before these, and a larger batch would only keep other calls waiting.
_CPU_CHARS = 12_000
_CPU_TOKENS = 4096
_CHARS_A_TOKEN = 4


class Limits(NamedTuple):
    """How a `Batcher` groups its calls.

    Attributes:
        rows: The most calls in a batch.
        size: The most characters in a batch of more than two calls. A larger call is a long one.
        workers: The most batches that run at once.
        long_batch_tokens: The most tokens that the engine runs at once for a long call.
        is_reentrant: Whether other calls may run while one is paused between the engine's batches.
    """

    rows: int
    size: float = math.inf
    workers: int = 1
    long_batch_tokens: float = math.inf
    is_reentrant: bool = False


def engine_limits(device: object, batch_size: int | None, max_batch_tokens: int) -> Limits:
    """The limits for a detector or redactor whose engine has these settings."""
    if str(device) == "cpu":
        return Limits(batch_size or 1, _CPU_CHARS, long_batch_tokens=_CPU_TOKENS, is_reentrant=True)
    return Limits(batch_size or 1, _CHARS_A_TOKEN * max_batch_tokens, is_reentrant=True)


class _Abandoned(BaseException):
    """Nobody waits for a running batch. It is no `Exception`, so that no detector takes it for a failure."""


@dataclass(eq=False)
class _Call(Generic[T, R]):
    item: T
    size: int  # With the shared text.
    shared: str
    future: Future[R] = field(default_factory=Future)
    is_awaited: bool = True


class Batcher(Generic[T, R]):
    """Whenever a worker is free it takes what is waiting, so there is no timer. Any event loop may use it.

    Args:
        run: Gives one result for each item. It is called in a thread.
        limits: How calls are grouped.
        max_queue: With this many calls waiting, a further one raises `asyncio.QueueFull`.
    """

    def __init__(self, run: Callable[[Sequence[T]], Sequence[R]], limits: Limits, max_queue: int) -> None:
        self.max_queue = max_queue
        self.max_running = limits.rows * limits.workers
        self.on_batch: Callable[[int], object] = lambda rows: None
        self._run = run
        self._limits = limits
        self._waiting: dict[_Call[T, R], None] = {}  # An ordered set, oldest first.
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(limits.workers, thread_name_prefix="lettucedetect-batcher")
        _rest()  # This thread has loaded a model, which another will run.

    @property
    def waiting(self) -> int:
        """The number of calls that have not started."""
        return len(self._waiting)

    async def submit(self, item: T, size: int, shared: str = "") -> R:
        """Queue an item and wait for its result. A cancelled call stops at the engine's next batch.

        Args:
            item: What to run.
            size: The characters that it costs, besides ``shared``.
            shared: A text that costs a batch only once, however many of its items have it.
        """
        call = _Call[T, R](item, size + len(shared), shared)
        with self._lock:
            if len(self._waiting) >= self.max_queue:
                raise asyncio.QueueFull(
                    f"the queue is full, with {self.max_queue} calls waiting; "
                    f"try later, or raise {option('max_queue')}"
                )
            self._waiting[call] = None
        try:
            await asyncio.sleep(0)  # Calls that were started together all join before the first one runs.
            self._pool.submit(self._work)
            return await asyncio.wrap_future(call.future)
        finally:
            call.is_awaited = False
            with self._lock:
                self._waiting.pop(call, None)

    def _work(self) -> None:
        """Run the oldest call's batch. Each call schedules this once, so none is left waiting."""
        if batch := self._take(self._waiting):
            self._settle(batch)
            _rest()  # The next batch may be another batcher's.

    def _take(self, candidates: Collection[_Call[T, R]]) -> list[_Call[T, R]]:
        """Remove from the queue the first of the candidates that still waits, and those that can join it."""
        batch: list[_Call[T, R]] = []
        counted: set[str] = set()
        total, has_long_call = 0, False
        with self._lock:
            for call in [call for call in candidates if call in self._waiting]:
                is_shared = call.shared != "" and call.shared in counted
                cost = call.size - len(call.shared) if is_shared else call.size
                is_long = cost > self._limits.size
                if batch and (is_long or (has_long_call and not is_shared)):
                    continue  # A long call would hold up the others, unless they need its text too.
                # The text that a long call shares is read however few calls join it.
                total += cost - len(call.shared) if is_long else cost
                # Two rows keep two cores busy, so they run together even if they pass the size.
                if len(batch) == self._limits.rows or (total > self._limits.size and len(batch) > 1):
                    break
                del self._waiting[call]
                if call.future.set_running_or_notify_cancel():
                    batch.append(call)
                    counted.add(call.shared)
                    has_long_call = has_long_call or is_long
        return batch

    def _settle(self, batch: list[_Call[T, R]]) -> None:
        """Run a batch, and give each call its result or its own error."""
        try:
            self.on_batch(len(batch))
            with turns.taking(self._turns_of(batch)):
                results = list(zip(batch, self._run([call.item for call in batch]), strict=True))
        except _Abandoned:
            return
        except Exception as error:
            if len(batch) == 1:
                # A future can't carry StopIteration, which a mock raises when it runs out of replies.
                is_lost = isinstance(error, StopIteration)
                batch[0].future.set_exception(RuntimeError(repr(error)) if is_lost else error)
                return
        else:
            for call, result in results:
                call.future.set_result(result)
            return
        for call in batch:  # Nothing says whose fault it was, so each runs again alone.
            if call.is_awaited:
                self._settle([call])

    def _turns_of(self, batch: list[_Call[T, R]]) -> turns.Turns:
        """What to do whenever the engine is about to run another part of this batch."""
        largest = max(call.size for call in batch)
        has_started = False

        def before_batch() -> None:
            nonlocal has_started
            if has_started and self._limits.is_reentrant:
                # Halving keeps two long calls from interrupting each other, and the nesting shallow.
                self._let_pass(largest / 2)
            has_started = True
            if not any(call.is_awaited for call in batch):
                raise _Abandoned

        is_long = largest > self._limits.size
        return turns.Turns(before_batch, self._limits.long_batch_tokens if is_long else math.inf)

    def _let_pass(self, size: float) -> None:
        """Run the calls under this size that wait now. Later ones wait, so the paused call goes on too."""
        with self._lock:
            shorter = [call for call in self._waiting if call.size < size]
        shorter.sort(key=lambda call: call.size > self._limits.size)  # The long ones among them go last.
        while batch := self._take(shorter):
            self._settle(batch)


def _rest() -> None:
    """Keep this thread from slowing the one that has work. Without a model, there is no need for torch."""
    if "lettucedetect.engine.kernels.lanes" in sys.modules:
        from lettucedetect.engine.kernels.lanes import release_helpers

        release_helpers()
