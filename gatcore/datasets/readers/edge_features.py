"""From the features of the edges as a file lists them, to a row for each entry of the cleaned graph."""

from collections.abc import Iterable

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.datasets.dataset import Dataset
from gatcore.datasets.report import Report, counted, listed, shown
from gatcore.errors import dataset_error, pointer
from gatcore.graphs import CsrGraph
from gatcore.limits import Limits

OPTION = "edge_feature_columns"


def note_unused(file: str, names: Iterable[str], report: Report) -> None:
    if unused := listed(names):
        report.notes.append(
            f"{file}: the edges' data in {unused} is not imported. To import numbers from there as edge "
            f"features or weights, name them in {OPTION}."
        )


def check_size(edges: int, columns: int, limits: Limits) -> None:
    """They are stored dense, and for both directions, so they can be far larger than their file."""
    if 4 * edges * columns > limits.max_unpacked_bytes:
        raise dataset_error(
            f"{counted(columns, 'feature')} for each of {counted(edges, 'directed edge')} take more bytes "
            f"than {limits.describe('max_unpacked_bytes')}. Choose fewer",
            pointer(OPTION),
        )


def aligned(values: Floats, sources: Integers, targets: Integers, dataset: Dataset, report: Report) -> Floats:
    """`values` has a row for each listed edge, and `dataset` the graph that those edges make."""
    graph, is_kept = dataset.graph, sources != targets
    places = graph.places_of(targets[is_kept].astype(np.int64), sources[is_kept])
    values = values[is_kept]
    rows = np.zeros((len(graph.indices), values.shape[1]), np.float32)
    rows[places] = values
    if len(disputed := np.unique(places[(rows[places] != values).any(axis=1)])):
        is_disputed = np.isin(places, disputed)
        rows[disputed] = _means(values[is_disputed], disputed.searchsorted(places[is_disputed]))
        source, target = dataset.node_ids[[graph.indices[disputed[0]], graph.targets()[disputed[0]]]]
        report.warn(
            f"The features differ between the repeats of {counted(len(disputed), 'edge')}, such as the one "
            f"from {shown(source)} to {shown(target)}. Such an edge gets the mean of its rows. For a sum or "
            "another rule, merge the rows before the import."
        )
    if not dataset.directed:
        _mirror(rows, places, graph, report)
    if len(values) > 1 and (rows == rows[0]).all():
        report.warn("All the edges have the same features, so these tell no edge from another.")
    # Adding zero turns -0.0 into 0.0, which keeps the digest to the values.
    rows += 0
    return rows


def _means(values: Floats, groups: Integers) -> Floats:
    """Each sum runs in ascending order, so that the order of a file's rows cannot change the digest."""
    sums = [
        np.bincount(groups[order], column[order])
        for column, order in zip(values.T, values.T.argsort(axis=1), strict=True)
    ]
    return np.stack(sums, axis=1) / np.bincount(groups)[:, None]


def _mirror(rows: Floats, places: Integers, graph: CsrGraph, report: Report) -> None:
    """Gives a direction that was not listed the row of the one that was."""
    # Where every edge has its reverse, sorting the entries by source puts each one's reverse in its place.
    reverse = graph.indices.argsort(kind="stable")
    is_unlisted = np.ones(len(rows), dtype=bool)
    is_unlisted[places] = False
    rows[is_unlisted] = rows[reverse[is_unlisted]]
    if lopsided := int(np.count_nonzero((rows != rows[reverse]).any(axis=1))) // 2:
        report.notes.append(
            f"The features differ between the two directions of {counted(lopsided, 'undirected edge')}. "
            "Each direction keeps its own."
        )
