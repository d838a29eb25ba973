"""AMP-BP (Duranthon and Zdeborová 2023): belief propagation on the graph, joined to approximate message
passing on the features. It is told the model's parameters, and is asymptotically the best inference.
"""

import math

import numpy as np
import torch

from gatcore.arrays import Floats
from gatcore.model import Trial
from gatcore.runtime import Progress
from gatcore.sources.contextual import Contextual
from gatcore.sources.sample import Sample
from gatcore.training.batches import edge_index
from gatcore.training.torch_state import seeded_torch

_START_SPREAD = 1e-2
_TOLERANCE = 1e-5
# Log-odds that stand for certainty, and still leave room in float64 to subtract one message.
_CERTAIN = 1e6
_LEAST_AFFINITY = 1e-9


def infer(trial: Trial, iterations: int, progress: Progress) -> Floats:
    """Each node's log-odds of class 1. Without training labels, the classes take the better naming."""
    data, sample = trial.point.data, trial.sample
    assert isinstance(data, Contextual)
    with seeded_torch(trial):
        log_odds = _pass_messages(sample, data, iterations, trial.generator("weights"), progress)
    correct = ((log_odds > 0) == sample.labels)[sample.split.test]
    return -log_odds if not data.train_fraction and 2 * correct.sum() < len(correct) else log_odds


def _pass_messages(
    sample: Sample, data: Contextual, iterations: int, generator: np.random.Generator, progress: Progress
) -> Floats:
    x, (sources, targets) = torch.tensor(sample.features), edge_index(sample.stored_graph)
    # Edges are sorted by target and the graph is symmetric, so sorting by source lists their reverses.
    reverse = sources.argsort(stable=True)
    n, m, f = data.n, data.feature_signal, data.features
    within, across = (max(affinity, _LEAST_AFFINITY) for affinity in data.affinities)
    gap, coupling = within - across, math.sqrt(m * f / n)
    prior = torch.from_numpy(_CERTAIN * sample.split.train * (2 * sample.labels - 1))

    field = prior + torch.from_numpy(generator.normal(0, _START_SPREAD, n))
    means, beliefs = torch.tanh(field / 2), torch.sigmoid(field)[sources]
    centroid = torch.zeros(f, dtype=torch.float64)
    for iteration in range(iterations):
        confidence = float(means @ means)
        variance = 1 / (1 + m * confidence / n)
        centroid = variance * (coupling * (means.float() @ x) - m / n * (n - confidence) * centroid)
        from_features = coupling * (x @ centroid.float()) - m * f / n * variance * means
        messages = torch.log((across + gap * beliefs) / (within - gap * beliefs))
        field = (prior + 2 * from_features - gap * means.mean()).index_add(0, targets, messages)
        beliefs = torch.sigmoid(field[sources] - messages[reverse])
        previous, means = means, torch.tanh(field / 2)
        progress(iteration / iterations)
        if (means - previous).norm() <= _TOLERANCE * means.norm():
            break
    return field.numpy()
