"""A real graph: one that was uploaded, or one of the named public ones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Annotated, Any, Literal

import numpy as np
import scipy
from pydantic import Field

from gatcore.arrays import Floats, Integers, empty_floats
from gatcore.datasets.dataset import Dataset, DatasetFacts
from gatcore.datasets.splits import Split
from gatcore.graphs.false_edges import add_random_edges, features_with_false_edges
from gatcore.sources.sample import Projection, Sample
from gatcore.sources.source import (
    TRAINING,
    EdgeNoise,
    LoadDataset,
    Need,
    Obstacle,
    Size,
    Source,
    check_room_for_edges,
    project_between_means,
)
from gatcore.specs.section import FieldError, OnlyFor, Whole
from gatcore.specs.validation import unknown

Scaling = Literal["auto", "rows", "columns", "per_column", "none"]

_LEAST_VOCABULARY = 100
_VALUES_AT_ONCE = 1 << 15


class DatasetSource(Source):
    """A real graph, with its own splits in turn if it has any."""

    name: Annotated[str, Field(min_length=1, max_length=200)]
    one_vs_all: Annotated[
        Whole | str | None,
        Field(description="Makes two classes: this one, which is +1, and the rest. Of two, +1 is the second"),
    ] = None
    shift: Annotated[
        float | None,
        Field(ge=0, le=1e6, description="Moves the groups' means to this multiple of their own distance"),
        OnlyFor("ansatz"),
    ] = None
    scaling: Annotated[
        Scaling,
        Field(description="`auto` gives bags of words unit rows, and standardises other columns"),
        TRAINING,
    ] = "auto"
    splits: Annotated[
        Literal["given", "drawn", "auto"],
        Field(description="`auto` draws them if the data's own leave a part with fewer than two classes"),
        TRAINING,
    ] = "given"
    edge_noise: EdgeNoise = 0

    shares_nodes = True
    rescaling = ("shift",)
    captioned = ("name", "one_vs_all", "shift", "edge_noise")

    @property
    def varies_with_seed(self) -> bool:
        return self.edge_noise > 0

    def size(self, facts: DatasetFacts | None) -> Size:
        assert facts is not None
        features, values = (facts.features, facts.feature_values) if facts.features else (facts.nodes,) * 2
        if resolve_scaling(self.scaling, facts) == "columns":
            values = facts.nodes * features
        sizes = facts.class_sizes
        if (positive := self._positive_class(facts.class_names)) is not None:
            sizes = [sum(sizes) - sizes[positive], sizes[positive]]
        trained = facts.training_nodes if self.splits != "drawn" else None
        return Size(
            facts.nodes,
            facts.directed_edges * (1 + self.edge_noise),
            features,
            values,
            len(sizes),
            class_sizes=sizes,
            train_share=(trained or 0.6 * sum(sizes)) / facts.nodes,
            distinct_samples=None
            if self.varies_with_seed or self.splits != "given"
            else facts.splits or None,
            edge_features=facts.edge_features,
            edge_weights=facts.edge_weights,
        )

    def check(self, facts: DatasetFacts | None) -> None:
        assert facts is not None
        check_room_for_edges(self.size(facts))
        if self.shift is not None and (obstacle := self.obstacle("features", facts)):
            raise FieldError(obstacle.field or "shift", f"shift needs {obstacle.lacking}")

    def obstacle(self, need: Need, facts: DatasetFacts | None) -> Obstacle | None:
        if need not in ("labels", "features"):
            return super().obstacle(need, facts)
        assert facts is not None
        labelled = [index for index, size in enumerate(facts.class_sizes) if size]
        as_given = self.shift is None and self.splits == "given"
        known, nodes = (facts.trained_classes, "training") if as_given else (labelled, "labelled")
        positive = self._positive_class(facts.class_names)
        if need == "features" and not (facts.features and labelled):
            return Obstacle(
                f"{'labels' if facts.features else 'features'}, and dataset {self.name!r} has none"
            )
        if len(known) < 2:
            return Obstacle(f"{nodes} nodes of two or more classes", "name")
        if positive is None and need == "features":
            return Obstacle(f"two classes, not {len(labelled)}, so one_vs_all is required", "one_vs_all")
        if positive is not None and positive not in known:
            return Obstacle(f"{nodes} nodes of this class", "one_vs_all")
        return None

    def notes(self) -> list[str]:
        shifted = "The shift writes true labels into the features: this is a diagnostic, not a benchmark."
        return [] if self.shift is None else [shifted]

    def draw(self, seed: int, trial: int, load_dataset: LoadDataset) -> Sample:
        dataset = load_dataset(self.name)
        labels, names = dataset.labels, dataset.class_names
        if (positive := self._positive_class(names)) is not None:
            labels = np.where(labels < 0, -1, labels == positive).astype(np.int32)
            names = [names[1 - positive] if len(names) == 2 else f"not {names[positive]}", names[positive]]
        if self.splits == "drawn" or (self.splits == "auto" and not _are_usable(dataset.splits, labels)):
            dataset = replace(dataset, splits=dataset.splits[:0])
        graph = partial(add_random_edges, dataset.graph, self.edge_noise, dataset.directed, seed, trial)
        features, split = partial(scaled_features, dataset, self.scaling), partial(dataset.split, seed, trial)
        given = len(dataset.splits)
        standardises = resolve_scaling(self.scaling, dataset.facts) == "columns"
        return Sample(
            graph,
            features,
            labels,
            names,
            split,
            dataset.node_ids,
            trial % given if given else trial,
            given > 0,
            _StandardRows(dataset.features)
            if standardises and isinstance(dataset.features, np.ndarray) and dataset.features.size
            else None,
            partial(features_with_false_edges, dataset.graph, dataset.edge_features, seed, trial)
            if dataset.edge_features is not None
            else None,
        )

    def project(self, sample: Sample, seed: int, trial: int, load_dataset: LoadDataset) -> Projection | None:
        """Fixed-weight models take the features unscaled, as the first paper does."""
        features = load_dataset(self.name).features
        if self.shift is None:
            return project_between_means(features, sample.labels, sample.split.train)
        diagonal = np.full(features.shape[1], features.shape[1] ** -0.5)
        return project_between_means(features, sample.labels, sample.labels >= 0, diagonal)

    def scales(self, projection: Projection) -> tuple[float, float]:
        return projection.half_distance * (1.0 if self.shift is None else self.shift), 1.0

    def _positive_class(self, class_names: Sequence[str]) -> int | None:
        """The index of the class that is +1, or None where no class is singled out."""
        if self.one_vs_all is None:
            return 1 if len(class_names) == 2 else None
        if str(self.one_vs_all) in class_names:
            return class_names.index(str(self.one_vs_all))
        # A number counts among the classes only if it cannot be mistaken for one of their names.
        numbered = any(name.lstrip("-").isdigit() for name in class_names)
        if isinstance(self.one_vs_all, int) and not numbered and 0 <= self.one_vs_all < len(class_names):
            return self.one_vs_all
        raise FieldError("one_vs_all", unknown("class", self.one_vs_all, class_names[:100]))


def _are_usable(splits: Integers, labels: Integers) -> bool:
    """Whether every part of every split has two classes, without which no model can be tuned or judged."""
    return all(len(np.unique(labels[part & (labels >= 0)])) > 1 for it in splits for part in Split.of(it))


def resolve_scaling(scaling: Scaling, facts: DatasetFacts) -> Scaling:
    """Unit rows suit word counts, but would erase the magnitudes in a table of measurements."""
    if scaling not in ("auto", "per_column"):
        return scaling
    is_sparse = facts.feature_values < facts.nodes * facts.features
    if facts.features and not (is_sparse and facts.features >= _LEAST_VOCABULARY):
        return "columns"
    return "rows" if scaling == "auto" else scaling


def scaled_features(dataset: Dataset, scaling: Scaling = "auto") -> Any:
    """The input that trained models get. A dataset without features gets one indicator for each node."""
    x = (
        dataset.features
        if dataset.features.shape[1]
        else scipy.sparse.eye_array(len(dataset.labels), format="csr")
    )
    scaling = resolve_scaling(scaling, dataset.facts)
    if scaling == "rows":
        sums = abs(x).sum(axis=1, dtype=np.float64)
        x = scipy.sparse.diags_array(1 / np.where(sums, sums, 1)) @ x
    elif scaling == "columns":
        x = _standardised(x.toarray() if scipy.sparse.issparse(x) else x)
    elif scaling == "per_column":
        x = _scaled_sparse_columns(x)
    return x.astype(np.float32, copy=False)


def _standardised(x: Any) -> Any:
    spread = x.std(axis=0, dtype=np.float64)
    return (x - x.mean(axis=0, dtype=np.float64)) / np.where(spread, spread, 1)


class _StandardRows:
    """Rows of `_standardised(x)`. It holds no copy of a dense x, which may be shared with other processes."""

    def __init__(self, x: Floats) -> None:
        self._x = x

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        mean = self._x.mean(axis=0, dtype=np.float64)
        parts = np.array_split(self._x, math.ceil(self._x.size / _VALUES_AT_ONCE))
        spread = np.sqrt(
            np.sum([np.square(part - mean).sum(axis=0) for part in parts], axis=0) / len(self._x)
        )
        return mean, np.where(spread, spread, 1)

    def __call__(self, nodes: Integers | slice) -> Floats:
        rows = self._x[nodes]
        if not len(rows):
            return rows
        (mean, spread), result, step = (
            self._moments,
            empty_floats(*rows.shape),
            math.ceil(_VALUES_AT_ONCE / rows.shape[1]),
        )
        for start in range(0, len(rows), step):
            result[start : start + step] = (rows[start : start + step] - mean) / spread
        return result


def _scaled_sparse_columns(x: Any) -> Any:
    """Measurements among words or categories are standardised. Centring the others would fill them in."""
    is_full = 2 * np.bincount(x.indices, minlength=x.shape[1]) > x.shape[0]
    largest = abs(x).max(axis=0).toarray().ravel().astype(np.float64)
    others = x @ scipy.sparse.diags_array(~is_full / np.where(largest, largest, 1))
    measurements = scipy.sparse.csr_array(_standardised(x[:, is_full].toarray()))
    return others + measurements @ scipy.sparse.eye_array(x.shape[1], format="csr")[is_full]
