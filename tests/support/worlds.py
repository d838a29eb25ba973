"""A world whose law is known, as a dataset."""

import numpy as np

from gatcore.datasets.dataset import Dataset
from tests.support.training import sample_of

BLOCKS = np.array([[4, 1, 0.5], [1, 2, 3], [0.5, 3, 6]]) / 1000
KNOWN = {"n": 10_000, "blocks": BLOCKS.tolist(), "proportions": [5, 3, 2], "kappa": 1.2, "d": 16}


def dataset_of(data):
    drawn = sample_of(data)
    nodes = len(drawn.labels)
    return Dataset(
        node_ids=np.arange(nodes).astype(str),
        graph=drawn.stored_graph,
        directed=False,
        features=drawn.features,
        labels=drawn.labels,
        class_names=[str(it) for it in drawn.class_names],
        splits=np.zeros((0, nodes), np.int8),
    )
