"""The compute process: the only part of the service that loads torch and numba.

A worker starts it as `python -m gatlab_worker.compute SOCKET` and kills it when it is in the way.
It only reads the database; its worker commits.
"""

import fcntl
import itertools
import logging
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from gatcore.experiments.aggregate import final_rows
from gatcore.experiments.execute import check_device, content_keys, inputs, provenance
from gatcore.experiments.own_layers import table_of
from gatcore.experiments.plan import Plan
from gatcore.experiments.trials import run_candidates
from gatcore.kernels import load_backend
from gatcore.results.records import TrialRuns
from gatcore.runtime import Progress, Runtime
from gatcore.selfcheck import load_checked
from gatcore.snapshots import Snapshot
from gatlab_store.data.batches import trial_records
from gatlab_store.data.datasets import load_dataset
from gatlab_store.data.results import pack_trials
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.logs import configure_logging
from gatlab_store.queue.claims import Claim
from gatlab_worker.failures import describe
from gatlab_worker.messages import Failed, Listed, Outcome, Progressed, Ready, Setup, SummaryDone, TrialsDone
from gatlab_worker.process import held_bytes

log = logging.getLogger("gatlab_worker.compute")

_PROGRESS_SECONDS = 0.2
T = TypeVar("T")


def main() -> None:
    _tie_to_worker()
    worker = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        setup: Setup | Snapshot = worker.recv()
        if isinstance(setup, Snapshot):
            worker.send(_list_layers(setup))
            return
        configure_logging(setup.settings)
        started = _start(setup)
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
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text(
                "1000"
            )  # If memory runs out, take this process first.


def _start(setup: Setup) -> Ready | Failed:
    try:
        runtime = Runtime(device=setup.device, threads=setup.threads)
        check_device(setup.device)
        load_backend(runtime)  # Imports and checks its kernels now, before a job has to wait for them.
        return Ready(provenance(runtime))
    except Exception as error:
        return Failed(str(error))


def _list_layers(file: Snapshot) -> Listed | Failed:
    try:
        return Listed(list(table_of(file)))
    except (Exception, SystemExit) as error:
        return Failed(describe(error, with_traceback=True))


def _run(claim: Claim, setup: Setup, database: Database, worker: Connection) -> Outcome:
    try:
        plan = Plan.load(claim.spec)
        if claim.stage == "summary":
            return _patiently(lambda: _summarise(claim, plan, database))
        if plan.trains:
            _load_training(setup.device)
        reporter = _Reporter(worker)
        runtime = Runtime(
            device=setup.device,
            threads=setup.threads,
            load_dataset=lambda name: _patiently(lambda: load_dataset(database, claim.dataset_digests[name])),
            load_layer=lambda name: next(it for it in setup.layers if it.name == name).load(),
            run_ended=reporter.run_ended,
        )
        return run_shard(claim, plan, runtime, reporter.progress)
    except (Exception, SystemExit) as error:
        log.exception("shard raised an exception", extra={"job": claim.job_id, "shard": claim.shard_id})
        return Failed(describe(error, with_traceback=bool(setup.layers)))


def _load_training(device: str) -> None:
    """Importing torch and checking its kernels must not count against a trial's time or memory."""
    from gatcore.kernels.operator import FUSED

    load_checked(FUSED[device.partition(":")[0]], device)


def run_shard(claim: Claim, plan: Plan, runtime: Runtime, progress: Progress) -> TrialsDone:
    chosen = claim.candidates or range(len(plan.entries))
    by_point: defaultdict[int, list[TrialRuns]] = defaultdict(list)
    for trial in run_candidates(plan, claim.points, claim.trials, chosen, runtime, progress):
        by_point[trial.shared["point"]].append(trial)
    layers = {name: claim.layer_versions[name] for name in plan.layer_names(claim.points, chosen)}
    ran_on = provenance(runtime) | inputs(plan, claim.dataset_digests, layers)
    packed = [
        pack_trials(plan, chosen, trials, content_keys(plan, point, chosen, ran_on))
        for point, trials in by_point.items()
    ]
    return TrialsDone(packed, ran_on)


def _summarise(claim: Claim, plan: Plan, database: Database) -> SummaryDone:
    by_point = itertools.groupby(trial_records(database, claim.job_id, claim.points), itemgetter("point"))
    return SummaryDone({point: final_rows(plan, point, records) for point, records in by_point})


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
