"""`Prefer: wait`. However many requests wait, one task asks the database about all their jobs."""

import asyncio
import re
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Header
from fastapi.concurrency import run_in_threadpool

from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.queries import unfinished_among

LONGEST_WAIT_SECONDS = 60
_POLL_SECONDS = 0.05
_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+)"?\s*(?:$|[,;])', re.IGNORECASE)


class JobWatcher:
    """Use it only from the event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiters: dict[asyncio.Event, str] = {}
        self._poller: asyncio.Task[None] | None = None
        self._closed = False

    async def wait(self, job_id: str, seconds: float) -> None:
        """Returns when the job is final or gone, the time is up, or the server stops."""
        if self._closed:
            return
        event = asyncio.Event()
        self._waiters[event] = job_id
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), seconds)
        finally:
            del self._waiters[event]

    def close(self) -> None:
        self._closed = True
        for event in self._waiters:
            event.set()

    async def _poll(self) -> None:
        while waiters := dict(self._waiters):
            # An outage ends no wait: the job may well finish after it.
            with suppress(DatabaseUnavailable):
                unfinished = await run_in_threadpool(unfinished_among, self._database, set(waiters.values()))
                for event, job_id in waiters.items():
                    if job_id not in unfinished:
                        event.set()
            await asyncio.sleep(_POLL_SECONDS)


async def _preferred_wait(
    prefer: Annotated[
        str | None,
        Header(
            alias="Prefer",
            description=f"`wait=N` waits for the job to end, for up to {LONGEST_WAIT_SECONDS} s.",
        ),
    ] = None,
) -> int | None:
    # RFC 7240 has a server ignore any preference that it does not understand.
    if not (match := _WAIT.search(prefer or "")):
        return None
    return int(min(float(match[1]), LONGEST_WAIT_SECONDS))


WaitSeconds = Annotated[int | None, Depends(_preferred_wait)]
