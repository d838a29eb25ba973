"""What a kept network computes on a fixed input."""

import torch

from gatcore.nn import load_network

_NODES = 7
_EDGE_INDEX = [[0, 1, 1, 2, 3, 3, 4, 5, 5, 0], [1, 0, 2, 0, 0, 4, 2, 2, 3, 5]]


def input_width(weights):
    return load_network(weights).arguments["in_features"]


@torch.no_grad()
def logits(weights, in_features):
    """The input is a formula, so that it depends on no random generator."""
    features = (torch.arange(_NODES * in_features) * 7 % 11 / 4 - 1).reshape(_NODES, in_features)
    return load_network(weights)(features, torch.tensor(_EDGE_INDEX)).tolist()
