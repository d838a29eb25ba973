"""Noticing that Postgres has frozen, or been cut off, which raises no error on an open connection."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Engine, event

from gatlab_store.errors import DatabaseUnavailable

_PATIENCE_SECONDS = 1
_LOOK_SECONDS = 0.2


class Sentinel:
    """While a transaction is slow, it asks whether the server still greets a new connection.

    If not, it breaks every open transaction. A time limit would also end those that are merely long.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._driver = engine, engine.dialect.loaded_dbapi
        self._parameters: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._open: dict[object, tuple[float, Any]] = {}
        """When each transaction asked for a connection, and the driver's own once it has one."""
        self._silent = self._watching = False
        event.listen(engine, "do_connect", self._before_connecting)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        key, began = object(), time.monotonic()
        with self._lock:
            self._check()
            self._open[key] = began, None
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="sentinel", daemon=True).start()
        try:
            with self._engine.connect() as connection:
                with self._lock:
                    self._open[key] = began, connection.connection.driver_connection
                yield connection
        finally:
            with self._lock:
                del self._open[key]

    def _before_connecting(self, _dialect: object, _record: object, _: object, parameters: Any) -> None:
        self._parameters = parameters
        self._check()

    def _check(self) -> None:
        if self._silent:
            raise DatabaseUnavailable("the database is unavailable: it does not answer")

    def _watch(self) -> None:
        answered = 0.0
        while True:
            time.sleep(_LOOK_SECONDS)
            with self._lock:
                if not (self._open or self._silent):
                    self._watching = False
                    return
                since = max(min((began for began, _ in self._open.values()), default=0), answered)
            if self._silent or time.monotonic() - since > _PATIENCE_SECONDS:
                self._silent = not self._answers()
                answered = time.monotonic()
            with self._lock:
                for _, link in self._open.values():
                    if link and self._silent:
                        self._break(link)

    def _answers(self) -> bool:
        try:
            self._driver.connect(**self._parameters).close()
        except self._driver.Error as error:
            # A refusal, such as of one connection too many, is an answer.
            return not isinstance(error, self._driver.errors.ConnectionTimeout)
        return True

    def _break(self, link: Any) -> None:
        """Wakes the thread that waits on it. Closing it under that thread would be unsafe."""
        with suppress(OSError, self._driver.Error), socket.socket(fileno=os.dup(link.fileno())) as copy:
            copy.shutdown(socket.SHUT_RDWR)
