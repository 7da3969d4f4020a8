"""The routes that redact a text and restore it. The client holds the vault, so the server keeps no state."""

from collections.abc import Sequence

from fastapi import FastAPI, Response

from lettucedetect import checks
from lettucedetect.outcomes import Outcome
from lettucedetect.redaction.redactor import Redactor
from lettucedetect.redaction.results import Entry, RedactionResult
from lettucedetect.serving import shapes
from lettucedetect.serving.batcher import Batcher, engine_limits
from lettucedetect.serving.metrics import Metrics
from lettucedetect.serving.replies import answer_to, documented, reply, succeeded


def add_redact_route(
    app: FastAPI, redactor: Redactor | None, metrics: Metrics, max_queue: int, max_chars: int
) -> None:
    """Add ``/v1/redact`` to the app.

    Args:
        app: The app.
        redactor: Does the work. Without one, the route says how to get one.
        metrics: Where its queue is counted.
        max_queue: With this many texts waiting, a further one is refused.
        max_chars: The most characters in a text, and in all of a vault's values.
    """
    if redactor is None:

        @app.post("/v1/redact", include_in_schema=False)
        async def missing() -> Response:
            return reply({"detail": "this server was started without --redact-model"}, 404)

        return

    def run(entries: Sequence[Entry]) -> list[Outcome[RedactionResult]]:
        return list(redactor.outcomes(entries))

    limits = engine_limits(redactor.device, redactor.batch_size, redactor.max_batch_tokens)
    batcher = Batcher(run, limits, max_queue)
    metrics.watch("redactor", batcher)

    @app.post("/v1/redact", **documented(shapes.Redacted))
    async def redact(body: shapes.Redact) -> Response:
        """The text with placeholders for its personal data. Offsets count Unicode code points."""
        text = checks.text("the text", body.text, max_chars, "text")
        outcome = await succeeded(batcher.submit(Entry(text), len(text)))

        content = outcome.result.to_dict() if outcome.result else {}
        content.pop("text", None)
        return answer_to(body, content, outcome.notes)
