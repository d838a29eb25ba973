"""Heavy work for a request: done in another process, in turn with other people's, while its caller waits.

In a thread it would hold Python's global lock against every poll, and could not be stopped.
"""

import asyncio
import logging
import os
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Literal, TypeVar

import anyio
import anyio.to_process
from fastapi import Request
from starlette.requests import ClientDisconnect

from gatlab_api.http import errand_process
from gatlab_api.http.problems import RETRY_SOON, Problem
from gatlab_store.database import Database
from gatlab_store.settings import Settings

log = logging.getLogger(__name__)

T = TypeVar("T")
Lane = Literal["planning", "reading", "drawing", "summarising", "importing"]

MOST_WAITING = 100
_PROCESSES = 4


class Errands:
    """A person has one errand under way in each lane, so nobody else waits behind the rest of theirs."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._processes = asyncio.Semaphore(_PROCESSES)
        self._turns: defaultdict[tuple[str, Lane], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: Counter[tuple[str, Lane]] = Counter()

    @asynccontextmanager
    async def turn(self, owner: str, lane: Lane) -> AsyncIterator[None]:
        if self._waiting[owner, lane] >= MOST_WAITING:
            raise Problem(429, f"you have {MOST_WAITING} requests waiting for {lane} already", RETRY_SOON)
        self._waiting[owner, lane] += 1
        try:
            async with self._turns[owner, lane]:
                yield
        finally:
            self._waiting[owner, lane] -= 1

    async def run(self, owner: str, lane: Lane, errand: Callable[[Database], T]) -> T:
        """Cancelling it kills the process."""
        # A user's own `queue.py` in the server's folder must not stand in for Python's.
        os.environ["PYTHONSAFEPATH"] = "1"
        async with self.turn(owner, lane), self._processes:
            limiter = anyio.CapacityLimiter(1)
            try:
                # Cancelled as it starts, a process would be neither killed nor used again.
                with anyio.CancelScope(shield=True):
                    await anyio.to_process.run_sync(errand_process.prepare, limiter=limiter)
                return await anyio.to_process.run_sync(
                    errand_process.carry_out, self._settings, errand, cancellable=True, limiter=limiter
                )
            except anyio.BrokenWorkerProcess as error:
                log.error("the process for %s died: %s", lane, error.__cause__)
                raise Problem(503, f"the process for {lane} died, most likely for lack of memory") from error


async def while_caller_waits(request: Request, work: Callable[[], Awaitable[T]]) -> T:
    """Call it only once the request's body has been read."""

    async def cancel_on_leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with anyio.CancelScope() as scope:
        listening = asyncio.create_task(cancel_on_leaving())
        try:
            return await work()
        finally:
            listening.cancel()
    raise ClientDisconnect
