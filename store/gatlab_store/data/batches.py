"""The stored unit: one candidate's records in consecutive trials at one point, as compressed JSON.

A batch says whose it is and how many candidates a trial has, so reading one needs no spec and no plug-in.
In version 1, which release 0.1.0 wrote, a single batch holds the finished records of all the models.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import Row, select, tuple_

from gatcore.results.records import KeptKind, ModelRecord, TrialRecord, TrialRuns
from gatcore.results.tuning import Entry, settle
from gatcore.selfcheck import Usage
from gatlab_store.database import Database, to_json
from gatlab_store.tables import trial_batches

MOST_TRIALS = 2_000
_BATCHES_PER_READ = 200


class Batch(NamedTuple):
    entry: Entry
    runs: list[tuple[TrialRecord, ModelRecord]]
    """The part of each trial's record that concerns no model, and the candidate's own."""
    outputs: list[list[KeptKind]]
    """What each run had to keep. Those of a candidate that lost are no longer stored."""
    usage: Usage


def pack(entry: Entry, candidates: int, trials: Sequence[TrialRuns], place: int, usage: Usage) -> bytes:
    """The run at one `place` of each trial."""
    body = {
        "version": 2,
        "entry": entry._asdict(),
        "candidates": candidates,
        "runs": [(shared, runs[place].record) for shared, runs in trials],
        "outputs": [list(runs[place].kept) for _, runs in trials],
        "usage": [sorted(usage.backends), sorted(usage.warnings)],
    }
    return zlib.compress(to_json(body).encode(), level=1)


def unpack(data: bytes) -> Batch:
    """A batch that has a content key, and so is never one of release 0.1.0."""
    body = json.loads(zlib.decompress(data))
    return Batch(Entry(**body["entry"]), body["runs"], body["outputs"], Usage(*map(set, body["usage"])))


def settled(packed: Iterable[bytes]) -> Iterator[tuple[TrialRecord, list[int]]]:
    """Each trial's record and winners, from its batches in order. Nothing, while a candidate is missing."""
    batches = [json.loads(zlib.decompress(data)) for data in packed]
    if batches[0]["version"] == 1:
        yield from ((record, []) for record in batches[0]["records"])
    elif len(batches) == batches[0]["candidates"]:
        entries = [Entry(**batch["entry"]) for batch in batches]
        for runs in zip(*(batch["runs"] for batch in batches), strict=True):
            yield settle(runs[0][0], entries, [record for _, record in runs])


def trial_records(database: Database, job_id: str, points: range | None = None) -> Iterator[TrialRecord]:
    """The finished trials, by point and then by trial. It holds no connection while the caller reads."""
    for _, batches in groupby(_batches(database, job_id, points), lambda it: (it.point, it.first_trial)):
        yield from (record for record, _ in settled(batch.data for batch in batches))


def _batches(database: Database, job_id: str, points: range | None) -> Iterator[Row[*tuple[Any, ...]]]:
    key = trial_batches.c["point", "first_trial", "candidate"]
    query = (
        select(*key, trial_batches.c.data).filter_by(job_id=job_id).order_by(*key).limit(_BATCHES_PER_READ)
    )
    if points is not None:
        query = query.where(key.point < points.stop)
    after: tuple[int, ...] = (points.start if points else 0, -1, 0)
    while True:
        with database.read() as connection:
            batches = connection.execute(query.where(tuple_(*key) > after)).all()
        yield from batches
        if len(batches) < _BATCHES_PER_READ:
            return
        after = tuple(batches[-1][:3])
