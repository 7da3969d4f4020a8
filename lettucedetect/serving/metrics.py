"""Prometheus metrics. Their labels are ours alone, never a client's text."""

import time
from collections.abc import Collection
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lettucedetect.serving.batcher import Batcher

_GONE = 499  # The usual code for a client that left before its reply.


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        own: dict[str, Any] = {"namespace": "lettucedetect", "registry": self.registry}
        self.answers = Counter("answers", "Answers that were checked", ["flagged"], **own)
        self._requests = Counter("requests", "Requests", ["route", "status"], **own)
        self._seconds = Histogram("request_seconds", "Time to a reply", ["route"], **own)
        self._waiting = Gauge("queue_depth", "Requests that wait for a model", ["model"], **own)
        sizes = [2**power for power in range(9)]
        self._rows = Histogram("batch_rows", "Requests that ran together", ["model"], buckets=sizes, **own)

    def watch(self, model: str, batcher: Batcher[Any, Any]) -> None:
        self._waiting.labels(model).set_function(lambda: batcher.waiting)
        batcher.on_batch = self._rows.labels(model).observe

    def around(self, app: ASGIApp, routes: Collection[str]) -> ASGIApp:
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
