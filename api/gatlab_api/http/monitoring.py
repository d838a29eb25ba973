"""Prometheus metrics, and a log line for each request."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from http import HTTPMethod

import anyio.to_thread
from fastapi.concurrency import run_in_threadpool
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gatlab_api.service import Service
from gatlab_store import queries

log = logging.getLogger("gatlab_api.requests")


_PROBE_SECONDS = 5


async def components(service: Service) -> dict[str, bool]:
    """Whether each thing that the API depends on answers in time. A frozen database raises no error."""
    probes: dict[str, Callable[[], bool]] = {
        "database": partial(queries.answers, service.database),
        "broker": service.reconciler.broker_is_up,
    }
    up = dict.fromkeys(probes, False)
    for name, probe in probes.items():
        with anyio.move_on_after(_PROBE_SECONDS):
            # With a limiter of its own, a probe does not queue behind requests that hang on the database.
            limiter = anyio.CapacityLimiter(1)
            up[name] = await anyio.to_thread.run_sync(probe, abandon_on_cancel=True, limiter=limiter)
    return up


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
        yield _gauges("gatlab_up", "Whether the component answers.", "component", self.up)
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
