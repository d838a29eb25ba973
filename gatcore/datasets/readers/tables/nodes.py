"""Reading a node table: ids, labels, splits and features, in one pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatcore.datasets.readers.draft import Draft, ListedEdges
from gatcore.datasets.readers.labels import Labels, number_classes
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.features import FeatureColumns
from gatcore.datasets.readers.tables.node_columns import (
    NodeColumns,
    check_guessed_label,
    check_unused_split,
    choose_columns,
    likely_labels,
)
from gatcore.datasets.readers.tables.table import ColumnChunk, Table
from gatcore.datasets.report import Report, listed, shown
from gatcore.datasets.splits import UNUSED

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_WITHOUT_IDS = ". If the table has no ids, set id_column to none to number its rows from 0"
_MASK_WORDS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False, "": False}


@dataclass
class Nodes:
    table: Table
    positions: dict[str, int]
    """From each id to its row, in the table's order."""
    features: Any = None
    labels: Labels | None = None
    splits: NDArray[np.int8] | None = None
    likely_labels: str = ""

    def with_edges(self, edges: ListedEdges, report: Report) -> Draft:
        content = (self.features, self.labels, self.splits, self.likely_labels)
        return Draft(
            list(self.positions), edges.sources, edges.targets, report, *content, edge_features=edges.features
        )


def read_nodes(
    table: Table, reading: Reading, label_names: Sequence[str] = names.LABEL, set_aside: Sequence[str] = ()
) -> Nodes:
    """A column that is `set_aside` gets a role only if an option names it."""
    options, report = reading.options, reading.report
    reading.shown.append(lambda: table.excerpt("nodes"))
    columns = choose_columns(table, options, label_names, set_aside)
    positions: dict[str, int] = {}
    spellings: dict[str, int] = {}
    features = FeatureColumns(table, columns.features, options.feature_columns is not None, reading)
    codes: list[int] = []
    parts: list[int] = []
    for batch in table.batches():
        if columns.id is None:
            positions.update(
                (str(row), row) for row in range(len(positions), len(positions) + len(batch.lines))
            )
        else:
            add_ids(table, batch, columns.id, positions, "" if options.id_column else _WITHOUT_IDS)
        table.source.check_nodes(len(positions), reading.limits)
        if columns.label is not None:
            codes += _label_codes(table, batch, columns.label, spellings)
        if columns.split is not None or columns.masks:
            parts += _parts(table, batch, columns)
        features.add(batch)
    if not positions:
        raise table.source.fault("it has no nodes")
    report.notes += table.notes()

    nodes = Nodes(table, positions)
    if columns.label is not None:
        if options.label_column is None:
            check_guessed_label(table, columns, list(spellings), codes, report)
        where = f"{table.source.name}, {table.title(columns.label)}"
        nodes.labels = number_classes(np.array(codes), list(spellings), where, reading)
    if not (nodes.labels and nodes.labels.names):
        nodes.likely_labels = listed((table.columns[at] for at in likely_labels(table, columns)), most=5)
    if any(part != UNUSED for part in parts):
        nodes.splits = np.array([parts], dtype=np.int8)
    nodes.features = features.matrix()
    if nodes.splits is None and options.split_column is None:
        check_unused_split(table, report)
    used: dict[str, list[int | None]] = {
        "id": [columns.id],
        "label": [columns.label],
        "split": [columns.split, *columns.masks],
    }
    for role, found in used.items():
        if titles := [table.columns[at] for at in found if at is not None]:
            report.columns[role] = ", ".join(titles)
    report.feature_columns += [table.columns[at] for at in features.columns]
    report.ignored_columns += table.named_for("ignored")
    return nodes


def add_ids(
    table: Table, batch: ColumnChunk, column: int, positions: dict[str, int], advice: str = ""
) -> None:
    """Give each id in the batch the next position. It must be new."""
    for line, cell in zip(batch.lines, batch.columns[column], strict=True):
        node = cell.strip()
        if node in positions:
            first = next(f"{table.source.row_word} {at}" for at, it in table.cells(column) if it == node)
            raise table.fault(
                line, f"the id {shown(node)} in {table.title(column)} is also on {first}{advice}"
            )
        if not node or CONTROL_CHARACTER.search(node):
            cause = f"has a control character: {shown(node)}" if node else "is empty"
            raise table.fault(line, f"the id in {table.title(column)} {cause}")
        positions[node] = len(positions)


def _label_codes(table: Table, batch: ColumnChunk, column: int, spellings: dict[str, int]) -> list[int]:
    cells = batch.columns[column]
    if _UNPRINTABLE.search("".join(cells)):
        line, cell = next(
            found for found in zip(batch.lines, cells, strict=True) if _UNPRINTABLE.search(found[1])
        )
        raise table.fault(line, f"the label in {table.title(column)} has a control character: {shown(cell)}")
    return [spellings.setdefault(cell.strip(), len(spellings)) for cell in cells]


def _parts(table: Table, batch: ColumnChunk, columns: NodeColumns) -> list[int]:
    if columns.split is not None:
        return _translate(table, batch, columns.split, names.SPLIT_WORDS, "train, val, test or empty")
    parts = [UNUSED] * len(batch.lines)
    for column, part in columns.masks.items():
        for row in np.flatnonzero(
            _translate(table, batch, column, dict(_MASK_WORDS), "true or false")
        ).tolist():
            if parts[row] != UNUSED:
                raise table.fault(
                    batch.lines[row], f"the node is in {table.title(column)} and in another mask"
                )
            parts[row] = part
    return parts


def _translate(
    table: Table, batch: ColumnChunk, column: int, words: dict[str, int], allowed: str
) -> list[int]:
    cells = [cell.strip().lower() for cell in batch.columns[column]]
    try:
        return [words[cell] for cell in cells]
    except KeyError as error:
        row = cells.index(error.args[0])
        raise table.fault(
            batch.lines[row], f"{table.title(column)} has {shown(batch.columns[column][row])}; use {allowed}"
        ) from None
