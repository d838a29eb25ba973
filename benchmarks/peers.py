"""One trial of the paper's four models as a careful notebook would write it, in two ways.

Both peers are vectorised and use float32, one graph for all models, `mlp_gat`'s closed form, and a
histogram of as few nodes as gatlab's.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.utils import segment, softmax

from benchmarks.trials import KAPPA, SIGMA, P, Q
from gatcore.activation import LEAKY_SLOPE
from gatcore.kernels.totals import HISTOGRAM_SAMPLE
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH

Results = dict[str, dict[str, Any]]


def draw(n: int, device: str = "cpu") -> tuple[Tensor, Tensor, Tensor]:
    """Balanced labels, z, and the adjacency matrix with its loops."""
    labels = torch.arange(n, device=device) >= n // 2
    z = SIGMA * (KAPPA * (2 * labels - 1) + torch.randn(n, device=device))
    upper = (torch.rand(n, n, device=device) < torch.where(labels[:, None] == labels, P, Q)).triu_(1)
    return labels, z, (upper | upper.T).fill_diagonal_(True)


def _scores(z_i: Tensor, z_j: Tensor) -> Iterator[tuple[str, Tensor | None]]:
    yield "gcn", None
    both = (z_i + z_j - KAPPA * SIGMA) / math.sqrt(2)
    yield "gat 0", leaky_relu(both, LEAKY_SLOPE)
    yield "gat 1", leaky_relu(-both, LEAKY_SLOPE)
    yield "mlp_gat", 2 * (1 - LEAKY_SLOPE) * torch.minimum(z_i.abs(), z_j.abs()).copysign(z_i * z_j)


def histogram(relative: Tensor) -> Tensor:
    top = (HISTOGRAM_BINS - 0.5) * HISTOGRAM_WIDTH
    return relative.clamp(max=top).histc(HISTOGRAM_BINS, -HISTOGRAM_WIDTH / 2, top)


def _add_accuracies(results: Results, outputs: dict[str, Tensor], labels: Tensor, z: Tensor) -> Results:
    by_model = {"linear": z, "gat": outputs.pop("gat 0") + outputs.pop("gat 1"), **outputs}
    for model, output in by_model.items():
        results.setdefault(model, {})["node_accuracy"] = ((output > 0) == labels).float().mean().item()
    return results


def geometric_trial(labels: Tensor, z: Tensor, joined: Tensor) -> Results:
    """An edge list sorted by target, so that PyTorch Geometric takes its segment path, not its scatter."""
    targets, sources = joined.nonzero().T.contiguous()
    ptr = torch.searchsorted(targets, torch.arange(len(z) + 1, device=z.device))
    sizes = ptr.diff()
    z_j, edge_sizes = z.index_select(0, sources), sizes.float().index_select(0, targets)
    loop = sources == targets
    target_class, source_class = labels.index_select(0, targets), labels.index_select(0, sources)
    cells = (2 * target_class.byte() + source_class.byte()).masked_fill_(loop, 4)
    groups = torch.stack([cells == cell for cell in range(5)]).float()
    counts = groups.sum(1)
    binned = int(ptr[HISTOGRAM_SAMPLE])
    intra, inter = ((target_class == source_class) & ~loop)[:binned], (target_class != source_class)[:binned]

    results: Results = {}
    outputs = {}
    for head, score in _scores(z.index_select(0, targets), z_j):
        gamma = 1 / edge_sizes if score is None else softmax(score, ptr=ptr)
        outputs[head] = segment(gamma * z_j, ptr)
        relative = gamma * edge_sizes
        uniform = ((relative >= 0.5) & (relative <= 2) & ~loop).count_nonzero()
        results[head] = {
            "means": (groups @ gamma / counts).tolist(),
            "squares": (groups @ gamma.square() / counts).tolist(),
            "entropy": -(segment(gamma * gamma.log(), ptr) / sizes.log()).mean().item(),
            "uniform_share": (uniform / (len(gamma) - len(z))).item(),
            "histogram": [histogram(relative[:binned][kind]).tolist() for kind in (intra, inter)],
        }
        if head == "mlp_gat":
            results[head]["called_intra"] = (groups @ (score > 0).float() / counts).tolist()
    return _add_accuracies(results, outputs, labels, z)


def dense_trial(labels: Tensor, z: Tensor, joined: Tensor) -> Results:
    """n × n matrices throughout."""
    n = len(z)
    classes = torch.stack([~labels, labels], 1).float()
    attended = joined.float()
    sizes = attended.sum(1, keepdim=True)
    barrier = (attended - 1) * 1e30

    def group_sums(matrix: Tensor) -> Tensor:
        loops = matrix.diagonal() @ classes
        return torch.cat([(classes.T @ (matrix @ classes) - loops.diag()).flatten(), loops.sum()[None]])

    counts = group_sums(attended)
    binned = slice(HISTOGRAM_SAMPLE)
    same = labels[binned, None] == labels
    intra, inter = (joined[binned] & same).fill_diagonal_(False), joined[binned] & ~same

    results: Results = {}
    outputs = {}
    for head, score in _scores(z[:, None], z):
        gamma = attended / sizes if score is None else (score + barrier).softmax(1)
        outputs[head] = gamma @ z
        relative = gamma * sizes
        uniform = ((relative >= 0.5) & (relative <= 2)).fill_diagonal_(False).count_nonzero()
        results[head] = {
            "means": (group_sums(gamma) / counts).tolist(),
            "squares": (group_sums(gamma.square()) / counts).tolist(),
            "entropy": -((gamma * gamma.clamp(min=1e-30).log()).sum(1) / sizes[:, 0].log()).mean().item(),
            "uniform_share": (uniform / (counts.sum() - n)).item(),
            "histogram": [histogram(relative[binned][kind]).tolist() for kind in (intra, inter)],
        }
        if head == "mlp_gat":
            results[head]["called_intra"] = (group_sums((score > 0) * attended) / counts).tolist()
    return _add_accuracies(results, outputs, labels, z)
