"""The worker and the reconciler inside this process, on the embedded database."""

import os
import time

import pytest
from sqlalchemy import update

import gatcore
from gatlab_store import queries
from gatlab_store.queue.claims import claim_next
from gatlab_store.tables import dataset_chunks
from gatlab_worker.reconciler import Reconciler
from gatlab_worker.worker import Worker, WorkerError
from tests.support.faults import TINY
from tests.support.store import CPU, add_small_dataset, numbers_of, shards_of, stored_numbers, submit
from tests.support.waiting import wait_for

pytestmark = pytest.mark.parametrize("empty_database", ["sqlite"], indirect=True)

ON_DATASET = {"reuse": False, "data": {"source": "dataset", "name": "small"}, "models": ["gcn"], "trials": 1}


def finished(database, job_id):
    wait_for(lambda: queries.get_job(database, job_id).is_final, "the job to end")
    return queries.get_job(database, job_id)


@pytest.mark.parametrize(
    ("cores", "options", "expected"),
    [
        (2, {}, (2, 1)),
        (32, {}, (8, 4)),
        (32, {"slots": 1}, (1, 32)),
        (32, {"threads": 16}, (2, 16)),
        (2, {"slots": 4}, (4, 1)),
        (2, {"threads": 4}, (1, 4)),
        (16, {"device": "cuda:1"}, (1, 16)),
    ],
)
def test_slots_and_threads_share_out_the_cores(database, monkeypatch, cores, options, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    info = Worker(database, **options).info
    assert (info.slots, info.threads) == expected


def test_a_dataset_is_read_once_and_an_exception_fails_its_job_at_once(database, tmp_path):
    dataset = add_small_dataset(database, tmp_path)
    expected = numbers_of(gatcore.run(ON_DATASET, threads=2, datasets={"small": dataset}))
    with Reconciler(database):
        with Worker(database, slots=1, threads=2):
            first = finished(database, submit(database, ON_DATASET))
            with database.write() as connection:
                connection.execute(update(dataset_chunks).values(data=b"damaged"))
            from_cache = finished(database, submit(database, ON_DATASET))
        with Worker(database, slots=1):
            failed = finished(database, submit(database, ON_DATASET))
            afterwards = finished(database, submit(database, TINY))
    assert stored_numbers(database, first.id) == stored_numbers(database, from_cache.id) == expected
    assert first.provenance["threads"] == [2]
    assert (failed.status, afterwards.status) == ("failed", "succeeded")
    assert failed.error
    assert [(shard.attempt, shard.crashes) for shard in shards_of(database, failed.id)] == [(1, 0)]
    assert queries.live_workers(database) == []


def test_a_worker_whose_compute_process_cannot_start_gives_up_and_fails_no_job(database, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "not a number")
    job_id = submit(database, TINY)
    with Worker(database, slots=1) as worker:
        wait_for(worker.stopping.is_set, "the worker to give up")
    assert isinstance(worker.failure, WorkerError)
    assert "exited with status 1" in str(worker.failure)
    assert queries.get_job(database, job_id).status == "queued"


def test_a_new_reconciler_waits_one_lease_before_it_reaps(database):
    job_id = submit(database, TINY)
    database.settings.lease_seconds = 0.001
    claim_next(database, CPU)
    database.settings.lease_seconds = 1.5
    started = time.monotonic()
    with Reconciler(database):
        wait_for(lambda: shards_of(database, job_id, status="queued"), "the shard to be taken back")
    assert time.monotonic() - started >= 1.5
