"""What shards leave behind: trial records, a tally and rows for each point, and kept outputs."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select, tuple_

from gatcore.aggregate import Tally, running_rows
from gatcore.plan import Plan
from gatcore.records import Kept, TrialRecord
from gatcore.rows import PointRows
from gatlab_store.chunks import write_chunks
from gatlab_store.database import Database, to_json, upsert
from gatlab_store.tables import attention_rows, kept_chunks, result_rows, tallies, trial_batches

_RECORDS_VERSION = 1
_BATCHES_PER_READ = 50


@dataclass(frozen=True)
class Batch:
    """Consecutive trials at one point."""

    point: int
    first_trial: int
    data: bytes
    tally: dict[str, Any]


def pack_records(plan: Plan, records: Sequence[TrialRecord]) -> Batch:
    tally = Tally(plan.baseline)
    for record in records:
        tally.add(record)
    data = zlib.compress(to_json({"version": _RECORDS_VERSION, "records": records}).encode(), level=1)
    return Batch(records[0]["point"], records[0]["trial"], data, tally.state)


def trial_records(database: Database, job_id: str, points: range | None = None) -> Iterator[TrialRecord]:
    """The finished trials, by point and then by trial. It holds no connection while the caller reads."""
    point, first_trial = trial_batches.c.point, trial_batches.c.first_trial
    query = select(trial_batches).where(trial_batches.c.job_id == job_id).order_by(point, first_trial)
    if points is not None:
        query = query.where(point < points.stop)
    after = (points.start if points else 0, -1)
    while True:
        with database.read() as connection:
            batches = connection.execute(
                query.where(tuple_(point, first_trial) > after).limit(_BATCHES_PER_READ)
            ).all()
        for batch in batches:
            yield from json.loads(zlib.decompress(batch.data))["records"]
        if len(batches) < _BATCHES_PER_READ:
            return
        after = (batches[-1].point, batches[-1].first_trial)


def add_batches(connection: Connection, job_id: str, plan: Plan, batches: Sequence[Batch]) -> None:
    """Stores the trials of a locked job, one batch a point, and brings those points' rows up to date."""
    connection.execute(
        insert(trial_batches),
        [
            {"job_id": job_id, "point": batch.point, "first_trial": batch.first_trial, "data": batch.data}
            for batch in batches
        ],
    )
    merged = {batch.point: Tally(plan.baseline, batch.tally) for batch in batches}
    earlier = select(tallies.c.point, tallies.c.state).where(
        tallies.c.job_id == job_id, tallies.c.point.in_(merged)
    )
    for point, state in connection.execute(earlier):
        merged[point].merge(Tally(plan.baseline, state))
    row = upsert(connection, tallies)
    connection.execute(
        row.on_conflict_do_update(index_elements=["job_id", "point"], set_={"state": row.excluded.state}),
        [{"job_id": job_id, "point": point, "state": tally.state} for point, tally in merged.items()],
    )
    replace_rows(
        connection, job_id, {point: running_rows(plan, point, tally) for point, tally in merged.items()}
    )


def replace_rows(connection: Connection, job_id: str, rows: Mapping[int, PointRows]) -> None:
    for table, field in ((result_rows, "results"), (attention_rows, "attention")):
        connection.execute(delete(table).where(table.c.job_id == job_id, table.c.point.in_(rows)))
        values = [
            {"job_id": job_id, "point": point, "position": position, "body": body}
            for point, point_rows in rows.items()
            for position, body in enumerate(getattr(point_rows, field))
        ]
        if values:
            connection.execute(insert(table), values)


def add_kept(connection: Connection, job_id: str, outputs: Sequence[Kept]) -> None:
    for kept in outputs:
        write_chunks(
            connection,
            kept_chunks,
            kept.data,
            job_id=job_id,
            kind=kept.kind,
            point=kept.point,
            model=kept.model,
        )
