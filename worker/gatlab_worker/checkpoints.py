"""A shard's checkpoints, as its compute process sees them. The worker stores them."""

import time
from collections.abc import Callable

from gatlab_worker.messages import Saved

_LEAST_SECONDS_PER_BYTE = 1e-6
"""Storing takes about a fiftieth of this, so a large network is saved less often."""


class ShardCheckpoints:
    """`key` stands for the software and the device. Any other would continue a run to other numbers."""

    def __init__(
        self, key: str, seconds: float, read: Callable[[str], bytes | None], send: Callable[[Saved], None]
    ) -> None:
        self._key, self._seconds, self._read, self._send = key, seconds, read, send
        self._due_at = 0.0

    def load(self, run: str) -> bytes | None:
        data = self._read(f"{self._key} {run}")
        self._due_at = time.monotonic() + self._seconds
        return data

    def due(self) -> bool:
        return time.monotonic() >= self._due_at

    def save(self, run: str, data: bytes) -> None:
        self._send(Saved(f"{self._key} {run}", data))
        self._due_at = time.monotonic() + max(self._seconds, len(data) * _LEAST_SECONDS_PER_BYTE)
