"""Processes that are killed, frozen or told to stop."""

import io
import os
import signal
import time

import numpy as np
import pytest
from sqlalchemy import select

import gatcore
from gatlab_store.database import Database
from gatlab_store.settings import Settings
from gatlab_store.tables import checkpoints
from tests.support.faults import ENDLESS, SWEEP, assert_all_end, assert_exact, compute_process, running_shard
from tests.support.service import Service
from tests.support.store import numbers_of, shards_of, stored_numbers
from tests.support.training import spec
from tests.support.waiting import wait_for


def test_a_killed_compute_process_is_replaced_and_its_shard_redone(lab):
    job_id = lab.stall()
    victim = lab.workers[0]
    shard = lab.shard_of(victim, job_id)
    compute_process(victim).kill()
    lab.resume()
    lab.assert_exact(job_id)
    assert (lab.reread(shard).crashes, lab.reread(shard).attempt) == (1, 2)
    assert compute_process(victim).is_running()
    assert f"job={job_id} shard={shard.id}" in victim.log


def test_one_trials_candidates_spread_over_workers_and_a_killed_worker_loses_only_its_own(lab):
    tuned = spec(models=["mlp"], tune={"models.mlp.width": [2, 3, 4, 5, 6]}, training={"epochs": 3})
    job_id = lab.stall(tuned)
    lost = lab.shard_of(lab.workers[0], job_id)
    lab.workers[0].kill()
    lab.resume()
    assert lab.api.wait(job_id)["status"] == "succeeded"
    assert stored_numbers(lab.database, job_id) == numbers_of(gatcore.run(tuned))
    attempts = {it.candidate_start: it.attempt for it in shards_of(lab.database, job_id, stage="trials")}
    assert attempts == dict.fromkeys(range(5), 1) | {lost.candidate_start: 2}


def test_a_killed_workers_training_resumes_from_its_checkpoint_to_the_same_numbers(lab):
    long = spec(models=["gat"], training={"epochs": 400, "patience": 400}, trials=1)
    job_id = lab.api.submit(long)

    def saved():
        with lab.database.read() as connection:
            return connection.scalar(select(checkpoints.c.data))

    with np.load(io.BytesIO(wait_for(saved, "a checkpoint")), allow_pickle=False) as archive:
        lab.worker_of(running_shard(lab.database, job_id)).kill()
        assert all(archive[name].dtype != object for name in archive)
    assert lab.api.wait(job_id)["status"] == "succeeded"
    assert any(f"resumes from a checkpoint job={job_id}" in worker.log for worker in lab.workers)
    assert stored_numbers(lab.database, job_id) == numbers_of(gatcore.run(long))
    assert saved() is None


def test_a_compute_process_killed_while_idle_costs_no_shard_anything(lab):
    idle = [compute_process(worker) for worker in lab.workers]
    for process in idle:
        process.kill()
    assert_all_end(idle)
    job_id = lab.api.submit(SWEEP)
    lab.assert_exact(job_id)
    assert lab.attempts(job_id) == {1}


def test_a_killed_worker_leaves_no_orphan_and_another_takes_its_shard(lab):
    job_id = lab.stall()
    victim = lab.workers[0]
    shard, orphans = lab.shard_of(victim, job_id), victim.children()
    victim.kill()
    # The compute process is still suspended, so it cannot have ended itself.
    assert_all_end(orphans)
    lab.resume()
    lab.assert_exact(job_id)
    assert lab.workers[1].ran(lab.reread(shard))
    wait_for(lambda: len(lab.api.get("/workers")["rows"]) == 1, "the worker to leave the list")


def test_a_worker_frozen_past_its_lease_has_its_late_result_refused(lab):
    job_id = lab.stall()
    sleeper = lab.workers[0]
    shard = lab.shard_of(sleeper, job_id)
    # Its compute process finishes, so the result is waiting when the worker wakes.
    sleeper.popen.send_signal(signal.SIGSTOP)
    lab.resume()
    lab.assert_exact(job_id)
    redone = lab.reread(shard)
    assert redone.attempt == 2
    sleeper.thaw()
    wait_for(lambda: f"lease ran out job={job_id} shard={shard.id} attempt=1" in sleeper.log, "the refusal")
    assert lab.reread(shard) == redone
    lab.assert_exact(job_id)


def test_jobs_run_on_while_the_api_is_dead(lab):
    job_id = lab.stall()
    lab.api.kill()
    lab.resume()
    wait_for(lambda: shards_of(lab.database, job_id, stage="summary", status="done"), "the last shard")
    lab.api.start()
    lab.assert_exact(job_id)
    assert lab.attempts(job_id) == {1}


def test_a_job_runs_when_the_api_died_between_commit_and_publish(lab):
    lab.redis.kill()
    job_id = lab.api.submit(SWEEP)
    lab.api.kill()
    lab.redis.start()
    assert lab.attempts(job_id) == {0}
    lab.api.start()
    lab.assert_exact(job_id)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_worker_told_to_stop_hands_its_shard_back_within_5_seconds(lab, how):
    job_id = lab.stall()
    leaver = lab.workers[0]
    shard, children = lab.shard_of(leaver, job_id), leaver.children()
    started = time.monotonic()
    os.killpg(leaver.popen.pid, how)  # As a terminal does.
    assert leaver.popen.wait(60) == 0
    assert time.monotonic() - started < 5
    assert (lab.reread(shard).status, lab.reread(shard).crashes) == ("queued", 0)
    assert leaver.record() is None
    assert "Traceback" not in leaver.log
    assert_all_end(children)
    lab.resume()
    lab.assert_exact(job_id)


@pytest.mark.parametrize(
    "how",
    [signal.SIGKILL, *(pytest.param(it, marks=pytest.mark.long) for it in (signal.SIGTERM, signal.SIGINT))],
)
def test_the_embedded_server_resumes_its_jobs_on_restart(tmp_path, how):
    # A lease this long shows that the restart does not wait for it.
    with Service(tmp_path, lease_seconds=3600) as server:
        database = Database(Settings(home=tmp_path))
        first = compute_process(server)
        first.suspend()
        job_id = server.submit(SWEEP)
        shard = running_shard(database, job_id)
        started = time.monotonic()
        server.stop(how)
        assert time.monotonic() - started < 5
        assert_all_end([first])
        left_as = shards_of(database, job_id, id=shard.id)[0].status
        assert left_as == ("running" if how == signal.SIGKILL else "queued")
        server.start()
        assert_exact(server, database, job_id)
        assert len(server.get("/workers")["rows"]) == 1
        database.close()


def test_a_worker_killed_inside_a_kernel_leaves_no_orphan(lab):
    job_id = lab.api.submit(ENDLESS)
    wait_for(lambda: lab.api.job(job_id)["progress"]["fraction"] > 0, "the kernel to start")
    victim = lab.worker_of(running_shard(lab.database, job_id))
    orphans = victim.children()
    victim.kill()
    assert_all_end(orphans)
    lab.api.http.post(f"/jobs/{job_id}/cancel").raise_for_status()
