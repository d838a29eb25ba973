"""The training loop. It is never shown the test nodes' labels."""

import math
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from gatcore.nn import Network
from gatcore.results.metrics.roc_auc import roc_auc
from gatcore.runtime import Progress
from gatcore.training.adam import Adam
from gatcore.training.batches import Batch, Targets
from gatcore.training.checkpoint import Checkpointer, TrainingState
from gatcore.training.data import TrainingData
from gatcore.training.history import EpochScore, History
from gatcore.training.passes import AutogradPasses, Passes
from gatcore.training.residual_passes import ResidualPasses, suits
from gatcore.training.settings import Training
from gatcore.training.torch_state import return_freed_memory


class Trainer:
    """Takes the steps and the scores of one network's training."""

    def __init__(self, network: Network, data: TrainingData, training: Training) -> None:
        self._whole, self._with_roc_auc, self._class_weights = data.whole, training.monitor == "roc_auc", None
        if training.class_weights == "balanced":
            self._class_weights = _balancing_weights(data.whole.training, network.arguments["classes"])
        passes = ResidualPasses if data.is_full_batch and suits(network) else AutogradPasses
        self._passes: Passes = passes(network, data.whole, self._class_weights)
        # Even a resumed run begins with this, which gives a lazy layer its weights and fills any cache.
        self.first_score = self.evaluate(0)
        self.optimiser = Adam(network, training.lr, training.weight_decay, training.optimizer == "adamw")

    def take_step(self, batch: Batch) -> None:
        self._passes.differentiate(batch)
        self.optimiser.step()

    def evaluate(self, epoch: int) -> EpochScore:
        if callable(self._whole.features):
            # What the sampled steps have freed would otherwise lie idle beside the whole graph's arrays.
            return_freed_memory()
        logits, whole = self._passes.logits(), self._whole
        return EpochScore(
            epoch,
            *_score(logits, whole.training, self._class_weights),
            *_score(logits, whole.validation, self._class_weights),
            _roc_auc(logits, whole.validation) if self._with_roc_auc else None,
        )


def fit(
    network: Network, data: TrainingData, training: Training, progress: Progress, checkpointer: Checkpointer
) -> History:
    """Leaves the network in evaluation mode, with its best weights: the last, if nothing validates."""
    trainer, history = Trainer(network, data, training), History(training)
    history.add(trainer.first_score)
    state = TrainingState(network, trainer.optimiser, _copy_weights(network), history)
    checkpointer.begin(state)
    batches, steps = data.batches(history.scores[-1].epoch), data.steps_per_epoch
    progress(history.scores[-1].epoch / (training.epochs + 1))
    while not history.is_complete():
        epoch = len(history.scores)
        for step in range(steps):
            if step:
                progress((epoch - 1 + step / steps) / (training.epochs + 1))
            trainer.take_step(next(batches))
        history.add(trainer.evaluate(epoch))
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


def _balancing_weights(trained_on: Targets, classes: int) -> Tensor:
    """A class without a training node cannot be learnt, and gets no weight."""
    sizes = torch.bincount(trained_on.labels, minlength=classes)
    return torch.where(sizes > 0, 1 / sizes, 0)


def _score(logits: Tensor, targets: Targets, class_weights: Tensor | None) -> tuple[float, float]:
    chosen = logits.index_select(0, targets.nodes)
    right = int((chosen.argmax(1) == targets.labels).count_nonzero())
    accuracy = right / chosen.shape[0] if chosen.shape[0] else math.nan
    return cross_entropy(chosen, targets.labels, class_weights).item(), accuracy


def _roc_auc(logits: Tensor, targets: Targets) -> float:
    chosen = logits.index_select(0, targets.nodes).cpu().numpy()
    area = roc_auc(chosen[:, 1] - chosen[:, 0], targets.labels.cpu().numpy() == 1)
    return math.nan if area is None else area
