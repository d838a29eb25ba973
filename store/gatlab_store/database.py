"""Connections and transactions, on Postgres or SQLite."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, Table, create_engine, event, exc
from sqlalchemy.dialects import postgresql, sqlite

from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.settings import Settings

to_json = partial(json.dumps, allow_nan=False, separators=(",", ":"))

_LEAST_IDLE_SECONDS = 10


class Database:
    """A pool of connections, safe to share between threads. Creating one connects to nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._engine = _sqlite_engine(settings) if settings.embedded else _postgres_engine(settings)

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that waits for no writer. Keep it short: Postgres ends one that idles."""
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that commits when its block ends without an exception."""
        # SQLite cannot turn a reader into a writer once another has written, so take the lock first.
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, sqlite_begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if self.settings.embedded:
                    connection.exec_driver_sql(sqlite_begin)
                yield connection
        except exc.TimeoutError as error:
            raise DatabaseUnavailable("the database is unavailable: every connection is busy") from error
        except exc.DBAPIError as error:
            if getattr(error.orig, "sqlite_errorcode", None) in (
                sqlite3.SQLITE_NOTADB,
                sqlite3.SQLITE_CORRUPT,
            ):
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
        pool_size=10,
        max_overflow=10,
        pool_timeout=20,
        **options,
    )


def _postgres_engine(settings: Settings) -> Engine:
    # A process that freezes inside a transaction must not hold its locks for ever.
    idle_ms = round(1000 * max(settings.lease_seconds, _LEAST_IDLE_SECONDS))
    defaults = {
        "connect_timeout": 3,
        "tcp_user_timeout": 15_000,
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "client_encoding": "utf8",
        "options": f"-c idle_in_transaction_session_timeout={idle_ms}",
    }
    connect_args = {name: value for name, value in defaults.items() if name not in settings.engine_url.query}
    return _engine(settings, pool_pre_ping=True, connect_args=connect_args)


def _sqlite_engine(settings: Settings) -> Engine:
    settings.home.mkdir(parents=True, exist_ok=True)
    # With no isolation level the driver leaves BEGIN to us.
    engine = _engine(settings, connect_args={"timeout": 30, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    return engine
