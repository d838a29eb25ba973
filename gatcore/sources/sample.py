"""One trial's data. Every model of the trial gets the same."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gatcore.arrays import Floats, Integers
from gatcore.datasets.splits import Split
from gatcore.graphs import CsrGraph, Graph, to_csr
from gatcore.results.records import ClassName


class Sample:
    """A graph with features, labels and a split.

    `labels` index `class_names`, with -1 for an unlabelled node. `features` is a float32 numpy array or
    `scipy.sparse.csr_array` with a row for each node. The graph, the features and the split may each be
    given as a function without arguments, which is called only if a model needs that part.

    Give `split_index` when all trials share one graph's nodes: trials with the same index have the same
    split, and `split_is_reused` says whether that can happen. Intervals then allow for that sharing.

    `feature_rows` gives some nodes' features, for a source that can do so without making them all.

    `edge_features` makes a float32 array with a row for each entry of a stored form of the graph.
    """

    def __init__(
        self,
        graph: Graph | Callable[[], Graph],
        features: Any,
        labels: Integers,
        class_names: Sequence[ClassName],
        split: Split | Callable[[], Split],
        node_ids: NDArray[Any] | None = None,
        split_index: int | None = None,
        split_is_reused: bool = False,
        feature_rows: Callable[[Integers | slice], Any] | None = None,
        edge_features: Callable[[CsrGraph], Floats] | None = None,
    ) -> None:
        self._graph, self._features, self._split = graph, features, split
        self._feature_rows, self._edge_features = feature_rows, edge_features
        self.labels, self.class_names = labels, class_names
        self.node_ids, self.split_index, self.split_is_reused = node_ids, split_index, split_is_reused

    @cached_property
    def graph(self) -> Graph:
        return self._graph() if callable(self._graph) else self._graph

    @cached_property
    def stored_graph(self) -> CsrGraph:
        """The same graph with every edge listed, as training needs it."""
        return to_csr(self.graph)

    @cached_property
    def features(self) -> Any:
        return self._features() if callable(self._features) else self._features

    @cached_property
    def edge_features(self) -> Floats | None:
        """A row for each entry of `stored_graph.indices`, unscaled."""
        return self._edge_features(self.stored_graph) if self._edge_features else None

    def feature_rows(self, nodes: Integers | slice) -> Any:
        return self._feature_rows(nodes) if self._feature_rows else self.features[nodes]

    @cached_property
    def split(self) -> Split:
        return self._split() if callable(self._split) else self._split


class Projection(NamedTuple):
    """The features along the line between two classes, or towards each of more, before any rescaling."""

    noise: Floats
    """Each node's distance from the centre of its class. With more than two, it has a column for each."""
    half_distance: float
    """‖μ‖: for two classes, half the distance between the centres."""
