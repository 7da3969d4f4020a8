"""Run the app on a socket until a signal ends it."""

import asyncio
import ipaddress
import signal
import socket
import sys

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_SECONDS = 10


def bind(host: str, port: int) -> socket.socket:
    """Take the port, so that a mistake shows before a model loads. Connections are refused until `listen`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # Without the protocol, asyncio leaves Nagle's delay on.
        bound = socket.socket(family, kind, protocol)
        try:
            _bind_alone(bound, address)
        except OSError:
            bound.close()
            raise
    except OSError as error:
        raise _cannot_listen(host, port, error) from None
    return bound


def listen(bound: socket.socket) -> None:
    """Start to accept connections on a socket from `bind`."""
    if sys.platform != "win32":  # Connections inherit it, so that they do not block the next start.
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        bound.listen()
    except OSError as error:
        host, port = bound.getsockname()[:2]
        raise _cannot_listen(host, port, error) from None


def _bind_alone(bound: socket.socket, address: tuple[object, ...]) -> None:
    """SO_REUSEADDR would let a second server bind too: on Windows always, and on Linux until we listen."""
    if sys.platform == "win32":
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        bound.bind(address)
        return
    try:
        bound.bind(address)
    except OSError:  # An earlier server's closed connections may be all that holds the port.
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)


def _cannot_listen(host: str, port: int, error: OSError) -> OSError:
    return OSError(f"cannot listen on {host}, port {port}: {error.strerror}")


def is_local(bound: socket.socket) -> bool:
    """Whether only this machine can reach the socket."""
    return ipaddress.ip_address(bound.getsockname()[0]).is_loopback


def url_of(bound: socket.socket) -> str:
    """The URL at which the socket is served."""
    host, port = bound.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: ASGIApp, bound: socket.socket) -> None:
    """Serve until SIGTERM, and return once the accepted requests are answered."""
    # There is no access log, since a client can put any text into a URL.
    config = uvicorn.Config(app, http=_TimedHeaders, ws="none", log_level="warning", access_log=False)
    server = uvicorn.Server(config)
    # uvicorn raises the signal again when it is done, which would otherwise end us with a failure.
    signal.signal(signal.SIGTERM, server.handle_exit)
    server.run([bound])


class _TimedHeaders(H11Protocol):
    """Closes a connection whose next request is slow to send its headers. uvicorn has no such limit."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_a_request()

    def on_response_complete(self) -> None:
        self._expect_a_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._deadline is not None:
            self._deadline.cancel()

    def _expect_a_request(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(HEADER_SECONDS, self._close_if_still, self.cycle)

    def _close_if_still(self, last_request: object) -> None:
        """uvicorn starts a new cycle when a request's headers are complete."""
        if self.cycle is last_request:
            self.transport.close()
