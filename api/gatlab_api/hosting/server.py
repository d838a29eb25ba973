"""Running the API, with the reconciler and, in embedded mode, a worker."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing
from typing import Any

import uvicorn

from gatlab_api.app import create_app
from gatlab_api.hosting.local import StartError, hold_home
from gatlab_api.service import Service
from gatlab_store.logs import configure_logging
from gatlab_store.schema import prepare_schema
from gatlab_store.settings import Settings
from gatlab_worker.worker import Worker

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2
"""How long requests may go on after a signal. With the worker's own stop, it fits in 5 s."""
_LAST_WORDS_SECONDS = 0.5
_TICKS_PER_SECOND = 10
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def serve(
    settings: Settings,
    host: str,
    port: int,
    *,
    device: str = "cpu",
    slots: int | None = None,
    threads: int | None = None,
    temporary: bool = False,
) -> None:
    """Serves until SIGINT or SIGTERM, after which the process must end. Port 0 is any free one."""
    configure_logging(settings)
    with ExitStack() as stack:
        home = stack.enter_context(hold_home(settings.home)) if settings.embedded else None
        listener = stack.enter_context(_listen(host, port))
        url = _local_url(listener)
        app = create_app(settings, listener.getsockname()[0])
        service: Service = app.state.service
        stack.enter_context(closing(service.database))
        prepare_schema(service.database)

        config = uvicorn.Config(
            app,
            lifespan="off",
            http="h11",  # The other parsers take headers of any size.
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        worker = Worker(service.database, device, slots, threads) if settings.embedded else None
        server = _Server(config, service, worker)
        for stop in (signal.SIGINT, signal.SIGTERM):
            # uvicorn raises the signal again as it returns, which would end us before shards are handed back.
            signal.signal(stop, server.handle_exit)
        if worker:
            stack.enter_context(worker)
        stack.enter_context(service.reconciler)
        if home:
            home.announce(url, temporary=temporary)
            stack.callback(home.withdraw)
        _log_start(service, url)
        gc.freeze()  # Or each full collection would walk all the libraries, while every request waits.
        # `asyncio.run` would wait for the threads of abandoned requests before the worker could stop.
        asyncio.new_event_loop().run_until_complete(server.serve([listener]))
    failure = worker.failure if worker else None
    _exit_soon(1 if failure else 0)
    if failure:
        raise failure


def _exit_soon(status: int) -> None:
    """Python waits for every thread as it exits, and one may be in a long import or a frozen database."""
    timer = threading.Timer(_LAST_WORDS_SECONDS, os._exit, [status])
    timer.daemon = True
    timer.start()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service, worker: Worker | None) -> None:
        super().__init__(config)
        self._service = service
        self._worker = worker
        self._idle_since: dict[tuple[Any, Any], float] = {}

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_SECOND == 0:
            self._close_stalled()
        # No other worker can join an embedded service, so without its own it would queue jobs for ever.
        return await super().on_tick(counter) or bool(self._worker and self._worker.failure)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.watcher.close()
        await super().shutdown(sockets)

    def _close_stalled(self) -> None:
        """uvicorn waits for ever for the rest of a request's headers. The guard sees to slow bodies."""
        now, connections = time.monotonic(), list[Any](self.server_state.connections)
        idle = [(it, it.cycle) for it in connections if it.cycle is None or it.cycle.response_complete]
        self._idle_since = {key: self._idle_since.get(key, now) for key in idle}
        for (connection, _), since in self._idle_since.items():
            if now - since > self._service.settings.request_timeout_seconds:
                connection.transport.close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise StartError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # asyncio sets this only on sockets that it made. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = _LOOPBACK_OF.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _log_start(service: Service, url: str) -> None:
    settings = service.settings
    storage = {"home": settings.home} if settings.embedded else {}
    log.info("serving", extra={"url": url, "tokens": "on" if service.needs_tokens else "off"} | storage)
    if not (service.needs_tokens or service.on_loopback):
        log.warning("GATLAB_AUTH is off: anyone who can reach this port may run, cancel and delete jobs")
