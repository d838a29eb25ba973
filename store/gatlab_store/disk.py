"""A full disk. The write that meets it gives up the reserve, so cancelling and deleting have room.

Nothing that adds data runs until the reserve fits again.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import ParamSpec, TypeVar

from sqlalchemy import Connection, select, update

from gatlab_store.database import Database
from gatlab_store.errors import DiskFull
from gatlab_store.tables import disk

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_IS_FULL = select(disk.c.is_full)
IS_FULL = _IS_FULL.scalar_subquery()


def is_full(database: Database) -> bool:
    with database.read() as connection:
        return bool(connection.scalar(_IS_FULL))


def require_room(connection: Connection) -> None:
    if connection.scalar(_IS_FULL):
        raise DiskFull


def using_reserve(change: Callable[P, T]) -> Callable[P, T]:
    """For a change that must work on a full disk. If it is the first to meet one, it has made room."""

    @wraps(change)
    def insisting(*arguments: P.args, **options: P.kwargs) -> T:
        with suppress(DiskFull):
            return change(*arguments, **options)
        return change(*arguments, **options)

    return insisting


def restore_reserve(database: Database) -> None:
    """Sets the reserve aside if it is missing, and ends a pause. Raises `DiskFull` if it does not fit."""
    reserve, size = database.reserve, database.settings.disk_reserve_bytes
    with database.read() as connection:
        paused = connection.scalar(_IS_FULL)
        if not paused and reserve.is_held(connection):
            return
        # Without room to spare, work would pause again with its next result.
        needed = max(size * 3 // 2 - reserve.reclaim(connection), size // 2) if paused else size
    with database.write() as connection:
        reserve.hold(connection, needed)
        if needed > size:
            reserve.hold(connection, size)
        connection.execute(update(disk).values(is_full=False))
    if paused:
        log.info("the disk has room again, so work resumes")
