"""A slot runs one shard at a time in its compute process, and keeps the lease while it does."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gatcore.experiments.keys import Environment
from gatcore.experiments.own_layers import LayerVersion
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable, DiskFull, LeaseLost, TooMuchKept
from gatlab_store.queue import leases
from gatlab_store.queue.claims import Claim
from gatlab_worker.messages import (
    Died,
    Failed,
    Measured,
    NotStored,
    Outcome,
    Progressed,
    Ready,
    Saved,
    Setup,
    SummaryDone,
    TrialsDone,
)
from gatlab_worker.outage import Outage
from gatlab_worker.process import ComputeProcess, held_bytes

log = logging.getLogger(__name__)

_MOST_FAILED_STARTS = 5
_MOST_FAILED_COMMITS = 5
_WATCH_SECONDS = 0.05
"""How often a trial's memory is read. A runaway allocation gains a few hundred megabytes in that time."""


class WorkerError(Exception):
    """The worker cannot run. The message says why."""


class Slot:
    """One thread uses it at a time, but any may call `interrupt`."""

    def __init__(self, database: Database, setup: Setup, stopping: threading.Event) -> None:
        self._database = database
        self._setup = setup
        self._stopping = stopping
        # A renewal is also how a slot learns of a cancellation, so it is frequent even with a long lease.
        self._heartbeat = min(0.5, database.settings.lease_seconds / 4)
        self._outage = Outage(DatabaseUnavailable)
        self._process = ComputeProcess(setup)
        self._guest: ComputeProcess | None = None
        """Users' layers run in a process of their own, so they can change nothing for any other model."""
        self._guest_layers: tuple[LayerVersion, ...] = ()
        self._guest_jobs: set[str] = set()
        self.provenance: dict[str, Any] = {}
        self.warnings: frozenset[str] = frozenset()
        """From the self-checks that its compute process has made so far."""
        self.speeds: dict[str, float] = {}
        self.environment: Environment | None = None

    def wait_until_ready(self) -> bool:
        """Waits for a compute process that has loaded its libraries. False if the worker is stopping."""
        failed_starts = 0
        while not self._stopping.is_set():
            if self.provenance and self._process.alive:
                return True
            match self._process.receive(self._heartbeat):
                case Ready(provenance, environment):
                    self.environment = environment
                    self.provenance, self.warnings = provenance, frozenset(provenance["warnings"])
                case Measured(work, speed):
                    self.speeds = self.speeds | {work: speed}
                case Failed(error):
                    raise WorkerError(f"cannot compute on {self._setup.device}: {error}")
                case Died(cause):
                    failed_starts += 1
                    if failed_starts == _MOST_FAILED_STARTS:
                        raise WorkerError(f"cannot start: {cause}")
                    self._replace_process()
        return False

    def run(self, claim: Claim, layers: tuple[LayerVersion, ...] = ()) -> None:
        """`layers` are those that this very shard runs."""
        fields = {"job": claim.job_id, "shard": claim.shard_id, "attempt": claim.attempt}
        log.debug("shard started", extra=fields)
        outcome, process = None, self._guest_for(claim.job_id, layers) if layers else self._process
        discard = self._close_guest if layers else self._replace_process
        try:
            began = time.monotonic()
            outcome = self._supervise(claim, process)
            self._record(claim, outcome, time.monotonic() - began)
            log.debug("shard ended", extra=fields)
        except LeaseLost:
            log.info("shard dropped: its job has ended or its lease ran out", extra=fields)
        finally:
            # It may still be at work on this shard, and after a CUDA fault nothing in it can be trusted.
            if not isinstance(outcome, TrialsDone | NotStored | SummaryDone):
                discard()

    def interrupt(self) -> None:
        for process in filter(None, (self._process, self._guest)):
            process.kill()

    def close(self) -> None:
        self._process.close()
        self._close_guest()

    def _supervise(self, claim: Claim, process: ComputeProcess) -> Outcome:
        process.send(claim)
        started = renewed = time.monotonic()
        latest: Progressed | None = None
        while True:
            match message := process.receive(min(_WATCH_SECONDS, self._heartbeat)):
                case Progressed():
                    latest = message
                case Measured(work, speed):
                    self.speeds = self.speeds | {work: speed}
                case Saved(key, data):
                    with suppress(DatabaseUnavailable):  # The next checkpoint will do as well.
                        leases.save_checkpoint(self._database, claim, key, data)
                case _ if isinstance(message, Outcome):
                    return message
            if excess := self._excess(process, started, latest):
                process.kill()
                return Failed(excess)
            if time.monotonic() >= renewed + self._heartbeat:
                with self._outage:
                    leases.renew(self._database, claim, latest.share if latest else 0)
                renewed = time.monotonic()

    def _excess(self, process: ComputeProcess, started: float, latest: Progressed | None) -> str | None:
        """The limit that has been passed, if any. An estimate can be wrong, and a user's layer has none."""
        limits = self._database.settings
        if time.monotonic() - started > limits.max_shard_seconds:
            return f"a shard ran for more seconds than {limits.describe('max_shard_seconds')}"
        if latest and held_bytes(process.pid) - latest.idle_bytes > limits.max_trial_bytes:
            return f"a trial took more bytes of memory than {limits.describe('max_trial_bytes')}"
        # After a slow renewal, reports of later trials may be waiting to be read.
        if (
            latest
            and time.monotonic() - latest.run_started > limits.max_trial_seconds
            and not process.has_message
        ):
            return f"a trial ran for more seconds than {limits.describe('max_trial_seconds')}"
        return None

    def _record(self, claim: Claim, outcome: Outcome, seconds: float) -> None:
        try:
            self._insist(claim, lambda: self._store(claim, outcome, seconds))
        except LeaseLost:
            raise
        except TooMuchKept as error:
            self._record(claim, Failed(str(error)), seconds)
        except Exception as error:
            # Left to expire, the shard would be run and refused again for ever.
            log.exception("a shard's result could not be stored", extra={"job": claim.job_id})
            cause = f"a result could not be stored: {type(error).__name__}: {error}"
            self._insist(claim, lambda: leases.fail(self._database, claim, cause))

    def _store(self, claim: Claim, outcome: Outcome, seconds: float) -> None:
        fields = {"job": claim.job_id, "shard": claim.shard_id}
        match outcome:
            case TrialsDone(packed, provenance):
                self.warnings |= set(provenance["warnings"])
                leases.commit_trials(self._database, claim, packed, provenance, seconds)
            case NotStored():
                leases.cut_for_computing(self._database, claim)
            case SummaryDone(rows):
                leases.commit_summary(self._database, claim, rows, seconds)
            case Failed(error):
                leases.fail(self._database, claim, error)
            case Died() if self._stopping.is_set():
                leases.hand_back(self._database, claim)
                log.info("shard handed back", extra=fields)
            case Died(cause):
                leases.count_crash(self._database, claim, cause)
                log.warning(cause, extra=fields)

    def _insist(self, claim: Claim, change: Callable[[], None]) -> None:
        """Holds a finished shard's outcome and lease through an outage. A stopping worker tries only once."""
        refusals = 0
        while True:
            with self._outage:
                return change()
            if self._stopping.wait(self._heartbeat):
                return None
            with suppress(DatabaseUnavailable):
                leases.renew(self._database, claim, 1)
                # The database takes other changes, so the fault may lie with this one.
                refusals += not isinstance(self._outage.cause, DiskFull)
            if refusals == _MOST_FAILED_COMMITS:
                raise RuntimeError(f"it was refused {refusals} times: {self._outage.cause}")

    def _guest_for(self, job_id: str, layers: tuple[LayerVersion, ...]) -> ComputeProcess:
        """It must have started after the job did, or it may hold files that have since been changed."""
        is_known = job_id in self._guest_jobs
        self._guest_jobs.add(job_id)
        if not (is_known and self._guest and self._guest.alive and layers == self._guest_layers):
            self._close_guest()
            self._guest, self._guest_layers = ComputeProcess(replace(self._setup, layers=layers)), layers
        if self._stopping.is_set():
            self._guest.kill()  # It came too late for `interrupt`.
        return self._guest

    def _close_guest(self) -> None:
        if self._guest:
            self._guest.close()
        self._guest = None

    def _replace_process(self) -> None:
        self._process.close()
        self.provenance = {}
        if not self._stopping.is_set():
            self._process = ComputeProcess(replace(self._setup, measured=frozenset(self.speeds)))
