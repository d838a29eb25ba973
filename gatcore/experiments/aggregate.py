"""Turns one point's trials into the rows that people read, with theory beside them."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, cast

from gatcore.experiments.choices import choices, edge_notes
from gatcore.experiments.contenders import Contender
from gatcore.experiments.kinds import KINDS
from gatcore.experiments.plan import Plan
from gatcore.experiments.symptoms import symptom_notes
from gatcore.model import Model, Point
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH, mean_and_std
from gatcore.results.class_pairs import bounded
from gatcore.results.metrics import Metric, metric_named
from gatcore.results.records import ModelRecord, TrialRecord
from gatcore.results.rows import AttentionRow, ClassPair, Comparison, Group, PointRows, ResultRow, Statistic
from gatcore.results.shared_nodes import SharedNodes
from gatcore.results.statistics import describe, mean_of
from gatcore.results.tally import State, Tally, counted_metrics, differences, rivals

__all__ = ["Tally", "final_rows", "running_rows"]

Series = tuple[str, str, str]
"""A model, a part of its totals (`metrics`, `differences` or `over_majority`), and a metric."""

OLD_INTERVALS = (
    "These intervals come from release 0.1.0, which treated trials on one graph as independent, so they may "
    "be far too narrow. Run the job again to get intervals that allow for the choice of test nodes."
)
_SHARE = Metric("share", "Share", 0, 1)
_BIN_EDGES = [0.0, *((index + 0.5) * HISTOGRAM_WIDTH for index in range(HISTOGRAM_BINS))]


def running_rows(plan: Plan, point: int, tally: Tally) -> PointRows:
    """Rows from merged totals, which hold no medians."""
    return _rows(_Evidence(plan, point, final=False), tally)


def final_rows(plan: Plan, point: int, records: Iterable[TrialRecord]) -> PointRows:
    """Rows from the trials themselves. Given in trial order, they never depend on who ran what."""
    evidence, tally = _Evidence(plan, point, final=True), Tally(plan.baseline)
    for record in records:
        tally.add(record)
        evidence.add(record)
    return _rows(evidence, tally)


def differences_from(
    plan: Plan, point: int, records: Iterable[TrialRecord], baseline: str, metric: str
) -> dict[str, Comparison]:
    """Each other model's `difference` in one metric, as its row would have it with this baseline."""
    plan = copy(plan)
    plan.baseline = baseline
    evidence, tally = _Evidence(plan, point, final=True), Tally(baseline)
    for record in records:
        models: dict[str, ModelRecord] = {
            name: {**it, "heads": [], "metrics": {metric: it["metrics"].get(metric)}}
            for name, it in record["models"].items()
        }
        tally.add({**record, "models": models})
        evidence.add({**record, "models": models})
    return {
        name: {"baseline": baseline, "metrics": evidence.statistics(name, "differences", state)}
        for name, state in tally.state.items()
        if name != baseline
    }


class _Evidence:
    """What a point's statistics need beyond its totals. It is empty until the job ends."""

    def __init__(self, plan: Plan, index: int, final: bool) -> None:
        self.plan, self.point, self._final = plan, plan.point(index), final
        self.lacks_outcomes = False
        self._values: dict[Series, array[float]] = defaultdict(lambda: array("d"))
        self._old_metrics: set[str] = set()
        self._shared: dict[Series, SharedNodes] = {}
        self._seeded = {
            it.name for it in self.point.models if it.varies_with_seed or self.point.data.varies_with_seed
        }

    def add(self, record: TrialRecord) -> None:
        split = record.get("split")
        if self.point.data.shares_nodes and split is None:
            self._old_metrics |= {
                metric for model in record["models"].values() for metric in model["metrics"]
            }
            self.lacks_outcomes = True
        for name, model in record["models"].items():
            for part, rival in {"metrics": None, **rivals(record, name, self.plan.baseline)}.items():
                for metric, value in (differences(model, rival) if rival else counted_metrics(model)).items():
                    if value is not None:
                        self._values[name, part, metric].append(value)
                        if split and self.point.data.shares_nodes:
                            self._shared_nodes(name, part, metric).add(value, split, model, rival)

    def statistics(self, model: str, part: str, state: State) -> dict[str, Statistic | None]:
        found = {}
        for name, moments in state.get(part, {}).items():
            if self._old_metrics and name not in self._old_metrics:
                continue  # Only some of the row's trials measured it.
            values = self._values[model, part, name] if self._final else None
            if part == "metrics":
                statistic = metric_named(name, self.plan.metrics).describe(moments, values, state["censored"])
            else:
                statistic = describe(moments, values)
            if statistic and self.point.data.shares_nodes and not self.lacks_outcomes:
                shared = self._shared.get((model, part, name))
                # Totals alone would give an interval that is too narrow, so a running job has none.
                statistic = shared.describe(statistic) if shared else {**statistic, "ci95": None}
            found[name] = statistic
        return found

    def _shared_nodes(self, model: str, part: str, metric: str) -> SharedNodes:
        if (model, part, metric) not in self._shared:
            seeded = model in self._seeded or (part == "differences" and self.plan.baseline in self._seeded)
            self._shared[model, part, metric] = SharedNodes(
                metric_named(metric, self.plan.metrics), part != "metrics", seeded
            )
        return self._shared[model, part, metric]


def _rows(evidence: _Evidence, tally: Tally) -> PointRows:
    point, rows = evidence.point, PointRows([], [])
    candidates = evidence.plan.candidates(point)
    for contender in evidence.plan.contenders:
        if state := tally.state.get(contender.name):
            variants = [it.model for it in candidates if it.model.name == contender.name]
            rows.results.append(_result_row(evidence, contender, variants, state))
            rows.attention.extend(_attention_row(point, contender.name, *it) for it in state["heads"].items())
    return rows


def _result_row(
    evidence: _Evidence, contender: Contender, variants: Sequence[Model], state: State
) -> ResultRow:
    """`variants` are the model's candidates. Theory is shown where it says the same of them all."""
    point, baseline, model = evidence.point, evidence.plan.baseline, variants[0]
    theory, *theories = (variant.predict_metrics(point) for variant in variants)
    over_majority = next(iter(evidence.statistics(model.name, "over_majority", state).values()), None)
    advice = [
        *edge_notes(contender, state),
        *symptom_notes(model, point, state, over_majority, evidence.plan.metric),
    ]
    row: ResultRow = {
        "point": point.coordinates,
        "model": model.name,
        "trials": state["trials"],
        "metrics": evidence.statistics(model.name, "metrics", state),
        "theory": {
            name: it for name, it in theory.items() if all(other.get(name) == it for other in theories)
        },
        "notes": [
            *point.data.notes(),
            *evidence.plan.repeat_notes(point.coordinates),
            *dict.fromkeys(note for variant in variants for note in variant.notes_for_readers(point)),
            # Advice on changing a model is of use only where the spec chooses the models.
            *(advice if "models" in KINDS[point.kind].fields else ()),
            *([OLD_INTERVALS] if evidence.lacks_outcomes else []),
        ],
    }
    for count in KINDS[point.kind].counted:
        row[count] = state[count]
    if baseline is not None and baseline != model.name:
        row["difference"] = {
            "baseline": baseline,
            "metrics": evidence.statistics(model.name, "differences", state),
        }
    if contender.axes:
        row["chosen"], row["chosen_by"] = choices(contender, state), evidence.plan.entries[0].criterion
    if state["curves"]:
        row["curves"] = state["curves"][1]
    # A tuned model's trials may differ in their layers.
    if state.get("by_layer") and not contender.axes:
        row["by_layer"] = [
            _layer_statistics(it, point.data.shares_nodes) for it in state["by_layer"].values()
        ]
    if evidence.plan.sample and (world := point.data.world_statistics()):
        row["world"] = world
    return row


def _layer_statistics(totals: State, shares_nodes: bool) -> dict[str, Statistic | None]:
    """Trials on a dataset are not independent, and no layer's outcome is recorded node by node."""
    found = {name: _SHARE.describe(moments, None, 0) for name, moments in totals.items()}
    return {name: {**it, "ci95": None} if it and shares_nodes else it for name, it in found.items()}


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
            cast(ClassPair, {"target": target, "source": source, **_group(sums)})
            for target, source, sums in state["by_class"]
        ],
        "entropy": means["entropy"],
        "uniform_share": means["uniform_share"],
        "histogram": {"edges": _BIN_EDGES, "intra": intra, "inter": inter, "sampled": state["sampled"]},
    }
    if relative := state.get("relative_by_class"):
        for pair, total in zip(row["by_class"], relative, strict=True):
            pair["relative_mean"] = total / pair["count"]
    if "rank_reversals" in means:
        row["rank_reversals"] = means["rank_reversals"]
    if state["matrix"]:
        row["matrix"] = state["matrix"][1]
    return bounded(row, state.get("class_limit"))


def _group(sums: Sequence[float]) -> Group:
    mean, std = mean_and_std(sums)
    return {"count": int(sums[0]), "mean": mean, "std": std}
