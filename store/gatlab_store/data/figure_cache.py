"""The figures of finished jobs, as they were drawn. They go when their job does."""

from contextlib import suppress

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from gatlab_store.database import Database, upsert
from gatlab_store.disk import require_room
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.tables import figures

MOST_BYTES_FOR_A_JOB = 64 << 20


def cached_figure(database: Database, job_id: str, key: str) -> bytes | None:
    with database.read() as connection:
        data: bytes | None = connection.scalar(select(figures.c.data).filter_by(job_id=job_id, key=key))
    return data


def cache_figure(database: Database, job_id: str, key: str, data: bytes) -> None:
    """The figure is worth having even if it cannot be kept, because the disk is full or the job has gone."""
    held = select(func.coalesce(func.sum(func.length(figures.c.data)), 0)).filter_by(job_id=job_id)
    with suppress(DatabaseUnavailable, IntegrityError), database.write() as connection:
        require_room(connection)
        if connection.execute(held).scalar_one() + len(data) <= MOST_BYTES_FOR_A_JOB:
            row = upsert(connection, figures).values(job_id=job_id, key=key, data=data)
            connection.execute(row.on_conflict_do_nothing())
