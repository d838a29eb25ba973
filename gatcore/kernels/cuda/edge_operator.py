"""The fused attention operator on an NVIDIA GPU, for scores that read the edges' features or weights."""

import math

import torch
from torch import Tensor

from gatcore.kernels.cuda import operator
from gatcore.kernels.cuda import operator_kernels as kernels
from gatcore.kernels.cuda.jit import launch
from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import EdgeScores, Operands, ScoreForm, negative_slope, scores_from

READS_OUTPUT = True
_LEAST_STRETCH = 128
_MOST_STRETCHES = 2048
"""Each has a share of the map's gradient to itself, so these two bound the memory of the shares."""

forward = operator.forward


def backward(
    operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
) -> tuple[ScoreForm, Tensor]:
    graph, scores, values, _, wants_gradient = operands
    # Zeros, because inside `torch.compile` the edges end in padding, which no kernel writes.
    slopes = values.new_zeros(len(graph.by_target.indices), values.shape[1])
    of_nodes, of_values = operator.backward(operands, output, normalisers, output_gradient, slopes)
    if isinstance(scores, EdgeScores):
        return scores_from(*of_nodes[:3], *_edge_gradients(graph, scores, slopes, wants_gradient)), of_values
    return scores_from(*of_nodes[:3], slopes.sum(1)), of_values


def _edge_gradients(
    graph: Neighbourhoods, scores: EdgeScores, slopes: Tensor, wants_gradient: bool
) -> tuple[Tensor, Tensor]:
    """Of the features and of their map."""
    (heads, width, columns), targets = scores.edge_map.shape, torch.repeat_interleave(graph.sizes)
    stretch = max(_LEAST_STRETCH, math.ceil(len(targets) / _MOST_STRETCHES))
    shares = slopes.new_empty(math.ceil(len(targets) / stretch), columns, heads, width)
    of_features = torch.zeros_like(scores.features) if wants_gradient else None
    lanes, edges = operator.tile_shape(heads * width)
    lanes = min(lanes, kernels.padded(max(columns, 1)))
    inputs = (
        graph.by_target.indices,
        targets,
        len(targets),
        stretch,
        *scores[:3],
        *operator.edge_inputs(scores),
    )
    shape = heads, width, columns, negative_slope(scores), lanes, edges
    programs = len(shares) * math.ceil(columns / lanes)
    launch(kernels.edge_gradients, programs, *inputs, slopes, shares, of_features, *shape)
    return scores.features if of_features is None else of_features, shares.sum(0).permute(1, 2, 0)
