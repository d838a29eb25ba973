"""Redis and Postgres going away."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.faults import LEASE_SECONDS, SWEEP, compute_process
from tests.support.waiting import wait_for

OUTAGE_SECONDS = 1.5 * LEASE_SECONDS


def test_redis_restarted_empty_loses_no_job(lab):
    running = lab.stall()
    waiting = lab.api.submit(SWEEP)
    with lab.redis.client() as client:
        wait_for(lambda: client.llen("gatlab.cpu"), "wake-ups to queue")
    lab.redis.kill()
    lab.redis.start()
    lab.resume()
    for job_id in (running, waiting):
        lab.assert_exact(job_id)
        assert lab.attempts(job_id) == {1}
    # Both workers listen again, or one of them would never claim.
    afterwards = lab.stall()
    lab.resume()
    lab.assert_exact(afterwards)


def test_wake_ups_do_not_pile_up_while_workers_are_busy(lab):
    ids = [lab.stall(), *(lab.api.submit(SWEEP) for _ in range(20))]
    with lab.redis.client() as client:
        assert 1 <= wait_for(lambda: client.llen("gatlab.cpu"), "wake-ups to queue") <= 2
    for job_id in ids[1:]:
        lab.api.http.post(f"/jobs/{job_id}/cancel").raise_for_status()
    lab.resume()
    lab.assert_exact(ids[0])


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_submission_is_accepted_within_2_seconds_without_redis(lab, fault):
    getattr(lab.redis, fault)()
    started = time.monotonic()
    answer = lab.api.http.post("/experiments", json=SWEEP)
    assert answer.status_code == 202
    assert time.monotonic() - started < 2
    readiness = lab.api.http.get("/readyz")
    assert readiness.status_code == 503
    assert "broker" in readiness.text
    lab.mend()
    lab.assert_exact(answer.json()["id"])


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_a_worker_stops_within_5_seconds_without_redis(lab, fault):
    getattr(lab.redis, fault)()
    started = time.monotonic()
    assert lab.workers[0].stop() == 0
    assert time.monotonic() - started < 5


@pytest.mark.parametrize("fault", ["stop", "kill"])
def test_postgres_restarted_redoes_nothing(lab, fault):
    job_id = lab.stall()
    getattr(lab.postgres, fault)()
    lab.postgres.start()
    lab.resume()
    lab.assert_exact(job_id)
    assert lab.attempts(job_id) == {1}


def test_postgres_down_for_longer_than_a_lease_gives_503_and_redoes_nothing(lab):
    job_id = lab.stall()
    lab.postgres.stop()
    # One shard ends during the outage, and the other outlasts it.
    compute_process(lab.workers[0]).resume()
    for answer in (lab.api.http.get(f"/jobs/{job_id}"), lab.api.http.post("/experiments", json=SWEEP)):
        assert answer.status_code == 503
        assert int(answer.headers["Retry-After"]) > 0
    assert "database" in lab.api.http.get("/readyz").text
    time.sleep(OUTAGE_SECONDS)
    lab.postgres.start()
    time.sleep(OUTAGE_SECONDS)
    lab.resume()
    lab.assert_exact(job_id)
    assert lab.attempts(job_id) == {1}


def test_postgres_frozen_for_longer_than_a_lease_gives_503_within_5_seconds_and_redoes_nothing(lab):
    job_id = lab.stall()
    lab.postgres.freeze()
    started = time.monotonic()
    # More requests than the API has connections or threads.
    with ThreadPoolExecutor(60) as pool:
        answers = list(pool.map(lab.api.http.get, ["/readyz", *[f"/jobs/{job_id}"] * 59]))
    assert time.monotonic() - started < 5
    assert {answer.status_code for answer in answers} == {503}
    assert answers[0].json()["detail"] == "the database is down"
    time.sleep(max(started + OUTAGE_SECONDS - time.monotonic(), 0))
    lab.postgres.thaw()
    wait_for(lambda: lab.api.http.get("/readyz").is_success, "the API to notice")
    lab.resume()
    lab.assert_exact(job_id)
    assert lab.attempts(job_id) == {1}


@pytest.mark.parametrize("fault", ["stop", "freeze"])
def test_a_worker_stops_within_5_seconds_without_postgres_and_its_shard_expires(lab, fault):
    job_id = lab.stall()
    getattr(lab.postgres, fault)()
    time.sleep(LEASE_SECONDS / 3)  # So that a renewal is under way.
    started = time.monotonic()
    assert lab.workers[0].stop() == 0
    assert time.monotonic() - started < 5
    lab.mend()
    lab.assert_exact(job_id)
