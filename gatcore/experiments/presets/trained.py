"""Ready `train` specs."""

from typing import Any

from gatcore.experiments.presets.definition import Preset


def _preset(name: str, title: str, description: str, **spec: Any) -> Preset:
    return Preset(name, title, description, {"kind": "train", "name": name, **spec})


PRESETS = [
    _preset(
        "dictionary-lookup",
        "Static against dynamic attention",
        "Each query must find the key with its attribute. One GATv2 head can; one GAT head cannot.",
        data={"source": "dictionary_lookup"},
        models=["gat", {"type": "gat", "name": "gat-8-heads", "heads": 8, "width": 16}, "gatv2"],
        sweep={"data.k": {"start": 4, "stop": 20, "steps": 9}},
        trials=3,
    ),
    _preset(
        "cora",
        "Cora, with the citation recipe",
        "A perceptron, GCN, GAT and GATv2 on the public split of the Cora citation graph.",
        data={"source": "dataset", "name": "cora"},
        models=["mlp", "gcn", "gat", "gatv2"],
        trials=5,
    ),
    _preset(
        "noise-robustness",
        "Cora with false edges",
        "The GATv2 paper's robustness test: how accuracy falls as random edges are added.",
        data={"source": "dataset", "name": "cora"},
        models=["gat", "gatv2"],
        sweep={"data.edge_noise": [0, 0.1, 0.2, 0.3, 0.4, 0.5]},
        baseline="gat",
        trials=3,
    ),
    _preset(
        "trained-csbm",
        "Learnt attention on the block model",
        "The signal κ grows from the hard regime to the easy one, with trained weights.",
        data={"n": 500, "p": 0.5, "q": 0.4},
        models=["mlp", "gcn", "gat", "gatv2", "mlp_gat"],
        sweep={"data.kappa": {"start": 0.25, "stop": 8, "steps": 6, "scale": "log"}},
        trials=3,
    ),
    _preset(
        "learn-the-construction",
        "Does training find the construction?",
        "One-layer mlp_gat and gatv2, started at random and from the first paper's weights.",
        data={"n": 500, "p": 0.5, "q": 0.4},
        models=[
            {"type": layer, "name": f"{layer}-{init}", "init": init}
            for layer in ("mlp_gat", "gatv2")
            for init in ("random", "ansatz")
        ],
        sweep={"data.kappa": [0.5, 1, 2, 4, 8]},
        trials=5,
    ),
    _preset(
        "contextual-phi",
        "Trained models against the ceiling",
        "From heterophily through features alone to homophily, beside the best inference for large n.",
        data={"source": "contextual", "n": 2000, "features": 800, "degree": 5},
        models=["amp_bp", "mlp", "gcn", "gat", "gatv2"],
        sweep={"data.phi": {"start": -1, "stop": 1, "steps": 9}},
        baseline="amp_bp",
        trials=3,
    ),
]
