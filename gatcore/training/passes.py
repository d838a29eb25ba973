"""The two passes of an epoch over a network: one for the gradients, and one for the evaluation."""

from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from gatcore.nn import Network
from gatcore.nn.in_parts import logits_in_parts
from gatcore.training.batches import Batch, WholeGraph


class Passes(Protocol):
    def differentiate(self, batch: Batch) -> None:
        """Gives each weight the gradient of the batch's cross-entropy, in training mode."""

    def logits(self) -> Tensor:
        """Of the whole graph. Leaves the network in evaluation mode."""


class AutogradPasses:
    """For any network, on any device."""

    def __init__(self, network: Network, whole: WholeGraph, class_weights: Tensor | None) -> None:
        self._network, self._whole, self._class_weights = network, whole, class_weights

    def differentiate(self, batch: Batch) -> None:
        set_mode(self._network, training=True)
        x, graph, (nodes, labels) = batch
        cross_entropy(self._network(x, graph).index_select(0, nodes), labels, self._class_weights).backward()

    def logits(self) -> Tensor:
        return whole_logits(self._network, self._whole)


@torch.no_grad()
def whole_logits(network: Network, whole: WholeGraph) -> Tensor:
    set_mode(network, training=False)
    x, graph = whole.features, whole.graph
    logits: Tensor = logits_in_parts(network, x, graph) if callable(x) else network(x, graph)
    return logits


def set_mode(module: nn.Module, training: bool) -> None:
    """`module.train(training)`, whose checks on each assignment take a tenth of a small network's epoch."""
    if type(module).train is not nn.Module.train:
        module.train(training)
        return
    vars(module)["training"] = training
    for child in module._modules.values():
        if child is not None:
            set_mode(child, training)
