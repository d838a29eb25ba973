"""The training loop. It is never shown the test nodes' labels."""

import math
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gatcore.nn import Network
from gatcore.results.metrics.roc_auc import roc_auc
from gatcore.runtime import Progress
from gatcore.training.adam import Adam
from gatcore.training.batches import Batch, Targets
from gatcore.training.checkpoint import Checkpointer, TrainingState
from gatcore.training.history import EpochScore, History
from gatcore.training.settings import Training


class TrainingData(NamedTuple):
    batches: Iterator[Batch]
    steps_per_epoch: int
    evaluated: Batch
    """With its training nodes as targets."""
    validation: Targets


def fit(
    network: Network, data: TrainingData, training: Training, progress: Progress, checkpointer: Checkpointer
) -> History:
    """Leaves the network in evaluation mode, with its best weights: the last, if nothing validates."""
    decoupled, balanced = training.optimizer == "adamw", training.class_weights == "balanced"
    weights = _balancing_weights(data.evaluated.targets, network.arguments["classes"]) if balanced else None
    history, with_roc_auc = History(training), training.monitor == "roc_auc"
    # Even a resumed run begins with this, which gives a lazy layer its weights and fills any cache.
    history.add(evaluate(network, data, 0, weights, with_roc_auc))
    optimiser = Adam(network, training.lr, training.weight_decay, decoupled)
    state = TrainingState(network, optimiser, _copy_weights(network), history)
    checkpointer.begin(state, data.batches, data.steps_per_epoch)
    progress(history.scores[-1].epoch / (training.epochs + 1))
    while not history.is_complete():
        epoch = len(history.scores)
        for batch in islice(data.batches, data.steps_per_epoch):
            take_step(network, optimiser, batch, weights)
        history.add(evaluate(network, data, epoch, weights, with_roc_auc))
        progress(epoch / (training.epochs + 1))
        if history.best_epoch == epoch:
            state.best_weights = _copy_weights(network)
        checkpointer.save_if_due(state)
    if not history.diverged:
        network.load_state_dict(state.best_weights)
    return history


def _copy_weights(network: Network) -> dict[str, Any]:
    """The extra state of a user's layer can be any object."""
    parts = network.state_dict().items()
    return {name: part.clone() if isinstance(part, Tensor) else deepcopy(part) for name, part in parts}


def take_step(network: Network, optimiser: Adam, batch: Batch, class_weights: Tensor | None = None) -> None:
    network.train()
    nodes, labels = batch.targets
    cross_entropy(network(batch.x, batch.graph).index_select(0, nodes), labels, class_weights).backward()
    optimiser.step()


@torch.no_grad()
def evaluate(
    network: Network,
    data: TrainingData,
    epoch: int,
    class_weights: Tensor | None = None,
    with_roc_auc: bool = False,
) -> EpochScore:
    x, graph, trained_on = data.evaluated
    logits = network.eval()(x, graph)
    return EpochScore(
        epoch,
        *_score(logits, trained_on, class_weights),
        *_score(logits, data.validation, class_weights),
        _roc_auc(logits, data.validation) if with_roc_auc else None,
    )


def _balancing_weights(trained_on: Targets, classes: int) -> Tensor:
    """A class without a training node cannot be learnt, and gets no weight."""
    sizes = torch.bincount(trained_on.labels, minlength=classes)
    return torch.where(sizes > 0, 1 / sizes, 0)


def _score(logits: Tensor, targets: Targets, class_weights: Tensor | None) -> tuple[float, float]:
    chosen = logits.index_select(0, targets.nodes)
    accuracy = (chosen.argmax(1) == targets.labels).double().mean()
    return cross_entropy(chosen, targets.labels, class_weights).item(), accuracy.item()


def _roc_auc(logits: Tensor, targets: Targets) -> float:
    chosen = logits.index_select(0, targets.nodes).cpu().numpy()
    area = roc_auc(chosen[:, 1] - chosen[:, 0], targets.labels.cpu().numpy() == 1)
    return math.nan if area is None else area
