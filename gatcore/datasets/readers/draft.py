"""What every reader produces, and the one clean-up that turns it into a dataset."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gatcore.arrays import Floats, Integers, Mask
from gatcore.datasets.dataset import Dataset
from gatcore.datasets.readers.edge_features import aligned, check_size
from gatcore.datasets.readers.labels import Labels
from gatcore.datasets.report import Report
from gatcore.graphs import CsrGraph
from gatcore.graphs.homophily import measure_homophily
from gatcore.limits import Limits


class ListedEdges(NamedTuple):
    """Between the numbers of nodes, with loops and repeats."""

    sources: Integers
    targets: Integers
    features: Floats | None
    """A row for each edge, if the import asks for them."""

    def only(self, is_kept: Mask) -> "ListedEdges":
        features = None if self.features is None else self.features[is_kept]
        return ListedEdges(self.sources[is_kept], self.targets[is_kept], features)


@dataclass
class Draft:
    """Checked values, with edges as the file lists them. None stands for what the file lacks."""

    node_ids: list[str] | NDArray[Any]
    sources: Integers
    targets: Integers
    report: Report
    features: Any = None
    labels: Labels | None = None
    splits: NDArray[np.int8] | None = None
    likely_labels: str = ""
    """The columns or arrays that may hold the labels, for a graph that has none."""
    lists_nodes: bool = True
    """False if the nodes are only those that the edges name."""
    edge_features: Floats | None = None
    """A row for each of `sources`."""


class Imported(NamedTuple):
    dataset: Dataset
    report: Report


def finish(draft: Draft, directed: bool, limits: Limits | None = None) -> Imported:
    """Give the graph the one form that its content has, whichever file it came from."""
    nodes = len(draft.node_ids)
    labels = draft.labels or Labels(np.full(nodes, -1), [])
    dataset = Dataset(
        node_ids=np.asarray(draft.node_ids, dtype=np.dtypes.StringDType()),
        graph=_merge_edges(draft, directed),
        directed=directed,
        features=_smaller_form(np.empty((nodes, 0)) if draft.features is None else draft.features),
        labels=labels.indices.astype(np.int32),
        class_names=labels.names,
        splits=np.empty((0, nodes), dtype=np.int8) if draft.splits is None else draft.splits,
    )
    if (values := draft.edge_features) is not None:
        check_size(len(dataset.graph.indices), values.shape[1], limits or Limits())
        rows = aligned(values, draft.sources, draft.targets, dataset, draft.report)
        dataset = replace(dataset, edge_features=rows)
    _describe(dataset, draft.report)
    return Imported(dataset, draft.report)


def _merge_edges(draft: Draft, directed: bool) -> CsrGraph:
    """Sorting one 64-bit key an edge orders the rows and their entries, and brings duplicates together."""
    keys = (draft.targets.astype(np.int64) << 32 | draft.sources.astype(np.int64))[
        draft.sources != draft.targets
    ]
    draft.report.loops_dropped = len(draft.sources) - len(keys)
    distinct = _sorted_distinct(keys)
    draft.report.duplicates_merged = len(keys) - len(distinct)
    del keys
    if not directed:
        distinct = _sorted_distinct(
            np.concatenate([distinct, (distinct & 0xFFFFFFFF) << 32 | distinct >> 32])
        )
    row_starts = np.arange(len(draft.node_ids) + 1, dtype=np.int64) << 32
    # The cast keeps the low half of each key, which is the source.
    return CsrGraph(np.searchsorted(distinct, row_starts).astype(np.int64), distinct.astype(np.int32))


def _sorted_distinct(keys: Integers) -> Integers:
    keys.sort()
    is_new = np.ones(len(keys), dtype=bool)
    is_new[1:] = keys[1:] != keys[:-1]
    return keys[is_new]


def _smaller_form(features: Any) -> Any:
    """A CSR entry takes the room of two dense ones, so features are sparse when most are zero."""
    features = features.astype(np.float32, copy=False)
    if sparse.issparse(features):
        features.sum_duplicates()
        features.eliminate_zeros()
    filled = features.nnz if sparse.issparse(features) else np.count_nonzero(features)
    if 2 * filled < features.shape[0] * features.shape[1]:
        return sparse.csr_array(features)
    # Adding zero turns -0.0 into 0.0.
    return np.ascontiguousarray(features.toarray() if sparse.issparse(features) else features + np.float32(0))


def _describe(dataset: Dataset, report: Report) -> None:
    connected = np.diff(dataset.graph.indptr) > 0
    connected[dataset.graph.indices] = True
    report.isolated_nodes = int(np.count_nonzero(~connected))
    report.unlabelled_nodes = int(np.count_nonzero(dataset.labels < 0))
    report.class_sizes = dict(zip(dataset.class_names, dataset.facts.class_sizes, strict=True))
    measured = measure_homophily(dataset.graph, dataset.labels)
    report.homophily, report.adjusted_homophily, report.label_informativeness = measured
