import time
from contextlib import ExitStack
from http.client import HTTPConnection

import httpx
import psutil
import psycopg
import pytest

from tests.support.service import parked_spec, small_spec


def start_waiting(stack, api, job_id):
    """Sends a request that waits, and returns its connection without reading the answer."""
    connection = HTTPConnection("127.0.0.1", httpx.URL(api.url).port, timeout=50)
    stack.callback(connection.close)
    connection.request("GET", f"/jobs/{job_id}", headers={"Prefer": "wait=60"})
    return connection


def test_a_submission_can_wait_for_its_results(service):
    service.run(small_spec())  # The first job of a fresh checkout may compile for longer than any wait.
    response = service.http.post("/experiments", json=small_spec(), headers={"Prefer": "wait=60"})
    assert (response.status_code, response.json()["status"]) == (202, "succeeded")
    assert len(response.json()["results"]["rows"]) == 2
    assert "retry-after" not in response.headers


def test_a_wait_ends_when_its_time_is_up(service):
    began = time.monotonic()
    response = service.http.post("/experiments", json=parked_spec(), headers={"Prefer": "wait=1"})
    assert time.monotonic() - began >= 1
    assert (response.json()["status"], response.headers["retry-after"]) == ("queued", "1")


@pytest.mark.parametrize(
    ("prefer", "applied"),
    [
        ("wait=5", "wait=5"),
        ('respond-async, WAIT = "7"; x=y', "wait=7"),
        ("wait=" + "9" * 5000, "wait=60"),
        ("wait=-1", None),
        ("await=3", None),
    ],
    ids=["plain", "among others", "huge", "negative", "another word"],
)
def test_the_preference_is_capped_and_otherwise_ignored(service, prefer, applied):
    job_id = service.submit(parked_spec())
    service.http.post(f"/jobs/{job_id}/cancel")
    response = service.http.get(f"/jobs/{job_id}", headers={"Prefer": prefer})
    assert (response.status_code, response.headers.get("preference-applied")) == (200, applied)


def test_waiting_holds_no_thread_or_connection_and_no_shutdown(cluster):
    api = cluster.start_api()
    first, second = api.submit(parked_spec()), api.submit(parked_spec())
    with ExitStack() as stack:
        # More waiters than the 40 threads and 20 connections. A request after each shows it is still served.
        waiters = []
        for job_id in [first, second] * 50:
            waiters.append(start_waiting(stack, api, job_id))
            api.get("/me")
            api.job(job_id)
        assert psutil.Process(api.popen.pid).num_threads() < 30
        with psycopg.connect(cluster.env["GATLAB_DATABASE_URL"]) as connection:
            query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            assert connection.execute(query).fetchone()[0] < 12

        api.http.post(f"/jobs/{first}/cancel")
        assert all(b'"status":"cancelled"' in waiter.getresponse().read() for waiter in waiters[::2])
        assert api.stop() == 0
        assert all(b'"status":"queued"' in waiter.getresponse().read() for waiter in waiters[1::2])
