"""The database's disk really fills, on each engine."""

from contextlib import ExitStack

import pytest

import gatcore
from gatlab_store.database import Database
from gatlab_store.settings import Settings
from tests.support.cluster import ApiProcess, Cluster, environment
from tests.support.disk import Disk
from tests.support.faults import DATA, TINY, compute_process, running_shard
from tests.support.fixtures import installed
from tests.support.servers import Postgres
from tests.support.service import parked_spec, problem
from tests.support.store import numbers_of, shards_of, stored_numbers
from tests.support.waiting import wait_for

BULKY = {"data": DATA | {"n": 400}, "keep": ["edges"], "trials": 3, "reuse": False}
"""Its first shard stores megabytes."""
SETTINGS = {"lease_seconds": 2, "disk_reserve_bytes": 32 << 20}


@pytest.fixture(params=["sqlite", "postgres"])
def deployment(request, tmp_path):
    with installed(Disk) as disk, ExitStack() as stack:
        if request.param == "sqlite":
            env = environment(home=disk.path, **SETTINGS)
            api = worker = stack.enter_context(
                ApiProcess(tmp_path / "log", env, "--slots", 1, "--threads", 1)
            )
            database = Database(Settings(home=disk.path))
            stack.callback(database.close)
        else:
            postgres = stack.enter_context(installed(lambda: Postgres(data_in=disk.path)))
            cluster = stack.enter_context(
                Cluster(tmp_path, postgres, request.getfixturevalue("redis"), **SETTINGS)
            )
            worker, api, database = cluster.start_worker(wait=False), cluster.start_api(), cluster.database
        yield disk, api, worker, database


def test_work_pauses_with_the_reason_and_resumes_while_users_can_still_cancel_and_delete(deployment):
    disk, api, worker, database = deployment
    finished, unwanted = api.wait(api.submit(TINY))["id"], api.submit(parked_spec())
    compute_process(worker).suspend()
    job_id = api.submit(BULKY)
    running_shard(database, job_id)
    disk.fill()
    compute_process(worker).resume()

    assert "disk is full" in wait_for(lambda: api.job(job_id)["waiting"], "the pause")
    assert "disk is full" in problem(api.http.get("/readyz"), 503)["detail"]
    assert "disk is full" in problem(api.http.post("/experiments", json=TINY), 503)["detail"]
    assert 'gatlab_up{component="disk"} 0' in api.http.get("/metrics").text
    assert api.http.post(f"/jobs/{unwanted}/cancel").json()["status"] == "cancelled"
    assert api.http.delete(f"/jobs/{finished}").status_code == 204
    held = running_shard(database, job_id)
    wait_for(
        lambda: (
            (running_shard(database, job_id).lease_expires_at - held.lease_expires_at).total_seconds() > 2.5
        ),
        "the result to be held for longer than a lease",
    )

    disk.clear()
    assert api.wait(job_id)["status"] == "succeeded"
    assert stored_numbers(database, job_id) == numbers_of(gatcore.run(BULKY))
    assert {shard.attempt for shard in shards_of(database, job_id)} == {1}
    assert api.http.get("/readyz").is_success
