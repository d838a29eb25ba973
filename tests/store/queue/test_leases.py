"""Claims, fair share and leases."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable, LeaseLost
from gatlab_store.queries import get_job
from gatlab_store.queue import jobs, leases, workers
from gatlab_store.queue.claims import claim_next, slots_to_wake
from tests.support.store import CPU, GPU, complete, shards_of, submit
from tests.support.waiting import wait_for


def queue(database, owner="ada", shards=10, **fields):
    spec = {"data": {"n": 20, "p": 0.5, "q": 0.1, "kappa": 1}, "models": ["gcn"], "trials": shards}
    return submit(database, spec | fields, owner, trial_seconds=5)


def expired_claim(database):
    database.settings.lease_seconds = 0.01
    claim = claim_next(database, CPU)
    database.settings.lease_seconds = 30
    wait_for(lambda: leases.jobs_with_expired_leases(database) == [claim.job_id])
    return claim


def test_concurrent_claimers_take_each_shard_once_and_leave_none(database):
    ids = [queue(database, owner, shards=30) for owner in ("ada", "ada", "bob")]
    with ThreadPoolExecutor(6) as pool:
        taken = pool.map(lambda _: list(iter(lambda: claim_next(database, CPU), None)), range(6))
    claimed = sorted((claim.job_id, *claim.trials) for each in taken for claim in each)
    assert claimed == sorted((job_id, trial) for job_id in ids for trial in range(30))


def test_slots_are_shared_evenly_between_owners_and_then_between_their_jobs(database):
    first, second, theirs = queue(database, "ada"), queue(database, "ada"), queue(database, "bob")
    running = Counter(claim_next(database, CPU).job_id for _ in range(8))
    assert running == {first: 2, second: 2, theirs: 4}


def test_one_slot_serves_owners_in_turn_however_many_jobs_they_queue(database):
    for _ in range(5):
        queue(database, "ada")
    complete(database, claim_next(database, CPU))
    queue(database, "bob")
    served = []
    for _ in range(4):
        claim = claim_next(database, CPU)
        complete(database, claim)
        served.append(get_job(database, claim.job_id).owner)
    assert served == ["bob", "ada", "bob", "ada"]


def test_a_job_goes_only_to_its_class_of_device(database):
    on_gpu = queue(database, shards=1, device="cuda")
    assert claim_next(database, CPU) is None
    on_cpu = queue(database, shards=1, device="cpu")
    assert claim_next(database, GPU).job_id == on_gpu
    assert claim_next(database, GPU) is None
    assert claim_next(database, CPU).job_id == on_cpu


@pytest.mark.parametrize(("first", "other"), [(CPU, GPU), (GPU, CPU)])
def test_the_first_claim_fixes_the_class_of_device(database, first, other):
    queue(database)
    assert claim_next(database, first)
    assert claim_next(database, other) is None


def test_only_live_workers_with_work_are_woken(database):
    queue(database, device="cuda")
    workers.announce(database, CPU)
    assert slots_to_wake(database) == {}
    workers.announce(database, GPU)
    assert slots_to_wake(database) == {"cuda": 1}
    queue(database)
    assert slots_to_wake(database) == {"cpu": 1, "cuda": 1}
    database.settings.lease_seconds = 0.01
    workers.announce(database, GPU)
    wait_for(lambda: slots_to_wake(database) == {"cpu": 1})


def test_a_renewed_lease_is_kept_and_shows_progress(database):
    job_id = queue(database)
    claim = expired_claim(database)
    leases.renew(database, claim, 0.25)
    leases.requeue_expired(database, job_id)
    assert get_job(database, job_id).under_way == 0.25
    complete(database, claim)


def test_an_attempt_that_lost_its_shard_changes_nothing(database):
    job_id = queue(database, shards=1)
    late = expired_claim(database)
    leases.requeue_expired(database, job_id)
    with pytest.raises(LeaseLost):
        complete(database, late)
    current = claim_next(database, CPU)
    assert (current.shard_id, current.attempt) == (late.shard_id, 2)
    before = shards_of(database, job_id)
    for change in (
        lambda: complete(database, late),
        lambda: leases.renew(database, late, 0.5),
        lambda: leases.hand_back(database, late),
        lambda: leases.count_crash(database, late, "it died"),
        lambda: leases.fail(database, late, "it raised"),
    ):
        with pytest.raises(LeaseLost):
            change()
    assert shards_of(database, job_id) == before
    complete(database, current)
    with pytest.raises(LeaseLost):
        complete(database, current)
    assert get_job(database, job_id).done == 1


def test_the_third_crash_fails_the_job_whatever_else_befell_the_shard(database):
    job_id = queue(database, shards=1)
    for _ in range(2):
        leases.count_crash(database, claim_next(database, CPU), "it died")
        leases.hand_back(database, claim_next(database, CPU))
        expired_claim(database)
        leases.requeue_expired(database, job_id)
    assert get_job(database, job_id).status == "running"
    leases.count_crash(database, claim_next(database, CPU), "it died")
    job = get_job(database, job_id)
    assert (job.status, job.error) == ("failed", "it died, in each of 3 attempts")


def test_any_text_can_be_the_cause_of_a_failure(database):
    job_id = queue(database)
    leases.fail(database, claim_next(database, CPU), "κ\0 \ud800")
    assert get_job(database, job_id).error == "κ ?"


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
def test_a_job_locked_by_a_frozen_process_holds_up_no_other(database):
    held, free = queue(database), queue(database)
    with database.write() as connection:
        jobs.lock_job(connection, held)
        assert claim_next(database, CPU).job_id == free


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
def test_a_process_frozen_inside_a_transaction_loses_its_locks(database):
    job_id = queue(database)
    frozen = Database(database.settings.model_copy(update={"lease_seconds": 1}))
    with pytest.raises(DatabaseUnavailable), frozen.write() as connection:
        jobs.lock_job(connection, job_id)
        claim = claim_next(database, CPU)
    assert claim.job_id == job_id


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
def test_a_slow_statement_is_not_taken_for_a_frozen_server(database):
    with database.write() as connection:
        assert connection.exec_driver_sql("SELECT 1 FROM pg_sleep(3.6)").scalar() == 1
