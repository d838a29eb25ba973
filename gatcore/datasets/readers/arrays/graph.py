"""A graph from a file of arrays: which array plays which role."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gatcore.datasets.readers.arrays.arrays import Arrays
from gatcore.datasets.readers.arrays.edge_features import unused_edge_data
from gatcore.datasets.readers.arrays.edges import choose_edges, read_edges
from gatcore.datasets.readers.arrays.nodes import (
    may_be_features,
    may_be_labels,
    read_features,
    read_ids,
    read_labels,
)
from gatcore.datasets.readers.arrays.splits import choose_splits, count_by_masks, read_splits
from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.edge_features import note_unused
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.tables.features import side_by_side
from gatcore.datasets.readers.tables.nodes import Nodes
from gatcore.datasets.report import Report, counted, listed, shown


def read_arrays(arrays: Arrays, nodes: Nodes | None) -> Draft:
    """Beside a node table, the file gives only the edges, between the table's rows."""
    draft = _edges_between(arrays, nodes) if nodes else _whole_graph(arrays)
    draft.report.ignored_columns += arrays.unused
    if draft.features is None and arrays.reading.options.feature_columns is None:
        likely = (name for name in arrays.unused if may_be_features(arrays.peek(name), len(draft.node_ids)))
        if names := listed(likely, most=5):
            way = "send the file as `features` too" if nodes else "set feature_columns"
            draft.report.warn(f"{arrays.source.name}: no features were read. If they are in {names}, {way}.")
    note_unused(arrays.source.name, unused_edge_data(arrays), draft.report)
    return draft


def read_feature_matrix(arrays: Arrays) -> Any:
    name = arrays.guess("features") or (arrays.unused[0] if len(arrays.unused) == 1 else None)
    if name is None or arrays.guess("id"):
        raise arrays.source.fault(
            f"as `features`, it must hold one matrix and no ids, but it has {listed(arrays.roles)}"
        )
    arrays.roles[name] = "feature"
    arrays.reading.report.feature_columns.append(name)
    arrays.reading.report.ignored_columns += arrays.unused
    return read_features(arrays, name)


def check_row_order(source: InputFile, rows: int, ids: Collection[str], report: Report, advice: str) -> None:
    """For a matrix whose rows must follow the nodes. `advice` says how to make it follow their listing."""
    if rows != len(ids):
        raise source.fault(
            f"its matrix has {counted(rows, 'row')}, but there are {counted(len(ids), 'node')}"
        )
    if _are_shuffled_numbers(ids):
        raise source.fault(
            "the nodes are numbered, but listed in another order, so the matrix could follow either. If it "
            f"follows their numbers, sort the nodes. If it follows their order, {advice}"
        )
    report.notes.append(f"{source.name} names no nodes, so its rows are taken in the order of the nodes.")


def _are_shuffled_numbers(ids: Collection[str]) -> bool:
    orders = ([str(number) for number in range(first, first + len(ids))] for first in (0, 1))
    return any(set(ids) == set(numbers) and list(ids) != numbers for numbers in orders)


def _edges_between(arrays: Arrays, nodes: Nodes) -> Draft:
    table, report = nodes.table.source.name, arrays.reading.report
    if name := arrays.guess("id"):
        raise arrays.fault(name, f"names the nodes, so send the file without {table}")
    arrays.agree(table, len(nodes.positions))
    arrays.may_count_from_one |= "1" in nodes.positions and "0" not in nodes.positions
    edges = read_edges(arrays, choose_edges(arrays))
    check_row_order(arrays.source, len(nodes.positions), nodes.positions, report, "set id_column to none")
    return nodes.with_edges(edges, report)


def _whole_graph(arrays: Arrays) -> Draft:
    options, report, file = arrays.reading.options, arrays.reading.report, arrays.source.name
    # The options choose first, so that a guess never takes an array which one of them names.
    ids = arrays.choose(options.id_column, "id_column", "id")
    label = arrays.choose(options.label_column, "label_column", "label")
    features = arrays.choose_all(options.feature_columns or (), "feature_columns", "feature")
    parts = choose_splits(arrays)
    if options.id_column is None:
        ids = arrays.take("id", "id")
    if options.label_column is None and (label := arrays.take("label", "label")) and arrays.guess("label"):
        report.warn(
            f"{file}: {shown(label)} is taken for the label, but {arrays.guess('label')!r} could be the "
            "label too. Set label_column to settle it."
        )
    if options.feature_columns is None and (name := arrays.take("features", "feature")):
        features = [name]
    edges = choose_edges(arrays)
    used = {"id": ids, "features": ", ".join(features), "label": label, "split": ", ".join(parts.values())}
    report.columns |= {role: name for role, name in used.items() if name}

    if count := arrays.take("count", "value"):
        arrays.agree(count, int(np.nan_to_num(arrays.read(count, "iuf").sum())))
    node_ids = read_ids(arrays, ids) if ids else []
    if _are_shuffled_numbers(node_ids):
        report.warn(f"{file}: the edges are read as numbers of rows, and not as the ids in {ids!r}.")
    matrix = side_by_side([read_features(arrays, name) for name in features])
    labels = read_labels(arrays, label) if label else None
    count_by_masks(arrays, parts)
    sources, targets, edge_features = read_edges(arrays, edges)
    if not (nodes := arrays.nodes):
        raise arrays.source.fault("it has no nodes")
    numbers = (np.arange(0 if node_ids else nodes) + arrays.first_id).astype(np.dtypes.StringDType())
    draft = Draft(node_ids or numbers, sources, targets, report, matrix, labels, edge_features=edge_features)
    draft.splits = read_splits(arrays, parts, nodes) if parts else None
    draft.lists_nodes = bool(arrays.counted_by or parts)
    if label is None and options.label_column is None:
        draft.likely_labels = listed(
            (it for it in arrays.unused if may_be_labels(arrays.peek(it), nodes)), most=5
        )
    return draft
