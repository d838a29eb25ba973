"""Runs `threshold` trials: the least κ at which each model succeeds, on a draw that is otherwise fixed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.kind import LEAST_KAPPA, Threshold, fixed_models
from gatcore.ansatz.model import FixedModel
from gatcore.ansatz.scenes import Scenes
from gatcore.arrays import Floats, Integers
from gatcore.records import Metrics, ModelRecord, TrialOutput
from gatcore.runtime import Progress, Runtime
from gatcore.specs.point import Work

PRECISION = 1e-3
_GRID_STEPS_PER_DECADE = 8
_SUSPECTS_PER_PASS = 64


def run(work: Work, runtime: Runtime, progress: Progress) -> Iterator[TrialOutput]:
    scenes = Scenes(runtime)
    for done, (point, trial) in enumerate(work):
        assert isinstance(point.settings, Threshold)
        draw = scenes.draw(point, trial)
        scale = theory.threshold_scale(draw.law.n, draw.law.p, draw.law.q)
        models: dict[str, ModelRecord] = {}
        for model in fixed_models(point):
            kappa = find_threshold(model, draw, point.settings)
            metrics: Metrics = {"kappa_star": kappa}
            if scale and point.settings.accuracy == 1:
                metrics["kappa_ratio"] = kappa and kappa / scale
            models[model.name] = {"metrics": metrics, "heads": [], "censored": kappa is None}
            progress((done + len(models) / len(point.models)) / len(work))
        yield TrialOutput({"point": point.index, "trial": trial, "models": models})


def find_threshold(model: FixedModel, draw: Draw, settings: Threshold) -> float | None:
    """None where the model never succeeds up to `kappa_max`."""
    nodes = np.arange(draw.law.n)

    def margins(kappa: float, rows: Integers) -> Floats:
        scaled = replace(draw, mean_norm=kappa * draw.law.sigma)
        return model.prepare(scaled).margins(scaled, rows)

    def succeeds(kappa: float) -> bool:
        return bool(np.mean(margins(kappa, suspects) >= 0) >= settings.accuracy)

    # One wrong node refutes perfection. So search on a few suspects, which is nearly free, and pay for a
    # pass over the whole graph only to confirm the answer or to name more suspects.
    suspects = nodes if settings.accuracy < 1 else _worst(draw.y * draw.scene.noise)
    grid = kappa_grid(settings.kappa_max)
    while (kappa := first_success(succeeds, grid)) is not None and len(suspects) < len(nodes):
        everyone = margins(kappa, nodes)
        wider = np.union1d(suspects, _worst(everyone))
        if everyone.min() >= 0 or len(wider) == len(suspects):
            break
        suspects = wider
        # Grid points that failed on fewer suspects fail on these too.
        grid = grid[max(int(np.searchsorted(grid, kappa)) - 1, 0) :]
    return kappa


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


def _worst(margins: Floats) -> Integers:
    return np.sort(np.argsort(margins, kind="stable")[:_SUSPECTS_PER_PASS])
