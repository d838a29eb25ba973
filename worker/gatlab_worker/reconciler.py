"""The thread in each API process that wakes workers, recovers shards from silent ones, and minds the disk."""

import logging
import threading
import time
from contextlib import suppress
from typing import Self

from gatlab_store import disk
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.queue import claims, leases, workers
from gatlab_worker.broker import Broker, BrokerUnavailable
from gatlab_worker.outage import Outage

log = logging.getLogger(__name__)

_RESERVE_SECONDS = 5


class Reconciler:
    """Runs for the length of a `with` block. Any number may run at once: there is no leader."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._broker = Broker(database.settings)
        self._lease = database.settings.lease_seconds
        self._due = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="reconciler", daemon=True)
        self._reap_from = self._last_contact = 0.0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping = True
        self.wake()
        self._thread.join(timeout=1)

    def wake(self) -> None:
        """Has wake-ups published for newly queued shards. It returns at once, whatever the broker does."""
        self._due.set()

    def broker_is_up(self) -> bool:
        try:
            self._broker.top_up({})
        except BrokerUnavailable:
            return False
        return True

    def _run(self) -> None:
        self._wait_a_lease()
        interval = min(1, self._lease / 4)
        next_reaping = next_reserving = 0.0
        database_outage, broker_outage = Outage(DatabaseUnavailable), Outage(BrokerUnavailable)
        while not self._stopping:
            self._due.clear()
            try:
                if time.monotonic() >= next_reserving:
                    next_reserving = time.monotonic() + min(_RESERVE_SECONDS, self._lease / 2)
                    with suppress(DatabaseUnavailable):
                        disk.restore_reserve(self._database)
                with database_outage:
                    if time.monotonic() >= next_reaping:
                        next_reaping = time.monotonic() + interval
                        self._reap()
                    if slots := claims.slots_to_wake(self._database):
                        with broker_outage:
                            self._broker.top_up(slots)
            except Exception:
                log.exception("the reconciler failed, and will try again")
            if database_outage.ongoing:
                self._wait_a_lease()
            self._due.wait(interval)

    def _reap(self) -> None:
        job_ids = leases.jobs_with_expired_leases(self._database)
        # A frozen database or a suspended machine is an outage that raises no error.
        # On a full disk, too, workers may be unable to renew.
        if time.monotonic() - self._last_contact > self._lease or disk.is_full(self._database):
            self._wait_a_lease()
        self._last_contact = time.monotonic()
        if self._last_contact >= self._reap_from:
            for job_id in job_ids:
                leases.requeue_expired(self._database, job_id)
            workers.forget_expired(self._database)

    def _wait_a_lease(self) -> None:
        """Healthy workers could not renew while the database was away, so give them time to."""
        self._last_contact = time.monotonic()
        self._reap_from = self._last_contact + self._lease
