"""A trial in a richer world, as a careful notebook would write it with PyTorch Geometric.

It is vectorised and uses float32, one graph for all models, edges sorted by target, a sparse product for the
messages, and a histogram of as few nodes as gatlab's.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import segment, softmax

from benchmarks.peers import Results, histogram
from gatcore.kernels.totals import HISTOGRAM_SAMPLE

GAIN = 4.0


class Drawn(NamedTuple):
    labels: Tensor
    z: Tensor
    """A column for each class, in units of σ."""
    targets: Tensor
    sources: Tensor
    edge_features: Tensor | None


def draw(data: dict[str, Any]) -> Drawn:
    n, classes = data["n"], data.get("classes", 2)
    labels = torch.arange(n) * classes // n
    noise = torch.randn(n, classes)
    centres = (classes * torch.eye(classes)[labels] - 1) / (classes - 1)
    z = data["kappa"] * centres + (noise - noise.mean(1, keepdim=True)) * (classes / (classes - 1)) ** 0.5
    chances = torch.where(labels[:, None] == labels, data["p"], data["q"])
    if exponent := data.get("degree_exponent"):
        theta = (1 - torch.rand(n)) ** (-1 / (exponent - 1)) * (exponent - 2) / (exponent - 1)
        chances.mul_(theta).mul_(theta[:, None])
    upper = (torch.rand(n, n) < chances).triu_(1)
    targets, sources = (upper | upper.T).fill_diagonal_(True).nonzero().T.contiguous()
    if "edge_kappa" not in data:
        return Drawn(labels, z, targets, sources, None)
    same = labels.index_select(0, targets) == labels.index_select(0, sources)
    features = torch.randn(len(same)).add_(same, alpha=2 * data["edge_kappa"]).sub_(data["edge_kappa"])
    return Drawn(labels, z, targets, sources, features.mul_(data["edge_sigma"]))


def trial(drawn: Drawn, kappa: float) -> Results:
    """`linear`, `gcn`, and `edge_gat` if the edges have features or else `posterior_gat`."""
    labels, z, targets, sources, edge_features = drawn
    (n, classes), loop = z.shape, sources == targets
    ptr = torch.searchsorted(targets, torch.arange(n + 1))
    sizes = ptr.diff()
    edge_sizes = sizes.float().index_select(0, targets)
    target_class, source_class = labels.index_select(0, targets), labels.index_select(0, sources)
    cells = (classes * target_class + source_class).masked_fill_(loop, classes**2)
    counts, binned = cells.bincount(), int(ptr[HISTOGRAM_SAMPLE])
    same = (target_class == source_class)[:binned]

    def matrix(values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(ptr, sources, values, (n, n), check_invariants=False)

    if edge_features is None:
        posteriors = (kappa * z).softmax(1)
        scores = torch.sparse.sampled_addmm(
            matrix(edge_sizes), posteriors - 0.5, posteriors.T, beta=0
        ).values()
    else:
        scores = edge_features

    def accuracy(h: Tensor) -> float:
        return (h.argmax(1) == labels).float().mean().item()

    results: Results = {"linear": {"node_accuracy": accuracy(z)}}
    for model, gamma in {"gcn": 1 / edge_sizes, "attention": softmax(GAIN * scores, ptr=ptr)}.items():
        relative = gamma * edge_sizes
        uniform = ((relative >= 0.5) & (relative <= 2) & ~loop).count_nonzero()
        results[model] = {
            "node_accuracy": accuracy(matrix(gamma) @ z),
            "means": (cells.bincount(gamma) / counts).tolist(),
            "squares": (cells.bincount(gamma.square()) / counts).tolist(),
            "entropy": -(segment(gamma * gamma.log(), ptr) / sizes.log()).nanmean().item(),
            "uniform_share": (uniform / (len(gamma) - n)).item(),
            "histogram": [histogram(relative[:binned][it]).tolist() for it in (same & ~loop[:binned], ~same)],
        }
    results["attention"]["called_intra"] = (cells.bincount((scores > 0).float()) / counts).tolist()
    return results
