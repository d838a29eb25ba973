"""Fixtures for real servers. Outside CI, a test skips if its server is not installed.

Each fixture imports what it needs, so that gatcore's tests run without the service's libraries.
"""

import os
import shutil

import pytest


def needed(what, found=None):
    """A program on PATH, or whatever was `found`. Without it the test is skipped, or in CI fails."""
    if not (found := shutil.which(what) if found is None else found):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
    return found


def installed(server):
    from tests.support.servers import MissingProgram

    try:
        return server()
    except MissingProgram as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def postgres():
    """Shared by the session: a test that stops it must start it again."""
    from tests.support.servers import Postgres

    with installed(Postgres) as server:
        yield server


@pytest.fixture(scope="module")
def redis():
    from tests.support.servers import Redis

    with installed(Redis) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def empty_database(request, tmp_path):
    """A database with no tables, on each engine in turn."""
    from gatlab_store.database import Database
    from gatlab_store.settings import Settings

    urls = {"database_url": None, "broker_url": None}
    if request.param == "postgres":
        urls["database_url"] = request.getfixturevalue("postgres").create_database()
        urls["broker_url"] = request.getfixturevalue("redis").url
    database = Database(Settings(home=tmp_path, **urls))
    yield database
    database.close()


@pytest.fixture
def database(empty_database):
    """A migrated database, on each engine in turn."""
    from gatlab_store import schema

    schema.upgrade(empty_database)
    return empty_database


@pytest.fixture
def cluster(tmp_path, postgres, redis):
    """A migrated database and a broker, with no API or worker yet."""
    from tests.support.cluster import Cluster

    with Cluster(tmp_path, postgres, redis) as cluster:
        yield cluster
