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
from gatcore.results.metrics.roc_auc import roc_auc
from gatcore.runtime import Progress
from gatcore.training.adam import Adam
from gatcore.training.batches import Batch, Targets
from gatcore.training.settings import Training

CURVE_POINTS = 200
LAST_SHARE = 0.05
"""The share of the epochs that counts as the end: dropout makes the very last one a matter of luck."""
EXPLOSION = 1e4
"""A loss that grows so many times over has diverged, though it may take float32 long to overflow."""


class TrainingData(NamedTuple):
    batches: Iterator[Batch]
    steps_per_epoch: int
    evaluated: Batch
    """With its training nodes as targets."""
    validation: Targets


class EpochScore(NamedTuple):
    """A network without dropout, after so many epochs. A part with no node has NaN."""

    epoch: int
    train_loss: float
    train_accuracy: float
    val_loss: float
    val_accuracy: float
    val_roc_auc: float | None = None
    """Measured only when it is monitored."""


@dataclass
class History:
    scores: list[EpochScore] = field(default_factory=list)
    best_epoch: int = 0
    diverged: bool = False

    def was_still_improving(self, epochs: int) -> bool:
        """Whether the limit on epochs ended a run whose best validation score came at the very end."""
        last = self.scores[-1]
        # Without validation nodes the accuracy is NaN, and nothing is known.
        return last.epoch == epochs and self.best_epoch > epochs * (1 - LAST_SHARE) and last.val_accuracy < 1

    def curves(self) -> dict[str, list[float | None]]:
        evenly = np.linspace(0, len(self.scores) - 1, CURVE_POINTS - 1).round().astype(int)
        shown = [self.scores[epoch] for epoch in np.union1d(evenly, [self.best_epoch])]
        return {
            name: [round(value, 5) if math.isfinite(value) else None for value in series]
            for name, series in zip(EpochScore._fields, zip(*shown, strict=True), strict=True)
            if series[0] is not None
        }


def fit(network: Network, data: TrainingData, training: Training, progress: Progress) -> History:
    """Leaves the network in evaluation mode, with its best weights: the last, if nothing validates."""
    decoupled, balanced = training.optimizer == "adamw", training.class_weights == "balanced"
    weights = _balancing_weights(data.evaluated.targets, network.arguments["classes"]) if balanced else None
    history, best_weights = History(), {}
    optimiser = None
    for epoch in range(training.epochs + 1):
        if epoch:
            # Made after the first evaluation, which gives a lazy layer its weights.
            optimiser = optimiser or Adam(network, training.lr, training.weight_decay, decoupled)
            for batch in islice(data.batches, data.steps_per_epoch):
                take_step(network, optimiser, batch, weights)
        score = evaluate(network, data, epoch, weights, training.monitor == "roc_auc")
        history.scores.append(score)
        progress(epoch / (training.epochs + 1))
        # Written so that NaN, which fails every comparison, counts as divergence.
        if not score.train_loss < EXPLOSION * max(history.scores[0].train_loss, 1):
            history.diverged = True
            return history
        if not epoch or not _is_no_better(score, history.scores[history.best_epoch], training):
            history.best_epoch = epoch
            best_weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        if epoch - history.best_epoch >= training.patience or score.val_loss < training.stop_loss:
            break
    network.load_state_dict(best_weights)
    return history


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


def _is_no_better(score: EpochScore, best: EpochScore, training: Training) -> bool:
    """The loss breaks ties. Without validation nodes this is false, so the latest epoch is the best."""
    now, before = (getattr(it, f"val_{training.monitor}") for it in (score, best))
    if training.monitor != "loss" and abs(now - before) > 0:
        return bool(now < before)
    return score.val_loss >= best.val_loss
