"""Real Postgres and Redis servers, each on a free loopback port with its data in a temporary folder."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.process import Process, free_port

PASSWORD = "not-for-the-logs"
"""In every URL, so that tests can check that it is never shown."""


class MissingProgram(Exception):
    pass


def find_program(name):
    # Debian keeps Postgres's programs off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*map(str, debian), os.environ["PATH"]]))
    if found is None:
        raise MissingProgram(f"{name} is not installed")
    return found


class Postgres(Process):
    """Only a `durable` server waits for the disk. The other kind still survives its own crash."""

    def __init__(self, durable=False, data_in=None):
        initdb, postgres = find_program("initdb"), find_program("postgres")
        self.port = free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="gatlab-postgres-"))
        # Postgres refuses to run as root.
        options = {"cwd": self._folder, "user": "postgres" if os.geteuid() == 0 else None}
        data = (data_in or self._folder) / "data"
        if options["user"]:
            for folder in {self._folder, data.parent}:
                shutil.chown(folder, options["user"])
        initialise = [
            initdb,
            data,
            "--username=gatlab",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run(initialise, check=True, capture_output=True, **options)
        command = [postgres, "-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", "", f"--fsync={durable}"]
        super().__init__([*command, "--max_wal_size=128MB"], self._folder / "log", **options)

    def url(self, name="postgres"):
        return f"postgresql://gatlab:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def is_ready(self):
        try:
            psycopg.connect(self.url(), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True

    def stop(self, how=signal.SIGINT):
        """SIGINT is Postgres's fast shutdown."""
        return super().stop(how)

    def kill(self):
        """A crash of every server process, after which it recovers from its log."""
        self.stop(signal.SIGQUIT)

    def close(self):
        if self.running:
            self.thaw()
            self.kill()  # Unlike SIGKILL, this frees its shared memory.
        shutil.rmtree(self._folder)


class Redis(Process):
    """It saves nothing, so it always restarts empty."""

    def __init__(self):
        program = find_program("redis-server")
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self._folder = Path(tempfile.mkdtemp(prefix="gatlab-redis-"))
        command = [
            program,
            "--bind",
            "127.0.0.1",
            "--port",
            self.port,
            "--save",
            "",
            "--requirepass",
            PASSWORD,
        ]
        super().__init__(command, self._folder / "log", cwd=self._folder)

    def client(self):
        return redis.Redis.from_url(self.url, socket_timeout=5, retry=None)

    def is_ready(self):
        try:
            with self.client() as client:
                return client.ping()
        except redis.RedisError:
            return False

    def close(self):
        super().close()
        shutil.rmtree(self._folder)
