"""The first paper's construction inside a trained layer: starting from it, and measuring against it."""

import math

import torch

from gatcore.ansatz.models.additive import CONSTRUCTION_R, CONSTRUCTION_S
from gatcore.arrays import Floats
from gatcore.nn import MLPGAT, GATv2, Network
from gatcore.records import HeadRecord, Metrics
from gatcore.summaries import edge_metrics
from gatcore.training.accuracy import roc_auc
from gatcore.training.attention import LabelledEdges
from gatcore.training.options import CONSTRUCTION_UNITS
from gatcore.training.sources import TrainedCsbm


def _sign(data: TrainedCsbm) -> int:
    return 1 if data.p >= data.q else -1


@torch.no_grad()
def start_from_construction(network: Network, data: TrainedCsbm, gain: float) -> None:
    """Makes every head of a new one-layer network compute the fixed `mlp_gat` with R = `gain`.

    Spare units keep their random inputs and get zero outputs: they change nothing, but can still learn.
    """
    layer, readout, units = network.layers[0], network.readout, slice(CONSTRUCTION_UNITS)
    assert isinstance(layer, GATv2 | MLPGAT) and isinstance(readout, torch.nn.Linear)
    along_mean = 1 / math.sqrt(data.d)
    by_target, by_source = torch.tensor(CONSTRUCTION_S).T
    if isinstance(layer, GATv2):
        assert layer.target is not None
        # The first source unit is z itself, so it also serves as the message.
        for linear, column in ((layer.target, by_target), (layer.source, by_source)):
            linear.weight.view(layer.heads, layer.width, -1)[:, units] = column[:, None] * along_mean
        r = layer.a
    else:
        layer.linear.weight.view(layer.heads, layer.width, -1)[:, 0] = along_mean
        for table, column in ((layer.s_target, by_target), (layer.s_source, by_source)):
            table[:, units] = 0
            table[:, units, 0] = column
        r = layer.r
    r.zero_()[:, units] = _sign(data) * gain * torch.tensor(CONSTRUCTION_R)
    for weights in (readout.weight, *(layer.residual.parameters() if layer.residual else ())):
        weights.zero_()
    # Logits in units of the noise, so that the first loss is neither flat nor saturated.
    readout.weight[:, :: layer.width] = torch.tensor([[-1], [1]]) * _sign(data) / (data.sigma * layer.heads)


def edge_calls(
    psi: Floats, gamma: Floats, head: HeadRecord, edges: LabelledEdges, data: TrainedCsbm
) -> Metrics:
    """One head's edge accuracies, as the fixed models report them, and its `edge_auc`.

    A softmax ignores any constant added to a target's scores, so training need not put the classes on
    either side of zero. The area under the curve of γ·|N_i| does not depend on that constant.
    """
    called = _sign(data) * psi[edges.labelled] > 0
    counts = int(called[edges.intra].sum()), int(called[~edges.intra].sum())
    auc = roc_auc(_sign(data) * edges.relative(gamma)[edges.labelled], edges.intra)
    return {**edge_metrics(head, counts), "edge_auc": auc}
