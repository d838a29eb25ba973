"""Lookups that many requests make at once. One query answers all that arrived during the last."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_KEYS = 200


class Batched(Generic[T]):
    """Nothing is cached: a lookup's query always starts after it. Use it only from the event loop."""

    def __init__(self, find: Callable[[Collection[str]], Mapping[str, T]]) -> None:
        self._find = find
        # With a thread of its own, it never queues behind slow requests.
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="lookups")
        self._waiting: list[tuple[str, asyncio.Future[Mapping[str, T]]]] = []
        self._asking: asyncio.Task[None] | None = None

    async def get(self, key: str) -> T | None:
        found: asyncio.Future[Mapping[str, T]] = asyncio.get_running_loop().create_future()
        self._waiting.append((key, found))
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask())
        return (await found).get(key)

    async def _ask(self) -> None:
        while batch := self._waiting[:_MOST_KEYS]:
            del self._waiting[:_MOST_KEYS]
            answer = asyncio.wrap_future(self._thread.submit(self._find, {key for key, _ in batch}))
            await asyncio.wait([answer])
            error = answer.exception()
            for found in (it for _, it in batch if not it.cancelled()):
                if error:
                    found.set_exception(error)
                else:
                    found.set_result(answer.result())
