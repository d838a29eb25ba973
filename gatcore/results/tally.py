"""Running totals of one point's trials: constant in size, mergeable, and plain JSON."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from gatcore.results.class_pairs import merge_limits
from gatcore.results.records import HeadRecord, Metrics, ModelRecord, TrialRecord
from gatcore.results.statistics import merge_moments, moments_of
from gatcore.results.tuning import choice_counts

State = dict[str, Any]
Key = TypeVar("Key")

HEAD_MEANS = ("entropy", "uniform_share", "rank_reversals")
_COUNTS_BY_NAME = ("symptoms", "chosen", "clear_winners")


class Tally:
    """`state` maps a model's name to its totals. Merging never changes the states that it reads."""

    def __init__(self, baseline: str | None = None, state: State | None = None) -> None:
        self.baseline = baseline
        self.state: State = state or {}

    def add(self, record: TrialRecord) -> None:
        trial = {
            name: _model_state(model, rivals(record, name, self.baseline), record["trial"])
            for name, model in record["models"].items()
        }
        self.state = _merge_by_key(self.state, trial, _merge_models)

    def merge(self, other: "Tally") -> None:
        self.state = _merge_by_key(self.state, other.state, _merge_models)


def counted_metrics(model: ModelRecord) -> Metrics:
    """The metrics, undefined where the trial must stay out of the means."""
    return dict.fromkeys(model["metrics"]) if model.get("diverged") else model["metrics"]


def rivals(record: TrialRecord, name: str, baseline: str | None) -> dict[str, ModelRecord]:
    """The records that one model is compared with, by the part of the state that holds the comparison."""
    found = {"over_majority": record["majority"]} if "majority" in record else {}
    return (
        found
        if baseline is None or baseline == name
        else {**found, "differences": record["models"][baseline]}
    )


def differences(model: ModelRecord, rival: ModelRecord) -> Metrics:
    """One model's metrics minus another's, on the same draw."""
    theirs = counted_metrics(rival)
    return {
        metric: None if value is None or (other := theirs[metric]) is None else value - other
        for metric, value in counted_metrics(model).items()
        if metric in theirs
    }


def _model_state(model: ModelRecord, compared: Mapping[str, ModelRecord], trial: int) -> State:
    diverged = model.get("diverged", False)
    heads = [] if diverged else model["heads"]
    return {
        "trials": 1,
        "diverged": int(diverged),
        "censored": int(model.get("censored", False)),
        "metrics": {name: moments_of(value) for name, value in counted_metrics(model).items()},
        "differences": {},
        **{
            part: {name: moments_of(value) for name, value in differences(model, rival).items()}
            for part, rival in compared.items()
        },
        "by_layer": {
            str(layer): {name: moments_of(value) for name, value in measures.items()}
            for layer, measures in enumerate(model.get("by_layer", ()))
        },
        "symptoms": dict.fromkeys(model.get("symptoms", ()), 1),
        **(choice_counts(model["candidates"]) if "candidates" in model else {}),
        "heads": {f"{head['layer']}/{head['head']}": _head_state(head, trial) for head in heads},
        "curves": [trial, model["curves"]] if "curves" in model else None,
    }


def _head_state(head: HeadRecord, trial: int) -> State:
    fields: Mapping[str, Any] = head
    return {
        "trials": 1,
        "groups": head["groups"],
        "by_class": head["by_class"],
        "relative_by_class": head.get("relative_by_class"),
        "class_limit": head.get("class_limit"),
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
        # Totals that release 0.1.0 stored lack the next parts.
        "over_majority": _merge_by_key(
            first.get("over_majority", {}), second.get("over_majority", {}), merge_moments
        ),
        "by_layer": _merge_by_key(
            first.get("by_layer", {}), second.get("by_layer", {}), partial(_merge_by_key, merge=merge_moments)
        ),
        **{
            part: _merge_by_key(first.get(part, {}), second.get(part, {}), operator.add)
            for part in _COUNTS_BY_NAME
        },
        "heads": _merge_by_key(first["heads"], second["heads"], _merge_heads),
        "curves": _earlier(first["curves"], second["curves"]),
    }


def _merge_heads(first: State, second: State) -> State:
    ours, theirs = (
        {(target, source): sums for target, source, sums in s["by_class"]} for s in (first, second)
    )
    by_class = _merge_by_key(ours, theirs, _add)
    if limit := merge_limits(first.get("class_limit"), second.get("class_limit")):
        listed = set(limit["listed"])
        by_class = {pair: sums for pair, sums in by_class.items() if listed.issuperset(pair)}
    # A sum over only some of the trials would not match the counts.
    relative = None
    if all(s.get("relative_by_class") is not None for s in (first, second)):
        our_sums = dict(zip(ours, first["relative_by_class"], strict=True))
        their_sums = dict(zip(theirs, second["relative_by_class"], strict=True))
        relative = [our_sums.get(pair, 0.0) + their_sums.get(pair, 0.0) for pair in by_class]
    return {
        "trials": first["trials"] + second["trials"],
        "groups": _merge_by_key(first["groups"], second["groups"], _add),
        "by_class": [[*pair, sums] for pair, sums in by_class.items()],
        "relative_by_class": relative,
        "class_limit": limit,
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
