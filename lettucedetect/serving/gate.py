"""What a request must pass before its body is held in memory: the key, the size and a free place."""

import asyncio
import hmac
import json
from collections.abc import Mapping

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_BODY_SECONDS = 30  # A client that stops sending must not keep its place.


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """In ASCII, since users' text may hold a lone surrogate, which UTF-8 can't."""
    return Response(json.dumps(content), status, headers, "application/json")


def busy() -> Response:
    return reply({"detail": "the queue is full; try again later"}, 429, {"Retry-After": "1"})


class Gate:
    """At most ``places`` requests with a body are in the app at once. One whose client left is dropped."""

    def __init__(self, app: ASGIApp, api_key: str | None, max_body: int, places: int) -> None:
        self._app, self._key, self._max_body, self._free = app, api_key, max_body, places

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope):
            return await refusal(scope, receive, send)
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        self._free -= 1
        try:
            if isinstance(body := await self._body(receive), Response):
                await body(scope, receive, send)
            else:
                await self._while_connected(scope, body, receive, send)
        finally:
            self._free += 1
        return None

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if self._key and scope["path"] != "/health":
            is_right = hmac.compare_digest(token.strip().encode("latin-1"), self._key.encode())
            if not (is_right and scheme.lower() == "bearer"):
                detail = "this server needs its key, as the header Authorization: Bearer KEY"
                return reply({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > self._max_body:
            return self._too_large()
        return busy() if scope["method"] == "POST" and not self._free else None

    def _too_large(self) -> Response:
        return reply({"detail": f"the body has more than {self._max_body:,} bytes"}, 413)

    async def _body(self, receive: Receive) -> bytes | Response:
        """A chunked body tells its size only as it comes."""
        body, message = bytearray(), {"type": "http.request", "more_body": True}
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while message.get("more_body"):
                    message = dict(part := await receive())
                    body += part.get("body", b"")
                    if len(body) > self._max_body:
                        return self._too_large()
        except TimeoutError:
            return reply({"detail": f"the body took more than {_BODY_SECONDS} seconds to arrive"}, 408)
        return bytes(body)

    async def _while_connected(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        work, gone = asyncio.ensure_future(self._app(scope, replay, send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                work.result()
        finally:
            work.cancel()
            gone.cancel()
