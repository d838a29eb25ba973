"""A slot runs one shard at a time in its compute process, and keeps the lease while it does."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from gatlab_store import leases
from gatlab_store.claims import Claim
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable, LeaseLost
from gatlab_worker.messages import Died, Failed, Outcome, Progressed, Ready, Setup, SummaryDone, TrialsDone
from gatlab_worker.outage import Outage
from gatlab_worker.process import ComputeProcess

log = logging.getLogger(__name__)

_MOST_FAILED_STARTS = 5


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
        self.provenance: dict[str, Any] = {}

    def wait_until_ready(self) -> bool:
        """Waits for a compute process that has loaded its libraries. False if the worker is stopping."""
        failed_starts = 0
        while not self._stopping.is_set():
            if self.provenance and self._process.alive:
                return True
            match self._process.receive(self._heartbeat):
                case Ready(provenance):
                    self.provenance = provenance
                case Failed(error):
                    raise WorkerError(f"cannot compute on {self._setup.device}: {error}")
                case Died(cause):
                    failed_starts += 1
                    if failed_starts == _MOST_FAILED_STARTS:
                        raise WorkerError(f"cannot start: {cause}")
                    self._replace_process()
        return False

    def run(self, claim: Claim) -> None:
        fields = {"job": claim.job_id, "shard": claim.shard_id, "attempt": claim.attempt}
        log.debug("shard started", extra=fields)
        outcome = None
        try:
            outcome = self._supervise(claim)
            self._record(claim, outcome)
            log.debug("shard ended", extra=fields)
        except LeaseLost:
            log.info("shard dropped: its job has ended or its lease ran out", extra=fields)
        finally:
            # It may still be at work on this shard, and after a CUDA fault nothing in it can be trusted.
            if not isinstance(outcome, TrialsDone | SummaryDone):
                self._replace_process()

    def interrupt(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self._process.close()

    def _supervise(self, claim: Claim) -> Outcome:
        settings = self._database.settings
        self._process.send(claim)
        started = renewed = time.monotonic()
        progress = 0.0
        while True:
            message = self._process.receive(max(renewed + self._heartbeat - time.monotonic(), 0))
            if isinstance(message, Outcome):
                return message
            if isinstance(message, Progressed):
                progress = message.share
            elif time.monotonic() - started > settings.max_shard_seconds:
                self._process.kill()
                return Failed(f"a shard ran for more seconds than {settings.describe('max_shard_seconds')}")
            else:
                with self._outage:
                    leases.renew(self._database, claim, progress)
                renewed = time.monotonic()

    def _record(self, claim: Claim, outcome: Outcome) -> None:
        try:
            self._insist(lambda: self._store(claim, outcome))
        except LeaseLost:
            raise
        except Exception as error:
            # Left to expire, the shard would be run and refused again for ever.
            log.exception("a shard's result could not be stored", extra={"job": claim.job_id})
            cause = f"a result could not be stored: {type(error).__name__}: {error}"
            self._insist(lambda: leases.fail(self._database, claim, cause))

    def _store(self, claim: Claim, outcome: Outcome) -> None:
        fields = {"job": claim.job_id, "shard": claim.shard_id}
        match outcome:
            case TrialsDone(batches, kept):
                leases.commit_trials(self._database, claim, batches, kept, self.provenance)
            case SummaryDone(rows):
                leases.commit_summary(self._database, claim, rows)
            case Failed(error):
                leases.fail(self._database, claim, error)
            case Died() if self._stopping.is_set():
                leases.hand_back(self._database, claim)
                log.info("shard handed back", extra=fields)
            case Died(cause):
                leases.count_crash(self._database, claim, cause)
                log.warning(cause, extra=fields)

    def _insist(self, change: Callable[[], None]) -> None:
        """Holds a finished shard's outcome through an outage. A stopping worker tries only once."""
        while True:
            with self._outage:
                change()
                return
            if self._stopping.wait(self._heartbeat):
                return

    def _replace_process(self) -> None:
        self._process.close()
        self.provenance = {}
        if not self._stopping.is_set():
            self._process = ComputeProcess(self._setup)
