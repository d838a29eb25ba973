"""An epoch of four whole networks, beside eager and compiled PyTorch Geometric and beside the floor.

python -m benchmarks.networks [small] [minesweeper] [tolokers] [arxiv]
"""

import resource
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout

from benchmarks.harness import (
    format_bytes,
    format_seconds,
    in_fresh_process,
    median_seconds,
    peak_bytes,
    print_table,
)
from gatcore.datasets import load_named
from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import draw_trials
from gatcore.limits import GIB, Limits
from gatcore.model import Trial
from gatcore.runtime import Runtime
from gatcore.training.batches import edge_index
from gatcore.training.data import training_data
from gatcore.training.fit import Trainer
from gatcore.training.runner import build_network
from gatcore.training.torch_state import seeded_torch

Epoch = Callable[[], object]
DROPOUT = 0.2
THREADS = 2


class Case(NamedTuple):
    title: str
    data: dict[str, Any]
    layer: str
    depth: int
    heads: int
    width: int
    rounds: int = 1
    """The contenders take so many turns, and each one's best counts, since a shared machine drifts."""

    def __str__(self) -> str:
        return f"{self.title}, {self.depth} x `{self.layer}`, {self.heads} x {self.width}"


def random_graph(nodes: int, edges: int, features: int, classes: int) -> dict[str, Any]:
    """An edge is as likely across classes as within them, so no order of the nodes has any locality."""
    p = 2 * edges / (nodes * (nodes - 1))
    return {"n": nodes, "p": p, "q": p, "d": features, "classes": classes, "kappa": 1}


CASES = {
    "small": Case("512 nodes", random_graph(512, 2560, 16, 2), "gatv2", 2, 4, 4, rounds=5),
    "minesweeper": Case(
        "minesweeper", {"source": "dataset", "name": "minesweeper"}, "gat", 15, 1, 64, rounds=2
    ),
    "tolokers": Case("tolokers", {"source": "dataset", "name": "tolokers"}, "gatv2", 3, 4, 16, rounds=3),
    "arxiv": Case("ogbn-arxiv's shape", random_graph(169_343, 1_166_243, 128, 40), "gatv2", 3, 8, 32),
}


def first_trial(spec: dict[str, Any], runtime: Runtime) -> Trial:
    plan, _ = make_plan(spec, Limits(max_trial_bytes=1024 * GIB), lambda name: load_named(name).facts)
    return next(draw_trials([plan.point(0)], range(1), runtime))


def trial_of(case: Case, runtime: Runtime) -> Trial:
    shape = {"depth": case.depth, "heads": case.heads, "width": case.width}
    model = {"type": case.layer, **shape, "norm": "batch", "dropout": DROPOUT}
    return first_trial({"kind": "train", "recipe": "residual", "data": case.data, "models": [model]}, runtime)


def our_epoch(trial: Trial) -> Epoch:
    """The two calls that a job's training loop makes."""
    model, training = trial.point.models[0], trial.point.settings
    network = build_network(model, trial)
    data = training_data(model, network, trial, training)
    trainer, batches = Trainer(network, data, training), data.batches(0)

    def epoch() -> None:
        trainer.take_step(next(batches))
        trainer.evaluate(0)

    return epoch


class PeerNetwork(nn.Module):
    def __init__(self, model: Any, features: int, classes: int) -> None:
        from torch_geometric.nn import GATConv, GATv2Conv

        super().__init__()
        hidden, layer = model.heads * model.width, {"gat": GATConv, "gatv2": GATv2Conv}[model.type]
        inputs = [features] + [hidden] * (model.depth - 1)
        self.layers = nn.ModuleList(
            layer(it, model.width, model.heads, add_self_loops=False) for it in inputs
        )
        self.skips = nn.ModuleList(nn.Linear(it, hidden) for it in inputs)
        self.norms = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in inputs)
        self.head = nn.Linear(hidden, classes)

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        for layer, skip, norm in zip(self.layers, self.skips, self.norms, strict=True):
            x = dropout(norm(layer(x, edges) + skip(x)).relu(), DROPOUT, self.training)
        return self.head(x)


def peer_epoch(trial: Trial, compiled: bool) -> Epoch:
    """The loops are added and the edges sorted beforehand, and Adam is the same fused one as ours."""
    from torch_geometric.utils import add_self_loops, sort_edge_index

    sample, training, device = trial.sample, trial.point.settings, trial.runtime.device
    features = sample.features.toarray() if hasattr(sample.features, "toarray") else sample.features
    x, labels = torch.tensor(features, device=device), torch.tensor(sample.labels, device=device).long()
    looped, _ = add_self_loops(edge_index(sample.stored_graph), num_nodes=len(x))
    edges = sort_edge_index(looped, sort_by_row=False).to(device)
    train, val = (torch.tensor(mask.nonzero()[0], device=device) for mask in sample.split[:2])
    network = PeerNetwork(trial.point.models[0], x.shape[1], len(sample.class_names)).to(device)
    optimiser = torch.optim.Adam(network.parameters(), training.lr, weight_decay=5e-4, fused=True)
    logits = torch.compile(network, fullgraph=True, dynamic=False) if compiled else network

    def epoch() -> None:
        network.train()
        optimiser.zero_grad()
        cross_entropy(logits(x, edges)[train], labels[train]).backward()
        optimiser.step()
        network.eval()
        with torch.no_grad():
            found = logits(x, edges)
            for nodes in (train, val):
                cross_entropy(found[nodes], labels[nodes]).item()
                (found[nodes].argmax(1) == labels[nodes]).float().mean().item()

    return epoch


def floor_epoch(trial: Trial) -> Epoch:
    """The matrix products alone, one for all of a block's projections, into memory that is ready."""
    model, sample = trial.point.models[0], trial.sample
    (nodes, features), hidden = sample.features.shape, model.heads * model.width
    projected = hidden * (model.projections + 1)
    shapes = [(features, projected), *[(hidden, projected)] * (model.depth - 1)]
    shapes.append((hidden, len(sample.class_names)))
    draw = partial(torch.randn, device=trial.runtime.device)
    arrays = {
        (i, o): (draw(nodes, i), draw(i, o), draw(nodes, o), draw(nodes, i), draw(i, o)) for i, o in shapes
    }

    def epoch() -> None:
        for index, shape in enumerate(shapes):
            x, weights, y, x_gradient, weight_gradient = arrays[shape]
            for _ in ("step", "evaluation"):
                torch.mm(x, weights, out=y)
            torch.mm(x.T, y, out=weight_gradient)
            if index:
                torch.mm(y, weights.T, out=x_gradient)

    return epoch


CONTENDERS: dict[str, Callable[[Trial], Epoch]] = {
    "gatlab": our_epoch,
    "eager": partial(peer_epoch, compiled=False),
    "compiled": partial(peer_epoch, compiled=True),
    "floor": floor_epoch,
}


def measure(case: Case, contender: str) -> tuple[float, int] | None:
    """Seconds, and the whole process's peak. None if it needs more memory than the machine has."""
    import psutil

    resource.setrlimit(resource.RLIMIT_DATA, (psutil.virtual_memory().available,) * 2)
    torch.set_num_threads(THREADS)
    trial = trial_of(case, Runtime(threads=THREADS, load_dataset=load_named))
    seconds = partial(median_seconds, budget=3, at_least=2)
    try:
        if contender != "gatlab":
            return seconds(CONTENDERS[contender](trial)), peak_bytes()
        with seeded_torch(trial):
            return seconds(our_epoch(trial)), peak_bytes()
    except RuntimeError as error:
        if "allocate memory" not in str(error):
            raise
        return None


def describe(measured: tuple[float, int] | None) -> str:
    return f"{format_seconds(measured[0])}, {format_bytes(measured[1])}" if measured else "No room"


def _is_far_behind(runs: dict[str, list[Any]]) -> bool:
    """Whether eager PyTorch Geometric cannot be the faster peer, so that its slow turns can be saved."""
    return all(runs["eager"] + runs["compiled"]) and min(runs["eager"])[0] > 2 * min(runs["compiled"])[0]


def _rows(names: list[str]) -> Iterator[list[object]]:
    for case in (CASES[name] for name in names):
        runs: dict[str, list[Any]] = {name: [] for name in CONTENDERS}
        for name in list(CONTENDERS) * case.rounds:
            if not (runs[name] and name == "eager" and _is_far_behind(runs)):
                runs[name].append(in_fresh_process(measure, case, name))
        ours, *peers, floor = (min(found) if all(found) else None for found in runs.values())
        assert ours and floor
        cells = map(describe, (ours, *peers))
        fastest = min(it[0] for it in peers if it)
        yield [
            case,
            *cells,
            f"{fastest / ours[0]:.1f}x",
            format_seconds(floor[0]),
            f"{ours[0] / floor[0]:.1f}",
        ]


def main(names: list[str]) -> None:
    print(f"torch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}, {THREADS} threads\n")
    header = ["Network", "gatlab", "Eager PyG", "Compiled PyG", "Speed-up", "Floor", "gatlab ÷ floor"]
    print_table(header, _rows(names))


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
