"""Prometheus metrics, and a log line for each request."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPMethod
from typing import TypeVar

import anyio.to_thread
from fastapi.concurrency import run_in_threadpool
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gatlab_api.service import Service
from gatlab_store import disk, queries
from gatlab_store.errors import DatabaseUnavailable

log = logging.getLogger("gatlab_api.requests")


_PROBE_SECONDS = 4.5
T = TypeVar("T")


async def components(service: Service) -> dict[str, bool]:
    """Whether each thing that the API depends on is in order. The disk is known only through the database."""
    is_full, broker = await asyncio.gather(
        _probe(partial(disk.is_full, service.database)), _probe(service.reconciler.broker_is_up)
    )
    return {"database": is_full is not None, "broker": bool(broker), "disk": not is_full}


async def _probe(question: Callable[[], T]) -> T | None:
    with anyio.move_on_after(_PROBE_SECONDS), suppress(DatabaseUnavailable):
        # With a limiter of its own, a probe does not queue behind other requests.
        return await anyio.to_thread.run_sync(
            question, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )
    return None


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = CollectorRegistry()
        labels = ["method", "route"]
        self.requests = Counter(
            "gatlab_http_requests", "Requests answered.", [*labels, "status"], registry=self._registry
        )
        self.seconds = Histogram(
            "gatlab_http_request_seconds", "Time to answer, waits included.", labels, registry=self._registry
        )
        ProcessCollector(registry=self._registry)

    async def scrape(self) -> bytes:
        up = await components(self._service)
        backlog = await run_in_threadpool(queries.backlog, self._service.database) if up["database"] else None
        return generate_latest(self._registry) + generate_latest(_Deployment(up, backlog))


@dataclass
class _Deployment(Collector):
    """Read from the database at each scrape, so any API process speaks for the whole deployment."""

    up: Mapping[str, bool]
    backlog: queries.Backlog | None

    def collect(self) -> Iterator[Metric]:
        yield _gauges("gatlab_up", "Whether the component is in order.", "component", self.up)
        if (backlog := self.backlog) is None:
            return
        yield _gauges("gatlab_jobs", "Stored jobs.", "status", backlog.jobs)
        yield _gauges("gatlab_worker_slots", "Slots of live workers.", "device", backlog.slots)
        yield GaugeMetricFamily("gatlab_running_shards", "Shards being computed.", backlog.running_shards)
        yield GaugeMetricFamily(
            "gatlab_trials_left", "Trials that unfinished jobs lack.", backlog.trials_left
        )
        yield GaugeMetricFamily(
            "gatlab_oldest_queued_seconds", "The longest wait of a queued job.", backlog.oldest_queued_seconds
        )


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class Observer:
    """Counts, times and logs every request."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status, began = 500, time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            if scope["type"] == "http":
                self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Only the server's own words become labels, or callers could create any number of series.
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(method, route, status).inc()
        self._metrics.seconds.labels(method, route).observe(seconds)
        # Polls would drown everything else.
        level = logging.DEBUG if method == "GET" and status < 400 else logging.INFO
        fields = {"method": method, "path": scope["path"], "status": status, "ms": round(1000 * seconds, 1)}
        if job_id := scope.get("path_params", {}).get("job_id"):
            fields["job"] = job_id
        log.log(level, "request", extra=fields)
