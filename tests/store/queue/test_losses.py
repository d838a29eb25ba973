"""Shards that take their whole worker with them, and checkpoints."""

from dataclasses import replace

import pytest

from gatlab_store.errors import LeaseLost
from gatlab_store.queries import get_job
from gatlab_store.queue import jobs, leases
from gatlab_store.queue.claims import claim_next
from tests.support.store import CPU, complete, submit

WORKER = replace(CPU, slots=4)
SPEC = {"data": {"n": 20, "p": 0.5, "q": 0.1, "kappa": 1}, "models": ["gcn"], "trials": 1}


def test_jobs_that_kill_their_worker_fail_and_those_beside_them_finish(database):
    innocent = submit(database, SPEC | {"trials": 3}, "ada", trial_seconds=5)
    killers = {submit(database, SPEC, "bob") for _ in range(4)}
    while running := list(iter(lambda: claim_next(database, WORKER), None)):
        if killers.isdisjoint(claim.job_id for claim in running):
            for claim in running:
                complete(database, claim)
        else:
            leases.requeue_all(database)
    assert get_job(database, innocent).status == "succeeded"
    for job in (get_job(database, killer) for killer in killers):
        assert job.status == "failed"
        assert "the whole worker died or fell silent in each of 4 attempts" in job.error


def test_a_shard_that_keeps_saving_checkpoints_outlives_any_number_of_workers(database):
    job_id = submit(database, SPEC)
    for epoch in range(2 * leases.MOST_LOSSES):
        claim = claim_next(database, WORKER)
        assert leases.load_checkpoint(database, claim, "run") == (bytes(epoch) or None)
        leases.save_checkpoint(database, claim, "run", bytes(epoch + 1))
        leases.requeue_all(database)
    with pytest.raises(LeaseLost):
        leases.save_checkpoint(database, claim, "run", b"from a worker that was given up")
    assert leases.load_checkpoint(database, claim, "the run on another processor") is None
    jobs.cancel(database, job_id)
    assert leases.load_checkpoint(database, claim, "run") is None
