"""Holds a fused attention operator to the reference, forward and backward."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from gatcore.kernels.checks.comparison import Comparison, first_mismatch
from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import NO_DROPOUT, Dropout, Fused, Operands, scores_from
from gatcore.kernels.reference import operator as reference


class _Case(NamedTuple):
    form: str
    nodes: int
    heads: int
    width: int
    channels: int
    dropout: Dropout
    extra_sources: int = 0
    columns: int = 0


# Among them: several blocks of rows, GAT's single channel, more heads or channels than a vector holds,
# and a bipartite graph.
_CASES = [
    _Case("additive", 70, 2, 8, 8, Dropout(0.6, seed=2**31 - 5)),
    _Case("additive", 12, 17, 1, 3, Dropout(0.3, seed=1)),
    _Case("additive", 12, 1, 19, 19, NO_DROPOUT),
    _Case("dot", 12, 3, 19, 5, Dropout(0.5, seed=2)),
    _Case("dot", 12, 1, 1, 19, NO_DROPOUT),
    _Case("gated", 12, 3, 5, 4, Dropout(0.3, seed=3), extra_sources=2),
]
# These add more columns than a GPU's tile holds, and targets whose edges all weigh 0.
_EDGE_CASES = [
    _Case("edge", 70, 1, 3, 2, Dropout(0.6, seed=4), columns=1),
    _Case("edge", 6, 2, 19, 5, NO_DROPOUT, columns=9, extra_sources=2),
    _Case("edge", 6, 3, 1, 19, Dropout(0.3, seed=5), columns=2),
    _Case("weighted", 12, 2, 1, 19, Dropout(0.3, seed=6)),
]


def check_edge_operator(fused: Fused, device: str) -> str | None:
    return first_mismatch(each for case in _EDGE_CASES for each in _comparisons(fused, device, case))


def check_operator(fused: Fused, device: str) -> str | None:
    return first_mismatch(each for case in _CASES for each in _comparisons(fused, device, case))


def _comparisons(fused: Fused, device: str, case: _Case) -> Iterator[Comparison]:
    generator = torch.Generator().manual_seed(case.nodes)
    sources = case.nodes + case.extra_sources
    u, v = torch.randn(2, sources, case.heads, case.width, generator=generator) / case.width**0.25
    values, gradient = torch.randn(2, sources, case.heads, case.channels, generator=generator)
    u, gradient = u[: case.nodes], gradient[: case.nodes]
    inputs = {"values": values, "u": u, "v": v}
    if case.form != "dot":
        inputs["r"] = torch.randn(case.heads, case.width, generator=generator)
    if case.form == "gated":
        inputs["loops"] = torch.randn(case.nodes, case.heads, generator=generator)
    edges = _edges(sources, generator)
    edges = edges[:, edges[1] < case.nodes]
    if case.form == "edge":
        inputs["features"] = torch.randn(edges.shape[1], case.columns, generator=generator)
        inputs["edge_map"] = torch.randn(case.heads, case.width, case.columns, generator=generator)
    if case.form == "weighted":
        weights = torch.randint(4, edges.shape[1:], generator=generator) / 2
        inputs["weights"] = weights * (edges[1].sort().values != 1)

    def operands(device: str, tensors: list[Tensor]) -> Operands:
        graph = Neighbourhoods.from_edge_index(edges.to(device), (sources, case.nodes), self_loops=False)
        return Operands(graph, scores_from(*tensors[1:]), tensors[0], case.dropout)

    leaves = [tensor.double().requires_grad_() for tensor in inputs.values()]
    exact = reference.attend(*operands("cpu", leaves)[:4])
    expected = exact.detach(), *torch.autograd.grad(exact, leaves, gradient.double())

    # Copies are aligned as a layer's tensors are, and Triton compiles for the alignment.
    given = operands(device, [tensor.to(device, copy=True) for tensor in inputs.values()])
    output, normalisers = fused.forward(given)
    of_scores, of_values = fused.backward(given, output, normalisers, gradient.to(device, copy=True))
    found = [tensor.cpu() for tensor in (output, of_values, *of_scores) if tensor is not None]

    names = ["output", *(f"gradient of {name}" for name in inputs)]
    for name, ours, theirs in zip(names, found, expected, strict=True):
        label = f"{name} with {case.form} scores of shape {case.heads} x {case.width}"
        yield Comparison(label, ours.numpy(), theirs.numpy())


def _edges(nodes: int, generator: torch.Generator) -> Tensor:
    """Directed, with repeats and a loop. Node 0 is a hub both ways, and the last node is isolated."""
    others = torch.arange(nodes - 1)
    spokes = torch.stack([others, torch.zeros_like(others)])
    return torch.cat(
        [torch.randint(nodes - 1, (2, 2 * nodes), generator=generator), spokes, spokes.flip(0)], 1
    )
