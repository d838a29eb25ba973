"""A worker: some slots on one device, woken by Celery. It runs alone, or inside the embedded server."""

import logging
import os
import queue
import re
import secrets
import signal
import socket
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Self

from gatcore.experiments.keys import environment
from gatcore.experiments.own_layers import LayerVersion
from gatcore.experiments.plan import Plan
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.logs import configure_logging
from gatlab_store.queue import claims, leases, workers
from gatlab_store.queue.claims import Claim
from gatlab_store.settings import Settings
from gatlab_worker.messages import Setup
from gatlab_worker.offers import Offers
from gatlab_worker.outage import Outage
from gatlab_worker.slot import Slot, WorkerError

__all__ = ["Worker", "WorkerError", "run_worker"]

log = logging.getLogger(__name__)

# Each slot holds its own copy of torch. Further cores become threads.
_MOST_DEFAULT_SLOTS = 8
_HAND_BACK_SECONDS = 2
_WATCH_SECONDS = 0.5
"""How soon an estimate knows of an edit to a layer's file."""


class Worker:
    """Works in the background for the length of a `with` block, and then hands its shards back."""

    def __init__(
        self, database: Database, device: str = "cpu", slots: int | None = None, threads: int | None = None
    ) -> None:
        self._database = database
        self.info = _describe(device, slots, threads)
        self.stopping = threading.Event()
        self.failure: WorkerError | None = None
        self._news = threading.Event()
        """Set to have the worker announced before its next heartbeat."""
        self._claiming = threading.Lock()
        self._idle: queue.LifoQueue[Slot] = queue.LifoQueue()
        self._slots: list[Slot] = []
        self._cleanup = ExitStack()
        self._offers = Offers(database.settings, on_listed=self._news.set)

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.callback(self._stop_slots)
            setup = Setup(self._database.settings, self.info.device, self.info.threads)
            for _ in range(self.info.slots):
                self._slots.append(Slot(self._database, setup, self.stopping))
                self._idle.put(self._slots[-1])
            self._join_service(cleanup)
            self._cleanup = cleanup.pop_all()
        info = self.info
        fields = {"worker": info.id, "device": info.device, "slots": info.slots, "threads": info.threads}
        log.info("worker started", extra=fields)
        return self

    def __exit__(self, *exception: object) -> None:
        self.stopping.set()
        self._news.set()
        self._cleanup.close()
        log.info("worker stopped", extra={"worker": self.info.id})

    def _join_service(self, cleanup: ExitStack) -> None:
        # Alembic and Celery are imported only now, while the compute processes load their own libraries.
        from gatlab_store.schema import check_schema
        from gatlab_worker.broker import Broker, BrokerUnavailable

        settings, device_class = self._database.settings, self.info.device_class
        check_schema(self._database)
        if settings.embedded:
            leases.requeue_all(self._database)
            workers.forget_all(self._database)
        broker = Broker(settings)
        # A worker that cannot compute must not start. Only an embedded CPU is taken on trust.
        if not settings.embedded or device_class == "cuda":
            self._wait_until_ready(self._slots[0])
        else:
            self.info = replace(self.info, environment=environment("cpu", self.info.threads))
        self._announce()

        heartbeat = threading.Thread(target=self._keep_announcing, name="heartbeat", daemon=True)
        heartbeat.start()
        cleanup.callback(heartbeat.join, 1)
        deaf = partial(self._give_up, WorkerError("Celery has stopped, so no wake-up would arrive"))
        cleanup.callback(broker.consume(device_class, self.info.slots, self._drain, on_end=deaf))
        with Outage(BrokerUnavailable):
            broker.top_up({device_class: self.info.slots})

    def _drain(self) -> None:
        """The Celery task: runs shards in one slot until none is left for this class of device."""
        try:
            slot = self._idle.get_nowait()
        except queue.Empty:
            return
        try:
            # The reconciler sends another wake-up when the database is back.
            with suppress(DatabaseUnavailable):
                while self._wait_until_ready(slot):
                    with self._claiming:
                        claim = claims.claim_next(self._database, self._as_it_stands())
                    if claim is None:
                        return
                    slot.run(claim, self._layers_of(claim))
        except WorkerError as error:
            self._give_up(error)
        finally:
            self._idle.put(slot)

    def _as_it_stands(self) -> workers.WorkerInfo:
        """Read before each claim, so that an edit to a layer's file takes effect in the very next job."""
        speeds = {work: speed for slot in self._slots for work, speed in slot.speeds.items()}
        return replace(self.info, offers=self._offers.refresh(), speeds=speeds)

    def _layers_of(self, claim: Claim) -> tuple[LayerVersion, ...]:
        # A shard that may hold a layer either computes one candidate, or only copies.
        if claim.stage == "summary" or claim.stored or not claim.layer_versions:
            return ()
        names = sorted(Plan.load(claim.spec).layer_names(claim.points, claim.candidates))
        return tuple(self._offers.layer(name, claim.layer_versions[name]) for name in names)

    def _give_up(self, error: WorkerError) -> None:
        if not self.stopping.is_set():
            log.error("%s", error, extra={"worker": self.info.id})
            self.failure = error
            self.stopping.set()

    def _wait_until_ready(self, slot: Slot) -> bool:
        ready = slot.wait_until_ready()
        if ready:
            known = {"device_name": slot.provenance["device"], "environment": slot.environment}
            if (info := replace(self.info, warnings=self._warnings(), **known)) != self.info:
                self.info = info
                self._announce()
        return ready

    def _warnings(self) -> tuple[str, ...]:
        return tuple(sorted({warning for slot in self._slots for warning in slot.warnings}))

    def _announce(self) -> None:
        workers.announce(self._database, self._as_it_stands())

    def _keep_announcing(self) -> None:
        outage = Outage(DatabaseUnavailable)
        seconds, offers, due = self._database.settings.lease_seconds / 4, self._offers.refresh(), 0.0
        while not self.stopping.is_set():
            has_news = self._news.wait(min(seconds, _WATCH_SECONDS))
            self._news.clear()
            earlier, offers = offers, self._offers.refresh()
            if has_news or offers != earlier or time.monotonic() >= due:
                due = time.monotonic() + seconds - _WATCH_SECONDS
                with outage:
                    self._announce()
        with outage:
            workers.withdraw(self._database, self.info.id)

    def _stop_slots(self) -> None:
        self.stopping.set()
        for slot in self._slots:
            slot.interrupt()
        deadline = time.monotonic() + _HAND_BACK_SECONDS
        # A slot that is still waiting for the database leaves its shard to expire.
        with suppress(queue.Empty):
            for _ in self._slots:
                self._idle.get(timeout=max(deadline - time.monotonic(), 0)).close()


def run_worker(
    settings: Settings, device: str = "cpu", slots: int | None = None, threads: int | None = None
) -> None:
    """Works until SIGTERM or Ctrl-C. Raises WorkerError or StoreError if it cannot."""
    if settings.embedded:
        raise WorkerError(
            "a separate worker needs GATLAB_DATABASE_URL and GATLAB_BROKER_URL; "
            "without them, `gatlab serve` runs its own"
        )
    configure_logging(settings)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _interrupt)
    worker = Worker(Database(settings), device, slots, threads)
    with suppress(KeyboardInterrupt), worker:
        worker.stopping.wait()
    if worker.failure:
        raise worker.failure
    # Python waits at exit for Celery's threads, and one may be stuck on a frozen database.
    deadline = threading.Timer(0.5, os._exit, [0])
    deadline.daemon = True
    deadline.start()


class _Stop(KeyboardInterrupt):
    """Python exits as if killed once a plain KeyboardInterrupt has left an `exec`, even if it is caught."""


def _interrupt(*_: object) -> None:
    raise _Stop


def _describe(device: str, slots: int | None, threads: int | None) -> workers.WorkerInfo:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise WorkerError(f"the device must be cpu or cuda:N, not {device!r}")
    if device != "cpu" and slots not in (None, 1):
        raise WorkerError("a GPU worker has one slot: start one worker for each GPU")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if slots is None:
        slots = min(max(cores // (threads or 1), 1), _MOST_DEFAULT_SLOTS) if device == "cpu" else 1
    host = socket.gethostname()
    name = f"{host}-{os.getpid()}-{secrets.token_hex(2)}"
    return workers.WorkerInfo(name, host, device, slots, threads or max(cores // slots, 1))
