"""The least κ at which a fixed-weight model succeeds, on a draw that is otherwise held fixed."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from gatcore.ansatz import theory
from gatcore.ansatz.cost import cost_together
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.layers import margins
from gatcore.ansatz.model import FixedModel, depth_of, margins_of
from gatcore.arrays import Floats, Integers
from gatcore.cost import Cost
from gatcore.model import Answer, Model, Point, Trial
from gatcore.results.records import Metrics
from gatcore.results.rows import Prediction
from gatcore.runtime import Progress
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Size
from gatcore.specs.section import Section

LEAST_KAPPA = 1e-4
PRECISION = 1e-3
_GRID_STEPS_PER_DECADE = 8
_SUSPECTS_PER_PASS = 64

# Rough figures for a search over the default range, which no benchmark checks.
_STEPS_PER_SEARCH = 120
_SECONDS_PER_STEP = 6e-5
_SECONDS_PER_NODE_AND_STEP = 1e-8
_PASSES_TO_FIND_PERFECTION = 2
_PASSES_TO_FIND_ACCURACY = 25


class SearchSettings(Section):
    """What counts as success, and how far to look for it."""

    criterion: Annotated[
        Literal["perfect"] | Annotated[float, Field(gt=0.5, le=1)],
        Field(description="`perfect`, or the node accuracy to reach"),
    ] = "perfect"
    kappa_max: Annotated[float, Field(gt=LEAST_KAPPA, le=1e6)] = 20.0

    @property
    def accuracy(self) -> float:
        return 1.0 if self.criterion == "perfect" else self.criterion


class ThresholdSearch(Model):
    """Wraps a fixed-weight model, and reports its threshold in place of its predictions."""

    searched: FixedModel
    settings: SearchSettings
    classifies_nodes = False

    def estimate_cost(self, point: Point, size: Size) -> Cost:
        has_suspects = _has_suspects(self.searched, self.settings)
        passes = _PASSES_TO_FIND_PERFECTION if has_suspects else _PASSES_TO_FIND_ACCURACY
        steps = _STEPS_PER_SEARCH * (
            _SECONDS_PER_STEP + _SECONDS_PER_NODE_AND_STEP * size.nodes * (size.classes - 1)
        )
        one = cost_together([self.searched], point.data, size)
        return Cost(
            one.seconds * passes + steps, one.memory_bytes, 0, (one.gpu_seconds or 0) * passes + steps
        )

    def predict_metrics(self, point: Point) -> dict[str, Prediction]:
        assert isinstance(point.data, Csbm)
        prediction = self.searched.predict_signal_for(point.data, self.settings.accuracy)
        return {"kappa_star": prediction} if prediction else {}

    def notes_for_readers(self, point: Point) -> list[str]:
        return self.searched.notes_for_readers(point)

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        draw = Draw.of(trial, self.searched.needs)
        kappa = find_threshold(self.searched, draw, self.settings)
        metrics: Metrics = {"kappa_star": kappa}
        scale = theory.threshold_scale(draw.law.n, draw.law.p, draw.law.q)
        if scale and self.settings.accuracy == 1 and not draw.law.obstacle("csbm", None):
            metrics["kappa_ratio"] = kappa and kappa / scale
        return Answer(None, {"metrics": metrics, "heads": [], "censored": kappa is None})


def find_threshold(model: FixedModel, draw: Draw, settings: SearchSettings) -> float | None:
    """None where the model never succeeds up to `kappa_max`."""
    nodes = np.arange(draw.law.n)

    def margins_at(kappa: float, rows: Integers) -> Floats:
        return margins(model, replace(draw, mean_norm=kappa * draw.law.sigma), rows)

    def succeeds(kappa: float) -> bool:
        return bool(np.mean(margins_at(kappa, suspects) >= 0) >= settings.accuracy)

    # One wrong node refutes perfection. So search on a few suspects, which is nearly free, and pay for a
    # pass over the whole graph only to confirm the answer or to name more suspects.
    suspects = (
        _worst(margins_of(draw.scene.labels, draw.scene.noise)) if _has_suspects(model, settings) else nodes
    )
    grid = kappa_grid(settings.kappa_max)
    while (kappa := first_success(succeeds, grid)) is not None and len(suspects) < len(nodes):
        everyone = margins_at(kappa, nodes)
        wider = np.union1d(suspects, _worst(everyone))
        if everyone.min() >= 0 or len(wider) == len(suspects):
            break
        suspects = wider
        # Grid points that failed on fewer suspects fail on these too.
        grid = grid[max(int(np.searchsorted(grid, kappa)) - 1, 0) :]
    return kappa


def _has_suspects(model: FixedModel, settings: SearchSettings) -> bool:
    return settings.accuracy == 1 and not depth_of(model).needs_every_node


def kappa_grid(kappa_max: float) -> Floats:
    steps = math.ceil(_GRID_STEPS_PER_DECADE * math.log10(kappa_max / LEAST_KAPPA))
    return np.geomspace(LEAST_KAPPA, kappa_max, steps + 1)


def first_success(succeeds: Callable[[float], bool], grid: Floats) -> float | None:
    """Scans upwards, since success need not last as κ grows, then bisects the step that first succeeded."""
    place = next((place for place, kappa in enumerate(grid.tolist()) if succeeds(kappa)), None)
    if place is None:
        return None
    low, high = float(grid[max(place - 1, 0)]), float(grid[place])
    while high > low * (1 + PRECISION):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if succeeds(middle) else (middle, high)
    return high


def _worst(by_node: Floats) -> Integers:
    return np.sort(np.argsort(by_node, kind="stable")[:_SUSPECTS_PER_PASS])
