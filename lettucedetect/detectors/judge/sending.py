"""Send one request from a thread of its own, which another thread can end by hanging up."""

import socket
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class _HungUp(BaseException):
    """Ends a request that nobody waits for. The openai client would retry after an ordinary Exception."""


class Sender(threading.Thread, Generic[T]):
    """Runs ``send``, whose HTTP client must have `watch_request` as a hook.

    Attributes:
        reply: Holds what ``send`` returned or raised.
    """

    def __init__(self, send: Callable[[], T]) -> None:
        super().__init__(name="lettucedetect-judge-request", daemon=True)
        self.reply: Future[T] = Future()
        self._send = send
        self._connection: socket.socket | None = None
        self._has_hung_up = False
        self._connection_lock = threading.Lock()

    def run(self) -> None:
        try:
            self.reply.set_result(self._send())
        except BaseException as error:
            self.reply.set_exception(error)

    def hang_up(self) -> None:
        """Close the connection and allow no retry. This also tells the server to stop working."""
        self._has_hung_up = True
        self._hold(None)

    def before_attempt(self) -> None:
        """Stop here if nobody waits for the reply any more."""
        if self._has_hung_up:
            self._hold(None)
            raise _HungUp

    def trace(self, event: str, details: Mapping[str, Any]) -> None:
        """Follow an attempt through httpcore's trace extension, to learn of its socket."""
        if event.endswith("connect_tcp.complete"):
            # TLS takes over the socket object, but a duplicate can still shut the connection down.
            self._hold(details["return_value"].get_extra_info("socket").dup())
            self.before_attempt()
        elif event.endswith("receive_response_headers.failed"):
            self._hold(None)

    def _hold(self, connection: socket.socket | None) -> None:
        with self._connection_lock:
            earlier, self._connection = self._connection, connection
        if earlier is not None:
            # Closing alone would not wake a thread that is waiting to read.
            with earlier, suppress(OSError):
                earlier.shutdown(socket.SHUT_RDWR)


def watch_request(request: Any) -> None:
    """Let the `Sender` that makes this HTTP request hang up on it. This is a request hook for httpx."""
    sender = threading.current_thread()
    if isinstance(sender, Sender):
        sender.before_attempt()
        request.extensions["trace"] = sender.trace
        request.headers["Connection"] = "close"  # The trace gives the socket of a new connection only.
