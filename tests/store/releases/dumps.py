"""A database as SQL text."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from tests.support.servers import find_program


def dump_path(version, engine):
    """Where a release's small database is kept."""
    return Path(__file__).parent / f"{version}.{engine}.sql"


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        return "\n".join(connection.iterdump()) + "\n"


def dump_postgres(url):
    dump = subprocess.check_output([find_program("pg_dump"), "--inserts", "--no-owner", url], text=True)
    # Lines that start with a backslash are for psql alone.
    statements = (line for line in dump.splitlines() if line and not line.startswith(("--", "\\")))
    return "\n".join(statements) + "\n"
