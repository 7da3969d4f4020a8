"""The HTTP routes: 0.2.3's two, and ours."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import torch
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from lettucedetect import __version__, checks, inputs
from lettucedetect.detectors import base
from lettucedetect.detectors.llm_client import NowhereToSend
from lettucedetect.outcomes import Outcome
from lettucedetect.redaction.redactor import Redactor
from lettucedetect.schema import InputError, Json
from lettucedetect.serving import shapes
from lettucedetect.serving.batcher import Batcher, Limits
from lettucedetect.serving.detector import AsyncDetector
from lettucedetect.serving.gate import Gate, busy, reply
from lettucedetect.serving.metrics import Metrics

T = TypeVar("T")

_REFUSALS = {
    400: "The body is not text",
    401: "The key is missing or wrong",
    408: "The body came too slowly",
    413: "The body is over the limit",
    429: "The queue is full",
    500: "The model failed on this request",
}
_FIELDS = {
    "passage": "contexts",
    "context": "contexts",
    "question": "question",
    "answer": "answer",
    "text": "text",
}
_log = logging.getLogger("lettucedetect.serve")


def make_app(
    guard: AsyncDetector,
    redactor: Redactor | None,
    api_key: str | None,
    max_body: int,
    min_confidence: float = 0.0,
) -> ASGIApp:
    app, metrics = FastAPI(title="lettucedetect", version=__version__, redoc_url=None), Metrics()
    app.add_exception_handler(RequestValidationError, _name_the_fields)
    app.add_exception_handler(asyncio.QueueFull, _busy)
    _add_checks(app, guard, min_confidence, metrics)
    _add_redaction(app, redactor, guard._batcher.max_queue, metrics)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, responses={401: {"description": _REFUSALS[401]}})
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    if api_key:
        app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        app.openapi()["security"] = [{"key": []}]
        app.openapi()["paths"]["/health"]["get"]["security"] = []
    # Each queue has its own bound. This one also counts the requests that are still being read.
    places = (guard._batcher.max_queue + guard._batcher.max_running) * (1 + bool(redactor))
    return metrics.around(Gate(app, api_key, max_body, places), app.openapi()["paths"])


def _add_checks(app: FastAPI, guard: AsyncDetector, min_confidence: float, metrics: Metrics) -> None:
    metrics.watch("detector", guard._batcher)

    async def check(body: shapes.Check, form: str, shown: Callable[[Any], Json]) -> Response:
        try:
            example = inputs.context_example(body.contexts, body.answer, body.question, guard._max_chars)
        except ValueError as error:
            raise _invalid(error) from None
        outcome = await _succeeded(guard._outcome(example, base.Request(form, min_confidence, strict=True)))
        found = outcome.result or []
        is_flagged = any(token["pred"] for token in found) if form == "tokens" else bool(found)
        metrics.answers.labels(str(is_flagged).lower()).inc()
        warnings = {"warnings": outcome.notes} if outcome.notes else {}
        predictions = found if outcome.sentences is None else outcome.sentences
        return reply({"predictions": list(map(shown, predictions)), **warnings})

    @app.post("/v1/lettucedetect/token", **_documented(shapes.Tokens))
    async def tokens(body: shapes.Check) -> Response:
        """Each token of the answer, with the probability that the contexts don't support it."""
        return await check(
            body, "tokens", lambda own: {"token": own["token"], "hallucination_score": own["prob"]}
        )

    @app.post("/v1/lettucedetect/spans", **_documented(shapes.Spans))
    async def spans(body: shapes.Check) -> Response:
        """The unsupported spans of the answer."""
        return await check(body, "spans", _scored_span)

    @app.post("/v1/lettucedetect/sentences", **_documented(shapes.Sentences))
    async def sentences(body: shapes.Check) -> Response:
        """A verdict on each sentence, with the source text closest to it."""
        return await check(body, "sentences", dict)


def _add_redaction(app: FastAPI, redactor: Redactor | None, max_queue: int, metrics: Metrics) -> None:
    if redactor is None:

        @app.post("/v1/redact", include_in_schema=False)
        async def missing() -> Response:
            return reply({"detail": "this server was started without --redact-model"}, 404)

        return
    limits = Limits(redactor.batch_size or 1, 4 * redactor.max_batch_tokens)
    batcher = Batcher[str, Outcome[Any]](lambda texts: list(redactor._outcomes(texts)), limits, max_queue)
    metrics.watch("redactor", batcher)

    @app.post("/v1/redact", **_documented(shapes.Redacted))
    async def redact(body: shapes.Text) -> Response:
        """The text with placeholders for its personal data."""
        try:
            text = checks.text("the text", body.text, checks.MAX_CHARS)
        except ValueError as error:
            raise _invalid(error) from None
        result: Any = (await _succeeded(batcher.submit(text, len(text)))).result
        return reply({name: value for name, value in result.to_dict().items() if name != "text"})


def _documented(shape: type) -> Json:
    refusals = {code: {"model": shapes.Refusal, "description": text} for code, text in _REFUSALS.items()}
    return {"response_model": shape, "responses": refusals}


def _scored_span(span: Json) -> Json:
    """A judge's span may have no confidence."""
    rest = {name: value for name, value in span.items() if name != "confidence"}
    return {**rest, "hallucination_score": span.get("confidence", 1.0)}


async def _succeeded(pending: Awaitable[Outcome[T]]) -> Outcome[T]:
    """A cause can quote the text, so it goes to the client who sent that, and never to the log."""
    try:
        outcome = await pending
    except InputError as error:
        raise _invalid(error) from None
    except asyncio.QueueFull:
        raise
    except Exception as error:
        is_ours = isinstance(
            error, NowhereToSend | torch.OutOfMemoryError
        )  # These are known to quote no text.
        cause = str(error) if is_ours else f"the model failed with {type(error).__name__}"
        _log.error("%s", cause)
        raise HTTPException(500, cause) from None
    if outcome.error:
        _log.error("a request could not be checked; its client was told why")
        raise HTTPException(500, checks.encodable(outcome.error))
    return outcome


def _invalid(error: ValueError) -> RequestValidationError:
    cause = str(error).removeprefix("row 0: ")
    fields = [_FIELDS[word] for word in re.findall(r"\w+", cause) if word in _FIELDS]
    return RequestValidationError([{"loc": ["body", *fields[:1]], "msg": cause, "type": "too_long"}])


async def _name_the_fields(request: Request, error: Any) -> Response:
    """FastAPI's own reply repeats the input, which can be megabytes of a user's text."""
    found = [{name: own[name] for name in ("loc", "msg", "type")} for own in error.errors()[:20]]
    if "json" not in request.headers.get("content-type", ""):
        found[0]["msg"] += "; send JSON, with the header Content-Type: application/json"
    return reply({"detail": found}, 422)


async def _busy(request: Request, error: Exception) -> Response:
    return busy()
