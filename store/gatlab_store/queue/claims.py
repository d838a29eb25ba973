"""Handing shards to workers, by fair share."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, func, insert, or_, select, update

from gatlab_store.clock import now
from gatlab_store.database import Database
from gatlab_store.disk import IS_FULL
from gatlab_store.queue import fair_share, needs
from gatlab_store.queue.workers import WorkerInfo, live_slots
from gatlab_store.tables import UNFINISHED, job_datasets, jobs, owners, shards

ALONE_AFTER_LOSSES = 2
"""A worker that dies takes all its shards with it. Running them apart shows which one is to blame."""


@dataclass(frozen=True)
class Claim:
    """A leased shard, with all that it takes to run it."""

    shard_id: int
    attempt: int
    job_id: str
    stage: str
    points: range
    trials: range
    candidates: range | None
    """Places in the plan's `entries`. None for all of them."""
    spec: dict[str, Any]
    dataset_digests: dict[str, str]
    layer_versions: dict[str, str]
    stored: int | None
    """How many of its candidates must be found stored in each trial. None if all must be computed."""


def claim_next(database: Database, worker: WorkerInfo) -> Claim | None:
    """Leases the shard whose turn it is, if this worker can run any. A worker's slots must take turns."""
    skipping, waiting = (_next_job(worker.device_class, skip_locked) for skip_locked in (True, False))
    met = {"met": needs.met_by(worker.offers)}
    while True:
        with database.write() as connection:
            # Pass over a job that another transaction holds, unless there is no other work.
            job = connection.execute(skipping, met).first() or connection.execute(waiting, met).first()
            if job is None:
                return None
            shard = connection.execute(
                select(shards)
                .where(shards.c.job_id == job.id, shards.c.status == "queued")
                .order_by(shards.c.trial_start, shards.c.point_start, shards.c.candidate_start)
                .limit(1)
            ).first()
            # The transaction that we waited for may have taken the last shard, or pinned another version.
            if shard is None or (job.has_needs and not _still_met(connection, job.id, met)):
                continue
            if worker.slots > 1 and _must_wait(connection, worker, shard.losses):
                return None
            _mark_served(connection, job, worker)
            layers = needs.pin_layers(connection, job.id, worker.offers) if job.has_needs else {}
            return _lease(connection, shard, worker, database.settings.lease_seconds, layers)


def slots_to_wake(database: Database) -> dict[str, int]:
    """The live slots of each device class for which a shard is queued."""
    with database.read() as connection:
        return {
            device_class: slots
            for device_class, slots in live_slots(connection).items()
            if connection.scalar(_any_work(device_class))
        }


def _must_wait(connection: Connection, worker: WorkerInfo, losses: int) -> bool:
    beside = connection.scalar(
        select(func.max(shards.c.losses)).filter_by(status="running", worker_id=worker.id)
    )
    return beside is not None and max(beside, losses) >= ALONE_AFTER_LOSSES


def _still_met(connection: Connection, job_id: str, met: dict[str, Any]) -> bool:
    return bool(connection.scalar(select(jobs.c.id).where(jobs.c.id == job_id, needs.ALL_MET), met))


def _has_work_for(device_class: str) -> list[ColumnElement[bool]]:
    return [
        ~IS_FULL,
        or_(jobs.c.status.in_(UNFINISHED), jobs.c.summarising),
        or_(jobs.c.device_class.is_(None), jobs.c.device_class == device_class),
        exists().where(shards.c.job_id == jobs.c.id, shards.c.status == "queued"),
    ]


@cache
def _any_work(device_class: str) -> Select[bool]:
    return select(exists().where(*_has_work_for(device_class)))


@cache  # Building this statement takes longer than running it.
def _next_job(device_class: str, skip_locked: bool) -> Select[str, str, bool]:
    return (
        select(jobs.c.id, jobs.c.owner, needs.HAS_ANY)
        # With an inner join, Postgres looks each waiting job up once for every owner.
        .outerjoin(owners, owners.c.name == jobs.c.owner)
        .where(*_has_work_for(device_class), needs.ALL_MET)
        .order_by(*fair_share.order())
        .limit(1)
        .with_for_update(of=jobs, key_share=True, skip_locked=skip_locked)
    )


def _mark_served(connection: Connection, job: Row[str, str, bool], worker: WorkerInfo) -> None:
    connection.execute(
        update(jobs)
        .where(jobs.c.id == job.id, jobs.c.status == "queued")
        .values(status="running", device_class=worker.device_class, started_at=now())
    )
    fair_share.begin_turn(connection, job.id, job.owner)


def _lease(
    connection: Connection, shard: Row[Any], worker: WorkerInfo, seconds: float, layers: dict[str, str]
) -> Claim:
    trials = range(shard.trial_start, shard.trial_stop)[: shard.trials_per_claim]
    candidates = (
        shard.candidate_stop and range(shard.candidate_start, shard.candidate_stop)[: shard.stored or 1]
    )
    row = {name: value for name, value in shard._asdict().items() if name != "id"}
    if trials.stop < shard.trial_stop:
        connection.execute(insert(shards), row | {"trial_start": trials.stop})
    if candidates and candidates.stop < shard.candidate_stop:
        connection.execute(
            insert(shards), row | {"trial_stop": trials.stop, "candidate_start": candidates.stop}
        )
    attempt = shard.attempt + 1
    connection.execute(
        update(shards)
        .where(shards.c.id == shard.id)
        .values(
            status="running",
            trial_stop=trials.stop,
            candidate_stop=candidates and candidates.stop,
            attempt=attempt,
            worker_id=worker.id,
            lease_expires_at=now(seconds),
            progress=0,
        )
    )
    used = select(job_datasets.c.name, job_datasets.c.digest).where(job_datasets.c.job_id == shard.job_id)
    return Claim(
        shard_id=shard.id,
        attempt=attempt,
        job_id=shard.job_id,
        stage=shard.stage,
        points=range(shard.point_start, shard.point_stop),
        trials=trials,
        candidates=candidates,
        spec=connection.execute(select(jobs.c.spec).where(jobs.c.id == shard.job_id)).scalar_one(),
        dataset_digests=dict(connection.execute(used).all()),
        layer_versions=layers,
        stored=shard.stored,
    )
