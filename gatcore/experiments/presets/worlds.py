"""Ready specs past the first paper's limits: more classes, uneven degrees, edge features and depth."""

import math
from typing import Any

from gatcore.datasets.dataset import DatasetFacts
from gatcore.experiments.presets.definition import fixed_preset
from gatcore.experiments.twin_fit import MOST_NODES

_POSTERIOR = {"type": "posterior_gat", "R": 4}
# Whether attention wins often turns on its gain, so one gain alone would mislead.
_CONTEST = {
    "models": [
        "linear",
        "gcn",
        *({"type": "posterior_gat", "name": f"posterior_{R}", "R": R} for R in (1, 2, 4)),
    ],
    "baseline": "posterior_2",
}
# Plain accuracy would reward attention for favouring the large classes.
_BALANCED = {"metric": "test_balanced_accuracy"}


def _log_range(start: float, stop: float, **steps: int) -> dict[str, Any]:
    return {"start": start, "stop": stop, **steps, "scale": "log"}


def signal_sweep(data: dict[str, Any]) -> dict[str, Any]:
    """How strong must the features be, on this graph's law, before attention pays?"""
    return {"data": data, **_CONTEST, "sweep": {"data.kappa": _log_range(0.05, 5, steps=21)}, "trials": 10}


def twin_sweep(name: str, facts: DatasetFacts) -> dict[str, Any]:
    """That sweep for a dataset's twin. A large one shrinks, as far as its rarest class allows."""
    sizes = [size for size in facts.class_sizes if size]
    nodes = max(MOST_NODES, math.ceil(sum(sizes) / min(sizes, default=1)))
    data = {"source": "csbm", "like": name} | ({"n": nodes} if nodes < facts.nodes else {})
    spec = {"kind": "ansatz", "name": f"A world like {name}", **signal_sweep(data)}
    return spec | (_BALANCED if len(set(sizes)) > 1 else {})


PRESETS = [
    fixed_preset(
        "many-classes",
        "Four unequal classes, with hubs",
        "The classes' sizes differ and the degrees follow a power law. The signal κ grows.",
        **signal_sweep(
            {"source": "csbm", "n": 1000, "p": 0.1, "q": 0.05, "classes": 4}
            | {"proportions": [4, 3, 2, 1], "degree_exponent": 2.5}
        ),
        **_BALANCED,
    ),
    fixed_preset(
        "edge-features",
        "Features on the edges",
        "The nodes' features are weak and the graph is noisy, while the edges' own features grow clearer.",
        data={"source": "csbm", "n": 1000, "p": 0.1, "q": 0.08, "kappa": 0.3},
        models=["linear", "gcn", "mlp_gat", {"type": "edge_gat", "R": "min(edge_kappa, 1)/edge_sigma"}],
        sweep={"data.edge_kappa": _log_range(0.03, 10, steps=16)},
        baseline="edge_gat",
        trials=40,
    ),
    fixed_preset(
        "depth",
        "Does attention delay oversmoothing?",
        "Accuracy and class separation after each of 32 layers, with attention and with a corrected mean.",
        data={"source": "csbm", "n": 2000, "p": 0.03, "q": 0.01, "kappa": 0.3},
        models=[
            "gcn",
            {"type": "gcn", "name": "corrected gcn", "corrected": True},
            "gat",
            {"type": "mlp_gat", "R": 10},
            _POSTERIOR,
            "oracle",
        ],
        sweep={"models.*.layers": [32]},
        baseline="gcn",
        trials=30,
    ),
    fixed_preset(
        "graph-or-features",
        "Attention from the graph, or from the features",
        "spectral_gat finds the classes in the graph, and posterior_gat in the features. q rises to p.",
        data={"source": "csbm", "n": 1000, "p": 0.1, "kappa": 0.5},
        models=["linear", "gcn", _POSTERIOR, "spectral_gat", "oracle"],
        sweep={"data.q": {"start": 0.04, "stop": 0.1, "steps": 13, "scale": "linear"}},
        baseline="spectral_gat",
        trials=20,
    ),
    fixed_preset(
        "cora-twin",
        "A world like Cora",
        "A block model that is fitted to Cora. How good must the features be before attention pays?",
        **signal_sweep({"source": "csbm", "like": "cora"}),
        **_BALANCED,
    ),
    fixed_preset(
        "cora-feature-noise",
        "Cora with noisy features",
        "The same question in reverse, on the real graph and its seven classes.",
        data={"source": "dataset", "name": "cora"},
        **_CONTEST,
        sweep={"data.feature_noise": [0, 0.5, 1, 1.5, 2, 3, 4]},
        trials=5,
    ),
    fixed_preset(
        "atlas",
        "An atlas of 10,000 worlds",
        "Where does attention beat both gcn and linear? Half of these random worlds are heterophilous.",
        data={"source": "csbm", "n": 1000},
        **_CONTEST,
        sweep={
            "data.kappa": _log_range(0.1, 4),
            "data.p": _log_range(0.002, 0.2),
            "data.q": _log_range(0.002, 0.2),
            "data.classes": {"start": 2, "stop": 6, "scale": "linear"},
            "data.degree_exponent": [2.2, 2.5, 3, 4, None],
            "data.replicate": {"start": 0, "stop": 1e12, "scale": "linear"},
        },
        sample=10_000,
        trials=5,
    ),
]
