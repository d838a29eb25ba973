"""The columns of an edge table that the option `edge_feature_columns` names."""

import re

import numpy as np
from scipy import sparse

from gatcore.arrays import Floats
from gatcore.datasets.readers.edge_features import OPTION, check_size
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables.features import FeatureColumns
from gatcore.datasets.readers.tables.table import Table


def choose_edge_features(table: Table, reading: Reading) -> list[int]:
    """In the option's order."""
    wanted = reading.options.edge_features_among(table.columns)
    if wanted and not table.has_header and any(cell.startswith("{") for cell in table.sample[-1][:1]):
        raise table.source.fault(
            "the dictionaries that networkx.write_edgelist puts after each edge are not read. Write the file "
            f"with data=['weight'], for example, and set {OPTION} to 3. Or save the graph as GraphML",
            option=OPTION,
        )
    columns = list(dict.fromkeys(at for name in wanted for at in _with_elements(table, name)))
    table.roles.update(dict.fromkeys(columns, "edge_feature"))
    reading.report.edge_feature_columns = [table.columns[at] or str(at + 1) for at in columns]
    return columns


def _with_elements(table: Table, name: str) -> list[int]:
    """Parquet and GML spread a list over the columns `name[1]`, `name[2]` and so on."""
    element = re.compile(rf"{re.escape(name)}\[\d+\]", re.IGNORECASE)
    elements = [at for at, column in enumerate(table.columns) if element.fullmatch(column)]
    return elements if elements and not table.matching(name) else [table.find(name, OPTION), *elements]


def read_edge_features(table: Table, columns: list[int], reading: Reading) -> Floats:
    """A row for each of the table's, by the rules for the features of nodes."""
    if not table.sample[0]:
        return np.empty((0, len(columns)), np.float32)
    features = FeatureColumns(table, columns, True, reading, "edge_feature")
    for batch in table.batches():
        features.add(batch)
    matrix = features.matrix()
    if not matrix.shape[1]:
        raise table.source.fault(f"{table.title(columns[0])} holds only empty lists", option=OPTION)
    check_size(matrix.shape[0], matrix.shape[1], reading.limits)
    values: Floats = matrix.toarray() if sparse.issparse(matrix) else matrix
    return values
