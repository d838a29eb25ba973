"""The dictionary-lookup graphs of Brody, Alon and Yahav (2022).

A graph has 2k nodes: the queries, then the keys, each in the order of their attributes. It is fixed by
a permutation, which gives each attribute's value.
"""

import hashlib
import math
from typing import NamedTuple

import numpy as np

from gatcore import seeds
from gatcore.arrays import Floats, Integers
from gatcore.graphs import CsrGraph

DRAWN_PERMUTATIONS = 1000
EVALUATED_GRAPHS = DRAWN_PERMUTATIONS // 10
"""In each of the three parts, at most."""
STEPS_PER_EPOCH = 20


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


def lookup_graph(k: int, graphs: int) -> CsrGraph:
    """So many graphs side by side. Every key points to every query of its own graph."""
    sizes = np.tile(np.repeat([k, 0], k), graphs)
    keys = 2 * k * np.arange(graphs)[:, None] + np.tile(np.arange(k, 2 * k), k)
    return CsrGraph(np.concatenate([[0], sizes.cumsum()]), keys.ravel().astype(np.int32))


def lookup_features(permutations: Integers) -> Floats:
    """Two ones in each row, for the attribute and the value. The last column is a query's empty value."""
    graphs, k = permutations.shape
    values = np.hstack([np.full_like(permutations, k), permutations]).ravel()
    one_hot = np.eye(2 * k + 1, dtype=np.float32)
    features: Floats = one_hot[attributes(k, graphs)] + one_hot[k + values]
    return features


def lookup_labels(permutations: Integers) -> Integers:
    """Each query's value, and -1 for the keys."""
    return np.hstack([permutations, np.full_like(permutations, -1)]).ravel()


def attributes(k: int, graphs: int) -> Integers:
    return np.tile(np.arange(k), 2 * graphs)
