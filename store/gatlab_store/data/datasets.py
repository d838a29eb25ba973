"""Datasets. A name never changes its content, and names with equal content share one copy."""

import mmap
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Table, delete, exists, func, select

from gatcore.datasets.catalogue import replacement_warning
from gatcore.datasets.dataset import DatasetFacts
from gatcore.datasets.report import Report, counted, shown
from gatlab_store.data.chunks import write_chunks
from gatlab_store.data.dataset_cache import forget
from gatlab_store.database import Database, upsert
from gatlab_store.disk import require_room, using_reserve
from gatlab_store.errors import DatasetNotFound as DatasetNotFound
from gatlab_store.errors import StoreError
from gatlab_store.tables import dataset_chunks, datasets, job_datasets, jobs

_NAMED_JOBS = 20


class DatasetConflict(StoreError):
    """The name stands for other content, or a job uses it."""


class Content(NamedTuple):
    """A dataset that `gatcore.datasets.storage.save` has written to a file."""

    path: Path
    digest: str
    facts: DatasetFacts
    report: Report


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    digest: str
    owner: str
    created_at: datetime
    facts: DatasetFacts
    report: Report

    @property
    def warning(self) -> str | None:
        """What every job on it must say, if it stands in for a public graph."""
        return replacement_warning(self.name, self.owner, self.digest, self.facts, self.report)


def add_dataset(database: Database, name: str, owner: str, content: Content) -> tuple[DatasetRecord, bool]:
    """Also says whether the name is new. Adding the same content under its name again changes nothing."""
    row = {"name": name, "digest": content.digest, "owner": owner}
    described = {"facts": asdict(content.facts), "report": asdict(content.report)}
    with database.write() as connection:
        require_room(connection)
        _lock_content(connection, content.digest)
        insert = upsert(connection, datasets).values(row | described).on_conflict_do_nothing()
        is_new = connection.execute(insert.returning(datasets.c.name)).first() is not None
        record = _get(connection, name)
        if record.digest != content.digest:
            raise DatasetConflict(
                f"the name {name!r} stands for other content. Choose another, or delete that dataset"
            )
        if not _has_digest(connection, dataset_chunks, content.digest):
            with (
                content.path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                write_chunks(connection, dataset_chunks, data, digest=content.digest)
    return record, is_new


def get_dataset(database: Database, name: str) -> DatasetRecord:
    with database.read() as connection:
        return _get(connection, name)


def hold_dataset(connection: Connection, name: str) -> DatasetRecord | None:
    """The shared lock keeps the dataset from being deleted until the job that uses it can be seen."""
    row = connection.execute(select(datasets).filter_by(name=name).with_for_update(read=True)).first()
    return None if row is None else _record(row)


def list_datasets(database: Database) -> list[DatasetRecord]:
    """By name. The two engines collate differently, so the sorting is done here."""
    with database.read() as connection:
        return sorted(map(_record, connection.execute(select(datasets))), key=lambda record: record.name)


@using_reserve
def delete_dataset(database: Database, record: DatasetRecord) -> None:
    """A finished job counts as a user too: without its data, it could not be run again."""
    this = (datasets.c.name == record.name) & (datasets.c.digest == record.digest)
    with database.write() as connection:
        _lock_content(connection, record.digest)
        # Deleting first waits for any submission that holds the row, so that its job shows below.
        if not connection.execute(delete(datasets).where(this)).rowcount:
            raise DatasetNotFound(record.name)
        if users := _jobs_using(connection, record):
            raise DatasetConflict(f"the dataset {record.name!r} is used by {users}. Delete those first")
        if not _has_digest(connection, datasets, record.digest):
            connection.execute(delete(dataset_chunks).filter_by(digest=record.digest))
            forget(database.settings.home, record.digest)


def _jobs_using(connection: Connection, record: DatasetRecord) -> str:
    """In words, newest first."""
    used = select(job_datasets.c.job_id).filter_by(name=record.name, digest=record.digest)
    query = select(jobs.c.id, jobs.c.name, jobs.c.owner, func.count().over()).where(jobs.c.id.in_(used))
    rows = connection.execute(query.order_by(jobs.c.number.desc()).limit(_NAMED_JOBS)).all()
    if not rows:
        return ""
    named = [f"{job} ({f'{shown(name)}, ' if name else ''}by {owner})" for job, name, owner, _ in rows]
    total = rows[0][-1]
    return f"{counted(total, 'job')}: {', '.join(named)}" + f", and {total - len(rows):,} older" * (
        total > len(rows)
    )


def _lock_content(connection: Connection, digest: str) -> None:
    """Names share chunks, so adding one name must not overlap deleting another. SQLite has one writer."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(digest))))


def _has_digest(connection: Connection, table: Table, digest: str) -> bool:
    return bool(connection.scalar(select(exists().where(table.c.digest == digest))))


def _get(connection: Connection, name: str) -> DatasetRecord:
    row = connection.execute(select(datasets).filter_by(name=name)).first()
    if row is None:
        raise DatasetNotFound(name)
    return _record(row)


def _record(row: Row[*tuple[Any, ...]]) -> DatasetRecord:
    facts, report = DatasetFacts(**row.facts), Report(**row.report)
    return DatasetRecord(row.name, row.digest, row.owner, row.created_at, facts, report)
