"""How results, warnings and errors become HTTP replies. No log gets a client's text."""

import asyncio
import difflib
import json
import logging
from collections.abc import Awaitable, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

import torch
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError

from lettucedetect import checks
from lettucedetect.detectors.llm_client import NowhereToSend
from lettucedetect.outcomes import Outcome
from lettucedetect.schema import BadInput
from lettucedetect.serving import shapes

T = TypeVar("T")

REFUSALS = {
    400: "The body is not text",
    401: "The key is missing or wrong",
    408: "The body came too slowly",
    413: "The body is over the limit",
    429: "The queue is full",
    500: "The model failed on this request",
}
_MOST_NAMED = 20  # Of a request's bad or unknown fields.
_LONGEST_NAME = 40

_log = logging.getLogger("lettucedetect.serve")


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Write JSON in ASCII, since users' text may hold a lone surrogate, which UTF-8 cannot."""
    return Response(json.dumps(content), status, headers, "application/json")


def busy() -> Response:
    """The reply to a request that finds the queue full."""
    return reply({"detail": "the queue is full; try again later"}, 429, {"Retry-After": "1"})


def answer_to(body: shapes.Body, content: dict[str, Any], notes: Sequence[str] = ()) -> Response:
    """A route's result, with ``warnings`` if there are notes or the body has unknown fields."""
    warnings = list(notes)
    for name in islice(body.model_extra or (), _MOST_NAMED):
        warning = f"the field {name[:_LONGEST_NAME]!r} is unknown, and was ignored"
        if near := difflib.get_close_matches(name[:_LONGEST_NAME], type(body).model_fields, 1):
            warning += f"; the nearest known one is {near[0]!r}"
        warnings.append(warning)
    return reply({**content, "warnings": warnings} if warnings else content)


def documented(shape: type) -> dict[str, Any]:
    """The arguments that describe a route's replies on the OpenAPI page."""
    refusals = {code: {"model": shapes.Refusal, "description": text} for code, text in REFUSALS.items()}
    return {"response_model": shape, "responses": refusals}


async def succeeded(pending: Awaitable[Outcome[T]]) -> Outcome[T]:
    """Wait for an outcome, and turn a failure into a 500. A cause can quote text, so it is never logged."""
    try:
        outcome = await pending
    except (BadInput, asyncio.QueueFull):
        raise
    except Exception as error:
        quotes_no_text = isinstance(error, NowhereToSend | torch.OutOfMemoryError)
        cause = str(error) if quotes_no_text else f"the model failed with {type(error).__name__}"
        _log.error("%s", cause)
        raise HTTPException(500, cause) from None
    if outcome.error:
        _log.error("a request could not be checked; its client was told why")
        raise HTTPException(500, checks.encodable(outcome.error))
    return outcome


def invalid(field: str | None, cause: str, kind: str = "value_error") -> RequestValidationError:
    """The error that gives a 422 about one field of the body, in FastAPI's own form."""
    location = ["body"] if field is None else ["body", field]
    return RequestValidationError([{"loc": location, "msg": cause, "type": kind}])


def handle_errors(app: FastAPI) -> None:
    """Give each type of error that a route can raise its status."""

    @app.exception_handler(RequestValidationError)
    async def bad_body(request: Request, error: RequestValidationError) -> Response:
        # FastAPI's own reply repeats the input, which can be megabytes of a user's text.
        faults = [
            {key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()[:_MOST_NAMED]
        ]
        if "json" not in request.headers.get("content-type", ""):
            faults[0]["msg"] += "; send JSON, with the header Content-Type: application/json"
        return reply({"detail": faults}, 422)

    @app.exception_handler(BadInput)
    async def bad_input(request: Request, error: BadInput) -> Response:
        field = "contexts" if error.field == "context" else error.field
        kind = "type_error" if isinstance(error, TypeError) else "too_long"
        return await bad_body(request, invalid(field, error.cause, kind))

    @app.exception_handler(asyncio.QueueFull)
    async def full_queue(request: Request, error: asyncio.QueueFull) -> Response:
        return busy()
