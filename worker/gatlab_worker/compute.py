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

from gatcore.aggregate import final_rows
from gatcore.backends import load_backend
from gatcore.errors import InputError
from gatcore.execute import check_device, provenance, run_trials
from gatcore.plan import Plan
from gatcore.records import Kept, TrialRecord
from gatcore.runtime import Progress, Runtime
from gatlab_store.claims import Claim
from gatlab_store.database import Database
from gatlab_store.datasets import load_dataset
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.logs import configure_logging, hide_passwords
from gatlab_store.results import pack_records, trial_records
from gatlab_worker.messages import Failed, Outcome, Progressed, Ready, Setup, SummaryDone, TrialsDone

log = logging.getLogger("gatlab_worker.compute")

_PROGRESS_SECONDS = 0.2
T = TypeVar("T")


def main() -> None:
    _tie_to_worker()
    worker = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        setup: Setup = worker.recv()
        configure_logging(setup.settings)
        started = _start(setup)
        worker.send(started)
        if isinstance(started, Failed):
            return
        log.info("compute process ready", extra={"pid": os.getpid()})
        database = Database(setup.settings)
        while True:
            worker.send(_run(worker.recv(), setup, database, _throttled(worker)))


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
        load_backend(runtime)  # Imports its libraries now, before a job has to wait for them.
        return Ready(provenance(runtime))
    except Exception as error:
        return Failed(str(error))


def _run(claim: Claim, setup: Setup, database: Database, progress: Progress) -> Outcome:
    try:
        plan = Plan.load(claim.spec)
        if claim.stage == "summary":
            return _patiently(lambda: _summarise(claim, plan, database))
        runtime = Runtime(
            device=setup.device,
            threads=setup.threads,
            load_dataset=lambda name: _patiently(lambda: load_dataset(database, claim.dataset_digests[name])),
        )
        return _run_trials(claim, plan, runtime, progress)
    except Exception as error:
        log.exception("shard raised an exception", extra={"job": claim.job_id, "shard": claim.shard_id})
        return Failed(_describe(error))


def _run_trials(claim: Claim, plan: Plan, runtime: Runtime, progress: Progress) -> TrialsDone:
    records: defaultdict[int, list[TrialRecord]] = defaultdict(list)
    kept: list[Kept] = []
    for output in run_trials(plan, claim.points, claim.trials, runtime, progress):
        records[output.record["point"]].append(output.record)
        kept += output.kept
    return TrialsDone([pack_records(plan, records[point]) for point in claim.points], kept)


def _summarise(claim: Claim, plan: Plan, database: Database) -> SummaryDone:
    by_point = itertools.groupby(trial_records(database, claim.job_id, claim.points), itemgetter("point"))
    return SummaryDone({point: final_rows(plan, point, records) for point, records in by_point})


def _patiently(read: Callable[[], T]) -> T:
    """An outage is not the experiment's fault, so it must not fail the job."""
    while True:
        with suppress(DatabaseUnavailable):
            return read()
        time.sleep(0.5)


def _throttled(worker: Connection) -> Progress:
    due = time.monotonic() + _PROGRESS_SECONDS

    def report(share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _PROGRESS_SECONDS
            worker.send(Progressed(float(share)))

    return report


def _describe(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    kind = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    return hide_passwords(f"{kind}: {error}".removesuffix(": "))


if __name__ == "__main__":
    main()
