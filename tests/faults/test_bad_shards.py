"""Work that fails or is cancelled harms no other job."""

import signal
import time

import psutil
import pytest

from tests.support.faults import DATA, ENDLESS, SWEEP, assert_all_end, compute_process, running_shard
from tests.support.store import shards_of
from tests.support.waiting import wait_for

REFUSE = """
CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NEW; END';
CREATE TRIGGER refuse BEFORE INSERT ON trial_batches FOR EACH ROW WHEN (NEW.job_id = '{job}')
    EXECUTE FUNCTION hang_up()
"""
"""Ends each commit of one job as a time limit would."""


def test_a_shard_that_always_kills_its_process_fails_only_its_own_job(lab):
    doomed, bystander = lab.api.submit(ENDLESS), lab.api.submit(SWEEP)
    for attempt in (1, 2, 3):
        (shard,) = wait_for(lambda n=attempt: shards_of(lab.database, doomed, status="running", attempt=n))
        process = compute_process(lab.worker_of(shard))
        process.rlimit(psutil.RLIMIT_CORE, (0, 0))
        process.send_signal(signal.SIGSEGV)
    job = lab.api.wait(doomed)
    assert job["status"] == "failed"
    assert "Segmentation fault" in job["error"]
    assert "3 attempts" in job["error"]
    lab.assert_exact(bystander)


def test_a_shard_that_runs_out_of_memory_fails_only_its_own_job_and_its_process_is_replaced(lab):
    warm_up = lab.stall()
    lab.resume()
    lab.assert_exact(warm_up)
    limited = {worker: compute_process(worker) for worker in lab.workers}
    for process in limited.values():
        room = process.memory_info().vms + 150_000_000
        process.rlimit(psutil.RLIMIT_AS, (room, room))
    doomed = lab.api.submit({"data": DATA | {"n": 10_000_000, "p": 2e-6, "q": 1e-6}, "trials": 1})
    bystander = lab.api.submit(SWEEP)
    job = lab.api.wait(doomed)
    assert job["status"] == "failed"
    assert job["error"].startswith("out of memory")
    (shard,) = shards_of(lab.database, doomed)
    assert shard.attempt == 1
    assert_all_end([limited[lab.worker_of(shard)]])
    lab.assert_exact(bystander)
    for process in filter(psutil.Process.is_running, limited.values()):
        process.kill()
    assert_all_end(limited.values())


@pytest.mark.long
def test_a_shard_past_its_time_limit_fails_only_its_own_job(lab):
    for worker in lab.workers:
        worker.stop()
    strict = lab.cluster.start_worker(max_shard_seconds=6)
    overrun = compute_process(strict)
    doomed, bystander = lab.api.submit(ENDLESS), lab.api.submit(SWEEP)
    job = lab.api.wait(doomed)
    assert job["status"] == "failed"
    assert "limit of 6 (GATLAB_MAX_SHARD_SECONDS)" in job["error"]
    assert_all_end([overrun])
    lab.assert_exact(bystander)
    strict.stop()


def test_a_long_trial_shows_progress_and_a_cancel_stops_it_within_2_seconds(lab):
    job_id = lab.api.submit(ENDLESS)
    first = wait_for(lambda: lab.api.job(job_id)["progress"]["fraction"], "the kernel to start")
    wait_for(lambda: lab.api.job(job_id)["progress"]["fraction"] > first, "progress to rise")
    assert lab.api.job(job_id)["progress"]["done"] == 0
    inside_kernel = compute_process(lab.worker_of(running_shard(lab.database, job_id)))
    started = time.monotonic()
    assert lab.api.http.post(f"/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    assert_all_end([inside_kernel])
    assert time.monotonic() - started < 2


def test_a_retry_reuses_finished_trials(lab):
    old = lab.stall()
    compute_process(lab.workers[0]).resume()
    wait_for(lambda: not shards_of(lab.database, old, status="queued"), "one worker to take all the rest")
    wait_for(lambda: len(shards_of(lab.database, old, status="running")) == 1, "it to finish")
    done = lab.api.http.post(f"/jobs/{old}/cancel").json()["progress"]["done"]
    assert 0 < done < 60
    assert sum(row["trials"] for row in lab.api.rows(old) if row["model"] == "gcn") == done
    wait_for(lambda: not lab.api.job(old)["waiting"], "the final rows")
    assert all(row["metrics"]["node_accuracy"]["median"] for row in lab.api.rows(old))
    new = lab.api.http.post(f"/jobs/{old}/retry").json()["id"]
    lab.assert_exact(new)
    (only,) = shards_of(lab.database, new, stage="trials")
    assert (only.point_stop - only.point_start) * (only.trial_stop - only.trial_start) == 60 - done


def test_a_result_that_is_always_refused_fails_only_its_own_job(lab):
    doomed = lab.stall()
    with lab.database.write() as connection:
        connection.exec_driver_sql(REFUSE.format(job=doomed))
    bystander = lab.api.submit(SWEEP)
    lab.resume()
    assert "could not be stored" in (error := lab.api.wait(doomed)["error"])
    assert "refused 5 times" in error
    lab.assert_exact(bystander)
