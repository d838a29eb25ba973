"""What shards leave behind: trial records, rows for each point, and kept outputs.

A point whose trials come from several shards also has a tally, and gets its final rows from a summary.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from gatcore.experiments.aggregate import Tally, final_rows, running_rows
from gatcore.experiments.plan import Plan
from gatcore.results.records import Kept, TrialRecord, TrialRuns
from gatcore.results.rows import PointRows
from gatcore.results.tuning import settle
from gatcore.selfcheck import Usage
from gatlab_store.data import batches
from gatlab_store.data.chunks import write_chunks
from gatlab_store.database import Database, upsert
from gatlab_store.tables import attention_rows, kept_chunks, result_rows, tallies, trial_batches

WINNER = -1
"""Stands for the candidate of a kept output, once it is known to be its model's best."""


class _Output(NamedTuple):
    kept: Kept
    candidate: int
    """Or `WINNER`."""
    key: str


@dataclass(frozen=True)
class PackedTrials:
    """What a shard computed or reused at one point."""

    point: int
    first_trial: int
    batches: list[dict[str, Any]]
    """The other columns of each."""
    outputs: list[_Output]
    outcome: PointRows | dict[str, Any] | None
    """The final rows, if it had all of the point's trials, or else the totals of those that it had.

    None if it had only some of the candidates, and so could not settle its trial.
    """
    reused: int
    """The trials in which it computed nothing."""


@dataclass
class Added:
    """What a shard has changed in its job."""

    points: list[int] = field(default_factory=list)
    """Where it finished its trials."""
    kept_bytes: int = 0
    reused: int = 0
    reused_runs: int = 0
    taken_back: list[int] = field(default_factory=list)
    """Candidates that were reused without their outputs, because they once lost, and that have now won."""


def pack_trials(
    plan: Plan,
    chosen: range,
    trials: Sequence[TrialRuns],
    keys: Sequence[str],
    usage: Usage,
    reused: Sequence[Collection[int]],
) -> PackedTrials:
    """Consecutive trials at one point, of the `chosen` candidates. `reused` has the places of each trial."""
    entries, point = plan.entries, trials[0].shared["point"]
    whole = len(chosen) == len(entries)
    records, outputs = [], []
    for shared, runs in trials:
        found = [it.record for it in runs]
        record, winners = settle(shared, entries, found) if whole else (shared, list(range(len(chosen))))
        records.append(record)
        for at in winners:
            for kind, data in runs[at].kept.items():
                kept = Kept(point, entries[chosen[at]].model, kind, data, shared["trial"])
                outputs.append(_Output(kept, WINNER if whole else chosen[at], keys[at]))
    packed = [
        {
            "candidate": place,
            "key": keys[at],
            "trial_stop": records[-1]["trial"] + 1,
            "keep": ",".join(plan.keep),
            "reused": sum(place in it for it in reused),
            "data": batches.pack(entries[place], len(entries), trials, at, usage),
        }
        for at, place in enumerate(chosen)
    ]
    outcome: PointRows | dict[str, Any] | None = None
    if whole:
        outcome = final_rows(plan, point, records) if len(records) == plan.trials else _totals(plan, records)
    copied = sum(len(it) == len(chosen) for it in reused)
    return PackedTrials(point, records[0]["trial"], packed, outputs, outcome, copied)


def add_trials(connection: Connection, job_id: str, plan: Plan, shard: Sequence[PackedTrials]) -> Added:
    """Stores a shard of a locked job, and brings the rows up to date where it finished its trials."""
    rows = [
        {"job_id": job_id, "point": it.point, "first_trial": it.first_trial, **batch}
        for it in shard
        for batch in it.batches
    ]
    connection.execute(insert(trial_batches), rows)
    added, finished = Added(reused_runs=sum(row["reused"] for row in rows)), {}
    final = {it.point: it.outcome for it in shard if isinstance(it.outcome, PointRows)}
    for packed in shard:
        for kept, candidate, key in packed.outputs:
            place = {"point": kept.point, "model": kept.model, "trial": kept.trial, "candidate": candidate}
            write_chunks(connection, kept_chunks, kept.data, job_id=job_id, kind=kept.kind, key=key, **place)
            added.kept_bytes += len(kept.data) * (candidate == WINNER)
        if packed.outcome is not None:
            added.reused += packed.reused
            if isinstance(packed.outcome, dict):
                finished[packed.point] = Tally(plan.baseline, packed.outcome)
        elif record := _settle(connection, job_id, len(plan.entries), packed, added):
            finished[packed.point] = Tally(plan.baseline, _totals(plan, [record]))
    if finished:
        _add_totals(connection, job_id, plan, finished)
    if final:
        replace_rows(connection, job_id, final)
    added.points = [*finished, *final]
    return added


def _totals(plan: Plan, records: Iterable[TrialRecord]) -> dict[str, Any]:
    tally = Tally(plan.baseline)
    for record in records:
        tally.add(record)
    return tally.state


def _settle(
    connection: Connection, job_id: str, candidates: int, packed: PackedTrials, added: Added
) -> TrialRecord | None:
    """The trial's record, if this was the last of its candidates. It then deletes the losers' outputs."""
    trial = {"job_id": job_id, "point": packed.point, "first_trial": packed.first_trial}
    if connection.scalar(select(func.count(trial_batches.c.candidate)).filter_by(**trial)) != candidates:
        return None
    in_order = select(*trial_batches.c["data", "reused"]).filter_by(**trial).order_by("candidate")
    found = connection.execute(in_order).all()
    ((record, winners),) = batches.settled(it.data for it in found)

    outputs = {"job_id": job_id, "point": packed.point, "trial": packed.first_trial}
    with_outputs = set(connection.scalars(select(kept_chunks.c.candidate).filter_by(**outputs)))
    suspects = (at for at in winners if found[at].reused and at not in with_outputs)
    if lacking := [at for at in suspects if batches.unpack(found[at].data).outputs[0]]:
        chosen = trial_batches.c.candidate.in_(lacking)
        connection.execute(delete(trial_batches).filter_by(**trial).where(chosen))
        added.taken_back += lacking
        added.reused_runs -= len(lacking)
        return None

    connection.execute(
        delete(kept_chunks).filter_by(**outputs).where(kept_chunks.c.candidate.not_in(winners))
    )
    marked = update(kept_chunks).filter_by(**outputs).values(candidate=WINNER)
    added.kept_bytes += sum(connection.scalars(marked.returning(func.length(kept_chunks.c.data))))
    added.reused += all(it.reused for it in found)
    return record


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
    for table, kind in ((result_rows, "results"), (attention_rows, "attention")):
        connection.execute(delete(table).where(table.c.job_id == job_id, table.c.point.in_(rows)))
        values = [
            {"job_id": job_id, "point": point, "position": position, "body": body}
            for point, point_rows in rows.items()
            for position, body in enumerate(getattr(point_rows, kind))
        ]
        if values:
            connection.execute(insert(table), values)
