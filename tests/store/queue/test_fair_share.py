"""Slots go to owners, and to their jobs, by the time that they have used."""

import pytest

from gatlab_store.queue.claims import claim_next
from tests.support.store import CPU, complete, submit


def queue(database, owner, shards=20):
    spec = {"data": {"n": 20, "p": 0.5, "q": 0.1, "kappa": 1}, "models": ["linear"], "trials": shards}
    return submit(database, spec, owner, trial_seconds=5)


def serve(database, seconds, turns):
    """The jobs that one slot serves, where each job's shards take its `seconds`."""
    served = []
    for _ in range(turns):
        claim = claim_next(database, CPU)
        complete(database, claim, seconds=seconds[claim.job_id])
        served.append(claim.job_id)
    return served


@pytest.mark.parametrize("newcomer", ["bob", "ada"])
def test_short_shards_wait_for_one_long_trial_and_then_get_as_much_time(database, newcomer):
    long = queue(database, "ada")
    # Time that was used with nobody waiting is not held against anyone.
    serve(database, {long: 1000}, 2)
    under_way = claim_next(database, CPU)
    short = queue(database, newcomer)
    complete(database, under_way, seconds=9)
    assert serve(database, {long: 9, short: 2}, 11) == [*[short] * 5, long, *[short] * 4, long]


def test_three_owners_get_equal_time_however_many_jobs_they_queue(database):
    seconds = {queue(database, "ada"): 6, queue(database, "bob"): 3}
    several = {queue(database, "cy"): 2 for _ in range(3)}
    served = serve(database, seconds | several, 18)
    assert [served.count(job) * each for job, each in seconds.items()] == [18, 18]
    assert [served.count(job) for job in several] == [3, 3, 3]
