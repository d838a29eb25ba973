"""A real graph: one that was uploaded, or one of the named public ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from gatcore import seeds
from gatcore.arrays import Integers
from gatcore.datasets.dataset import DatasetFacts
from gatcore.datasets.splits import Split
from gatcore.graphs.false_edges import add_random_edges, features_with_false_edges
from gatcore.sources.projection import project_between_means, project_on_means
from gatcore.sources.sample import Projection, Sample
from gatcore.sources.scaling import Scaling, StandardRows, resolve_scaling, scaled_features, with_noise
from gatcore.sources.source import (
    FROM_FEATURES,
    TRAINING,
    EdgeNoise,
    LoadDataset,
    Need,
    Obstacle,
    Size,
    Source,
    check_room_for_edges,
)
from gatcore.specs.section import FieldError, OnlyFor, Whole
from gatcore.specs.validation import unknown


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
    feature_noise: Annotated[
        float, Field(ge=0, le=1e6, description="Gaussian noise to add, in units of each column's deviation")
    ] = 0

    shares_nodes = True
    rescaling = ("shift",)
    captioned = ("name", "one_vs_all", "shift", "edge_noise", "feature_noise")

    @property
    def varies_with_seed(self) -> bool:
        return self.edge_noise > 0 or self.feature_noise > 0

    def size(self, facts: DatasetFacts | None) -> Size:
        assert facts is not None
        features, values = (facts.features, facts.feature_values) if facts.features else (facts.nodes,) * 2
        if resolve_scaling(self.scaling, facts) == "columns" or self.feature_noise:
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
        if self.feature_noise and not facts.features:
            raise FieldError("feature_noise", f"dataset {self.name!r} has no features to add noise to")
        if self.shift is not None and (obstacle := self.obstacle("features", facts)):
            raise FieldError(obstacle.field or "shift", f"shift needs {obstacle.lacking}")

    def obstacle(self, need: Need, facts: DatasetFacts | None) -> Obstacle | None:
        if need not in ("labels", *FROM_FEATURES):
            return super().obstacle(need, facts)
        assert facts is not None
        labelled = [index for index, size in enumerate(facts.class_sizes) if size]
        as_given = self.shift is None and self.splits == "given"
        known, nodes = (facts.trained_classes, "training") if as_given else (labelled, "labelled")
        positive = self._positive_class(facts.class_names)
        if need != "labels" and not (facts.features and labelled):
            lacking = "labels" if facts.features else "features on the nodes"
            return Obstacle(f"{lacking}, and dataset {self.name!r} has none")
        if len(known) < 2:
            return Obstacle(f"{nodes} nodes of two or more classes", "name")
        if positive is None and need == "features":
            return Obstacle(f"two classes, not {len(labelled)}, so one_vs_all is required", "one_vs_all")
        if positive is not None and positive not in known:
            return Obstacle(f"{nodes} nodes of this class", "one_vs_all")
        return super().obstacle(need, facts)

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
        given = len(dataset.splits)
        standardises = resolve_scaling(self.scaling, dataset.facts) == "columns" and not self.feature_noise
        return Sample(
            graph,
            lambda: self._noisy(scaled_features(dataset, self.scaling), seed, trial),
            labels,
            names,
            partial(dataset.split, seed, trial),
            dataset.node_ids,
            trial % given if given else trial,
            given > 0,
            StandardRows(dataset.features)
            if standardises and isinstance(dataset.features, np.ndarray) and dataset.features.size
            else None,
            partial(features_with_false_edges, dataset.graph, dataset.edge_features, seed, trial)
            if dataset.edge_features is not None
            else None,
        )

    def project(self, sample: Sample, seed: int, trial: int, load_dataset: LoadDataset) -> Projection | None:
        """Fixed-weight models take the features unscaled, as the first paper does."""
        features = self._noisy(load_dataset(self.name).features, seed, trial)
        if self.shift is None:
            return project_on_means(features, sample.labels, sample.split.train, len(sample.class_names))
        diagonal = np.full(features.shape[1], features.shape[1] ** -0.5)
        return project_between_means(features, sample.labels, sample.labels >= 0, diagonal)

    def scales(self, projection: Projection) -> tuple[float, float]:
        return projection.half_distance * (1.0 if self.shift is None else self.shift), 1.0

    def _noisy(self, features: Any, seed: int, trial: int) -> Any:
        return with_noise(features, self.feature_noise, seeds.generator(seed, trial, "feature noise"))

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
