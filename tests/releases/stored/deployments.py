"""The current code, serving a database dump as an operator would start it after an upgrade."""

import sqlite3
import subprocess
from contextlib import ExitStack, closing

import psycopg

from gatlab_store.settings import Settings
from tests.store.releases.dumps import dump_postgres, dump_sqlite
from tests.support.cluster import GATLAB, ApiProcess, environment
from tests.support.process import Process

_ONE_THREAD = ("--slots", 1, "--threads", 1)


class Embedded(ExitStack):
    """`gatlab serve` on SQLite. Leaving its `with` block ends its processes."""

    engine = "sqlite"
    works_at_once = True
    """Its worker starts with the API, so an unfinished job cannot be read as it was stored."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self.settings = Settings(home=folder, database_url=None, broker_url=None)

    def restore(self, dump):
        with closing(sqlite3.connect(self._folder / "gatlab.db")) as connection:
            connection.executescript(dump)

    def dump(self):
        return dump_sqlite(self._folder / "gatlab.db")

    def start_api(self):
        env = environment(home=self._folder, dataset_mirror=self._folder)
        return self.enter_context(ApiProcess(self._folder / "api.log", env, *_ONE_THREAD))

    def start_worker(self):
        """The API has started it."""


class Distributed(ExitStack):
    """`gatlab migrate`, `serve` and `worker` on Postgres and Redis."""

    engine = "postgres"
    works_at_once = False

    def __init__(self, folder, postgres, redis):
        super().__init__()
        self._folder = folder
        self._url = postgres.create_database()
        shared = {"home": folder, "database_url": self._url, "broker_url": redis.url}
        # For filling the database: the leases in a dump must have run out by the time that it is served.
        self.settings = Settings(**shared, lease_seconds=1)
        # The API waits one lease before it takes back the shards of the old release's workers.
        self._env = environment(**shared, dataset_mirror=folder, lease_seconds=5)
        # A wake-up left by an earlier deployment would stand in for one that this one fails to send.
        with redis.client() as client:
            client.flushdb()

    def restore(self, dump):
        with psycopg.connect(self._url) as connection:
            connection.execute(dump)

    def dump(self):
        return dump_postgres(self._url)

    def start_api(self):
        migration = subprocess.run([*GATLAB, "migrate"], env=self._env, capture_output=True, text=True)
        assert migration.returncode == 0, migration.stderr
        return self.enter_context(ApiProcess(self._folder / "api.log", self._env))

    def start_worker(self):
        command = [*GATLAB, "worker", *_ONE_THREAD]
        self.enter_context(Process(command, self._folder / "worker.log", env=self._env))
