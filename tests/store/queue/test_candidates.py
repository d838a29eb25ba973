"""Jobs whose candidates run in shards of their own, and jobs that only some workers may run."""

from dataclasses import replace

import pytest
from sqlalchemy import func, select

import gatcore
import gatcore.nn
from gatlab_store import queries
from gatlab_store.errors import TooMuchKept
from gatlab_store.queue import claims, jobs, leases, workers
from gatlab_store.queue.needs import Need, Offer
from gatlab_store.tables import kept_chunks, trial_batches
from tests.support.store import CPU, complete, drain, numbers_of, stored_numbers, submit
from tests.support.training import spec

TUNED = spec(
    models=["majority", "mlp", "gat"],
    tune={"models.*.depth": [1, 2]},
    sweep={"data.kappa": [0.5, 1]},
    training={"epochs": 3},
    baseline="mlp",
    trials=2,
    keep=["predictions", "weights", "edges"],
)


@pytest.fixture(scope="module")
def expected():
    return gatcore.run(TUNED)


def claim_all(database, worker=CPU):
    return list(iter(lambda: claims.claim_next(database, worker), None))


def assert_whole(database, job_id, expected):
    assert queries.get_job(database, job_id).status == "succeeded"
    assert stored_numbers(database, job_id) == numbers_of(expected)
    for kept in expected.kept:
        key = queries.KeptKey(kept.point, kept.model, kept.trial)
        assert queries.kept_data(database, job_id, kept.kind, key) == kept.data
    with database.read() as connection:
        stored = connection.scalar(select(func.count(kept_chunks.c.data)).filter_by(job_id=job_id))
    assert stored == len(expected.kept)


def test_candidates_finish_in_any_order_and_only_the_winners_outputs_stay(database, expected):
    job_id = submit(database, TUNED)
    claimed = claim_all(database)
    assert {(len(it.points), len(it.trials), len(it.candidates)) for it in claimed} == {(1, 1, 1)}
    assert len(claimed) == 2 * 2 * 5
    for count, claim in enumerate(claimed[::-2] + claimed[::2], start=1):
        complete(database, claim)
        job = queries.get_job(database, job_id)
        assert job.done + job.under_way == pytest.approx(count / 5)
        assert len(stored_numbers(database, job_id)["trials"]) == job.done
        assert len(queries.kept_keys(database, job_id, "predictions")) == 3 * job.done
    drain(database)
    assert_whole(database, job_id, expected)
    with database.read() as connection:
        assert len(set(connection.scalars(select(trial_batches.c.key)))) == 2 * 5


def test_a_crash_and_a_retry_lose_only_the_candidates_in_hand(database, expected):
    job_id = submit(database, TUNED)
    for _ in range(3):
        complete(database, claims.claim_next(database, CPU))
    leases.count_crash(database, crashed := claims.claim_next(database, CPU), "killed")
    assert claims.claim_next(database, CPU).candidates == crashed.candidates == range(3, 4)
    jobs.cancel(database, job_id)
    retried = jobs.retry(database, job_id, "ada")
    jobs.delete_final(database, job_id)
    assert sum(claim.stage == "trials" for claim in drain(database)) == 20 - 3
    assert_whole(database, retried, expected)


def test_slow_models_get_a_shard_each_even_without_tuning(database):
    submit(database, spec(models=["mlp", "gat"]), trial_seconds=60)
    assert [claim.candidates for claim in claim_all(database)] == [range(1), range(1, 2)]


def test_kept_outputs_that_pass_their_limit_are_not_stored(database, monkeypatch):
    job_id = submit(database, spec(training={"epochs": 1}, keep=["weights"]))
    monkeypatch.setattr(database.settings, "max_kept_bytes", 100)
    with pytest.raises(TooMuchKept, match="GATLAB_MAX_KEPT_BYTES"):
        drain(database)
    assert queries.kept_keys(database, job_id, "weights") == []


OWN = spec(models=["majority", {"type": "layer", "layer": "mine"}], training={"epochs": 1}, trials=2)


def offering(*versions):
    """The last version is the current one."""
    offers = (Offer("layer", "mine", it, current=it == versions[-1]) for it in versions)
    return replace(CPU, id="-".join(versions), offers=tuple(offers))


def test_a_job_is_pinned_to_the_layer_that_its_first_worker_has(database):
    job_id, ordinary = submit(database, OWN), submit(database, spec())
    workers.announce(database, CPU)
    assert [claim.job_id for claim in claim_all(database)] == [ordinary]
    assert queries.get_job(database, job_id).lacking == [Need("layer", "mine", "")]
    reading = replace(CPU, offers=(Offer("layer", "mine", "v1", current=False, pending=True),))
    workers.announce(database, reading)
    assert (claim_all(database, reading), queries.get_job(database, job_id).lacking) == ([], [])
    workers.announce(database, CPU)

    assert claims.claim_next(database, offering("v0", "v1")).layer_versions == {"mine": "v1"}
    workers.announce(database, offering("v2"))
    assert claims.claim_next(database, offering("v2")) is None
    assert queries.get_job(database, job_id).lacking == [Need("layer", "mine", "v1")]

    workers.announce(database, offering("v1", "v2"))
    assert claims.claim_next(database, offering("v1", "v2")).layer_versions == {"mine": "v1"}
    assert [job.lacking for job in queries.list_jobs(database).rows] == [(), []]


@pytest.mark.parametrize(("finished", "version"), [(1, "v2"), (2, "v1")])
def test_a_retry_takes_a_mended_layer_but_never_mixes_two_versions(database, finished, version):
    job_id = submit(database, OWN)
    for _ in range(finished):
        complete(database, claims.claim_next(database, offering("v1")), {"mine": gatcore.nn.GCN})
    leases.fail(database, claims.claim_next(database, offering("v1")), "a fault")
    jobs.retry(database, job_id, "ada")
    assert claims.claim_next(database, offering("v1", "v2")).layer_versions == {"mine": version}
