"""What a network trains on: the whole sample, a source's own batches, or sampled neighbourhoods."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, repeat
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from gatcore.graphs.neighbour_sampling import Subgraph, sample_subgraph
from gatcore.model import Trial
from gatcore.nn import GraphLayer, Neighbourhoods, Network
from gatcore.nn.network import Hop
from gatcore.nn.own import OwnLayer
from gatcore.training.batches import Batch, Loader, Targets, WholeGraph
from gatcore.training.model import GraphModel, TrainedModel
from gatcore.training.settings import Training


class TrainingData(NamedTuple):
    batches: Callable[[int], Iterator[Batch]]
    """Endless batches, from the epoch after so many on."""
    steps_per_epoch: int
    whole: WholeGraph
    is_full_batch: bool = False


def training_data(model: TrainedModel, network: Network, trial: Trial, training: Training) -> TrainingData:
    source, sample, is_sampled = trial.point.data, trial.sample, training.neighbours is not None
    has_loops = isinstance(model, GraphModel) and model.self_loops and not model.separate_self
    loader = Loader(trial.runtime.device, self_loops=has_loops)
    graph = loader.graph(sample.stored_graph, for_gradients=not is_sampled)
    if network.edge_dim is not None:
        graph = _with_edge_features(graph, network, torch.tensor(sample.edge_features, device=loader.device))
    trained, validation = (loader.targets(sample.labels, part) for part in sample.split[:2])
    if is_sampled:
        whole = WholeGraph(
            lambda rows: loader.features(sample.feature_rows(rows)), graph, trained, validation
        )
        fan_outs = training.fan_outs(model.depth) if model.reads_graph else [0] * model.depth
        sampler = _Sampler(trial, loader, whole, network, fan_outs, training.targets_per_step)
        return TrainingData(sampler.batches, sampler.steps, whole)

    x, steps, size = loader.features(sample.features), source.steps_per_epoch, training.batch_size
    whole = WholeGraph(x, graph, trained, validation)
    if steps is None or size is None:
        return TrainingData(lambda done: repeat(Batch(x, graph, trained)), 1, whole, is_full_batch=True)
    # A source's batches come from a generator, which can only be run up to an epoch.
    samples = source.batches(trial.point.seed, trial.index, size)
    return TrainingData(lambda done: loader.batches(islice(samples, done * steps, None)), steps, whole)


def _with_edge_features(graph: Neighbourhoods, network: Network, features: Tensor) -> Neighbourhoods:
    """They are scaled, and the loops get theirs, once for all the layers and steps."""
    is_stored = graph.by_target.off_diagonal()
    origins = torch.where(is_stored, is_stored.cumsum(0) - 1, ~len(features))
    layer = cast(GraphLayer | OwnLayer, network.layers[0])
    attached = layer.attach(
        replace(graph, origins=origins, columns=len(features)), network.scale_edges(features)
    )
    return replace(attached, origins=None)


class _Sampler:
    """An epoch's batches depend on the seed, the trial and the epoch alone, so every model gets the same."""

    def __init__(
        self,
        trial: Trial,
        loader: Loader,
        whole: WholeGraph,
        network: Network,
        fan_outs: Sequence[int],
        size: int,
    ) -> None:
        self._trial, self._loader, self._network, self._fan_outs = trial, loader, network, fan_outs
        self._trained, self._whole = np.flatnonzero(trial.sample.split.train), whole.graph
        # The steps share the nodes evenly. Batch norm could not take one that was left with a single node.
        self.steps = max(min(math.ceil(len(self._trained) / size), len(self._trained) // min(size, 2)), 1)

    def batches(self, done: int) -> Iterator[Batch]:
        sample, device = self._trial.sample, self._loader.device
        for epoch in count(done + 1):
            order, neighbours = (
                self._trial.generator(f"{it} of epoch {epoch}") for it in ("order", "neighbours")
            )
            for targets in np.array_split(order.permutation(self._trained), self.steps):
                drawn = sample_subgraph(
                    sample.stored_graph, targets, self._fan_outs, self._loader.self_loops, neighbours
                )
                labels = torch.tensor(sample.labels[targets], dtype=torch.int64, device=device)
                yield Batch(
                    self._loader.features(sample.feature_rows(drawn.nodes)),
                    [self._hop(drawn, left) for left in reversed(range(self._network.depth))],
                    Targets(torch.arange(len(targets), device=device), labels),
                )

    def _hop(self, drawn: Subgraph, layers_left: int) -> Hop:
        """A layer need only compute the nodes within as many hops of the targets as layers follow it."""
        graph = self._loader.subgraph(
            drawn, layers_left, self._whole, is_square=not self._network.takes_bipartite
        )
        return Hop(graph, drawn.reached[layers_left])
