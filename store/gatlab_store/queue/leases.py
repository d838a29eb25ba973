"""What happens to a running shard: it is renewed, committed, handed back, crashes, fails or expires.

A function that takes a claim changes nothing, and raises LeaseLost, unless that attempt still holds
the shard. That is what keeps a trial from being counted twice.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, select, update

from gatcore.experiments.plan import Plan
from gatcore.results.rows import PointRows
from gatlab_store.clock import now
from gatlab_store.data.chunks import read_chunks, write_chunks
from gatlab_store.data.results import PackedTrials, add_trials, replace_rows
from gatlab_store.database import Database
from gatlab_store.disk import require_room
from gatlab_store.errors import JobNotFound, LeaseLost, TooMuchKept
from gatlab_store.queue.claims import ALONE_AFTER_LOSSES, Claim
from gatlab_store.queue.fair_share import charge
from gatlab_store.queue.jobs import drop_shards, finish_job, lock_job, queue_shards, queue_summaries
from gatlab_store.queue.sharding import candidate_shard, cut_again
from gatlab_store.queue.workers import live_slots
from gatlab_store.tables import UNFINISHED, checkpoints, jobs, shards

log = logging.getLogger(__name__)

MOST_CRASHES = 3
MOST_LOSSES = ALONE_AFTER_LOSSES + 2


def renew(database: Database, claim: Claim, progress: float) -> None:
    with database.write() as connection:
        _update_held(
            connection, claim, lease_expires_at=now(database.settings.lease_seconds), progress=progress
        )


def save_checkpoint(database: Database, claim: Claim, key: str, data: bytes) -> None:
    """It replaces the last one. A shard that gets this far is advancing, so its faults are forgotten."""
    with database.write() as connection:
        require_room(connection)
        _update_held(connection, claim, crashes=0, losses=0)
        connection.execute(delete(checkpoints).filter_by(shard_id=claim.shard_id))
        write_chunks(connection, checkpoints, data, shard_id=claim.shard_id, key=key)


def load_checkpoint(database: Database, claim: Claim, key: str) -> bytes | None:
    with database.read() as connection:
        return read_chunks(connection, checkpoints, shard_id=claim.shard_id, key=key) or None


def commit_trials(
    database: Database,
    claim: Claim,
    packed: Sequence[PackedTrials],
    provenance: Mapping[str, Any],
    seconds: float = 0,
) -> None:
    """Raises `TooMuchKept`, and changes nothing, if the job's kept outputs would pass their limit."""
    plan = Plan.load(claim.spec)
    with _release(database, claim, "done") as (connection, job):
        require_room(connection)
        if plan.trains:
            connection.execute(delete(checkpoints).filter_by(shard_id=claim.shard_id))
        added = add_trials(connection, job.id, plan, packed)
        if added.kept_bytes and job.kept_bytes + added.kept_bytes > database.settings.max_kept_bytes:
            raise TooMuchKept(f"the kept outputs' bytes pass {database.settings.describe('max_kept_bytes')}")
        done, partial = job.done + len(added.points) * len(claim.trials), job.partial
        if claim.candidates:
            partial += len(claim.candidates) - len(added.taken_back) - len(added.points) * job.candidates
        connection.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(
                done=done,
                partial=partial,
                reused=job.reused + added.reused,
                reused_runs=job.reused_runs + added.reused_runs,
                kept_bytes=job.kept_bytes + added.kept_bytes,
                provenance=_merged(job.provenance, provenance),
            )
        )
        for place in added.taken_back:
            afresh = candidate_shard(claim.points.start, claim.trials, range(place, place + 1), stored=None)
            queue_shards(connection, job.id, [afresh])
        if done == job.total and not queue_summaries(connection, job.id, job.points, job.total):
            _end(connection, job, "succeeded")
        charge(connection, job.id, job.owner, seconds)


def cut_for_computing(database: Database, claim: Claim) -> None:
    """For a shard that counted on stored runs which its worker did not find, and so is now far too large."""
    plan = Plan.load(claim.spec)
    with _release(database, claim, "done") as (connection, job):
        seconds = connection.execute(select(shards.c.trial_seconds).filter_by(id=claim.shard_id)).scalar_one()
        slots = sum(live_slots(connection).values())
        queue_shards(
            connection, job.id, cut_again(plan, claim.points, claim.trials, claim.candidates, seconds, slots)
        )


def commit_summary(
    database: Database, claim: Claim, rows: Mapping[int, PointRows], seconds: float = 0
) -> None:
    with _release(database, claim, "done") as (connection, job):
        require_room(connection)
        replace_rows(connection, job.id, rows)
        if not connection.scalar(
            select(exists().where(shards.c.job_id == job.id, shards.c.status.in_(UNFINISHED)))
        ):
            _end(connection, job, "succeeded")
        charge(connection, job.id, job.owner, seconds)


def commit_whole_summary(database: Database, job_id: str, rows: Mapping[int, PointRows]) -> None:
    """For a job that stopped early, in place of its summary shards."""
    with database.write() as connection:
        require_room(connection)
        if lock_job(connection, job_id).summarising:
            replace_rows(connection, job_id, rows)
            drop_shards(connection, job_id)


def hand_back(database: Database, claim: Claim) -> None:
    with _release(database, claim, "queued"):
        pass


def count_crash(database: Database, claim: Claim, cause: str) -> None:
    """Queues the shard again, or fails its job if the shard has killed too many processes."""
    with _release(database, claim, "queued") as (connection, job):
        counted = update(shards).where(shards.c.id == claim.shard_id).values(crashes=shards.c.crashes + 1)
        if connection.execute(counted.returning(shards.c.crashes)).scalar_one() >= MOST_CRASHES:
            _end(connection, job, "failed", f"{cause}, in each of {MOST_CRASHES} attempts")


def fail(database: Database, claim: Claim, error: str) -> None:
    with _release(database, claim, "dropped") as (connection, job):
        # An exception's text may hold what Postgres refuses: NUL, or half of a surrogate pair.
        _end(connection, job, "failed", error.replace("\0", "").encode(errors="replace").decode())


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
            _requeue(connection, job_id, shards.c.lease_expires_at < now())


def requeue_all(database: Database) -> None:
    """For the embedded service as it starts: no other worker can exist, so no lease is worth waiting for."""
    with database.write() as connection:
        for job_id in set(connection.scalars(select(shards.c.job_id).filter_by(status="running"))):
            _requeue(connection, job_id)


def _requeue(connection: Connection, job_id: str, *chosen: ColumnElement[bool]) -> None:
    requeued = (
        update(shards)
        .where(shards.c.job_id == job_id, shards.c.status == "running", *chosen)
        .values(status="queued", lease_expires_at=None, losses=shards.c.losses + 1)
    )
    for shard in connection.execute(requeued.returning(*shards.c["id", "worker_id", "losses"])).all():
        fields = {"job": job_id, "shard": shard.id, "worker": shard.worker_id}
        log.warning("shard taken back from a silent worker", extra=fields)
        if shard.losses >= MOST_LOSSES:
            cause = (
                f"the whole worker died or fell silent in each of {MOST_LOSSES} attempts at one shard, "
                f"though the last {MOST_LOSSES - ALONE_AFTER_LOSSES} had it to themselves. Most likely the "
                f"shard takes more memory than the machine has; the last worker was {shard.worker_id}"
            )
            return _end(connection, lock_job(connection, job_id), "failed", cause)
    return None


def _end(connection: Connection, job: Row[Any], status: str, error: str | None = None) -> None:
    """A job that stopped earlier, and was only being summarised, keeps its status."""
    if job.summarising:
        drop_shards(connection, job.id)
    else:
        # With all its trials done, it was the summary that failed.
        finish_job(connection, job.id, status, error, summarise=job.done < job.total)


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
