"""Wait for a server that may keep requests in a queue, without waiting long for one that is dead."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from lettucedetect.detectors.judge.sending import Sender
from lettucedetect.detectors.judge.threads import stop_if_cancelled
from lettucedetect.wording import option

T = TypeVar("T")

_POLL = 0.1  # The seconds between looks at whether a reply is still wanted.
_GRACE = 0.5  # The seconds to wait for a sender to end after hanging up.


class Patience:
    """Gives a request the timeout for itself, and again for each other one that may be ahead of it.

    A request is given up sooner only when the server has answered nobody for all of its attempts.

    Args:
        timeout: The seconds for one attempt. With None, time is left to the client.
        attempts: How many attempts the client makes for one request.
        timed_out: What the client raises when the last of them has timed out.
    """

    def __init__(self, timeout: float | None, attempts: int, timed_out: type[Exception]) -> None:
        self._timeout, self._attempts, self._timed_out = timeout, attempts, timed_out
        self._in_flight: set[object] = set()
        self._answered_at = float("-inf")

    def __call__(self, send: Callable[[float | None], T]) -> T:
        """Return the reply. ``send`` takes the seconds that each of its attempts may last."""
        ticket, began = object(), time.monotonic()
        self._in_flight.add(ticket)
        try:
            return self._wait(send)
        except self._timed_out:
            if self._answered_at < began:
                raise
            # Later requests overtook this one, and its time did not allow for them. It gets one more round.
            return self._wait(send)
        finally:
            self._in_flight.discard(ticket)

    def _wait(self, send: Callable[[float | None], T]) -> T:
        began, company = time.monotonic(), len(self._in_flight)
        sender = Sender(lambda: send(None if self._timeout is None else self._timeout * company))
        stop_if_cancelled()
        sender.start()
        try:
            while not wait([sender.reply], _POLL).done:
                stop_if_cancelled()
                if company > 1:  # A request that is alone times out by itself.
                    self._stop_if_silent(began)
        finally:
            sender.hang_up()
            sender.join(_GRACE)
        reply = sender.reply.result()
        self._answered_at = time.monotonic()
        return reply

    def _stop_if_silent(self, began: float) -> None:
        if self._timeout is None:
            return
        limit = self._timeout * (self._attempts + 1)
        if time.monotonic() - max(began, self._answered_at) > limit:
            raise TimeoutError(
                f"the server answered no request for {limit:g} s; raise {option('timeout=...')}"
            )
