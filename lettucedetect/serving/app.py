"""Put the HTTP app together: its routes, the gate before them, and the metrics around both."""

from fastapi import FastAPI, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from lettucedetect import __version__
from lettucedetect.redaction.redactor import Redactor
from lettucedetect.serving import replies
from lettucedetect.serving.check_routes import add_check_routes
from lettucedetect.serving.detector import AsyncDetector
from lettucedetect.serving.gate import Gate
from lettucedetect.serving.metrics import Metrics
from lettucedetect.serving.redaction_routes import add_redact_route, add_restore_route

MAX_PASSAGES = 1000


def make_app(
    guard: AsyncDetector,
    redactor: Redactor | None,
    api_key: str | None,
    max_body: int,
    min_confidence: float = 0.0,
    max_passages: int = MAX_PASSAGES,
) -> ASGIApp:
    """Make the app that `lettucedetect serve` runs.

    Args:
        guard: Checks the answers. Its queue's size and its detector's ``max_chars`` hold for every route.
        redactor: Serves ``/v1/redact``, if there is one.
        api_key: The bearer token that every route but ``/health`` needs, if any.
        max_body: The most bytes in a request's body.
        min_confidence: The default for a request that has none.
        max_passages: The most passages, and the most messages, in a request.
    """
    app = FastAPI(title="lettucedetect", version=__version__, redoc_url=None)
    checker, metrics = guard._checker, Metrics()
    replies.handle_errors(app)
    add_check_routes(app, checker, metrics, min_confidence, max_passages)
    add_redact_route(app, redactor, metrics, checker.batcher.max_queue, checker.max_chars)
    add_restore_route(app, checker.max_chars)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the server is up. HEAD works too."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, responses={401: {"description": replies.REFUSALS[401]}})
    async def prometheus() -> Response:
        """The metrics, in Prometheus' text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    schema = app.openapi()
    if api_key:
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}]
        schema["paths"]["/health"]["get"]["security"] = []
    # Each queue has its own bound. This one also counts the requests that are still being read.
    queues = 1 if redactor is None else 2
    places = queues * (checker.batcher.max_queue + checker.batcher.max_running)
    return metrics.around(Gate(app, api_key, max_body, places), schema["paths"])
