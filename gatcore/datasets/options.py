"""What a user can say about the files of an import."""

import csv
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from gatcore.errors import dataset_error, pointer

NO_COLUMN = "none"
"""As a column option: the table has no such column, whatever its names suggest."""

FILE_ROLES = ("file", "nodes", "edges", "features")

UnknownEdges = Literal["refuse", "drop"]
NumberLists = Literal["vectors", "indices", "decimals"]


@dataclass(frozen=True)
class ImportOptions:
    """A column left as None is found by its name. In a table with no header, columns are 1, 2, and so on."""

    directed: bool = False
    id_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    feature_columns: Sequence[str] | None = None
    source_column: str | None = None
    target_column: str | None = None
    unlabelled: Sequence[str] | None = None
    """The labels that mean that a node has none."""
    unknown_edges: UnknownEdges = "refuse"
    number_lists: NumberLists | None = None
    """What a cell such as `12,7` holds, where its column does not show it."""
    edge_feature_columns: Sequence[str] | None = None
    """The columns, attributes or arrays of the edges to import. None of them is found by its name."""

    def __post_init__(self) -> None:
        for option, choices in (("unknown_edges", UnknownEdges), ("number_lists", NumberLists)):
            if getattr(self, option) not in (None, *get_args(choices)):
                raise dataset_error(f"must be one of {', '.join(get_args(choices))}", pointer(option))
        for option in ("feature_columns", "unlabelled", "edge_feature_columns"):
            if (value := getattr(self, option)) is not None:
                entries = [value] if isinstance(value, str | int) else value
                object.__setattr__(self, option, [str(entry) for entry in entries])

    @property
    def node_columns(self) -> list[str]:
        """Every name given for a column of the node table."""
        names = [self.id_column, self.label_column, self.split_column, *(self.feature_columns or [])]
        return [name for name in names if name not in (None, NO_COLUMN) and name]

    @property
    def edge_columns(self) -> list[str]:
        return [name for name in (self.source_column, self.target_column) if name]

    @property
    def has_edge_features(self) -> bool:
        return bool(self.edge_features_among())

    def edge_features_among(self, known: Container[str] = ()) -> list[str]:
        """The names in `edge_feature_columns`. `known` has those of the file, which may hold commas."""
        names = separated(self.edge_feature_columns or (), known)
        return [] if names == [NO_COLUMN] and NO_COLUMN not in known else names


def separated(entries: Sequence[str], known: Container[str]) -> list[str]:
    """The names in a list option. An entry may be a row of CSV, unless it is a known name as it stands."""
    rows = (
        [entry] if entry in known else next(csv.reader([" ".join(entry.splitlines())], skipinitialspace=True))
        for entry in entries
    )
    return list(dict.fromkeys(name.strip() for row in rows for name in row if name.strip()))
