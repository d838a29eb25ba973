"""What happens to a running shard: it is renewed, committed, handed back, crashes, fails or expires.

A function that takes a claim changes nothing, and raises LeaseLost, unless that attempt still holds
the shard. That is what keeps a trial from being counted twice.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Row, Update, exists, select, update

from gatcore.experiments.plan import Plan
from gatcore.results.rows import PointRows
from gatlab_store.clock import now
from gatlab_store.data.results import PackedTrials, add_trials, replace_rows
from gatlab_store.database import Database
from gatlab_store.errors import JobNotFound, LeaseLost, TooMuchKept
from gatlab_store.queue.claims import Claim
from gatlab_store.queue.jobs import finish_job, lock_job, queue_shards
from gatlab_store.queue.sharding import summary_shards
from gatlab_store.tables import UNFINISHED, jobs, shards

log = logging.getLogger(__name__)

MOST_CRASHES = 3


def renew(database: Database, claim: Claim, progress: float) -> None:
    with database.write() as connection:
        _update_held(
            connection, claim, lease_expires_at=now(database.settings.lease_seconds), progress=progress
        )


def commit_trials(
    database: Database, claim: Claim, packed: Sequence[PackedTrials], provenance: Mapping[str, Any]
) -> None:
    """Raises `TooMuchKept`, and changes nothing, if the job's kept outputs would pass their limit."""
    plan = Plan.load(claim.spec)
    with _release(database, claim, "done") as (connection, job):
        points, kept_bytes = add_trials(connection, job.id, plan, packed)
        if kept_bytes and job.kept_bytes + kept_bytes > database.settings.max_kept_bytes:
            raise TooMuchKept(f"the kept outputs' bytes pass {database.settings.describe('max_kept_bytes')}")
        done = job.done + len(points) * len(claim.trials)
        connection.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(
                done=done,
                partial=job.partial + (1 - len(points) * job.candidates if claim.candidates else 0),
                kept_bytes=job.kept_bytes + kept_bytes,
                provenance=_merged(job.provenance, provenance),
            )
        )
        if done == job.total:
            queue_shards(connection, job.id, summary_shards(plan.size, plan.trials))


def commit_summary(database: Database, claim: Claim, rows: Mapping[int, PointRows]) -> None:
    with _release(database, claim, "done") as (connection, job):
        replace_rows(connection, job.id, rows)
        if not connection.scalar(
            select(exists().where(shards.c.job_id == job.id, shards.c.status.in_(UNFINISHED)))
        ):
            finish_job(connection, job.id, "succeeded")


def hand_back(database: Database, claim: Claim) -> None:
    with _release(database, claim, "queued"):
        pass


def count_crash(database: Database, claim: Claim, cause: str) -> None:
    """Queues the shard again, or fails its job if the shard has killed too many processes."""
    with _release(database, claim, "queued") as (connection, job):
        counted = update(shards).where(shards.c.id == claim.shard_id).values(crashes=shards.c.crashes + 1)
        if connection.execute(counted.returning(shards.c.crashes)).scalar_one() >= MOST_CRASHES:
            finish_job(connection, job.id, "failed", f"{cause}, in each of {MOST_CRASHES} attempts")


def fail(database: Database, claim: Claim, error: str) -> None:
    with _release(database, claim, "dropped") as (connection, job):
        # An exception's text may hold what Postgres refuses: NUL, or half of a surrogate pair.
        finish_job(connection, job.id, "failed", error.replace("\0", "").encode(errors="replace").decode())


def jobs_with_expired_leases(database: Database) -> Sequence[str]:
    expired = select(shards.c.job_id).where(shards.c.status == "running", shards.c.lease_expires_at < now())
    with database.read() as connection:
        return list(set(connection.scalars(expired)))


def requeue_expired(database: Database, job_id: str) -> None:
    with database.write() as connection:
        # If a worker holds the job, it may be committing this very shard: look again next time.
        unlocked = (
            select(jobs.c.id).where(jobs.c.id == job_id).with_for_update(key_share=True, skip_locked=True)
        )
        if connection.scalar(unlocked):
            _requeue(
                connection, update(shards).where(shards.c.job_id == job_id, shards.c.lease_expires_at < now())
            )


def requeue_all(database: Database) -> None:
    """For the embedded service as it starts: no other worker can exist, so no lease is worth waiting for."""
    with database.write() as connection:
        _requeue(connection, update(shards))


def _requeue(connection: Connection, chosen: Update) -> None:
    requeued = chosen.where(shards.c.status == "running").values(status="queued", lease_expires_at=None)
    for shard in connection.execute(requeued.returning(shards.c.id, shards.c.job_id, shards.c.worker_id)):
        log.warning(
            "shard taken back from a silent worker",
            extra={"job": shard.job_id, "shard": shard.id, "worker": shard.worker_id},
        )


@contextmanager
def _release(database: Database, claim: Claim, status: str) -> Iterator[tuple[Connection, Row[Any]]]:
    """A transaction in which the job is locked and the claim's shard has its new status."""
    with database.write() as connection:
        try:
            job = lock_job(connection, claim.job_id)
        except JobNotFound as error:
            raise LeaseLost from error
        _update_held(connection, claim, status=status, lease_expires_at=None)
        yield connection, job


def _update_held(connection: Connection, claim: Claim, **values: Any) -> None:
    held = (shards.c.id == claim.shard_id, shards.c.attempt == claim.attempt, shards.c.status == "running")
    if not connection.execute(update(shards).where(*held).values(values)).rowcount:
        raise LeaseLost


def _merged(job: Mapping[str, Any], shard: Mapping[str, Any]) -> dict[str, Any]:
    """Adds what one shard ran on."""
    return {
        "versions": _merged_versions(job["versions"], shard["versions"]),
        "devices": sorted({*job["devices"], shard["device"]}),
        "backends": sorted({*job["backends"], *shard["backends"]}),
        "threads": sorted({*job["threads"], shard["threads"]}),
        "warnings": sorted({*job.get("warnings", ()), *shard["warnings"]}),
        "datasets": shard["datasets"],
        "plugins": _merged_versions(job.get("plugins", {}), shard["plugins"]),
    }


def _merged_versions(known: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """Where workers have different versions of a package, all are named."""
    merged = {name: {version, *known.get(name, version).split(", ")} for name, version in new.items()}
    return {**known, **{name: ", ".join(sorted(versions)) for name, versions in merged.items()}}
