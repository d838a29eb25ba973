"""Connections and transactions, on Postgres or SQLite."""

import json
import logging
import select
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, Table, create_engine, event, exc, update
from sqlalchemy.dialects import postgresql, sqlite

from gatlab_store.errors import DatabaseUnavailable, DiskFull
from gatlab_store.reserve import ReserveFile, ReserveTable
from gatlab_store.sentinel import Sentinel
from gatlab_store.settings import Settings
from gatlab_store.tables import disk

log = logging.getLogger(__name__)

to_json = partial(json.dumps, allow_nan=False, separators=(",", ":"))

_LEAST_IDLE_SECONDS = 10
_POSTGRES_DISK_FULL = "53100"


class Database:
    """A pool of connections, safe to share between threads. Creating one connects to nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.reserve = ReserveFile(settings) if settings.embedded else ReserveTable()
        self._engine = _sqlite_engine(settings) if settings.embedded else _postgres_engine(settings)
        self._connect = self._engine.connect if settings.embedded else Sentinel(self._engine).connect

    def read(self) -> AbstractContextManager[Connection]:
        """A connection that waits for no writer. On Postgres, each statement sees the latest commits."""
        return self._transaction("BEGIN" if self.settings.embedded else None)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits when its block ends without an exception. Postgres ends an idle one."""
        try:
            with self._write() as connection:
                yield connection
        except DiskFull as error:
            if error.__cause__:  # Otherwise work is paused already, and this write was only turned away.
                self._pause()
            raise

    def close(self) -> None:
        self._engine.dispose()

    def _write(self) -> AbstractContextManager[Connection]:
        # SQLite cannot turn a reader into a writer once another has written, so take the lock first.
        return self._transaction("BEGIN IMMEDIATE" if self.settings.embedded else "BEGIN")

    def _pause(self) -> None:
        with suppress(DatabaseUnavailable), self._write() as connection:
            self.reserve.release(connection)
        with suppress(DatabaseUnavailable), self._write() as connection:
            if connection.execute(update(disk).where(~disk.c.is_full).values(is_full=True)).rowcount:
                log.error("%s", DiskFull())

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[Connection]:
        try:
            with self._connect() as connection, connection.begin():
                if begin:
                    connection.exec_driver_sql(begin)
                yield connection
        except exc.TimeoutError as error:
            raise DatabaseUnavailable("the database is unavailable: every connection is busy") from error
        except exc.DBAPIError as error:
            code = getattr(error.orig, "sqlite_errorcode", getattr(error.orig, "sqlstate", None))
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, _POSTGRES_DISK_FULL):
                raise DiskFull from error
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                advice = "restore it from a backup, or move it away to start afresh"
                raise DatabaseUnavailable(f"{self._engine.url.database} is damaged: {advice}") from error
            if not (error.connection_invalidated or isinstance(error, exc.OperationalError)):
                raise
            cause = str(error.orig).partition("\n")[0]
            raise DatabaseUnavailable(f"the database is unavailable: {cause}") from error


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that offers `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _engine(settings: Settings, **options: Any) -> Engine:
    return create_engine(
        settings.engine_url,
        json_serializer=to_json,
        hide_parameters=True,
        pool_size=20,
        max_overflow=0,
        pool_timeout=20,
        **options,
    )


def _postgres_engine(settings: Settings) -> Engine:
    # A process that freezes inside a transaction must not hold its locks for ever.
    idle_ms = round(1000 * max(settings.lease_seconds, _LEAST_IDLE_SECONDS))
    defaults = {
        "connect_timeout": 2,
        "tcp_user_timeout": 15_000,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "client_encoding": "utf8",
        "options": f"-c idle_in_transaction_session_timeout={idle_ms}",
    }
    connect_args = {name: value for name, value in defaults.items() if name not in settings.engine_url.query}
    # As with SQLite, BEGIN is left to us. A read then takes one round trip.
    engine = _engine(settings, connect_args=connect_args | {"autocommit": True})

    @event.listens_for(engine, "checkout")
    def discard_if_closed(connection: Any, *_: object) -> None:
        """An idle connection has nothing to read but the server's farewell. A ping could hang."""
        news = select.poll()
        news.register(connection, select.POLLIN)
        if news.poll(0):
            raise exc.DisconnectionError

    return engine


def _sqlite_engine(settings: Settings) -> Engine:
    settings.home.mkdir(parents=True, exist_ok=True)
    # With no isolation level the driver leaves BEGIN to us.
    engine = _engine(settings, connect_args={"timeout": 30, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    return engine
