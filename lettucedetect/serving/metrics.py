"""Prometheus metrics. Their labels are ours alone, never a client's text."""

import time
from collections.abc import Collection
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lettucedetect.serving.batcher import Batcher

_GONE = 499  # The usual code for a client that left before its reply.
_SECONDS = (
    *Histogram.DEFAULT_BUCKETS[:-1],
    20,
    30,
    60,
    120,
    300,
    600,
)  # The defaults end at 10 and infinity.
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


class Metrics:
    """One app's counters.

    Attributes:
        registry: What ``/metrics`` shows.
        answers: Counts the answers that were checked, by whether they were flagged.
    """

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "lettucedetect", "registry": self.registry}
        self.answers = Counter("answers", "Answers that were checked", ["flagged"], **common)
        self._requests = Counter("requests", "Requests", ["route", "status"], **common)
        self._seconds = Histogram("request_seconds", "Time to a reply", ["route"], buckets=_SECONDS, **common)
        self._waiting = Gauge("queue_depth", "Requests that wait for a model", ["model"], **common)
        self._rows = Histogram("batch_rows", "Requests that ran together", ["model"], buckets=_ROWS, **common)

    def watch(self, model: str, batcher: Batcher[Any, Any]) -> None:
        """Report this batcher's queue and batch sizes, with ``model`` as their label."""
        self._waiting.labels(model).set_function(lambda: batcher.waiting)
        batcher.on_batch = self._rows.labels(model).observe

    def around(self, app: ASGIApp, routes: Collection[str]) -> ASGIApp:
        """Count and time the app's requests. A path that is not among ``routes`` is labelled "other"."""

        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            status, start = _GONE, time.perf_counter()

            async def note(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, note)
            finally:
                if scope["type"] == "http":
                    route = scope["path"] if scope["path"] in routes else "other"
                    self._requests.labels(route, status).inc()
                    self._seconds.labels(route).observe(time.perf_counter() - start)

        return measured
