"""What a request must pass before its body is held in memory: the key, the size and a free place."""

import asyncio
import hmac

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lettucedetect.serving.replies import busy, reply

_BODY_SECONDS = 30  # A client that stops sending must not keep its place.


class Gate:
    """Stands before the app, and cancels the work of a request whose client has left.

    Args:
        app: Gets the requests that pass.
        api_key: The bearer token that every route but ``/health`` needs, if any.
        max_body: The most bytes in a body.
        places: The most requests with a body that are in the app at once.
    """

    def __init__(self, app: ASGIApp, api_key: str | None, max_body: int, places: int) -> None:
        self._app = app
        self._key = api_key
        self._max_body = max_body
        self._free = places

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope):
            return await refusal(scope, receive, send)
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        self._free -= 1
        try:
            body = await self._body(receive)
            if isinstance(body, Response):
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
        """Read the body, or give the refusal. A chunked body tells its size only as it comes."""
        body, has_more = bytearray(), True
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while has_more:
                    message = await receive()
                    body += message.get("body", b"")
                    has_more = message.get("more_body", False)
                    if len(body) > self._max_body:
                        return self._too_large()
        except TimeoutError:
            return reply({"detail": f"the body took more than {_BODY_SECONDS} seconds to arrive"}, 408)
        return bytes(body)

    async def _while_connected(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        work = asyncio.ensure_future(self._app(scope, replay, send))
        gone = asyncio.ensure_future(receive())  # After the body, the only message is that the client left.
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                work.result()
        finally:
            work.cancel()
            gone.cancel()
