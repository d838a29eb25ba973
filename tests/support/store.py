"""Driving the store as a worker does, but step by step and in this process."""

import json

from sqlalchemy import select

from gatcore.datasets import storage
from gatcore.experiments.keys import environment
from gatcore.experiments.plan import Plan, make_plan
from gatcore.runtime import Runtime, ignore_progress
from gatlab_store import queries
from gatlab_store.data import datasets
from gatlab_store.data.batches import trial_records
from gatlab_store.data.dataset_cache import load_dataset
from gatlab_store.data.results import summarise
from gatlab_store.queue import claims, jobs, leases
from gatlab_store.queue.workers import WorkerInfo
from gatlab_store.tables import shards
from gatlab_worker.shard import Shard
from tests.support.datasets import Importer

CPU = WorkerInfo("cpu-worker", "host", "cpu", slots=1, threads=1)
GPU = WorkerInfo("gpu-worker", "host", "cuda:0", slots=1, threads=1)


def shards_of(database, job_id, **where):
    with database.read() as connection:
        query = select(shards).filter_by(job_id=job_id, **where).order_by(shards.c.id)
        return connection.execute(query).all()


def stored_numbers(database, job_id):
    """All that a job has computed, in the form of `numbers_of`."""
    rows = {
        kind: [row for _, row in queries.keyed_rows(database, job_id, kind)]
        for kind in ("results", "attention")
    }
    return rows | {"trials": list(trial_records(database, job_id))}


def numbers_of(outcome):
    """All that `gatcore.run` computed, as plain JSON values."""
    return json.loads(
        json.dumps({name: getattr(outcome, name) for name in ("results", "attention", "trials")})
    )


def submit(database, spec, owner="ada", idempotency=None, trial_seconds=None):
    """`trial_seconds` replaces the estimate, which decides how the job is cut."""
    plan, costs = make_plan(spec, facts=lambda name: datasets.get_dataset(database, name).facts)
    if trial_seconds is not None:
        costs = [type(cost)(trial_seconds, cost.memory_bytes) for cost in costs]
    return jobs.submit(database, plan, costs, owner, idempotency)


def add_small_dataset(database, folder):
    """Stores a ring of 12 nodes in two classes as `small`, and returns it."""
    nodes = "id,label,x\n" + "".join(f"n{node},{node // 6},{node / 10}\n" for node in range(12))
    edges = "source,target\n" + "".join(f"n{node},n{(node + 1) % 12}\n" for node in range(12))
    dataset, report = Importer(folder)(nodes=nodes, edges=edges)
    with (folder / "small").open("wb") as file:
        digest = storage.save(dataset, file)
    datasets.add_dataset(
        database, "small", "ada", datasets.Content(folder / "small", digest, dataset.facts, report)
    )
    return dataset


def complete(database, claim, layers=None, seconds=0, threads=1):
    """Returns how many runs it computed."""
    plan, computed = Plan.load(claim.spec), []
    if claim.stage == "summary":
        leases.commit_summary(database, claim, summarise(database, claim.job_id, plan, claim.points), seconds)
        return 0
    shard = Shard(database, claim, plan, environment("cpu", threads))
    if shard.lacks_what_was_expected:
        leases.cut_for_computing(database, claim)
        return 0
    runtime = Runtime(
        threads=threads,
        load_dataset=lambda name: load_dataset(database, claim.dataset_digests[name]),
        load_layer=(layers or {}).get,
        run_ended=lambda: computed.append(1),
    )
    done = shard.run(runtime, ignore_progress)
    leases.commit_trials(database, claim, done.packed, done.provenance, seconds)
    return len(computed)


def drain(database):
    """Completes every shard, and returns their claims."""
    completed = []
    while claim := claims.claim_next(database, CPU):
        complete(database, claim)
        completed.append(claim)
    return completed
