"""What shards leave behind: trial records, a tally and rows for each point, and kept outputs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from gatcore.experiments.aggregate import Tally, final_rows, running_rows
from gatcore.experiments.plan import Plan
from gatcore.results.records import Kept, TrialRecord, TrialRuns
from gatcore.results.rows import PointRows
from gatcore.results.tuning import settle
from gatlab_store.data import batches
from gatlab_store.data.chunks import write_chunks
from gatlab_store.database import Database, upsert
from gatlab_store.tables import attention_rows, kept_chunks, result_rows, tallies, trial_batches

WINNER = -1
"""Stands for the candidate of a kept output, once it is known to be its model's best."""


@dataclass(frozen=True)
class PackedTrials:
    """What a shard computed at one point."""

    point: int
    first_trial: int
    batches: list[dict[str, Any]]
    """The `candidate`, `key` and `data` of each."""
    kept: list[tuple[int, Kept]]
    """Each with its candidate, or `WINNER`."""
    tally: dict[str, Any] | None
    """None if the shard had one candidate of several, and so could not settle its trial."""


def pack_trials(plan: Plan, chosen: range, trials: Sequence[TrialRuns], keys: Sequence[str]) -> PackedTrials:
    """Consecutive trials at one point, of the `chosen` candidates."""
    entries, point = plan.entries, trials[0].shared["point"]
    whole = len(chosen) == len(entries)
    records, kept = [], []
    for shared, runs in trials:
        record, winners = settle(shared, entries, [it.record for it in runs]) if whole else (shared, [0])
        records.append(record)
        for at in winners:
            for kind, data in runs[at].kept.items():
                output = Kept(point, entries[chosen[at]].model, kind, data, shared["trial"])
                kept.append((WINNER if whole else chosen[at], output))
    packed = [
        {"candidate": it, "key": keys[at], "data": batches.pack(entries[it], len(entries), trials, at)}
        for at, it in enumerate(chosen)
    ]
    return PackedTrials(point, records[0]["trial"], packed, kept, _totals(plan, records) if whole else None)


def add_trials(
    connection: Connection, job_id: str, plan: Plan, shard: Sequence[PackedTrials]
) -> tuple[list[int], int]:
    """Stores a shard of a locked job, and brings the rows up to date where it finished its trials.

    Returns those points, and the size of their trials' kept outputs.
    """
    connection.execute(
        insert(trial_batches),
        [
            {"job_id": job_id, "point": it.point, "first_trial": it.first_trial, **batch}
            for it in shard
            for batch in it.batches
        ],
    )
    finished, kept_bytes = {}, 0
    for packed in shard:
        for candidate, kept in packed.kept:
            place = {"point": kept.point, "model": kept.model, "trial": kept.trial, "candidate": candidate}
            write_chunks(connection, kept_chunks, kept.data, job_id=job_id, kind=kept.kind, **place)
            kept_bytes += len(kept.data) * (candidate == WINNER)
        if packed.tally is not None:
            finished[packed.point] = Tally(plan.baseline, packed.tally)
        elif found := _settle(connection, job_id, len(plan.entries), packed):
            finished[packed.point] = Tally(plan.baseline, _totals(plan, [found[0]]))
            kept_bytes += _keep_winners(connection, job_id, *found)
    if finished:
        _add_totals(connection, job_id, plan, finished)
    return list(finished), kept_bytes


def _totals(plan: Plan, records: Iterable[TrialRecord]) -> dict[str, Any]:
    tally = Tally(plan.baseline)
    for record in records:
        tally.add(record)
    return tally.state


def _settle(
    connection: Connection, job_id: str, candidates: int, packed: PackedTrials
) -> tuple[TrialRecord, list[int]] | None:
    """The trial's record and winners, if this was the last of its candidates."""
    where = {"job_id": job_id, "point": packed.point, "first_trial": packed.first_trial}
    if connection.scalar(select(func.count(trial_batches.c.candidate)).filter_by(**where)) != candidates:
        return None
    in_order = select(trial_batches.c.data).filter_by(**where).order_by(trial_batches.c.candidate)
    (found,) = batches.settled(connection.scalars(in_order))
    return found


def _keep_winners(connection: Connection, job_id: str, record: TrialRecord, winners: Sequence[int]) -> int:
    """Deletes the losers' outputs, and gives the size of what is left."""
    where = {"job_id": job_id, "point": record["point"], "trial": record["trial"]}
    connection.execute(delete(kept_chunks).filter_by(**where).where(kept_chunks.c.candidate.not_in(winners)))
    marked = update(kept_chunks).filter_by(**where).values(candidate=WINNER)
    return sum(connection.scalars(marked.returning(func.length(kept_chunks.c.data))))


def _add_totals(connection: Connection, job_id: str, plan: Plan, merged: Mapping[int, Tally]) -> None:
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


def summarise(database: Database, job_id: str, plan: Plan, points: range) -> dict[int, PointRows]:
    """The final rows of those points that have finished trials."""
    by_point = groupby(batches.trial_records(database, job_id, points), itemgetter("point"))
    return {point: final_rows(plan, point, records) for point, records in by_point}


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
