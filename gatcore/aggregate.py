"""Turns one point's trials into the rows that people read, with theory beside them."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gatcore.kinds import KINDS
from gatcore.plan import Plan
from gatcore.records import TrialRecord
from gatcore.rows import AttentionRow, Group, PointRows, ResultRow, Statistic
from gatcore.specs.point import Point
from gatcore.specs.section import ModelOptions
from gatcore.statistics import Moments, censored_median, describe, mean_of, wilson_interval
from gatcore.summaries import HISTOGRAM_BINS, HISTOGRAM_WIDTH, mean_and_std
from gatcore.tally import State, Tally, counted_metrics, differences

__all__ = ["Tally", "final_rows", "running_rows"]

Values = Mapping[tuple[str, str, str], Sequence[float]]
"""Each trial's number, by model, part of the state (`metrics` or `differences`) and metric."""

_THRESHOLD_METRICS = ("kappa_star", "kappa_ratio")
_SHARES = ("accuracy", "auc", "entropy", "overlap", "reversals", "share")
_BIN_EDGES = [0.0, *((index + 0.5) * HISTOGRAM_WIDTH for index in range(HISTOGRAM_BINS))]


def running_rows(plan: Plan, point: int, tally: Tally) -> PointRows:
    """Rows from merged totals, which hold no medians."""
    return _rows(plan, point, tally, None)


def final_rows(plan: Plan, point: int, records: Iterable[TrialRecord]) -> PointRows:
    """Rows from the trials themselves. Given in trial order, they never depend on who ran what."""
    tally = Tally(plan.baseline)
    values: dict[tuple[str, str, str], array[float]] = defaultdict(lambda: array("d"))
    for record in records:
        tally.add(record)
        for name, model in record["models"].items():
            parts = {
                "metrics": counted_metrics(model),
                "differences": differences(record, name, plan.baseline),
            }
            for part, metrics in parts.items():
                for metric, value in metrics.items():
                    if value is not None:
                        values[name, part, metric].append(value)
    return _rows(plan, point, tally, values)


def _rows(plan: Plan, index: int, tally: Tally, values: Values | None) -> PointRows:
    point = plan.point(index)
    rows = PointRows([], [])
    for model in point.models:
        if state := tally.state.get(model.name):
            rows.results.append(_result_row(plan, point, model, state, values))
            rows.attention.extend(_attention_row(point, model.name, *head) for head in state["heads"].items())
    return rows


def _result_row(
    plan: Plan, point: Point, model: ModelOptions, state: State, values: Values | None
) -> ResultRow:
    def known(part: str, metric: str) -> Sequence[float] | None:
        return None if values is None else values.get((model.name, part, metric), ())

    kind = KINDS[plan.kind]
    row: ResultRow = {
        "point": point.coordinates,
        "model": model.name,
        "trials": state["trials"],
        "metrics": {
            name: _statistic(name, moments, known("metrics", name), state["censored"])
            for name, moments in state["metrics"].items()
        },
        "theory": kind.predict(point, model),
        "notes": kind.notes(point),
    }
    if plan.kind == "train":
        row["diverged"] = state["diverged"]
    if plan.kind == "threshold":
        row["censored"] = state["censored"]
    if plan.baseline not in (None, model.name):
        paired = state["differences"].items()
        row["difference"] = {
            "baseline": plan.baseline,
            "metrics": {name: describe(moments, known("differences", name)) for name, moments in paired},
        }
    if state["curves"]:
        row["curves"] = state["curves"][1]
    return row


def _statistic(
    name: str, moments: Moments, values: Sequence[float] | None, censored: int
) -> Statistic | None:
    statistic = describe(moments, values)
    if name in _THRESHOLD_METRICS and (statistic or censored):
        median, interval = (None, None) if values is None else censored_median(values, censored)
        # A mean over the draws that did succeed would understate the threshold.
        if statistic is None or censored:
            return {"mean": None, "std": None, "median": median, "ci95": interval}
        return {**statistic, "median": median, "ci95": interval}
    if statistic and name.startswith("perfect"):
        statistic["ci95"] = wilson_interval(moments[1], moments[0])
    elif statistic and statistic["ci95"] and any(word in name for word in _SHARES):
        statistic["ci95"] = [min(max(end or 0.0, 0.0), 1.0) for end in statistic["ci95"]]
    return statistic


def _attention_row(point: Point, model: str, place: str, state: State) -> AttentionRow:
    layer, head = map(int, place.split("/"))
    intra, inter = state["histogram"]
    means: dict[str, Any] = {name: mean_of(moments) for name, moments in state["means"].items()}
    row: AttentionRow = {
        "point": point.coordinates,
        "model": model,
        "layer": layer,
        "head": head,
        "trials": state["trials"],
        "groups": {name: _group(sums) for name, sums in state["groups"].items()},
        "by_class": [
            {"target": target, "source": source, **_group(sums)} for target, source, sums in state["by_class"]
        ],
        "entropy": means["entropy"],
        "uniform_share": means["uniform_share"],
        "histogram": {"edges": _BIN_EDGES, "intra": intra, "inter": inter, "sampled": state["sampled"]},
    }
    if "rank_reversals" in means:
        row["rank_reversals"] = means["rank_reversals"]
    if state["matrix"]:
        row["matrix"] = state["matrix"][1]
    return row


def _group(sums: Sequence[float]) -> Group:
    mean, std = mean_and_std(sums)
    return {"count": int(sums[0]), "mean": mean, "std": std}
