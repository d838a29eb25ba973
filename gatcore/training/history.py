"""The scores of a run's epochs, and what follows from them: the best epoch, and when to stop."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gatcore.training.settings import Training

CURVE_POINTS = 200
LAST_SHARE = 0.05
"""The share of the epochs that counts as the end: dropout makes the very last one a matter of luck."""
EXPLOSION = 1e4
"""A loss that grows so many times over has diverged, though it may take float32 long to overflow."""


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
    training: Training
    scores: list[EpochScore] = field(default_factory=list)
    best_epoch: int = 0
    diverged: bool = False

    def add(self, score: EpochScore) -> None:
        self.scores.append(score)
        # Written so that NaN, which fails every comparison, counts as divergence.
        if not score.train_loss < EXPLOSION * max(self.scores[0].train_loss, 1):
            self.diverged = True
        elif not _is_no_better(score, self.scores[self.best_epoch], self.training):
            self.best_epoch = score.epoch

    def is_complete(self) -> bool:
        last, training = self.scores[-1], self.training
        is_stale = last.epoch - self.best_epoch >= training.patience
        return (
            self.diverged or is_stale or last.epoch == training.epochs or last.val_loss < training.stop_loss
        )

    def was_still_improving(self) -> bool:
        """Whether the limit on epochs ended a run whose best validation score came at the very end."""
        last, epochs = self.scores[-1], self.training.epochs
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


def _is_no_better(score: EpochScore, best: EpochScore, training: Training) -> bool:
    """The loss breaks ties. Without validation nodes this is false, so the latest epoch is the best."""
    now, before = (getattr(it, f"val_{training.monitor}") for it in (score, best))
    if training.monitor != "loss" and abs(now - before) > 0:
        return bool(now < before)
    return score.val_loss >= best.val_loss
