"""Choosing among a model's candidates. It reads validation scores, and nothing about the test nodes."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from gatcore.results.records import CandidateRecord, ModelRecord, TrialRecord


class Entry(NamedTuple):
    """A candidate's place in its job."""

    model: str
    values: dict[str, Any]
    """The value of each tuned path. Empty if the model is not tuned."""
    criterion: str
    """The validation metric that it is judged by."""
    lower_is_better: bool

    def can_judge(self, record: ModelRecord) -> bool:
        return not self.values or record.get("diverged") or record["metrics"].get(self.criterion) is not None


def settle(
    shared: TrialRecord, entries: Sequence[Entry], records: Sequence[ModelRecord]
) -> tuple[TrialRecord, list[int]]:
    """A trial's record from those of all its candidates, and the place of each model's winner.

    `shared` is the part of the trial's record that concerns no model.
    """
    models, winners = {}, []
    for name, group in groupby(range(len(entries)), lambda place: entries[place].model):
        places = list(group)
        winner, record = places[0], records[places[0]]
        if entries[winner].values:
            winner, candidates = _choose(places, entries, records)
            record = {**records[winner], "candidates": candidates}
        models[name] = record
        winners.append(winner)
    return {**shared, "models": models}, winners


def _choose(
    places: Sequence[int], entries: Sequence[Entry], records: Sequence[ModelRecord]
) -> tuple[int, list[CandidateRecord]]:
    """A tie goes to the earlier candidate. If all have diverged, the first stands for them."""
    entry = entries[places[0]]
    scores = {at: records[at]["metrics"][entry.criterion] for at in places if not records[at].get("diverged")}
    best = (min if entry.lower_is_better else max)(scores, key=lambda at: scores[at] or 0.0, default=None)
    return places[0] if best is None else best, [
        {"values": entries[at].values, "validation": scores.get(at), "chosen": at == best} for at in places
    ]


def choice_counts(candidates: Sequence[CandidateRecord]) -> dict[str, dict[str, int]]:
    """One trial's part of the totals: which candidate won, and which of its values no other one tied with."""
    chosen, clear = {}, {}
    for position, winner in enumerate(candidates):
        if winner["chosen"]:
            chosen[str(position)] = 1
            tied = [it["values"] for it in candidates if it["validation"] == winner["validation"]]
            for path, value in winner["values"].items():
                if all(values[path] == value for values in tied):
                    clear[value_key(path, value)] = 1
    return {"chosen": chosen, "clear_winners": clear}


def value_key(path: str, value: object) -> str:
    return json.dumps([path, value])
