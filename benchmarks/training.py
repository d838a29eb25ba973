"""The trained layers beside PyTorch Geometric's, on the same inputs and threads.

python -m benchmarks.training [layer] [epoch] [estimates]
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.nn.functional import cross_entropy, dropout, elu

from benchmarks.harness import (
    format_bytes,
    format_seconds,
    in_fresh_process,
    median_seconds,
    peak_bytes,
    print_table,
    timed,
)
from benchmarks.networks import first_trial, our_epoch
from gatcore.datasets import load_named
from gatcore.nn import GATv2
from gatcore.runtime import Runtime

Step = Callable[[], object]


class LayerCase(NamedTuple):
    nodes: int
    degree: int
    heads: int
    width: int

    def __str__(self) -> str:
        return f"{self.nodes:,} nodes, degree {self.degree}, {self.heads} x {self.width}"


LAYER_CASES = [LayerCase(1_000, 400, 8, 8), LayerCase(50_000, 15, 4, 32)]


def layer_step(case: LayerCase, peer: bool, device: str = "cpu") -> Step:
    """Forward and backward through a hidden GATv2 layer, the input's gradient included."""
    torch.manual_seed(0)
    features = case.heads * case.width
    x = torch.randn(case.nodes, features, device=device, requires_grad=True)
    gradient = torch.randn_like(x)
    edge_index = torch.randint(case.nodes, (2, case.nodes * case.degree), device=device)
    layer: torch.nn.Module
    if peer:
        from torch_geometric.nn import GATv2Conv

        layer = GATv2Conv(features, case.width, heads=case.heads).to(device)
    else:
        layer = GATv2(features, case.width, heads=case.heads).to(device)
    return lambda: torch.autograd.grad(layer(x, edge_index), [x, *layer.parameters()], gradient)


def _measure_layer(case: LayerCase, peer: bool) -> tuple[float, int]:
    """Seconds, and the memory added to the loaded libraries and the inputs, sorting the edges included."""
    layer_step(case._replace(nodes=10), peer)()
    step = layer_step(case, peer)
    before = peak_bytes()
    return median_seconds(step), peak_bytes() - before


def _layer_rows() -> Iterator[list[object]]:
    for case in LAYER_CASES:
        (ours, our_bytes), (theirs, their_bytes) = (
            in_fresh_process(_measure_layer, case, peer) for peer in (False, True)
        )
        times = [format_seconds(ours), format_seconds(theirs), f"{theirs / ours:.1f}x"]
        memory = [format_bytes(our_bytes), format_bytes(their_bytes), f"1/{their_bytes / our_bytes:.1f}"]
        yield [case, *times, *memory]


def _peer_epoch(sample: Any, sparse: bool) -> Step:
    """The recipe of PyTorch Geometric's own GAT example, with the same fused Adam as ours."""
    from torch_geometric.nn import GATConv

    from gatcore.training.batches import edge_index

    dense, edges = torch.tensor(sample.features.toarray()), edge_index(sample.graph)
    rows = dense.to_sparse_csr()
    labels = torch.tensor(sample.labels, dtype=torch.int64)
    train, val, _ = map(torch.tensor, sample.split)
    first, second = GATConv(dense.shape[1], 8, heads=8, dropout=0.6), GATConv(64, 7, dropout=0.6)
    layers = torch.nn.ModuleList([first, second])
    optimiser = torch.optim.Adam(layers.parameters(), lr=0.005, weight_decay=5e-4, fused=True)

    def logits(training: bool) -> Any:
        layers.train(training)
        x = dropout(rows.values() if sparse else dense, 0.6, training)
        if sparse:
            x = torch.sparse_csr_tensor(rows.crow_indices(), rows.col_indices(), x, rows.shape)
        return second(dropout(elu(first(x, edges)), 0.6, training), edges)

    def epoch() -> None:
        optimiser.zero_grad()
        cross_entropy(logits(True)[train], labels[train]).backward()
        optimiser.step()
        with torch.no_grad():
            cross_entropy(logits(False)[val], labels[val]).item()

    return epoch


def _epoch_rows() -> Iterator[list[object]]:
    spec = {"kind": "train", "data": {"source": "dataset", "name": "cora"}, "models": ["gat"]}
    trial = first_trial(spec, Runtime(load_dataset=load_named))
    ours = median_seconds(our_epoch(trial))
    for features in ("dense", "sparse"):
        theirs = median_seconds(_peer_epoch(trial.sample, features == "sparse"))
        yield [features, format_seconds(ours), format_seconds(theirs), f"{theirs / ours:.1f}x"]


def _short_run(data: dict[str, Any], model: dict[str, Any], epochs: int) -> dict[str, Any]:
    return {"kind": "train", "data": data, "models": [model], "training": {"epochs": epochs}, "trials": 1}


ESTIMATED = {
    "Cora, gatv2, 100 epochs": _short_run({"source": "dataset", "name": "cora"}, {"type": "gatv2"}, 100),
    "Dense csbm, n = 3,000, mlp_gat with 4 heads, 5 epochs": _short_run(
        {"n": 3000, "p": 0.5, "q": 0.3, "kappa": 1}, {"type": "mlp_gat", "heads": 4}, 5
    ),
    "Sparse csbm, n = 100,000, two gatv2 layers of 4 x 32, 2 epochs": _short_run(
        {"n": 100_000, "d": 32, "p": 1.5e-4, "q": 5e-5, "kappa": 1},
        {"type": "gatv2", "depth": 2, "heads": 4, "width": 32},
        2,
    ),
    "minesweeper, `residual` recipe, gat, 30 epochs": _short_run(
        {"source": "dataset", "name": "minesweeper"}, {"type": "gat"}, 30
    )
    | {"recipe": "residual"},
    "tolokers, `residual` recipe, gatv2 on fan-outs of 10, 3 epochs": _short_run(
        {"source": "dataset", "name": "tolokers"}, {"type": "gatv2", "training": {"neighbours": 10}}, 3
    )
    | {"recipe": "residual"},
    "Dictionary, k = 20, gat, 10 epochs": _short_run(
        {"source": "dictionary_lookup", "k": 20}, {"type": "gat"}, 10
    ),
}


def _measure_trial(spec: dict[str, Any]) -> list[str]:
    from gatcore import run
    from gatcore.experiments.plan import make_plan

    (cost,) = make_plan(spec, facts=lambda name: load_named(name).facts)[1]
    run(_short_run({"n": 20, "p": 0.005, "q": 0.005, "kappa": 1}, {"type": "gat", "block": "residual"}, 1))
    return [*map(format_seconds, (timed(lambda: run(spec)), cost.seconds))]


def main(parts: list[str]) -> None:
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    times = ["gatlab", "PyTorch Geometric", "Speed-up"]
    if "layer" in parts:
        print_table(["GATv2 layer", *times, "Added memory", "Theirs", "Ratio"], _layer_rows())
    if "epoch" in parts:
        print_table(["Cora GAT epoch, the peer's features", *times], _epoch_rows())
    if "estimates" in parts:
        rows = ([name, *in_fresh_process(_measure_trial, spec)] for name, spec in ESTIMATED.items())
        print_table(["One trial on one thread", "Time", "Estimate"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["layer", "epoch", "estimates"])
