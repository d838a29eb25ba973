"""Whether a point's parts fit together, what a trial of it costs, and whether that is within the limits."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from gatcore.cost import Cost
from gatcore.datasets.dataset import DatasetFacts
from gatcore.errors import DatasetError, Fault, SpecError, pointer, spec_error
from gatcore.experiments.contenders import Candidate
from gatcore.experiments.kinds import KINDS
from gatcore.limits import GIB, Limits
from gatcore.model import Point
from gatcore.results.kept import BYTES_PER_PREDICTION
from gatcore.sources.dataset import DatasetSource
from gatcore.sources.source import Need, Obstacle, Size, Source
from gatcore.specs.section import FieldError
from gatcore.training.model import TrainedModel

_IMBALANCED = 0.6
"""The share of the nodes past which one class makes the data imbalanced."""


class Finding(NamedTuple):
    size: Size
    cost: Cost
    predictions: int
    """How many nodes one trial classifies, over all models."""


def assess(
    point: Point,
    candidates: Sequence[Candidate],
    metric: str | None,
    describe: Callable[[str], DatasetFacts],
    limits: Limits,
) -> Finding:
    data, facts = point.data, facts_of(point.data, describe)
    try:
        data.check(facts)
    except FieldError as error:
        raise _blame(error, "data") from None
    size, names = data.size(facts), [model.name for model in point.models]
    KINDS[point.kind].check_data(size, metric)
    obstacle_to = cache(lambda need: data.obstacle(need, facts))
    for candidate in candidates:
        try:
            _check_candidate(candidate, names.index(candidate.model.name), point, size, obstacle_to)
        except SpecError as error:
            raise at_values(error, candidate.values) from None
    if size.nodes > limits.max_nodes:
        at = pointer("data", *{"n", "name"} & type(data).model_fields.keys())
        raise spec_error(at, f"{size.nodes:,} nodes pass {limits.describe('max_nodes')}")
    classified = size.nodes * sum(model.classifies_nodes for model in point.models)
    return Finding(size, cost_of(point, candidates, size), classified)


def cost_of(point: Point, candidates: Sequence[Candidate], size: Size) -> Cost:
    """One trial of these candidates, which may be only some of the point's."""
    names = {candidate.model.name for candidate in candidates}
    point = replace(point, models=[model for model in point.models if model.name in names])
    repeats = not any(model.varies_with_seed for model in point.models)
    cost = KINDS[point.kind].cost(point, candidates, size)
    return replace(cost, distinct_trials=size.distinct_samples if repeats else None)


def facts_of(data: Source, describe: Callable[[str], DatasetFacts]) -> DatasetFacts | None:
    try:
        return describe(data.name) if isinstance(data, DatasetSource) else None
    except DatasetError as error:
        raise spec_error("/data/name", "; ".join(fault.detail for fault in error.faults)) from None


def _check_candidate(
    candidate: Candidate, index: int, point: Point, size: Size, obstacle_to: Callable[[Need], Obstacle | None]
) -> None:
    kind, data, model = KINDS[point.kind], point.data, point.models[index]
    if candidate.values:
        model = candidate.model
        if not model.classifies_nodes:
            raise spec_error(pointer("models", index), "classifies no nodes, so it cannot be tuned")
        if getattr(data, "val_fraction", None) == 0:
            raise spec_error("/data/val_fraction", "leaves no validation nodes, which tuning needs")
    try:
        kind.check(candidate.seen_from(point), model, size)
    except FieldError as error:
        is_own = candidate.settings is not point.settings and error.field in getattr(model, "training", ())
        raise _blame(error, *(("models", index) if is_own else ()), "training") from None
    if obstacle := obstacle_to(kind.need_of(model)):
        at = pointer("data", obstacle.field) if obstacle.field else pointer("models", index)
        raise spec_error(at, f"{model.type} needs {obstacle.lacking}")
    try:
        model.check(data)
        if isinstance(model, TrainedModel):
            model.check_size(size)
    except FieldError as error:
        raise _blame(error, "models", index) from None


def _blame(error: FieldError, *section: str | int) -> SpecError:
    return spec_error(pointer(*section, error.field), str(error))


def at_values(error: SpecError, values: Mapping[str, Any]) -> SpecError:
    """Names the point or the candidate, for a fault that may hold only there."""
    where = ", ".join(f"{path} = {value!r:.60}" for path, value in values.items())

    def placed(fault: Fault) -> Fault:
        holds_everywhere = fault.detail.startswith(("unknown", "is required"))
        if not values or holds_everywhere or fault.pointer.startswith(("/sweep/", "/tune/")):
            return fault
        return Fault(fault.pointer, f"{fault.detail} (at {where})")

    return SpecError(map(placed, error.faults))


def leading_metric(points: Sequence[Point], findings: Sequence[Finding]) -> str | None:
    """None where accuracy will do. One metric must serve all of a job's points."""
    if points[0].kind == "threshold":
        return None
    if all(getattr(point.settings, "monitor", None) == "roc_auc" for point in points):
        return "test_roc_auc"
    # On imbalanced data, accuracy would reward guessing the commonest class.
    if all(round(it.size.largest_class, 9) <= _IMBALANCED for it in findings):
        return None
    return "test_roc_auc" if all(it.size.classes == 2 for it in findings) else "test_balanced_accuracy"


def check_size(points: int, candidates: int, trials: int, limits: Limits, at: str) -> None:
    """`candidates` is the size of the whole grid in `tune`, and `at` is what sets the points."""
    if points > limits.max_points:
        raise spec_error(at, f"the sweep's points pass {limits.describe('max_points')}")
    if points * candidates > limits.max_points:
        raise spec_error("/tune", f"its candidates, over all points, pass {limits.describe('max_points')}")
    if points * candidates * trials > limits.max_trials:
        factors = f"{points:,} points{f' x {candidates:,} candidates' * (candidates > 1)} x {trials:,} trials"
        raise spec_error("/trials", f"{factors} pass {limits.describe('max_trials')}")


def check_cost(cost: Cost, device: str, speed: float | None, limits: Limits) -> None:
    """With no `speed` the time is a guess, and only the running trial is held to its limit."""
    if cost.memory_bytes > limits.max_trial_bytes:
        needed = f"an estimated {cost.memory_bytes / GIB:,.1f} GiB ({cost.memory_bytes:,.0f} bytes) of memory"
        limit = limits.describe("max_trial_bytes")
        raise spec_error(
            cost.blame, ". ".join(filter(None, [f"one trial needs {needed}, past {limit}", cost.advice]))
        )
    seconds = cost.seconds_on(device) * cost.longest_share / speed if speed else 0
    if seconds > limits.max_trial_seconds:
        limit = limits.describe("max_trial_seconds")
        raise spec_error(cost.blame, f"one trial takes an estimated {seconds:,.0f} s, past {limit}")


def check_kept(keep: Container[str], trials: int, findings: Sequence[Finding], limits: Limits) -> None:
    coefficients = sum(it.cost.coefficients for it in findings)
    if "edges" in keep and coefficients > limits.max_kept_edges:
        limit = limits.describe("max_kept_edges")
        raise spec_error("/keep", f"about {coefficients:,.0f} coefficients to keep pass {limit}")
    sizes = {
        "weights": sum(it.cost.weight_bytes for it in findings),
        "predictions": BYTES_PER_PREDICTION * trials * sum(it.predictions for it in findings),
    }
    kept = {name: size for name, size in sizes.items() if name in keep}
    if sum(kept.values()) > limits.max_kept_bytes:
        what = f"about {sum(kept.values()):,.0f} bytes of {' and '.join(kept)}"
        raise spec_error("/keep", f"{what} to keep pass {limits.describe('max_kept_bytes')}")
