"""Will attention help on this graph? The report on the trials of a `diagnose` job."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import fmean
from typing import Any, cast

from gatcore.datasets.dataset import DatasetFacts
from gatcore.experiments.assessment import facts_of
from gatcore.experiments.diagnosis import FAMILIES
from gatcore.experiments.kinds import KINDS
from gatcore.experiments.plan import Plan, no_facts
from gatcore.results.records import TrialRecord
from gatcore.sources.source import Size
from gatcore.studies.diagnose import advice, caveats, sentences, twin
from gatcore.studies.diagnose.comparing import SIDES, Comparisons, Side
from gatcore.studies.diagnose.report import Ceiling, Family, GraphFacts, Report, Use
from gatcore.studies.diagnose.tables import TRAIT_LABELS

__all__ = ["Report", "diagnose"]


def diagnose(
    spec: dict[str, Any], trials: Iterable[TrialRecord], facts: Callable[[str], DatasetFacts] = no_facts
) -> Report:
    """The report on the trials that have finished, which may be none.

    Args:
        spec: A `diagnose` spec with its defaults written out, as a job or an `Outcome` holds it.
        trials: Their records, in order.
        facts: Describes the dataset that the spec names.
    """
    plan, records = Plan.load(spec), list(trials)
    data = plan.point(0).data
    dataset = facts_of(data, facts)
    size = data.size(dataset)
    features = dataset.features if dataset else size.features
    compared = Comparisons(plan, records, features > 0)
    findings = compared.findings()
    report: Report = {
        "metric": compared.metric.name,
        "effort": spec["effort"],
        "trials": len(records),
        "planned_trials": plan.trials,
        "complete": len(records) == plan.trials,
        "summary": "",
        "questions": {name: sentences.ask(name, findings, compared) for name in findings},
        "graph": _graph(size, features, compared),
        "families": {name: it for name in FAMILIES if (it := _family(name, plan, size, compared))},
        "ceiling": _ceiling(compared),
        "use": _use(compared),
        "why": [],
        "where": {trait: compared.bands(trait) for trait in TRAIT_LABELS if "attention" in findings},
        "advice": None,
        "twin": twin.suggest(data, dataset),
        "warnings": list(caveats.warnings(compared)),
        "notes": list(caveats.method(plan, dataset, compared, findings)),
    }
    report["summary"], report["why"] = sentences.summary(report), sentences.why(report)
    if findings.keys() == SIDES.keys():
        learns = compared.beats_guessing
        family = advice.advised_family(findings) if learns else "no_graph"
        candidate = advice.best_candidate(plan, records, compared.members[family] if learns else ["majority"])
        text = sentences.advice(None if candidate.model.type == "majority" else family, report)
        report["advice"] = {
            "family": family,
            "text": text,
            "spec": advice.training_spec(plan, candidate, size),
        }
    return report


def _mean(side: Side, metric: str) -> float | None:
    values = [value for it in side if it and (value := it["metrics"].get(metric)) is not None]
    return fmean(values) if values else None


def _graph(size: Size, features: int, compared: Comparisons) -> GraphFacts:
    surveys = [trial["models"]["survey"] for trial in compared.records]
    perceptrons = compared.best_of(compared.members["no_graph"][1:])
    return {
        "nodes": size.nodes,
        "labelled_nodes": round(sum(size.labelled_by_class)),
        "labelled_edges": _mean(surveys, "labelled_edges"),
        "classes": size.classes,
        "features": features,
        "edge_features": size.edge_features,
        "edge_weights": size.edge_weights,
        "homophily": _mean(surveys, "homophily"),
        "adjusted_homophily": _mean(surveys, "adjusted_homophily"),
        "label_informativeness": _mean(surveys, "label_informativeness"),
        "feature_edge_auc": _mean(perceptrons, "feature_edge_auc"),
    }


def _family(name: str, plan: Plan, size: Size, compared: Comparisons) -> Family | None:
    if not (score := compared.score(compared.best_in([name]))):
        return None
    candidate = advice.best_candidate(plan, compared.records, compared.members[name])
    cost = KINDS["train"].cost(replace(plan.point(0), models=[candidate.model]), [candidate], size)
    return {
        "score": score["difference"],
        "ci95": score["ci95"],
        "model": advice.model_entry(candidate, size),
        "estimated_seconds": cost.seconds,
        "estimated_memory_bytes": round(cost.memory_bytes),
    }


def _ceiling(compared: Comparisons) -> Ceiling | None:
    told = compared.best_of(["ceiling"])
    if not (gain := compared.gain(told, compared.best_in(["no_attention"]))):
        return None
    winners = [it["values"] for record in told if record for it in record["candidates"] if it["chosen"]]
    ((t, _),) = Counter(values["models.ceiling.t"] for values in winners).most_common(1)
    return {**gain, "score": cast(float, _mean(told, compared.metric.name)), "t": t}


def _use(compared: Comparisons) -> Use | None:
    attending = compared.best_in(SIDES["attention"][0])
    if not (gain := compared.gain(attending, [it and it["flattened"] for it in attending])):
        return None
    by_trial = (
        [it["entropy"] for it in record["heads"] if it["entropy"] is not None]
        for record in attending
        if record
    )
    least = [min(entropies) for entropies in by_trial if entropies]
    return {**gain, "entropy": _mean(attending, "entropy"), "least_entropy": fmean(least) if least else None}
