"""The changes that users ask for: submit, cancel, retry and delete.

Every change to a job or its shards locks the job's row first, and the owner's row only after that,
so no two transactions deadlock.
"""

import hashlib
import json
import logging
import secrets
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Table, delete, func, insert, literal, select, update

from gatcore.cost import Cost
from gatcore.errors import spec_error
from gatcore.experiments.plan import Plan
from gatcore.experiments.stored import declared_metrics
from gatlab_store import tables
from gatlab_store.clock import now
from gatlab_store.data.datasets import hold_dataset
from gatlab_store.database import Database, upsert
from gatlab_store.disk import require_room, using_reserve
from gatlab_store.errors import IdempotencyKeyReused, JobConflict, JobNotFound, TooManyJobs
from gatlab_store.queue.forecast import forecast
from gatlab_store.queue.needs import add_needs
from gatlab_store.queue.sharding import Rectangle, lay_out, points_of, summary_shards
from gatlab_store.queue.workers import live_slots
from gatlab_store.search import searchable
from gatlab_store.settings import Settings
from gatlab_store.tables import FINAL, UNFINISHED, checkpoints, job_datasets, job_tags, jobs, owners, shards

log = logging.getLogger(__name__)

_SPECS = jobs.c["spec", "submitted_spec"]
_COPIED_BY_RETRY = (
    tables.trial_batches,
    tables.tallies,
    tables.result_rows,
    tables.attention_rows,
    tables.kept_chunks,
)


class Idempotency(NamedTuple):
    """An owner's key, and a hash of the body that came with it."""

    key: str
    body_hash: str


def hash_body(body: object) -> str:
    return hashlib.sha256(json.dumps(body).encode()).hexdigest()


def submit(
    database: Database,
    plan: Plan,
    costs: Sequence[Cost],
    owner: str,
    idempotency: Idempotency | None = None,
    submitted_spec: dict[str, Any] | None = None,
) -> str:
    """Stores a job with its shards and returns its id, or that of the job which the key first made."""
    stored = forecast(database, plan, costs)
    with database.write() as connection:
        _lock_owner(connection, owner)
        if idempotency and (earlier := _earlier_job(connection, owner, idempotency)):
            return earlier
        layout = lay_out(plan, costs, sum(live_slots(connection).values()), stored.stretches)
        values = {"estimated_seconds": layout.seconds, "submitted_spec": submitted_spec}
        # Another class of device would compute everything again.
        pinned = {"device_class": stored.device_class} if stored.device_class else {}
        job_id = _insert_job(connection, database.settings, plan, owner, idempotency, **values, **pinned)
        add_needs(connection, job_id, plan)
        queue_shards(connection, job_id, layout.rectangles)
    log.info("job submitted", extra={"job": job_id, "owner": owner, "trials": plan.size * plan.trials})
    return job_id


@using_reserve
def cancel(database: Database, job_id: str) -> int:
    """Stops an unfinished job, and gives the number of trials to summarise. A final job is left alone."""
    with database.write() as connection:
        job = lock_job(connection, job_id)
        if job.status in FINAL:
            return 0
        finish_job(connection, job_id, "cancelled")
        return int(job.done)


def retry(database: Database, job_id: str, owner: str, idempotency: Idempotency | None = None) -> str:
    """Makes a new job that starts with the finished trials of a failed or cancelled one."""
    with database.write() as connection:
        old = lock_job(connection, job_id)
        _lock_owner(connection, owner)
        if idempotency and (earlier := _earlier_job(connection, owner, idempotency)):
            return earlier
        if old.status not in ("failed", "cancelled"):
            raise JobConflict(
                f"only a failed or cancelled job can be retried; this one's status is {old.status}"
            )
        spec, submitted = connection.execute(select(*_SPECS).where(jobs.c.id == job_id)).one()
        plan = Plan.load(spec)
        # The remaining trials must run on the same class of device as the finished ones.
        progress = ("done", "partial", "kept_bytes", "device_class", "provenance")
        names = ["estimated_seconds", *(progress if old.done or old.partial else ())]
        inherited = {name: getattr(old, name) for name in names} | {
            "submitted_spec": submitted,
            "reused": old.done,
            "reused_runs": old.done * len(plan.entries) + old.partial,
        }
        new_id = _insert_job(
            connection, database.settings, plan, owner, idempotency, retry_of=job_id, **inherited
        )
        # A layer that has finished nothing, such as one that raised an exception, may have been mended.
        add_needs(connection, new_id, plan, pinned=old.provenance.get("plugins", {}))
        for table in _COPIED_BY_RETRY:
            _copy(connection, table, job_id, new_id)
        if old.done == old.total:
            queue_shards(connection, new_id, summary_shards(plan.size, plan.trials))
        else:
            columns = (shards.c[name] for name in Rectangle.__annotations__)
            dropped = select(*columns).filter_by(job_id=job_id, stage="trials", status="dropped")
            queue_shards(connection, new_id, connection.execute(dropped).mappings().all())
    log.info("job submitted", extra={"job": new_id, "owner": owner, "retry_of": job_id})
    return new_id


@using_reserve
def delete_final(database: Database, job_id: str) -> None:
    with database.write() as connection:
        status = lock_job(connection, job_id).status
        if status not in FINAL:
            raise JobConflict(f"the job is {status}: cancel it before deleting it")
        connection.execute(delete(jobs).where(jobs.c.id == job_id))
    log.info("job deleted", extra={"job": job_id})


def lock_job(connection: Connection, job_id: str) -> Row[Any]:
    """The job's row, without its specs, locked until the transaction ends."""
    columns = (column for column in jobs.c if column.name not in _SPECS)
    job = connection.execute(
        select(*columns).where(jobs.c.id == job_id).with_for_update(key_share=True)
    ).first()
    if job is None:
        raise JobNotFound(job_id)
    return job


def finish_job(
    connection: Connection, job_id: str, status: str, error: str | None = None, summarise: bool = True
) -> None:
    """Gives a locked, unfinished job its final status. Workers notice at their next heartbeat.

    A job that stops early still gets final rows, for the trials that it has.
    """
    ended = update(jobs).where(jobs.c.id == job_id).values(status=status, error=error, finished_at=now())
    job = connection.execute(ended.returning(jobs.c.points, jobs.c.total)).one()
    drop_shards(connection, job_id)
    if summarise and status != "succeeded" and queue_summaries(connection, job_id, job.points, job.total):
        connection.execute(update(jobs).where(jobs.c.id == job_id).values(summarising=True))
    log.info(f"job {status}", extra={"job": job_id} | ({"error": error} if error else {}))


def queue_summaries(connection: Connection, job_id: str, points: int, total: int) -> bool:
    """Says whether any point still lacks its final rows."""
    tallied = set(connection.scalars(select(tables.tallies.c.point).filter_by(job_id=job_id)))
    strips = [it for it in summary_shards(points, total // points) if tallied.intersection(points_of(it))]
    if strips:
        queue_shards(connection, job_id, strips)
    return bool(strips)


def drop_shards(connection: Connection, job_id: str) -> None:
    """Those of a locked job that are not done."""
    unfinished = shards.c.job_id == job_id, shards.c.status.in_(UNFINISHED)
    connection.execute(
        delete(checkpoints).where(checkpoints.c.shard_id.in_(select(shards.c.id).where(*unfinished)))
    )
    connection.execute(update(shards).where(*unfinished).values(status="dropped", lease_expires_at=None))
    connection.execute(update(jobs).where(jobs.c.id == job_id, jobs.c.summarising).values(summarising=False))


def queue_shards(connection: Connection, job_id: str, rectangles: Iterable[Any]) -> None:
    connection.execute(insert(shards), [{**rectangle, "job_id": job_id} for rectangle in rectangles])


def _lock_owner(connection: Connection, owner: str) -> None:
    """Makes one owner's submissions take turns, so that their keys and their limit hold."""
    row = upsert(connection, owners).values(name=owner)
    connection.execute(row.on_conflict_do_update(index_elements=["name"], set_={"name": owner}))


def _earlier_job(connection: Connection, owner: str, idempotency: Idempotency) -> str | None:
    earlier = connection.execute(
        select(jobs.c.id, jobs.c.body_hash, jobs.c.spec, jobs.c.retry_of).where(
            jobs.c.owner == owner, jobs.c.idempotency_key == idempotency.key
        )
    ).first()
    if earlier is None:
        return None
    if earlier.body_hash != idempotency.body_hash and (
        earlier.retry_of or _hash_today(earlier.spec) != idempotency.body_hash
    ):
        raise IdempotencyKeyReused(f"this Idempotency-Key was used with another body, for job {earlier.id}")
    return str(earlier.id)


def _hash_today(spec: dict[str, Any]) -> str:
    """An earlier release wrote out fewer defaults, and so gave the same request another hash."""
    plan = Plan.load(spec)
    return hash_body(plan.filled_spec([plan.point(index) for index in range(plan.size)]))


def _insert_job(
    connection: Connection,
    settings: Settings,
    plan: Plan,
    owner: str,
    idempotency: Idempotency | None,
    **values: Any,
) -> str:
    require_room(connection)
    unfinished = connection.execute(
        select(func.count()).where(jobs.c.owner == owner, jobs.c.status.in_(UNFINISHED))
    ).scalar_one()
    if unfinished >= settings.max_unfinished_jobs:
        raise TooManyJobs(f"your unfinished jobs have reached {settings.describe('max_unfinished_jobs')}")
    job_id = secrets.token_hex(8)
    # A retry finds the same contents, because a dataset cannot be deleted while its first job exists.
    used = []
    for name in sorted(plan.dataset_names):
        if not (dataset := hold_dataset(connection, name)):
            raise spec_error("/data/name", f"no dataset is called {name!r}")
        used.append(dataset)
    warnings = [dataset.warning for dataset in used if dataset.warning]
    row: dict[str, Any] = {
        "id": job_id,
        "owner": owner,
        "idempotency_key": idempotency and idempotency.key,
        "body_hash": idempotency and idempotency.body_hash,
        "name": plan.name,
        "search_text": searchable(plan.name or "", *plan.tags),
        "kind": plan.kind,
        "spec": plan.spec,
        "device_class": None if plan.device == "auto" else plan.device,
        "points": plan.size,
        "candidates": len(plan.entries),
        "own_metrics": declared_metrics(plan),
        "total": plan.size * plan.trials,
        "provenance": {"versions": {}, "devices": [], "backends": [], "threads": [], "warnings": warnings},
    }
    number = connection.execute(insert(jobs).returning(jobs.c.number), row | values).scalar_one()
    if plan.tags:
        connection.execute(insert(job_tags), [{"tag": tag, "job_number": number} for tag in set(plan.tags)])
    for dataset in used:
        connection.execute(
            insert(job_datasets).values(job_id=job_id, name=dataset.name, digest=dataset.digest)
        )
    return job_id


def _copy(connection: Connection, table: Table, old_id: str, new_id: str) -> None:
    values = (literal(new_id) if column.name == "job_id" else column for column in table.c)
    connection.execute(
        insert(table).from_select(table.c.keys(), select(*values).where(table.c.job_id == old_id))
    )
