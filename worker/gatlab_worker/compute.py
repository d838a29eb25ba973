"""The compute process: the only part of the service that loads torch and numba.

A worker starts it as `python -m gatlab_worker.compute SOCKET` and kills it when it is in the way.
It only reads the database; its worker commits.
"""

import fcntl
import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from multiprocessing.connection import Connection
from typing import TypeVar

from gatcore.cost import work_of
from gatcore.experiments.execute import check_device, provenance
from gatcore.experiments.keys import environment
from gatcore.experiments.own_layers import table_of
from gatcore.experiments.plan import Plan
from gatcore.experiments.speed import measure_speed
from gatcore.kernels import load_backend
from gatcore.runtime import Runtime
from gatcore.selfcheck import load_checked
from gatcore.snapshots import Snapshot
from gatlab_store.data.dataset_cache import load_dataset
from gatlab_store.data.results import summarise
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.logs import configure_logging
from gatlab_store.queue.claims import Claim
from gatlab_store.queue.leases import load_checkpoint
from gatlab_worker.checkpoints import ShardCheckpoints
from gatlab_worker.failures import describe
from gatlab_worker.messages import (
    Failed,
    Listed,
    Measured,
    NotStored,
    Outcome,
    Progressed,
    Ready,
    Setup,
    SummaryDone,
)
from gatlab_worker.priority import give_way
from gatlab_worker.process import held_bytes
from gatlab_worker.shard import Shard

log = logging.getLogger("gatlab_worker.compute")

_PROGRESS_SECONDS = 0.2
T = TypeVar("T")
_speed = cache(measure_speed)


def main() -> None:
    _tie_to_worker()
    give_way()
    worker = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        setup: Setup | Snapshot = worker.recv()
        if isinstance(setup, Snapshot):
            worker.send(_list_layers(setup))
            return
        configure_logging(setup.settings)
        started = _start(setup, worker)
        worker.send(started)
        if isinstance(started, Failed):
            return
        log.info("compute process ready", extra={"pid": os.getpid()})
        database = Database(setup.settings)
        while True:
            worker.send(_run(worker.recv(), setup, database, worker))


def _tie_to_worker() -> None:
    # Service managers signal every process of a unit. Only the worker may decide when this one ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform == "linux":
        # The kernel kills us when the worker's end of standard input closes, even if a thread holds the GIL.
        fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(sys.stdin, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)


def _start(setup: Setup, worker: Connection) -> Ready | Failed:
    try:
        runtime = Runtime(device=setup.device, threads=setup.threads)
        check_device(setup.device)
        load_backend(runtime)  # Imports and checks its kernels now, before a job has to wait for them.
        _measure(setup, worker, trains=False)
        return Ready(provenance(runtime), environment(setup.device, setup.threads))
    except Exception as error:
        return Failed(str(error))


def _measure(setup: Setup, worker: Connection, trains: bool) -> None:
    if not setup.layers and work_of(trains) not in setup.measured:
        worker.send(Measured(work_of(trains), _speed(setup.device, trains)))


def _list_layers(file: Snapshot) -> Listed | Failed:
    try:
        return Listed(list(table_of(file)))
    except (Exception, SystemExit) as error:
        return Failed(describe(error, with_traceback=True))


def _run(claim: Claim, setup: Setup, database: Database, worker: Connection) -> Outcome:
    try:
        plan = Plan.load(claim.spec)
        if claim.stage == "summary":
            return _patiently(lambda: SummaryDone(summarise(database, claim.job_id, plan, claim.points)))
        shard = _patiently(lambda: Shard(database, claim, plan, environment(setup.device, setup.threads)))
        if shard.lacks_what_was_expected:
            return NotStored()
        trains = plan.trains and shard.has_gaps
        if trains:
            _load_training(setup.device)
            _measure(setup, worker, trains=True)
        reporter = _Reporter(worker)
        runtime = Runtime(
            device=setup.device,
            threads=setup.threads,
            load_dataset=lambda name: _patiently(lambda: load_dataset(database, claim.dataset_digests[name])),
            load_layer=lambda name: next(it for it in setup.layers if it.name == name).load(),
            run_ended=reporter.run_ended,
        )
        if trains:
            runtime = replace(runtime, checkpoints=_checkpoints(claim, shard, runtime, database, worker))
        return shard.run(runtime, reporter.progress)
    except (Exception, SystemExit) as error:
        log.exception("shard raised an exception", extra={"job": claim.job_id, "shard": claim.shard_id})
        return Failed(describe(error, with_traceback=bool(setup.layers)))


def _load_training(device: str) -> None:
    """Importing torch and checking its kernels must not count against a trial's time or memory."""
    from gatcore.kernels.operator import BLOCK_END, FUSED

    load_checked(FUSED[device.partition(":")[0]], device)
    if device == "cpu":
        load_checked(BLOCK_END, device)


def _checkpoints(
    claim: Claim, shard: Shard, runtime: Runtime, database: Database, worker: Connection
) -> ShardCheckpoints:
    def read(key: str) -> bytes | None:
        data = _patiently(lambda: load_checkpoint(database, claim, key)) if claim.attempt > 1 else None
        if data:
            log.info(
                "training resumes from a checkpoint", extra={"job": claim.job_id, "shard": claim.shard_id}
            )
        return data

    key = shard.keys(environment(runtime.device, runtime.threads))[claim.points.start][0]
    return ShardCheckpoints(key, database.settings.checkpoint_seconds, read, worker.send)


def _patiently(read: Callable[[], T]) -> T:
    """An outage is not the experiment's fault, so it must not fail the job."""
    while True:
        with suppress(DatabaseUnavailable):
            return read()
        time.sleep(0.5)


class _Reporter:
    """Tells the worker what it needs to show progress, and to hold a trial to its limits."""

    def __init__(self, worker: Connection) -> None:
        self._worker = worker
        self._idle_bytes = held_bytes(os.getpid())
        self._share = self._due = 0.0
        self.run_ended()

    def run_ended(self) -> None:
        self._run_started = time.monotonic()
        self.progress(self._share)

    def progress(self, share: float) -> None:
        self._share = share
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _PROGRESS_SECONDS
            self._worker.send(Progressed(float(share), self._run_started, self._idle_bytes))


if __name__ == "__main__":
    main()
