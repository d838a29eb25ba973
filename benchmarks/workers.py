"""How many shards one database hands out and takes back, and how quickly a worker starts and stops."""

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import text

import gatcore
from benchmarks.harness import format_seconds, print_table, timed
from gatcore.experiments.plan import Plan
from gatcore.results.records import Run, TrialRuns
from gatcore.selfcheck import Usage
from gatlab_store import queries
from gatlab_store.data.results import pack_trials
from gatlab_store.database import Database
from gatlab_store.queue import claims, jobs, leases
from gatlab_store.settings import Settings
from gatlab_worker.reconciler import Reconciler
from tests.support.cluster import Cluster
from tests.support.faults import AFRESH, DATA, ENDLESS, TINY, assert_all_end, compute_process
from tests.support.servers import Postgres, Redis
from tests.support.store import CPU, submit
from tests.support.waiting import wait_for

CLAIMERS = 3
SECONDS = 3
REPEATS = 3
SHARD_SECONDS = 2

TRAINING = {
    "kind": "train",
    "data": DATA | {"n": 100},
    "models": ["gat"],
    "training": {"epochs": 2},
    "trials": 1,
}

OLD_JOBS = """
WITH old AS (
    INSERT INTO jobs (id, owner, kind, spec, status, points, done, total, estimated_seconds, provenance,
                      created_at, finished_at)
    SELECT 'old' || n, 'owner' || n % 10, 'ansatz', '{}', 'succeeded', 1, 1, 1, 1, '{}', now(), now()
    FROM generate_series(1, 100000) AS n RETURNING id
)
INSERT INTO shards (job_id, stage, point_start, point_stop, trial_start, trial_stop, trials_per_claim, status,
                    attempt, crashes, progress)
SELECT id, 'trials', 0, 1, 0, 1, 1, 'done', 1, 0, 0 FROM old
"""


def claim_and_commit(settings: Settings, outcome: gatcore.Outcome, start_at: float) -> int:
    """A slot whose shards take no time: it commits one real four-model record for each point."""
    database = Database(settings)
    plan = Plan.load(outcome.spec)
    models = range(len(plan.entries))
    runs = [Run(record, {}) for record in outcome.trials[0]["models"].values()]
    trial = TrialRuns({**outcome.trials[0], "models": {}}, runs)
    batch = pack_trials(plan, models, [trial], [""] * len(models), Usage(), [()])
    time.sleep(max(start_at - time.time(), 0))
    count = 0
    while time.time() < start_at + SECONDS:
        claim = claims.claim_next(database, CPU)
        assert claim is not None
        batches = [replace(batch, point=point, first_trial=claim.trials.start) for point in claim.points]
        leases.commit_trials(database, claim, batches, outcome.provenance)
        count += 1
    return count


def cpu_seconds(postgres: Postgres) -> float:
    # The first four are its own time and that of the children that it has collected.
    return sum(
        sum(each.cpu_times()[:4]) for each in [psutil.Process(postgres.popen.pid), *postgres.children()]
    )


def shard_rates(cluster: Cluster) -> Iterator[list[object]]:
    database, outcome = cluster.database, gatcore.run(TINY)
    cases = [
        ("1 job", 1, 1),
        ("1 job", 1, 16),
        ("1 job, 100,000 stored", 1, 1),
        ("1,000 jobs, 100,000 stored", 1000, 1),
    ]
    with ProcessPoolExecutor(CLAIMERS, mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(time.sleep, [1] * CLAIMERS))
        for index, (label, count, points) in enumerate(cases):
            if index == 2:
                with database.write() as connection:
                    connection.execute(text(OLD_JOBS))
            spec = TINY | {"sweep": {"data.kappa": list(range(points))}, "trials": 50_000}
            ids = [
                submit(database, spec, f"owner{n % 10}", trial_seconds=SHARD_SECONDS / points)
                for n in range(count)
            ]
            with database.write() as connection:
                connection.execute(text("ANALYZE"))
            before, start_at = cpu_seconds(cluster.postgres), time.time() + 1
            runs = [
                pool.submit(claim_and_commit, cluster.settings, outcome, start_at) for _ in range(CLAIMERS)
            ]
            shards = sum(run.result() for run in runs)
            in_postgres = (cpu_seconds(cluster.postgres) - before) / shards
            rate = shards / SECONDS
            yield [label, points, round(rate), format_seconds(in_postgres), round(rate * SHARD_SECONDS)]
            for job_id in ids:
                jobs.cancel(database, job_id)
                jobs.delete_final(database, job_id)  # Or its summary would be claimed next.


def first_result_seconds(cluster: Cluster, spec: dict[str, Any]) -> float:
    """From the command that starts a worker until the job that waited for it has succeeded."""
    job_id = submit(cluster.database, spec | AFRESH)
    started = time.perf_counter()
    worker = cluster.start_worker(wait=False)
    job = wait_for(lambda: (job := queries.get_job(cluster.database, job_id)).is_final and job)
    seconds = time.perf_counter() - started
    assert job.status == "succeeded", job.error
    worker.close()
    return seconds


def start_times(cluster: Cluster) -> Iterator[list[object]]:
    importing = [sys.executable, "-c", "import torch, numba"]
    peer = statistics.median(timed(lambda: subprocess.run(importing, check=True)) for _ in range(REPEATS))
    yield ["`import torch, numba`", format_seconds(peer), ""]
    for kind, spec in (("ansatz", TINY), ("train", TRAINING)):
        gatcore.run(spec)  # Fills the cache of compiled kernels.
        seconds = statistics.median(first_result_seconds(cluster, spec) for _ in range(REPEATS))
        yield [f"New worker to its first `{kind}` result", format_seconds(seconds), f"{seconds / peer:.2f}x"]


def stop_times(cluster: Cluster) -> Iterator[list[object]]:
    database, worker = cluster.database, cluster.start_worker()

    def start_endless() -> str:
        job_id = submit(database, ENDLESS)
        reconciler.wake()
        wait_for(lambda: queries.get_job(database, job_id).under_way, "the kernel to start")
        return job_id

    with Reconciler(database) as reconciler:
        job_id, inside_kernel = start_endless(), compute_process(worker)
        seconds = timed(lambda: (jobs.cancel(database, job_id), assert_all_end([inside_kernel])))
        yield ["Cancel, until the compute process is gone", format_seconds(seconds), ""]
        start_endless()
        yield ["SIGTERM, until the worker has exited", format_seconds(timed(worker.stop)), ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["rate", "latency"])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres, Redis() as redis:
        if only != "latency":
            with Cluster(Path(folder), postgres, redis) as cluster:
                header = ["Queue", "Points a shard", "Shards a second", "Postgres CPU a shard", "Slots fed"]
                print_table(header, shard_rates(cluster))
        if only != "rate":
            with Cluster(Path(folder), postgres, redis) as cluster:
                print_table(
                    ["Step", "Time", "Against the import"], [*start_times(cluster), *stop_times(cluster)]
                )


if __name__ == "__main__":
    main()
