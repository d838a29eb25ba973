"""One trial's data: a graph, features, labels and a split. Every model of the trial gets the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, linalg, sparse

from gatcore import seeds
from gatcore.ansatz.draws import draw_labels, draw_noise
from gatcore.arrays import Floats, Integers
from gatcore.datasets.dataset import Dataset
from gatcore.datasets.splits import TEST, TRAIN, UNUSED, VAL, Split, stratified_split
from gatcore.graphs import CsrGraph
from gatcore.records import ClassName
from gatcore.runtime import Runtime
from gatcore.sampling import draw_graph, to_csr
from gatcore.specs.section import DataSpec
from gatcore.training import dictionary
from gatcore.training.noise import add_random_edges
from gatcore.training.sources import (
    Contextual,
    DictionaryLookup,
    DrawnSplit,
    Scaling,
    TrainedCsbm,
    TrainedDataset,
    resolve_scaling,
)


@dataclass(frozen=True, eq=False)
class Task:
    graph: CsrGraph
    features: Any
    """A numpy array or a `scipy.sparse.csr_array`."""
    labels: Integers
    """An index into `class_names`, or -1."""
    class_names: Sequence[ClassName]
    split: Split
    node_ids: NDArray[Any] | None = None
    permutations: Integers | None = None
    """For dictionary lookup, those that batches are drawn from. The graph above is only evaluated."""


def draw_task(data: DataSpec, seed: int, trial: int, runtime: Runtime) -> Task:
    match data:
        case TrainedCsbm():
            return _csbm(data, seed, trial)
        case Contextual():
            return _contextual(data, seed, trial)
        case DictionaryLookup():
            return _lookup(data.k, seed, trial)
    assert isinstance(data, TrainedDataset)
    dataset = runtime.load_dataset(data.name)
    split = dataset.split(seed, trial)
    noise = seeds.generator(seed, trial, "edge noise")
    graph = add_random_edges(dataset.graph, data.edge_noise, dataset.directed, noise)
    features = scaled_features(dataset, data.scaling)
    return Task(graph, features, dataset.labels, dataset.class_names, split, dataset.node_ids)


def scaled_features(dataset: Dataset, scaling: Scaling = "auto") -> Any:
    """The input that trained models get. A dataset without features gets one indicator for each node."""
    x = dataset.features if dataset.features.shape[1] else sparse.eye_array(len(dataset.labels), format="csr")
    scaling = resolve_scaling(scaling, dataset.facts)
    if scaling == "rows":
        sums = abs(x).sum(axis=1, dtype=np.float64)
        x = sparse.diags_array(1 / np.where(sums, sums, 1)) @ x
    elif scaling == "columns":
        x = x.toarray() if sparse.issparse(x) else x
        spread = x.std(axis=0, dtype=np.float64)
        x = (x - x.mean(axis=0, dtype=np.float64)) / np.where(spread, spread, 1)
    return x.astype(np.float32, copy=False)


def _csbm(data: TrainedCsbm, seed: int, trial: int) -> Task:
    labels = _csbm_labels(data, seed, trial)
    graph = to_csr(draw_graph(labels, data.p, data.q, seeds.key(seed, trial, "edges")))
    graph = add_random_edges(graph, data.edge_noise, False, seeds.generator(seed, trial, "edge noise"))
    split = _split(data, labels, seed, trial)
    return Task(graph, _csbm_features(data, labels, seed, trial), labels, range(data.classes), split)


def _csbm_labels(data: TrainedCsbm, seed: int, trial: int) -> Integers:
    if data.shares == [0.5, 0.5]:
        return draw_labels(data, seed, trial)
    if data.labels == "balanced":
        places = (np.arange(data.n) + 0.5) / data.n
    else:
        places = seeds.generator(seed, trial, "labels").random(data.n)
    return np.searchsorted(np.cumsum(data.shares)[:-1], places, side="right").astype(np.int32)


def _csbm_features(data: TrainedCsbm, labels: Integers, seed: int, trial: int) -> Floats:
    """Drawn in the cosine basis, whose first vector is parallel to the all-ones vector.

    So with two classes, the projection on μ is the very z that the fixed-weight models get.
    """
    coordinates = seeds.generator(seed, trial, "other features").standard_normal((data.n, data.d))
    coordinates[:, 0] = draw_noise(data.n, seed, trial)
    coordinates *= data.sigma
    corners = -linalg.helmert(data.classes).T * np.sqrt(data.classes / (data.classes - 1))
    coordinates[:, : data.classes - 1] += data.mean_norm * corners[labels]
    features: Floats = fft.idct(coordinates, norm="ortho", overwrite_x=True).astype(np.float32)
    return features


def _contextual(data: Contextual, seed: int, trial: int) -> Task:
    labels = seeds.generator(seed, trial, "labels").integers(2, size=data.n, dtype=np.int32)
    within, across = data.affinities
    graph = to_csr(draw_graph(labels, within / data.n, across / data.n, seeds.key(seed, trial, "edges")))
    generator = seeds.generator(seed, trial, "features")
    centroid = generator.standard_normal(data.features)
    features = generator.standard_normal((data.n, data.features), dtype=np.float32)
    features += np.outer(np.sqrt(data.feature_signal / data.n) * (2 * labels - 1), centroid)
    features /= np.sqrt(data.features)
    return Task(graph, features, labels, range(2), _split(data, labels, seed, trial))


def _split(data: DrawnSplit, labels: Integers, seed: int, trial: int) -> Split:
    generator = seeds.generator(seed, trial, "split")
    split = stratified_split(labels, generator, data.train_fraction, data.val_fraction)
    if data.train_fraction:
        return split
    return Split(np.zeros_like(split.train), split.val, split.test | split.train)


def _lookup(k: int, seed: int, trial: int) -> Task:
    permutations = dictionary.draw_permutations(k, seed, trial)
    parts = [part[: dictionary.EVALUATED_GRAPHS] for part in permutations]
    evaluated = np.vstack(parts)
    labels = dictionary.lookup_labels(evaluated)
    part_of_node = np.repeat([TRAIN, VAL, TEST], [2 * part.size for part in parts])
    split = Split.of(np.where(labels < 0, UNUSED, part_of_node))
    graph, features = dictionary.lookup_graph(k, len(evaluated)), dictionary.lookup_features(evaluated)
    return Task(graph, features, labels, range(k), split, permutations=permutations.train)
