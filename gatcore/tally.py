"""Running totals of one point's trials: constant in size, mergeable, and plain JSON."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from gatcore.records import HeadRecord, Metrics, ModelRecord, TrialRecord
from gatcore.statistics import merge_moments, moments_of

State = dict[str, Any]
Key = TypeVar("Key")

HEAD_MEANS = ("entropy", "uniform_share", "rank_reversals")


class Tally:
    """`state` maps a model's name to its totals. Merging never changes the states that it reads."""

    def __init__(self, baseline: str | None = None, state: State | None = None) -> None:
        self.baseline = baseline
        self.state: State = state or {}

    def add(self, record: TrialRecord) -> None:
        trial = {
            name: _model_state(model, differences(record, name, self.baseline), record["trial"])
            for name, model in record["models"].items()
        }
        self.state = _merge_by_key(self.state, trial, _merge_models)

    def merge(self, other: "Tally") -> None:
        self.state = _merge_by_key(self.state, other.state, _merge_models)


def counted_metrics(model: ModelRecord) -> Metrics:
    """The metrics, undefined where the trial must stay out of the means."""
    return dict.fromkeys(model["metrics"]) if model.get("diverged") else model["metrics"]


def differences(record: TrialRecord, name: str, baseline: str | None) -> Metrics:
    """One model's metrics minus the baseline's, on the same draw."""
    if baseline is None or baseline == name:
        return {}
    theirs = counted_metrics(record["models"][baseline])
    return {
        metric: None if value is None or (other := theirs[metric]) is None else value - other
        for metric, value in counted_metrics(record["models"][name]).items()
        if metric in theirs
    }


def _model_state(model: ModelRecord, paired: Metrics, trial: int) -> State:
    diverged = model.get("diverged", False)
    heads = [] if diverged else model["heads"]
    return {
        "trials": 1,
        "diverged": int(diverged),
        "censored": int(model.get("censored", False)),
        "metrics": {name: moments_of(value) for name, value in counted_metrics(model).items()},
        "differences": {name: moments_of(value) for name, value in paired.items()},
        "heads": {f"{head['layer']}/{head['head']}": _head_state(head, trial) for head in heads},
        "curves": [trial, model["curves"]] if "curves" in model else None,
    }


def _head_state(head: HeadRecord, trial: int) -> State:
    fields: Mapping[str, Any] = head
    return {
        "trials": 1,
        "groups": head["groups"],
        "by_class": head["by_class"],
        "means": {name: moments_of(fields[name]) for name in HEAD_MEANS if name in fields},
        "histogram": head["histogram"],
        "sampled": head["histogram_nodes"] is not None,
        "matrix": [trial, head["matrix"]] if "matrix" in head else None,
    }


def _merge_models(first: State, second: State) -> State:
    return {
        **{count: first[count] + second[count] for count in ("trials", "diverged", "censored")},
        "metrics": _merge_by_key(first["metrics"], second["metrics"], merge_moments),
        "differences": _merge_by_key(first["differences"], second["differences"], merge_moments),
        "heads": _merge_by_key(first["heads"], second["heads"], _merge_heads),
        "curves": _earlier(first["curves"], second["curves"]),
    }


def _merge_heads(first: State, second: State) -> State:
    ours, theirs = (
        {(target, source): sums for target, source, sums in s["by_class"]} for s in (first, second)
    )
    return {
        "trials": first["trials"] + second["trials"],
        "groups": _merge_by_key(first["groups"], second["groups"], _add),
        "by_class": [[*pair, sums] for pair, sums in _merge_by_key(ours, theirs, _add).items()],
        "means": _merge_by_key(first["means"], second["means"], merge_moments),
        "histogram": list(map(_add, first["histogram"], second["histogram"])),
        "sampled": first["sampled"] or second["sampled"],
        "matrix": _earlier(first["matrix"], second["matrix"]),
    }


def _merge_by_key(
    first: Mapping[Key, Any], second: Mapping[Key, Any], merge: Callable[[Any, Any], Any]
) -> dict[Key, Any]:
    merged = dict(first)
    for key, value in second.items():
        merged[key] = merge(merged[key], value) if key in merged else value
    return merged


def _add(first: list[float], second: list[float]) -> list[float]:
    return list(map(operator.add, first, second))


def _earlier(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    """Of two optional [trial, example] pairs, the one from the earlier trial."""
    return first if second is None or (first is not None and first[0] < second[0]) else second
