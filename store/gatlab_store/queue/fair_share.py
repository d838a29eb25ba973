"""Whose turn it is: start-time fair queueing, between owners and then between one owner's jobs.

Each has a clock, which its shards advance by the seconds that they take, and the earliest goes next.
A turn begins no earlier than the latest that any rival began, so nobody saves up time while idle.
"""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, Text, bindparam, case, func, select, update

from gatlab_store.clock import now
from gatlab_store.tables import UNFINISHED, jobs, owners, shards


def order() -> list[ColumnElement[Any]]:
    """Of jobs joined to their owners. Equal numbers of slots come first, and then equal time."""
    holder = jobs.alias("holder")
    running = (
        select(shards.c.job_id, holder.c.owner)
        .join(holder, holder.c.id == shards.c.job_id)
        .where(shards.c.status == "running")
        .cte("running")
    )
    return [
        select(func.count()).where(running.c.owner == jobs.c.owner).scalar_subquery(),
        owners.c.turn_ended,
        owners.c.claimed_at.nulls_first(),
        select(func.count()).where(running.c.job_id == jobs.c.id).scalar_subquery(),
        jobs.c.turn_ended,
        jobs.c.claimed_at.nulls_first(),
        jobs.c.number,
    ]


def _new_turn(table: Table, **same: Any) -> dict[str, Any]:
    rivals = table.alias()
    latest = select(func.max(rivals.c.turn_began)).filter_by(**same)
    if table is jobs:
        latest = latest.where(rivals.c.status.in_(UNFINISHED))
    present = latest.scalar_subquery()
    start = case((present > table.c.turn_ended, present), else_=table.c.turn_ended)
    return {"turn_began": start, "turn_ended": start, "claimed_at": now()}


_JOB, _OWNER = bindparam("job", type_=Text), bindparam("of", type_=Text)
# A claim is not worth delaying while the owner submits.
_UNLOCKED = select(owners.c.name).where(owners.c.name == _OWNER).with_for_update(skip_locked=True)
_BEGIN = (
    update(jobs).where(jobs.c.id == _JOB).values(_new_turn(jobs, owner=_OWNER)),
    update(owners).where(owners.c.name.in_(_UNLOCKED)).values(_new_turn(owners)),
)


def begin_turn(connection: Connection, job_id: str, owner: str) -> None:
    for statement in _BEGIN:
        connection.execute(statement, {"job": job_id, "of": owner})


def charge(connection: Connection, job_id: str, owner: str, seconds: float) -> None:
    """Call it last in a transaction, because all the owner's commits take turns at it."""
    for table, row in ((jobs, jobs.c.id == job_id), (owners, owners.c.name == owner)):
        connection.execute(update(table).where(row).values(turn_ended=table.c.turn_ended + seconds))
