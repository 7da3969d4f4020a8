"""The routes that check an answer: the two of lettucedetect 0.2.3, and one for sentences."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Response

from lettucedetect import inputs
from lettucedetect.detectors.request import Request
from lettucedetect.inputs import Context, Example
from lettucedetect.schema import Span, Token
from lettucedetect.serving import shapes
from lettucedetect.serving.checker import Checker
from lettucedetect.serving.metrics import Metrics
from lettucedetect.serving.replies import answer_to, documented, invalid, succeeded


def add_check_routes(
    app: FastAPI, checker: Checker, metrics: Metrics, min_confidence: float, max_passages: int
) -> None:
    """Add the routes to the app.

    Args:
        app: The app.
        checker: The detector's queue.
        metrics: Where the queue and the verdicts are counted.
        min_confidence: The default for a request that has none.
        max_passages: The most passages, and the most messages, in a request.
    """
    metrics.watch("detector", checker.batcher)

    async def check(body: shapes.Check, output_format: str, show: Callable[[Any], object]) -> Response:
        example = await asyncio.to_thread(_example, body, checker.max_chars, max_passages)
        confidence = min_confidence if body.min_confidence is None else body.min_confidence
        request = Request(output_format, confidence, strict=True, threshold=body.threshold)
        outcome = await succeeded(checker.outcome(example, request))

        result = outcome.result or []
        is_flagged = any(token["pred"] for token in result) if output_format == "tokens" else bool(result)
        metrics.answers.labels(str(is_flagged).lower()).inc()
        notes = list(outcome.notes)
        if not example.answer.strip():
            notes.append("the answer is empty, so there was nothing to check")
        predictions = [show(prediction) for prediction in outcome.as_requested() or []]
        return answer_to(body, {"predictions": predictions}, notes)

    @app.post("/v1/lettucedetect/token", **documented(shapes.Tokens))
    async def tokens(body: shapes.Check) -> Response:
        """Each token of the answer, with the probability that the contexts don't support it."""
        return await check(body, "tokens", _scored_token)

    @app.post("/v1/lettucedetect/spans", **documented(shapes.Spans))
    async def spans(body: shapes.Check) -> Response:
        """The unsupported spans of the answer. Offsets count Unicode code points."""
        return await check(body, "spans", _scored_span)

    @app.post("/v1/lettucedetect/sentences", **documented(shapes.Sentences))
    async def sentences(body: shapes.Check) -> Response:
        """A verdict on each sentence, with the closest source text. Offsets count Unicode code points."""
        return await check(body, "sentences", dict)


def _example(body: shapes.Check, max_chars: int, max_passages: int) -> Example:
    """Read the body's sources and answer. Its lists are counted before any of their items is read."""
    for field, items in ("contexts", body.contexts), ("question", body.question), ("messages", body.messages):
        if isinstance(items, list):
            _refuse_too_many(field, len(items), max_passages)

    if body.messages is not None:
        if body.question is not None:
            raise invalid("question", "give either question or messages, not both")
        example = inputs.conversation_example(body.messages, body.contexts, body.answer, max_chars)
    elif body.contexts is None and not isinstance(body.question, list):
        raise invalid("contexts", "give contexts, or a conversation as messages", "missing")
    elif body.answer is None:
        raise invalid("answer", "give an answer, or messages that end with one", "missing")
    else:
        example = inputs.context_example(body.contexts, body.answer, body.question, max_chars)

    if isinstance(example.source, Context):  # One message can hold many tools' results.
        _refuse_too_many(
            "messages" if body.messages else "contexts", len(example.source.passages), max_passages
        )
    return example


def _refuse_too_many(field: str, count: int, max_passages: int) -> None:
    if count > max_passages:
        cause = f"there are {count:,} passages or messages, more than --max-passages {max_passages:,}"
        raise invalid(field, cause, "too_long")


def _scored_token(token: Token) -> dict[str, object]:
    return {"token": token["token"], "hallucination_score": token["prob"]}


def _scored_span(span: Span) -> dict[str, object]:
    """A judge's span may have no confidence, and then scores 1."""
    rest = {name: value for name, value in span.items() if name != "confidence"}
    return {**rest, "hallucination_score": span.get("confidence", 1.0)}
