"""Finding the runs that other jobs have stored, by their content keys.

A job copies what it reuses, so no job ever depends on another.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select, tuple_

from gatcore.results.records import KeptKind, Run, TrialRecord
from gatcore.selfcheck import Usage
from gatlab_store.data import batches
from gatlab_store.database import Database
from gatlab_store.tables import jobs, kept_chunks, trial_batches

_KEYS_PER_READ = 2_000
_PLACE = trial_batches.c["job_id", "point", "first_trial", "candidate"]
_SPAN = trial_batches.c["key", "keep", "first_trial", "trial_stop"]
# The bound on the other side lets the index pass over a long job's later batches.
_OVERLAPS = (
    trial_batches.c.key.in_(bindparam("keys")),
    trial_batches.c.trial_stop > bindparam("start"),
    trial_batches.c.trial_stop < bindparam("stop") + batches.MOST_TRIALS,
    trial_batches.c.first_trial < bindparam("stop"),
)
_SPANS = select(*_SPAN).where(*_OVERLAPS).distinct()
# After a job with `reuse: false`, it is that job's runs that count.
_NEWEST_FIRST = (
    select(*_SPAN, *trial_batches.c["job_id", "point", "candidate"])
    .where(*_OVERLAPS)
    .order_by(select(func.max(jobs.c.number)).where(jobs.c.id == _PLACE.job_id).scalar_subquery().desc())
)


class StoredRun(NamedTuple):
    shared: TrialRecord
    run: Run
    """An output that is no longer stored is empty."""
    usage: Usage


def stored_trials(
    database: Database, keys: Collection[str], trials: int, keep: Collection[KeptKind]
) -> dict[str, int]:
    """For each key that has any, the stored trials as the bits of a number. It reads no record."""
    found: dict[str, int] = defaultdict(int)
    listed = list(keys)
    with database.read() as connection:
        for start in range(0, len(listed), _KEYS_PER_READ):
            some = listed[start : start + _KEYS_PER_READ]
            for row in connection.execute(_SPANS, {"keys": some, "start": 0, "stop": trials}):
                usable = _usable(row, range(trials), keep)
                found[row.key] |= ((1 << len(usable)) - 1) << usable.start
    return {key: bits for key, bits in found.items() if bits}


def stored_runs(
    database: Database, keys: Collection[str], trials: range, keep: Collection[KeptKind]
) -> dict[tuple[str, int], StoredRun]:
    """By key and trial."""
    found, taken = {}, defaultdict[str, set[int]](set)
    wanted: dict[tuple[Any, ...], tuple[str, list[int]]] = {}
    with database.read() as connection:
        bounds = {"keys": list(keys), "start": trials.start, "stop": trials.stop}
        for row in connection.execute(_NEWEST_FIRST, bounds):
            if new := [it for it in _usable(row, trials, keep) if it not in taken[row.key]]:
                taken[row.key].update(new)
                wanted[row.job_id, row.point, row.first_trial, row.candidate] = row.key, new
        for row in _batches(connection, list(wanted)):
            (key, new), batch = wanted[tuple(row[:-1])], batches.unpack(row.data)
            outputs = _outputs(connection, row, batch.entry.model, key, new, keep) if keep else {}
            for trial in new:
                shared, record = batch.runs[trial - row.first_trial]
                kinds = [it for it in batch.outputs[trial - row.first_trial] if it in keep]
                kept = {kind: b"".join(outputs.get((trial, kind), ())) for kind in kinds}
                found[key, trial] = StoredRun(shared, Run(record, kept), batch.usage)
    return found


def _usable(span: Row[Any], trials: range, keep: Collection[KeptKind]) -> range:
    """The trials of a batch for which its job kept all that is now wanted. Most outputs are of trial 0."""
    lacking = set(keep).difference(span.keep.split(","))
    start = max(span.first_trial, trials.start, 1 if lacking else 0)
    return range(start, start if "predictions" in lacking else min(span.trial_stop, trials.stop))


def _batches(connection: Connection, places: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
    """Those of a job that has just been deleted are left out."""
    by_point = defaultdict(list)
    for job_id, point, *rest in places:
        by_point[job_id, point].append(rest)
    for (job_id, point), some in by_point.items():
        query = select(*_PLACE, trial_batches.c.data).filter_by(job_id=job_id, point=point)
        # Neither engine follows an index for a list of pairs.
        near = _PLACE.first_trial.between(min(some)[0], max(some)[0])
        listed = tuple_(_PLACE.first_trial, _PLACE.candidate).in_(some)
        yield from connection.execute(query.where(near, listed)).all()


def _outputs(
    connection: Connection,
    batch: Row[Any],
    model: str,
    key: str,
    trials: Sequence[int],
    keep: Collection[KeptKind],
) -> dict[tuple[int, str], list[bytes]]:
    """The pieces of each, by trial and kind. One statement sees either all of an output or none."""
    query = (
        select(*kept_chunks.c["trial", "kind", "candidate", "position", "data"])
        .filter_by(job_id=batch.job_id, point=batch.point, model=model, key=key)
        .where(kept_chunks.c.kind.in_(keep), kept_chunks.c.trial.between(trials[0], trials[-1]))
        .order_by("candidate", "position")
    )
    pieces: dict[tuple[int, str], list[bytes]] = defaultdict(list)
    for row in connection.execute(query):
        # Two candidates of one model may be the same, and then each has its own copy.
        if row.position == len(pieces[row.trial, row.kind]):
            pieces[row.trial, row.kind].append(row.data)
    return pieces
