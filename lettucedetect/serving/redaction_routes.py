"""The routes that redact a text and restore it. The client holds the vault, so the server keeps no state."""

import asyncio
from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Response

from lettucedetect import checks
from lettucedetect.outcomes import Outcome
from lettucedetect.redaction.redactor import Redactor
from lettucedetect.redaction.results import Entry, RedactionResult
from lettucedetect.redaction.vault import Vault
from lettucedetect.serving import shapes
from lettucedetect.serving.batcher import Batcher, engine_limits
from lettucedetect.serving.metrics import Metrics
from lettucedetect.serving.replies import answer_to, documented, invalid, reply, succeeded

_MOST_NAMED = 20  # Of the placeholders that a vault never gave.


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
        vault = None
        if isinstance(body.vault, dict):
            vault = await asyncio.to_thread(_opened, body.vault, max_chars)
        elif body.vault:
            vault = Vault()
        elif body.keep_placeholders:
            raise invalid("keep_placeholders", "keep_placeholders needs a vault")
        entry = Entry(text, vault=vault, keep_placeholders=body.keep_placeholders)
        outcome = await succeeded(batcher.submit(entry, len(text)))

        content = outcome.result.to_dict() if outcome.result else {}
        content.pop("text", None)
        if vault is not None:
            content["vault"] = vault.to_dict()
        return answer_to(body, content, outcome.notes)


def add_restore_route(app: FastAPI, max_chars: int) -> None:
    """Add ``/v1/restore``, which needs no model, to the app.

    Args:
        app: The app.
        max_chars: The most characters in a text, in its restored form, and in all of a vault's values.
    """

    @app.post("/v1/restore", **documented(shapes.Restored))
    def restore(body: shapes.Restore) -> Response:  # FastAPI runs a plain function in a thread.
        """The text with the vault's values in place of their placeholders."""
        text = checks.text("the text", body.text, max_chars, "text")
        vault = _opened(body.vault, max_chars)
        # A long value in many places could fill the memory, so the result is measured before it is made.
        size = len(text) + sum(len(new) - (end - start) for start, end, new in vault.edits(text, warn=False))
        if size > max_chars:
            cause = f"the restored text would have {size:,} characters, more than --max-chars {max_chars:,}"
            raise invalid("text", cause, "too_long")

        notes = []
        if unknown := vault.unknown_in(text):
            notes.append(f"the vault never gave these placeholders: {', '.join(unknown[:_MOST_NAMED])}")
            if body.strict:
                raise invalid("text", notes[0])
        return answer_to(body, {"restored_text": vault.restore(text, warn=False)}, notes)


def _opened(record: dict[str, Any], max_chars: int) -> Vault:
    """The vault that a client sent."""
    values = record.get("values")
    if isinstance(values, dict):
        size = sum(len(value) for value in values.values() if isinstance(value, str))
        if size > max_chars:
            cause = f"the vault's values have {size:,} characters, more than --max-chars {max_chars:,}"
            raise invalid("vault", cause, "too_long")
    try:
        return Vault.from_dict(record)
    except ValueError as error:
        raise invalid("vault", str(error)) from None
