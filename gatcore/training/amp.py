"""AMP-BP (Duranthon and Zdeborová 2023): belief propagation on the graph, joined to approximate message
passing on the features. It is told the model's parameters, and is asymptotically the best inference.
"""

import math

import numpy as np
import torch

from gatcore.arrays import Floats
from gatcore.runtime import Progress
from gatcore.training.batches import edge_index
from gatcore.training.sources import Contextual
from gatcore.training.tasks import Task

_START_SPREAD = 1e-2
_TOLERANCE = 1e-5
# Log-odds that stand for certainty, and still leave room in float64 to subtract one message.
_CERTAIN = 1e6
_LEAST_AFFINITY = 1e-9


def amp_bp(
    task: Task, data: Contextual, iterations: int, generator: np.random.Generator, progress: Progress
) -> Floats:
    """Each node's log-odds of class 1."""
    x, (sources, targets) = torch.tensor(task.features), edge_index(task.graph)
    # Edges are sorted by target and the graph is symmetric, so sorting by source lists their reverses.
    reverse = sources.argsort(stable=True)
    n, m, f = data.n, data.feature_signal, data.features
    within, across = (max(affinity, _LEAST_AFFINITY) for affinity in data.affinities)
    gap, coupling = within - across, math.sqrt(m * f / n)
    prior = torch.from_numpy(_CERTAIN * task.split.train * (2 * task.labels - 1))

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
