"""The model that every other must beat."""

import numpy as np

from gatcore.model import Answer, Model, Trial
from gatcore.runtime import Progress


class Majority(Model):
    """Always predicts the commonest class among the training nodes."""

    varies_with_seed = False

    def answer_trial(self, trial: Trial, progress: Progress) -> Answer:
        sample = trial.sample
        sizes = np.bincount(sample.labels[sample.split.train], minlength=len(sample.class_names))
        # The logits of the classes' shares, with one more node in each so that none is infinite.
        return Answer(np.broadcast_to(np.log(sizes + 1), (len(sample.labels), len(sizes))))
