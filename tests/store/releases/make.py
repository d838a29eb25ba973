"""Writes this release's small databases: `python -m tests.store.releases.make`.

Run it once for each release, and never replace an earlier release's files.
"""

import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import gatcore
from gatlab_store import jobs, leases, schema, tokens
from gatlab_store.claims import claim_next
from gatlab_store.database import Database
from gatlab_store.jobs import Idempotency
from gatlab_store.settings import Settings
from tests.support.servers import Postgres, find_program
from tests.support.store import CPU, add_small_dataset, complete, drain, submit

CSBM = {
    "data": {"n": 20, "p": 0.5, "kappa": 1},
    "sweep": {"data.q": [0.3, 0.1]},
    "models": ["gat"],
    "tags": ["old"],
    "trials": 2,
}
TRAIN = {
    "kind": "train",
    "data": {"source": "dataset", "name": "small"},
    "models": [{"type": "gat", "width": 2, "heads": 1}],
    "training": {"epochs": 2},
    "keep": ["edges", "weights"],
    "trials": 1,
}
THRESHOLD = {"kind": "threshold", "data": {"n": 20, "p": 0.5, "q": 0.1}, "models": ["linear"], "trials": 2}


def fill(database, folder):
    """A token, a dataset, and jobs of each kind and status. Each job is named for one of those."""
    schema.upgrade(database)
    with patch("secrets.token_hex", return_value="0" * 48):
        tokens.create_token(database, "ada", admin=True)
    add_small_dataset(database, folder)
    submit(database, CSBM | {"name": "succeeded"}, idempotency=Idempotency("key", "hash"))
    submit(database, TRAIN | {"name": "train"})
    submit(database, THRESHOLD | {"name": "threshold"})
    drain(database)
    for status in ("failed", "cancelled", "running"):
        job_id = submit(database, CSBM | {"name": status}, trial_seconds=5)
        complete(database, claim_next(database, CPU))
        second = claim_next(database, CPU)
        if status == "failed":
            leases.fail(database, second, "out of memory")
        if status == "cancelled":
            jobs.cancel(database, job_id)
    submit(database, CSBM | {"name": "queued"})
    database.close()


def main():
    stem = Path(__file__).parent / gatcore.__version__
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres:
        folder = Path(name)
        fill(Database(Settings(home=folder, lease_seconds=1)), folder)
        with closing(sqlite3.connect(folder / "gatlab.db")) as connection:
            Path(f"{stem}.sqlite.sql").write_text("\n".join(connection.iterdump()) + "\n")

        url = postgres.create_database()
        fill(Database(Settings(database_url=url, broker_url="redis://", lease_seconds=1)), folder)
        dump = subprocess.check_output([find_program("pg_dump"), "--inserts", "--no-owner", url], text=True)
        # Lines that start with a backslash are for psql alone.
        statements = (line for line in dump.splitlines() if line and not line.startswith(("--", "\\")))
        Path(f"{stem}.postgres.sql").write_text("\n".join(statements) + "\n")


if __name__ == "__main__":
    main()
