"""Run the app on a socket until a signal ends it."""

import ipaddress
import signal
import socket

import uvicorn
from starlette.types import ASGIApp


def bind(host: str, port: int) -> socket.socket:
    """Takes the port, so that a mistake shows before a model loads. Connections are refused until `serve`."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        bound = socket.socket(
            family, kind, protocol
        )  # Without the protocol, asyncio leaves Nagle's delay on.
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except OSError as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    return bound


def is_local(bound: socket.socket) -> bool:
    return ipaddress.ip_address(bound.getsockname()[0]).is_loopback


def url_of(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(app: ASGIApp, bound: socket.socket) -> None:
    """Returns after SIGTERM, once the accepted requests are answered."""
    # There is no access log: a client can put any text into a URL.
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, ws="none"))
    # uvicorn raises the signal again when it is done, which would otherwise end us with a failure.
    signal.signal(signal.SIGTERM, server.handle_exit)
    server.run([bound])
