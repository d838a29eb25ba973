"""The first paper's construction inside a trained layer: starting from it, and measuring against it."""

import math

import torch

from gatcore.ansatz.model import natural_sign
from gatcore.ansatz.models.additive import CONSTRUCTION_R, CONSTRUCTION_S
from gatcore.arrays import Floats
from gatcore.nn import MLPGAT, GATv2, Network
from gatcore.results.attention import edge_metrics
from gatcore.results.metrics.roc_auc import roc_auc
from gatcore.results.records import HeadRecord, Metrics
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Source
from gatcore.training.attention import LabelledEdges


@torch.no_grad()
def start_from_construction(network: Network, data: Source, gain: float) -> None:
    """Makes every head of a new one-layer network compute the fixed `mlp_gat` with R = `gain`.

    Spare units keep their random inputs and get zero outputs: they change nothing, but can still learn.
    """
    layer, readout = network.layers[0], network.readout
    assert (
        isinstance(layer, GATv2 | MLPGAT) and isinstance(readout, torch.nn.Linear) and isinstance(data, Csbm)
    )
    r = layer.hold_score(1 / math.sqrt(data.d), torch.tensor(CONSTRUCTION_S))
    r.zero_()[:, : len(CONSTRUCTION_R)] = natural_sign(data) * gain * torch.tensor(CONSTRUCTION_R)
    for weights in (readout.weight, *(layer.residual.parameters() if layer.residual else ())):
        weights.zero_()
    # Logits in units of the noise, so that the first loss is neither flat nor saturated.
    readout.weight[:, :: layer.width] = (
        torch.tensor([[-1], [1]]) * natural_sign(data) / (data.sigma * layer.heads)
    )


def edge_calls(psi: Floats, gamma: Floats, head: HeadRecord, edges: LabelledEdges, data: Csbm) -> Metrics:
    """One head's edge accuracies, as the fixed models report them, and its `edge_auc`.

    A softmax ignores any constant added to a target's scores, so training need not put the classes on
    either side of zero. The area under the curve of γ·|N_i| does not depend on that constant.
    """
    called = natural_sign(data) * psi[edges.labelled] > 0
    counts = int(called[edges.intra].sum()), int(called[~edges.intra].sum())
    auc = roc_auc(natural_sign(data) * edges.relative(gamma)[edges.labelled], edges.intra)
    return {**edge_metrics(head, counts), "edge_auc": auc}
