"""Wait for a server that may keep requests in a queue, without waiting long for one that is dead."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


class Patience:
    """A request gets ``timeout`` for itself and for each other one in flight, which may be ahead of it.

    It is given up sooner only when the server has answered nobody for all of its ``attempts``.
    """

    def __init__(self, timeout: float, attempts: int, timed_out: type[Exception]) -> None:
        self._timeout, self._silence, self._timed_out = timeout, timeout * (attempts + 1), timed_out
        self._in_flight: set[object] = set()
        self._answered_at = float("-inf")

    def __call__(self, send: Callable[[float], T]) -> T:
        """``send`` takes the seconds that each of its attempts may last."""
        self._in_flight.add(ticket := object())
        try:
            while True:
                began, company = time.monotonic(), len(self._in_flight)
                try:
                    return self._wait(send, self._timeout * company, began)
                except self._timed_out:
                    if self._answered_at < began:  # Otherwise later requests overtook it.
                        raise
        finally:
            self._in_flight.discard(ticket)

    def _wait(self, send: Callable[[float], T], seconds: float, began: float) -> T:
        reply: Future[T] = Future()

        def run() -> None:
            try:
                result = send(seconds)
                self._answered_at = time.monotonic()
                reply.set_result(result)
            except BaseException as error:
                reply.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([reply], self._timeout).done:
            if seconds > self._timeout and time.monotonic() - max(began, self._answered_at) > self._silence:
                raise TimeoutError(
                    f"the server answered no request for {self._silence:g} s; raise timeout=..."
                )
        return reply.result()
