"""The record of what really ran, which is not always what was asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Self, TypeVar

Item = TypeVar("Item")


@dataclass
class Usage:
    backends: set[str] = field(default_factory=set)
    warnings: set[str] = field(default_factory=set)
    """A sentence for each fast path that was passed over."""

    @contextmanager
    def recording(self) -> Iterator[Self]:
        """Makes this the `current_usage`, for code such as a layer, which is handed no `Runtime`."""
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    def record(self, items: Iterator[Item]) -> Iterator[Item]:
        """Records while each item is computed, and not while the caller has it."""
        while True:
            with self.recording():
                try:
                    item = next(items)
                except StopIteration:
                    return
            yield item


_current: ContextVar[Usage | None] = ContextVar("usage", default=None)


def current_usage() -> Usage:
    """The one that is recording, or else one that nobody reads."""
    return _current.get() or Usage()
