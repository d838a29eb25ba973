"""Will attention help on this graph? The report on the trials of a `diagnose` job."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, cast

from gatcore.datasets.dataset import DatasetFacts
from gatcore.experiments.assessment import facts_of
from gatcore.experiments.diagnosis import FAMILIES
from gatcore.experiments.plan import Plan, no_facts
from gatcore.results.records import TrialRecord
from gatcore.studies.diagnose import advice, sentences
from gatcore.studies.diagnose.comparing import SIDES, Comparisons, Side, verdict_of
from gatcore.studies.diagnose.report import Ceiling, Family, GraphFacts, Report, Use

__all__ = ["Report", "diagnose"]

_TRAITS = ("degree", "local_homophily")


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
    compared = Comparisons(plan, records)
    findings = compared.findings()
    families = {name: it for name in FAMILIES if (it := _family(name, plan, compared, facts))}
    report: Report = {
        "metric": compared.metric.name,
        "effort": spec["effort"],
        "trials": len(records),
        "planned_trials": plan.trials,
        "complete": len(records) == plan.trials,
        "summary": "",
        "questions": {name: sentences.ask(name, findings, compared.metric.phrase) for name in findings},
        "graph": _graph(plan, compared, facts),
        "families": families,
        "ceiling": _ceiling(compared),
        "use": _use(compared),
        "why": [],
        "where": {trait: compared.bands(trait) for trait in _TRAITS if "attention" in findings},
        "advice": None,
        "warnings": list(_warnings(compared)),
        "notes": [],
    }
    if findings.keys() == SIDES.keys():
        family = advice.advised_family(findings)
        trains_it = advice.training_spec(plan, advice.best_candidate(plan, records, family))
        report["advice"] = {"family": family, "text": sentences.advice(family, report), "spec": trains_it}
    report["summary"], report["why"] = sentences.summary(report), sentences.why(report)
    report["notes"] = list(_method(plan, compared, report, facts))
    return report


def _mean(side: Side, metric: str) -> float | None:
    values = [value for it in side if it and (value := it["metrics"].get(metric)) is not None]
    return fmean(values) if values else None


def _graph(plan: Plan, compared: Comparisons, facts: Callable[[str], DatasetFacts]) -> GraphFacts:
    data, surveys = plan.point(0).data, [trial["models"]["survey"] for trial in compared.records]
    dataset, perceptrons = facts_of(data, facts), compared.best_of(["mlp", "mlp_wide"])
    size = data.size(dataset)
    features = dataset.features if dataset else size.features
    return {
        "nodes": size.nodes,
        "labelled_nodes": round(sum(size.labelled_by_class)),
        "classes": size.classes,
        "features": features,
        "homophily": _mean(surveys, "homophily"),
        "adjusted_homophily": _mean(surveys, "adjusted_homophily"),
        "label_informativeness": _mean(surveys, "label_informativeness"),
        "feature_edge_auc": _mean(perceptrons, "feature_edge_auc") if features else None,
    }


def _family(
    name: str, plan: Plan, compared: Comparisons, facts: Callable[[str], DatasetFacts]
) -> Family | None:
    if not (score := compared.score(compared.best_in([name]))):
        return None
    candidate = advice.best_candidate(plan, compared.records, name)
    cost = advice.cost_of(plan, candidate, facts)
    return {
        "score": score["difference"],
        "ci95": score["ci95"],
        "model": advice.model_entry(candidate),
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


def _warnings(compared: Comparisons) -> Iterator[str]:
    trials = len(compared.records)
    if not trials:
        return
    for name, label in sentences.FAMILY_LABELS.items():
        winners = compared.best_in([name])
        if lost := winners.count(None):
            yield f"{label}: every candidate diverged in {lost} of {trials} trials, which are left out."
        if 2 * (cut := sum("still_improving" in it.get("symptoms", ()) for it in winners if it)) >= trials:
            yield (
                f"{label}: the winner was still improving at its last epoch in {cut} of {trials} trials, so "
                "longer training could raise its score and change a verdict."
            )
    over_guessing = compared.gain(compared.best_in(FAMILIES), compared.best_of(["majority"]))
    if over_guessing and over_guessing["ci95"] and verdict_of(over_guessing) != "helps":
        yield (
            "No model is measurably better than always guessing the commonest class: the best scores "
            f"{sentences.gain_text(over_guessing)} against that. Check the labels and the features."
        )


def _method(
    plan: Plan, compared: Comparisons, report: Report, facts: Callable[[str], DatasetFacts]
) -> Iterator[str]:
    data = plan.point(0).data
    dataset, records = facts_of(data, facts), compared.records
    if dataset and records:
        yield _splits(dataset, records, plan.spec["data"]["splits"])
    budget = sum(entry.model in FAMILIES["static"] for entry in plan.entries)
    yield (
        f"In each of {plan.trials} trials, each family trains {budget} networks on the same split, and the "
        f"validation nodes choose each side's best. A point is 0.01 of {compared.metric.phrase}. "
        "The verdicts are about these networks: a larger or longer search could end differently."
    )
    if covers := next((it["covers"] for it in report["questions"].values()), None):
        scope = " They are about this graph, and say nothing of another like it." * bool(dataset)
        yield f"The 95% intervals cover {covers}.{scope} None is corrected for the others."


def _splits(dataset: DatasetFacts, records: Sequence[TrialRecord], asked: str) -> str:
    if records[0]["split"]["reused"]:
        return (
            f"The trials use the {'splits' if dataset.splits > 1 else 'one split'} that came with the data."
        )
    drawn = "Each trial draws 60% of each class's labelled nodes to train, 20% to validate and 20% to test."
    if dataset.splits and asked == "auto":
        return f"{drawn} The data's own split is not used, since one of its three parts lacks two classes."
    return drawn
