"""Upgrading the schema, and checking at start-up that it is this release's."""

import sqlite3

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from gatlab_store.database import Database
from gatlab_store.errors import SchemaMismatch, StoreError
from gatlab_store.tables import metadata

_MIGRATION_LOCK = int.from_bytes(b"gatlab")
_OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""


def upgrade(database: Database) -> None:
    """Applies the missing migrations in one transaction. Any number of processes may call it at once."""
    _check_sqlite(database)
    with database.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if not _is_current(connection):
            command.upgrade(_alembic_config(connection), "head")


def check_schema(database: Database) -> None:
    with database.read() as connection:
        if not _is_current(connection):
            raise SchemaMismatch("the database's schema is behind this release: run `gatlab migrate`")


def prepare_schema(database: Database) -> None:
    """The embedded service upgrades its own database. A shared one is upgraded only on request."""
    if database.settings.embedded:
        upgrade(database)
    else:
        check_schema(database)


def describe_database(database: Database) -> str:
    """Its engine and version. Raises where `prepare_schema` would, but upgrades nothing."""
    _check_sqlite(database)
    if not database.settings.embedded:
        check_schema(database)
    with database.read() as connection:
        _is_current(connection)
        version = ".".join(map(str, connection.dialect.server_version_info or ()))
    return f"{'SQLite' if database.settings.embedded else 'Postgres'} {version}"


def _check_sqlite(database: Database) -> None:
    if database.settings.embedded and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"gatlab needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this Python has "
            f"{sqlite3.sqlite_version}: use a Python from conda-forge or uv, or use Postgres"
        )


def _alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection, "metadata": metadata})
    config.set_main_option("script_location", "gatlab_migrations:.")
    return config


def _is_current(connection: Connection) -> bool:
    scripts = ScriptDirectory.from_config(_alembic_config(connection))
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise SchemaMismatch(f"the database's schema ({revision}) is from a newer release: upgrade gatlab")
    return revision == scripts.get_current_head()
