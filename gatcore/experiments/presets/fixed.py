"""Ready specs on fixed weights. The first five use the settings of the paper's released code."""

from typing import Any

from gatcore.ansatz import theory
from gatcore.experiments.presets.definition import Preset, fixed_preset

_NODES, _P, _SIGMA, _STEPS = 1000, 0.5, 0.1, 30
_EASY_DISTANCE = 10 * _SIGMA * theory.easy_regime_kappa(_NODES)
_Q_SWEEP = {"data.q": {"start": theory.density_floor(_NODES), "stop": _P, "steps": _STEPS, "scale": "linear"}}
_DISTANCE_SWEEP = {
    "data.distance": {"start": 0.001, "stop": 2 * _EASY_DISTANCE, "steps": _STEPS, "scale": "log"}
}


def _synthetic(name: str, title: str, description: str, sweep: dict[str, Any], **fixed: float) -> Preset:
    data = {"source": "csbm", "n": _NODES, "p": _P, "sigma": _SIGMA, **fixed}
    models = ["linear", "gcn", "gat", "mlp_gat"]
    return fixed_preset(name, title, description, data=data, models=models, sweep=sweep, trials=10)


PRESETS = [
    _synthetic(
        "easy-regime",
        "Easy regime",
        "The classes are far apart. As q rises to p, gcn falls to chance and gat to about 76%, "
        "while mlp_gat and linear stay perfect.",
        _Q_SWEEP,
        distance=_EASY_DISTANCE,
    ),
    _synthetic(
        "hard-regime",
        "Hard regime",
        "The classes overlap, and mlp_gat judges only 57% of the edges correctly. Above q = 0.4, gat beats "
        "gcn; at q = p, no model beats linear, which ignores the graph.",
        _Q_SWEEP,
        distance=_SIGMA,
    ),
    _synthetic(
        "distance-wide-gap",
        "From hard to easy, on an informative graph",
        "The distance between the means grows, with q = 0.1 far below p = 0.5.",
        _DISTANCE_SWEEP,
        q=0.1,
    ),
    _synthetic(
        "distance-narrow-gap",
        "From hard to easy, on a noisy graph",
        "The distance between the means grows, with q = 0.4 close to p = 0.5.",
        _DISTANCE_SWEEP,
        q=0.4,
    ),
    fixed_preset(
        "citeseer-shift",
        "CiteSeer with shifted means",
        "Class 0 against the rest, as the groups' means are moved apart. A diagnostic, not a benchmark.",
        data={"source": "dataset", "name": "citeseer", "one_vs_all": 0},
        models=[
            "linear",
            {"type": "gcn", "normalization": "symmetric"},
            {"type": "gat", "offset": 2},
            "mlp_gat",
        ],
        sweep={"data.shift": {"start": 0.01, "stop": 10, "steps": _STEPS, "scale": "log"}},
        metric="node_accuracy",
        trials=1,
    ),
    fixed_preset(
        "conjecture-11",
        "Conjecture 11: does attention lower the threshold?",
        "The signal that each model needs to be perfect, over theory's scale, as n grows to 32,000.",
        kind="threshold",
        data={"source": "csbm", "p": _P, "q": 0.3},
        models=["gcn", "gat", "mlp_gat", "cat", "oracle"],
        sweep={"data.n": {"start": 500, "stop": 32_000, "steps": 7, "scale": "log"}},
        baseline="gcn",
        trials=15,
    ),
    fixed_preset(
        "phase-diagram",
        "Which model wins?",
        "No graph, averaging, and attention at its best gain, over the signal κ and the graph's noise q.",
        data={"source": "csbm", "n": _NODES, "p": _P},
        models=["linear", "gcn", {"type": "tuned_mlp_gat", "name": "mlp_gat"}],
        sweep={
            "data.q": {"start": 0.38, "stop": _P, "steps": 13, "scale": "linear"},
            "data.kappa": {"start": 0.05, "stop": 5, "steps": 13, "scale": "log"},
        },
        baseline="mlp_gat",
        trials=20,
    ),
]
