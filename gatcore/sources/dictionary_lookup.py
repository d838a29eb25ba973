"""The dictionary-lookup graphs of Brody, Alon and Yahav (2022).

A graph has 2k nodes: the queries, then the keys, each in the order of their attributes. It is fixed by
a permutation, which gives each attribute's value.
"""

import hashlib
import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from gatcore import seeds
from gatcore.arrays import Floats, Integers, Mask
from gatcore.datasets.dataset import DatasetFacts
from gatcore.datasets.splits import TEST, TRAIN, UNUSED, VAL, Split
from gatcore.graphs import CsrGraph
from gatcore.sources.csbm import ONE_PLAIN_LAYER
from gatcore.sources.sample import Sample
from gatcore.sources.source import LoadDataset, Size, Source
from gatcore.specs.section import Count, Whole

DRAWN_PERMUTATIONS = 1000
EVALUATED_GRAPHS = DRAWN_PERMUTATIONS // 10
"""In each of the three parts, at most."""


class DictionaryLookup(Source):
    """Each of k queries must find the key with its attribute, and output that key's value."""

    k: Annotated[Whole, Field(ge=3, le=100, description="Keys, queries, attributes and values")]
    embedding: Annotated[Count, Field(description="Width of the input embeddings")] = 128

    kinds = ("train",)
    option_defaults = {
        **ONE_PLAIN_LAYER,
        **{"width": 128, "self_loops": False, "bias": False, "share_weights": True},
        **{"epochs": 20, "lr": 0.003, "weight_decay": 0.0, "stop_loss": 0.001, "batch_size": 32},
    }
    captioned = ("k",)
    attention_caveat = "A node's class is its attribute, so intra-class edges join a query to its own key."
    steps_per_epoch = 20

    @property
    def usual_trained_models(self) -> list[str]:
        return ["gat", "gatv2"]

    @property
    def input_embedding(self) -> int:
        return self.embedding

    def size(self, facts: DatasetFacts | None) -> Size:
        graphs = 3 * EVALUATED_GRAPHS
        nodes = 2 * self.k * graphs
        return Size(nodes, nodes * self.k / 2, self.embedding, nodes * self.embedding, self.k, graphs=graphs)

    def draw(self, seed: int, trial: int, load_dataset: LoadDataset) -> Sample:
        """The graphs that a network is evaluated on."""
        parts = [part[:EVALUATED_GRAPHS] for part in draw_permutations(self.k, seed, trial)]
        part_of_node = np.repeat([TRAIN, VAL, TEST], [2 * part.size for part in parts])
        permutations = np.vstack(parts)
        return _sample(_graph(self.k, len(permutations)), permutations, part_of_node)

    def batches(self, seed: int, trial: int, size: int) -> Iterator[Sample]:
        permutations, graph = draw_permutations(self.k, seed, trial).train, _graph(self.k, size)
        generator = seeds.generator(seed, trial, "batches")
        while True:
            yield _sample(graph, generator.choice(permutations, size), TRAIN)

    def attention_groups(self, sample: Sample) -> Integers:
        """Grouped by attribute, a query's one intra-class edge leads to the key that it should find."""
        return np.arange(len(sample.labels)) % self.k

    def attention_matrix(self, gamma: Floats, proper: Mask) -> Floats:
        """The last test graph, by query and key."""
        return gamma[proper][-(self.k**2) :].reshape(self.k, self.k)


class Permutations(NamedTuple):
    """Disjoint sets of permutations, one in each row."""

    train: Integers
    val: Integers
    test: Integers


def draw_permutations(k: int, seed: int, trial: int) -> Permutations:
    """The tenth with the lowest hashes is for validation, and the next tenth for testing."""
    identities = np.tile(np.arange(k), (DRAWN_PERMUTATIONS, 1))
    distinct = np.unique(seeds.generator(seed, trial, "labels").permuted(identities, axis=1), axis=0)
    key = seeds.key(seed, trial, "split").to_bytes(8, "little")
    ranked = np.array(
        sorted(distinct.tolist(), key=lambda row: hashlib.blake2b(bytes(row), key=key).digest())
    )
    tenth = math.ceil(len(ranked) / 10)
    return Permutations(train=ranked[2 * tenth :], val=ranked[:tenth], test=ranked[tenth : 2 * tenth])


def _graph(k: int, graphs: int) -> CsrGraph:
    """So many graphs side by side. Every key points to every query of its own graph."""
    sizes = np.tile(np.repeat([k, 0], k), graphs)
    keys = 2 * k * np.arange(graphs)[:, None] + np.tile(np.arange(k, 2 * k), k)
    return CsrGraph(np.concatenate([[0], sizes.cumsum()]), keys.ravel().astype(np.int32))


def _sample(graph: CsrGraph, permutations: Integers, part_of_node: Integers | int) -> Sample:
    """A node's features mark its attribute and its value. Only queries have a label: the value to find."""
    k = permutations.shape[1]
    labels = np.hstack([permutations, np.full_like(permutations, -1)]).ravel()
    # The last column is a query's empty value.
    values = np.hstack([np.full_like(permutations, k), permutations]).ravel()
    one_hot = np.eye(2 * k + 1, dtype=np.float32)
    features = one_hot[np.arange(len(labels)) % k] + one_hot[k + values]
    return Sample(graph, features, labels, range(k), Split.of(np.where(labels < 0, UNUSED, part_of_node)))
