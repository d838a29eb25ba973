"""What the API reads. Each query follows an index, and none scans trials."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from sqlalchemy import (
    Connection,
    Double,
    Row,
    Select,
    Table,
    Text,
    bindparam,
    case,
    cast,
    exists,
    func,
    or_,
    select,
    tuple_,
)

from gatcore.results.records import KeptKind
from gatlab_store.clock import now
from gatlab_store.data.chunks import read_chunks
from gatlab_store.data.results import WINNER
from gatlab_store.database import Database
from gatlab_store.disk import IS_FULL
from gatlab_store.errors import JobNotFound
from gatlab_store.queue.needs import HAS_ANY, NEED, Need, Offer, met_by
from gatlab_store.queue.workers import IS_LIVE, live_slots
from gatlab_store.search import searchable
from gatlab_store.tables import (
    FINAL,
    UNFINISHED,
    attention_rows,
    job_needs,
    job_tags,
    jobs,
    kept_chunks,
    result_rows,
    shards,
    workers,
)

PAGE_ROWS = 1_000
PAGE_BYTES = 4 << 20
"""A page of rows ends with the row that takes it past this size."""
_FIRST_READ_ROWS = 32
_FEW_ROWS = range(1, _FIRST_READ_ROWS + 1)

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
    submitted_spec: dict[str, Any] | None
    status: Status
    device_class: str | None
    points: int
    done: int
    total: int
    candidates: int
    reused: int
    reused_runs: int
    error: str | None
    provenance: dict[str, Any]
    retry_of: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    estimated_seconds: float
    summarising: bool
    own_metrics: list[dict[str, Any]]
    paused: bool
    """Whether the disk is full."""
    under_way: float | None
    """The work, in trials, that has been done on those that are not yet finished."""
    has_worker: bool | None
    """Whether a live worker has the right class of device. None once the job is final."""
    lacking: Sequence[Need] = ()
    """The layers and plug-ins that are missing from the best equipped of those workers."""

    @property
    def is_final(self) -> bool:
        return self.status in FINAL

    @property
    def is_tuned(self) -> bool:
        return self.kind == "diagnose" or bool(self.spec.get("tune"))


class Polled(NamedTuple):
    job: JobRecord
    results: Page[str, RowKey] | None
    """As `text_page` would give them, if the job has succeeded and has only a few."""


class KeptKey(NamedTuple):
    point: int
    model: str
    trial: int = 0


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
    warnings: list[str]
    offers: list[Offer]
    speeds: dict[str, float]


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
    share = case((shards.c.candidate_stop.is_(None), shard_trials), else_=1.0 / jobs.c.candidates)
    running = select(func.coalesce(func.sum(shards.c.progress * share), 0)).where(
        shards.c.job_id == jobs.c.id, shards.c.status == "running", shards.c.stage == "trials"
    )
    has_worker = exists().where(
        IS_LIVE,
        or_(jobs.c.device_class.is_(None), jobs.c.device_class == workers.c.device_class),
    )
    unfinished = jobs.c.finished_at.is_(None)
    return select(
        *(column for column in jobs.c if column.name in JobRecord.__annotations__),
        case(
            (unfinished, running.scalar_subquery() + cast(jobs.c.partial, Double) / jobs.c.candidates)
        ).label("under_way"),
        case((unfinished, has_worker)).label("has_worker"),
        IS_FULL.label("paused"),
        HAS_ANY,
    )


def _select_rows(table: Table) -> Select[*tuple[Any, ...]]:
    key = (table.c.point, table.c.position)
    from_start = tuple_(*key) >= tuple_(bindparam("point"), bindparam("position"))
    query = select(*key, cast(table.c.body, Text)).where(table.c.job_id == bindparam("id"), from_start)
    return query.order_by(*key).limit(bindparam("limit"))


# Built once, because building a statement takes longer than running it, and these serve every poll.
_ROWS = {"results": _select_rows(result_rows), "attention": _select_rows(attention_rows)}
_JOBS = _select_jobs()
_NEWEST_JOBS = _JOBS.order_by(jobs.c.number.desc()).limit(bindparam("limit"))
_JOB_FIELDS = _JOBS.selected_columns.keys()[:-1]
_JOBS_BY_ID = _JOBS.where(jobs.c.id.in_(bindparam("ids")))
_ALL_RESULTS = (
    select(result_rows.c.job_id, cast(result_rows.c.body, Text))
    .where(result_rows.c.job_id.in_(bindparam("ids")))
    .order_by(*result_rows.primary_key)
)


def get_job(database: Database, job_id: str) -> JobRecord:
    with database.read() as connection:
        found = _records(connection, connection.execute(_JOBS_BY_ID, {"ids": [job_id]}).all())
    if not found:
        raise JobNotFound(job_id)
    return found[0]


def poll_jobs(database: Database, job_ids: Collection[str]) -> dict[str, Polled]:
    """Two queries, however many jobs there are."""
    with database.read() as connection:
        found = _records(connection, connection.execute(_JOBS_BY_ID, {"ids": list(job_ids)}).all())
        pages: dict[str, Page[str, RowKey]] = {
            job.id: Page([], None)
            for job in found
            if job.status == "succeeded" and job.points * len(job.spec.get("models") or ()) in _FEW_ROWS
        }
        for job_id, text in connection.execute(_ALL_RESULTS, {"ids": list(pages)}) if pages else ():
            pages[job_id].rows.append(text)
    return {job.id: Polled(job, pages.get(job.id)) for job in found}


def _records(connection: Connection, rows: Sequence[Row[Any]]) -> list[JobRecord]:
    records = {row.id: JobRecord(**dict(zip(_JOB_FIELDS, row, strict=False))) for row in rows}
    if needy := [row.id for row in rows if row.has_needs and row.has_worker]:
        alive = select(workers.c.device_class, workers.c.offers).where(IS_LIVE)
        met = [(device, met_by(map(_as_it_will_be, offers))) for device, offers in connection.execute(alive)]
        wanted = select(job_needs.c.job_id, *NEED).where(job_needs.c.job_id.in_(needy))
        for job_id, group in groupby(connection.execute(wanted.order_by(job_needs.c.job_id)), itemgetter(0)):
            needs, job = {Need(*row[1:]) for row in group}, records[job_id]
            gaps = [needs.difference(it) for device, it in met if job.device_class in (None, device)]
            smallest = min([needs, *gaps], key=len)
            records[job_id] = replace(job, lacking=sorted(smallest))
    return list(records.values())


def _as_it_will_be(offer: dict[str, Any]) -> Offer:
    return Offer(**offer | {"current": offer["current"] or offer.get("pending", False)})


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
    """Newest first. Each word of `search` must be part of a name or tag, in any case, or begin the id."""
    query = _NEWEST_JOBS
    if status:
        query = query.where(jobs.c.status == status)
    if owner:
        query = query.where(jobs.c.owner == owner)
    if tag:
        query = query.where(jobs.c.number.in_(select(job_tags.c.job_number).filter_by(tag=tag)))
    for word in set(searchable(search or "").split()):
        query = query.where(
            jobs.c.search_text.contains(word, autoescape=True) | jobs.c.id.startswith(word, autoescape=True)
        )
    if start is not None:
        query = query.where(jobs.c.number <= start)
    with database.read() as connection:
        found = _records(connection, connection.execute(query, {"limit": limit + 1}).all())
    return Page(found[:limit], found[limit].number if len(found) > limit else None)


def unfinished_among(database: Database, job_ids: Collection[str]) -> set[str]:
    query = select(jobs.c.id).where(jobs.c.id.in_(job_ids), jobs.c.finished_at.is_(None))
    with database.read() as connection:
        return set(connection.scalars(query))


def text_page(
    database: Database, job_id: str, kind: RowKind, start: RowKey = FIRST_ROW, limit: int = PAGE_ROWS
) -> Page[str, RowKey]:
    """A job's rows in sweep order, as the JSON that they are stored in."""
    found, following = _read_rows(database, job_id, kind, start, limit)
    return Page([text for _, text in found], following)


def row_page(
    database: Database, job_id: str, kind: RowKind, start: RowKey = FIRST_ROW, limit: int = PAGE_ROWS
) -> Page[Any, RowKey]:
    page = text_page(database, job_id, kind, start, limit)
    return Page([json.loads(text) for text in page.rows], page.next)


def keyed_rows(
    database: Database, job_id: str, kind: RowKind, start: RowKey | None = FIRST_ROW
) -> Iterator[tuple[RowKey, Any]]:
    """All of a job's rows in sweep order. No connection is held while the caller reads."""
    while start:
        found, start = _read_rows(database, job_id, kind, start, PAGE_ROWS)
        yield from ((key, json.loads(text)) for key, text in found)


def _read_rows(
    database: Database, job_id: str, kind: RowKind, start: RowKey, limit: int
) -> tuple[list[tuple[RowKey, str]], RowKey | None]:
    """A page, and the start of the next. A few rows are read first, to see how many more will fit."""
    found: list[tuple[RowKey, str]] = []
    size, wanted = 0, _FIRST_READ_ROWS
    with database.read() as connection:
        while True:
            wanted = min(wanted, limit - len(found))
            values = {"id": job_id, "point": start[0], "position": start[1], "limit": wanted + 1}
            rows = connection.execute(_ROWS[kind], values).all()
            for at, (point, position, text) in enumerate(rows):
                start = point, position
                if len(found) == limit or size >= PAGE_BYTES:
                    return found, start
                if at < wanted:
                    found.append((start, text))
                    size += len(text)
            if len(rows) <= wanted:
                return found, None
            wanted = (PAGE_BYTES - size) * len(found) // size + 1


def kept_keys(database: Database, job_id: str, kind: KeptKind) -> list[KeptKey]:
    query = select(*kept_chunks.c[KeptKey._fields]).filter_by(
        job_id=job_id, kind=kind, candidate=WINNER, position=0
    )
    with database.read() as connection:
        return [KeptKey(*row) for row in connection.execute(query)]


def kept_data(database: Database, job_id: str, kind: KeptKind, key: KeptKey) -> bytes:
    with database.read() as connection:
        data = read_chunks(
            connection, kept_chunks, job_id=job_id, kind=kind, candidate=WINNER, **key._asdict()
        )
    if not data:
        raise JobNotFound(job_id)
    return data


def live_workers(database: Database) -> list[WorkerRecord]:
    columns = (column for column in workers.c if column.name in WorkerRecord.__annotations__)
    alive = select(*columns).where(IS_LIVE).order_by(workers.c.started_at, workers.c.id)
    shard_columns = (column for column in shards.c if column.name in RunningShard.__annotations__)
    running = (
        select(shards.c.worker_id, jobs.c.id.label("job"), jobs.c.owner, *shard_columns)
        .join_from(shards, jobs)
        .where(shards.c.status == "running")
        .order_by(shards.c.id)
    )
    with database.read() as connection:
        found = {}
        for row in connection.execute(alive):
            offers = [Offer(**offer) for offer in row.offers]
            found[row.id] = replace(WorkerRecord(**row._asdict(), running=[]), offers=offers)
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
