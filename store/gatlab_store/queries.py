"""What the API reads. Each query follows an index, and none scans trials."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from sqlalchemy import Select, Table, bindparam, case, exists, func, or_, select, tuple_

from gatcore.records import KeptKind
from gatlab_store.chunks import read_chunks
from gatlab_store.clock import now
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable, JobNotFound
from gatlab_store.tables import (
    FINAL,
    UNFINISHED,
    attention_rows,
    job_tags,
    jobs,
    kept_chunks,
    result_rows,
    shards,
    workers,
)
from gatlab_store.workers import live_slots

PAGE_ROWS = 1_000

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
RowKind = Literal["results", "attention"]
RowKey = tuple[int, int]
"""A row's point, and its position within the point."""
FIRST_ROW: RowKey = (0, 0)

Item = TypeVar("Item")
Key = TypeVar("Key")


@dataclass(frozen=True)
class Page(Generic[Item, Key]):
    rows: list[Item]
    next: Key | None
    """Where the next page starts."""


@dataclass(frozen=True)
class JobRecord:
    number: int
    id: str
    owner: str
    name: str | None
    kind: str
    spec: dict[str, Any]
    status: Status
    device_class: str | None
    points: int
    done: int
    total: int
    error: str | None
    provenance: dict[str, Any]
    retry_of: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    under_way: float | None
    """The trials that running shards have worked through but not yet committed."""
    has_worker: bool | None
    """Whether a live worker could run the job. None once it is final."""

    @property
    def is_final(self) -> bool:
        return self.status in FINAL


class KeptKey(NamedTuple):
    point: int
    model: str


@dataclass(frozen=True)
class RunningShard:
    job: str
    owner: str
    stage: str
    point_start: int
    point_stop: int
    trial_start: int
    trial_stop: int
    progress: float


@dataclass(frozen=True)
class WorkerRecord:
    id: str
    host: str
    device: str
    device_name: str | None
    slots: int
    threads: int
    started_at: datetime
    running: list[RunningShard]


@dataclass(frozen=True)
class Backlog:
    jobs: dict[str, int]
    """By status."""
    slots: dict[str, int]
    """Of live workers, by device class."""
    trials_left: int
    running_shards: int
    oldest_queued_seconds: float


def _select_jobs() -> Select[Any]:
    shard_trials = (shards.c.point_stop - shards.c.point_start) * (shards.c.trial_stop - shards.c.trial_start)
    under_way = select(func.sum(shards.c.progress * shard_trials)).where(
        shards.c.job_id == jobs.c.id, shards.c.status == "running", shards.c.stage == "trials"
    )
    has_worker = exists().where(
        workers.c.expires_at >= now(),
        or_(jobs.c.device_class.is_(None), jobs.c.device_class == workers.c.device_class),
    )
    unfinished = jobs.c.finished_at.is_(None)
    return select(
        *(column for column in jobs.c if column.name in JobRecord.__annotations__),
        case((unfinished, under_way.scalar_subquery())).label("under_way"),
        case((unfinished, has_worker)).label("has_worker"),
    )


def _select_rows(table: Table) -> Select[*tuple[Any, ...]]:
    key = (table.c.point, table.c.position)
    from_start = tuple_(*key) >= tuple_(bindparam("point"), bindparam("position"))
    query = select(*key, table.c.body).where(table.c.job_id == bindparam("id"), from_start)
    return query.order_by(*key).limit(bindparam("limit"))


# Built once, because building a statement takes longer than running it, and these serve every poll.
_ROWS = {"results": _select_rows(result_rows), "attention": _select_rows(attention_rows)}
_JOBS = _select_jobs()
_JOB_BY_ID = _JOBS.where(jobs.c.id == bindparam("id"))


def get_job(database: Database, job_id: str) -> JobRecord:
    with database.read() as connection:
        row = connection.execute(_JOB_BY_ID, {"id": job_id}).first()
    if row is None:
        raise JobNotFound(job_id)
    return JobRecord(**row._asdict())


def list_jobs(
    database: Database,
    *,
    status: Status | None = None,
    owner: str | None = None,
    tag: str | None = None,
    search: str | None = None,
    start: int | None = None,
    limit: int = PAGE_ROWS,
) -> Page[JobRecord, int]:
    """Newest first. `search` finds part of a name or tag, in any case, or the start of an id."""
    query = _JOBS.order_by(jobs.c.number.desc()).limit(limit + 1)
    tagged = select(job_tags.c.job_number)
    if status:
        query = query.where(jobs.c.status == status)
    if owner:
        query = query.where(jobs.c.owner == owner)
    if tag:
        query = query.where(jobs.c.number.in_(tagged.where(job_tags.c.tag == tag)))
    if search:
        query = query.where(
            jobs.c.name.icontains(search, autoescape=True)
            | jobs.c.id.istartswith(search, autoescape=True)
            | jobs.c.number.in_(tagged.where(job_tags.c.tag.icontains(search, autoescape=True)))
        )
    if start is not None:
        query = query.where(jobs.c.number <= start)
    with database.read() as connection:
        found = [JobRecord(**row._asdict()) for row in connection.execute(query)]
    return Page(found[:limit], found[limit].number if len(found) > limit else None)


def unfinished_among(database: Database, job_ids: Collection[str]) -> set[str]:
    query = select(jobs.c.id).where(jobs.c.id.in_(job_ids), jobs.c.finished_at.is_(None))
    with database.read() as connection:
        return set(connection.scalars(query))


def row_page(
    database: Database, job_id: str, kind: RowKind, start: RowKey = FIRST_ROW, limit: int = PAGE_ROWS
) -> Page[Any, RowKey]:
    """A job's rows in sweep order."""
    found = _read_rows(database, job_id, kind, start, limit + 1)
    return Page([body for _, body in found[:limit]], found[limit][0] if len(found) > limit else None)


def keyed_rows(database: Database, job_id: str, kind: RowKind) -> Iterator[tuple[RowKey, Any]]:
    """All of a job's rows in sweep order. No connection is held while the caller reads."""
    start = FIRST_ROW
    while found := _read_rows(database, job_id, kind, start, PAGE_ROWS):
        yield from found
        point, position = found[-1][0]
        start = (point, position + 1)


def _read_rows(
    database: Database, job_id: str, kind: RowKind, start: RowKey, limit: int
) -> list[tuple[RowKey, Any]]:
    values = {"id": job_id, "point": start[0], "position": start[1], "limit": limit}
    with database.read() as connection:
        rows = connection.execute(_ROWS[kind], values)
        return [((point, position), body) for point, position, body in rows]


def kept_keys(database: Database, job_id: str, kind: KeptKind) -> list[KeptKey]:
    query = select(kept_chunks.c.point, kept_chunks.c.model).filter_by(job_id=job_id, kind=kind, position=0)
    with database.read() as connection:
        return [KeptKey(*row) for row in connection.execute(query)]


def kept_data(database: Database, job_id: str, kind: KeptKind, key: KeptKey) -> bytes:
    with database.read() as connection:
        data = read_chunks(connection, kept_chunks, job_id=job_id, kind=kind, **key._asdict())
    if not data:
        raise JobNotFound(job_id)
    return data


def live_workers(database: Database) -> list[WorkerRecord]:
    columns = (column for column in workers.c if column.name in WorkerRecord.__annotations__)
    alive = select(*columns).where(workers.c.expires_at >= now()).order_by(workers.c.started_at, workers.c.id)
    shard_columns = (column for column in shards.c if column.name in RunningShard.__annotations__)
    running = (
        select(shards.c.worker_id, jobs.c.id.label("job"), jobs.c.owner, *shard_columns)
        .join_from(shards, jobs)
        .where(shards.c.status == "running")
        .order_by(shards.c.id)
    )
    with database.read() as connection:
        found = {row.id: WorkerRecord(**row._asdict(), running=[]) for row in connection.execute(alive)}
        for row in connection.execute(running):
            shard = row._asdict()
            if worker := found.get(shard.pop("worker_id")):
                worker.running.append(RunningShard(**shard))
    return list(found.values())


def backlog(database: Database) -> Backlog:
    by_status = select(jobs.c.status, func.count()).group_by(jobs.c.status)
    left = select(func.sum(jobs.c.total - jobs.c.done)).where(jobs.c.status.in_(UNFINISHED))
    running = select(func.count()).where(shards.c.status == "running")
    oldest = select(func.min(jobs.c.created_at), now()).where(jobs.c.status == "queued")
    with database.read() as connection:
        counts = dict(connection.execute(by_status).all())
        since, present = connection.execute(oldest).one()
        return Backlog(
            jobs=dict.fromkeys(UNFINISHED + FINAL, 0) | counts,
            slots={"cpu": 0, "cuda": 0} | live_slots(connection),
            trials_left=int(connection.scalar(left) or 0),
            running_shards=connection.execute(running).scalar_one(),
            oldest_queued_seconds=(present - since).total_seconds() if since else 0.0,
        )


def answers(database: Database) -> bool:
    try:
        with database.read() as connection:
            connection.execute(select(1))
    except DatabaseUnavailable:
        return False
    return True
