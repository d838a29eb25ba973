import subprocess

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect, text

from gatlab_store import schema
from gatlab_store.errors import SchemaMismatch
from gatlab_store.tables import metadata
from tests.support.cluster import GATLAB, environment
from tests.support.waiting import wait_for


def test_the_migrations_make_exactly_the_tables(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        # Alembic compares neither keys nor checks.
        inspector = inspect(connection)
        for name, table in metadata.tables.items():
            assert (
                inspector.get_pk_constraint(name)["constrained_columns"] == table.primary_key.columns.keys()
            )
            checks = {check.name for check in table.constraints if isinstance(check, CheckConstraint)}
            assert {check["name"] for check in inspector.get_check_constraints(name)} == checks


def test_a_schema_that_is_behind_names_the_upgrade_command(empty_database):
    with pytest.raises(SchemaMismatch, match="run `gatlab migrate`"):
        schema.check_schema(empty_database)
    schema.upgrade(empty_database)
    schema.check_schema(empty_database)


@pytest.mark.parametrize("action", [schema.check_schema, schema.upgrade])
def test_a_schema_from_a_newer_release_is_refused(database, action):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SchemaMismatch, match="newer release"):
        action(database)


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
def test_migrations_that_start_together_all_succeed(empty_database):
    settings = empty_database.settings
    env = environment(
        database_url=settings.database_url.get_secret_value(),
        broker_url=settings.broker_url.get_secret_value(),
    )
    waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")

    def all_wait():
        with empty_database.read() as connection:
            return connection.scalar(waiting) == 3

    # An uncommitted table of the same name lines them up at the start.
    with psycopg.connect(settings.database_url.get_secret_value()) as blocker:
        blocker.execute("CREATE TABLE alembic_version ()")
        runs = [subprocess.Popen([*GATLAB, "migrate"], env=env) for _ in range(3)]
        wait_for(all_wait, "the migrations to line up")
        blocker.rollback()
    assert [run.wait() for run in runs] == [0, 0, 0]
    schema.check_schema(empty_database)
