"""Writes a release's small databases, as one step of `python -m tests.releases.pin`."""

from unittest.mock import patch

from gatlab_store import schema
from gatlab_store.data import tokens
from gatlab_store.database import Database
from gatlab_store.queue import jobs, leases
from gatlab_store.queue.claims import claim_next
from gatlab_store.queue.jobs import Idempotency
from gatlab_store.settings import Settings
from tests.store.releases.dumps import dump_path, dump_postgres, dump_sqlite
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


def write_small_dumps(version, folder, postgres):
    """A dump that exists was made by the release itself, and is never replaced."""
    if not (path := dump_path(version, "sqlite")).exists():
        fill(Database(Settings(home=folder, lease_seconds=1)), folder)
        path.write_text(dump_sqlite(folder / "gatlab.db"))
    if not (path := dump_path(version, "postgres")).exists():
        url = postgres.create_database()
        fill(Database(Settings(database_url=url, broker_url="redis://", lease_seconds=1)), folder)
        path.write_text(dump_postgres(url))
