"""Which model to use, and the spec that trains it."""

import json
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from statistics import fmean
from typing import Any

from gatcore.experiments.contenders import Candidate
from gatcore.experiments.diagnosis import FAMILIES
from gatcore.experiments.plan import Plan
from gatcore.results.records import TrialRecord
from gatcore.sources.source import Size
from gatcore.studies.diagnose.comparing import SIDES
from gatcore.studies.diagnose.report import Finding
from gatcore.training.probes import for_data

_STATED = ("type", "block", "norm", "depth", "heads", "width", "dropout", "self_loops")
_STATED_IF_SET = ("uniform", "residual", "edge_features", "training")


def advised_family(findings: Mapping[str, Finding]) -> str:
    """Each step up in complexity must have been shown to help."""
    helps = [findings[name]["verdict"] == "helps" for name in SIDES]
    return list(FAMILIES)[[*helps, False].index(False)]


def best_candidate(plan: Plan, records: Sequence[TrialRecord], models: Container[str]) -> Candidate:
    """By its mean validation score, in which a divergence counts as 0. A tie goes to the simpler."""
    scores: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name, record in (it for trial in records for it in trial["models"].items()):
        untuned: Any = {"values": {}, "validation": record["metrics"].get(plan.entries[0].criterion)}
        for candidate in record.get("candidates", [untuned]):
            scores[name, json.dumps(candidate["values"])].append(candidate["validation"] or 0.0)
    members = [it for it in plan.candidates(plan.point(0)) if it.model.name in models]
    return max(members, key=lambda it: fmean(scores[it.model.name, json.dumps(it.values)]))


def model_entry(candidate: Candidate, size: Size) -> dict[str, Any]:
    """The candidate as an entry of a `train` spec with the residual recipe."""
    options = for_data(candidate.model, size).model_dump()
    entry = {
        name: options[name]
        for name in (*_STATED, *_STATED_IF_SET)
        if (name in options if name in _STATED else options.get(name))
    }
    return entry | ({"normalization": "mean"} if options.get("normalization") == "mean" else {})


def training_spec(plan: Plan, candidate: Candidate, size: Size) -> dict[str, Any]:
    """With the diagnosis's seed and splits, so it repeats that candidate's runs."""
    settings = plan.point(0).settings
    assert settings
    return {
        "kind": "train",
        "recipe": "residual",
        "data": plan.spec["data"],
        "models": [model_entry(candidate, size)],
        "training": settings.model_dump(include={"epochs", "patience", "monitor", "class_weights"}),
        "metric": plan.metric or "test_accuracy",
        "trials": plan.trials,
        "seed": plan.seed,
    }
