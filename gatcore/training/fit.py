"""The training loop. It is never shown the test nodes' labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gatcore.nn import Network
from gatcore.runtime import Progress
from gatcore.training.adam import Adam
from gatcore.training.batches import Batch, Targets
from gatcore.training.options import Training

CURVE_POINTS = 200
EXPLOSION = 1e4
"""A loss that grows so many times over has diverged, though it may take float32 long to overflow."""


class Lessons(NamedTuple):
    batches: Iterator[Batch]
    steps_per_epoch: int
    evaluated: Batch
    """With its training nodes as targets."""
    validation: Targets


class Standing(NamedTuple):
    """A network without dropout, after so many epochs. A part with no node has NaN."""

    epoch: int
    train_loss: float
    train_accuracy: float
    val_loss: float
    val_accuracy: float


@dataclass
class History:
    standings: list[Standing] = field(default_factory=list)
    best_epoch: int = 0
    diverged: bool = False

    def curves(self) -> dict[str, list[float | None]]:
        evenly = np.linspace(0, len(self.standings) - 1, CURVE_POINTS - 1).round().astype(int)
        shown = [self.standings[epoch] for epoch in np.union1d(evenly, [self.best_epoch])]
        return {
            name: [round(value, 5) if math.isfinite(value) else None for value in series]
            for name, series in zip(Standing._fields, zip(*shown, strict=True), strict=True)
        }


def fit(network: Network, lessons: Lessons, training: Training, progress: Progress) -> History:
    """Leaves the network in evaluation mode, with its best weights: the last, if nothing validates."""
    optimiser = Adam(network, training.lr, training.weight_decay)
    history, best_weights = History(), {}
    for epoch in range(training.epochs + 1):
        if epoch:
            for batch in islice(lessons.batches, lessons.steps_per_epoch):
                take_step(network, optimiser, batch)
        standing = evaluate(network, lessons, epoch)
        history.standings.append(standing)
        progress(epoch / (training.epochs + 1))
        # Written so that NaN, which fails every comparison, counts as divergence.
        if not standing.train_loss < EXPLOSION * max(history.standings[0].train_loss, 1):
            history.diverged = True
            return history
        if not epoch or not _is_no_better(standing, history.standings[history.best_epoch], training):
            history.best_epoch = epoch
            best_weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        if epoch - history.best_epoch >= training.patience or standing.val_loss < training.stop_loss:
            break
    network.load_state_dict(best_weights)
    return history


def take_step(network: Network, optimiser: Adam, batch: Batch) -> None:
    network.train()
    nodes, labels = batch.targets
    cross_entropy(network(batch.x, batch.graph).index_select(0, nodes), labels).backward()
    optimiser.step()


@torch.no_grad()
def evaluate(network: Network, lessons: Lessons, epoch: int) -> Standing:
    x, graph, trained_on = lessons.evaluated
    logits = network.eval()(x, graph)
    return Standing(epoch, *_score(logits, trained_on), *_score(logits, lessons.validation))


def _score(logits: Tensor, targets: Targets) -> tuple[float, float]:
    chosen = logits.index_select(0, targets.nodes)
    accuracy = (chosen.argmax(1) == targets.labels).double().mean()
    return cross_entropy(chosen, targets.labels).item(), accuracy.item()


def _is_no_better(standing: Standing, best: Standing, training: Training) -> bool:
    """False without validation nodes, so that the latest epoch is then always the best."""
    if training.monitor == "accuracy" and abs(standing.val_accuracy - best.val_accuracy) > 0:
        return standing.val_accuracy < best.val_accuracy
    return standing.val_loss >= best.val_loss
