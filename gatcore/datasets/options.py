"""What a user can say about the files of an import."""

from collections.abc import Sequence
from dataclasses import dataclass

NO_COLUMN = "none"
"""As a column option: the table has no such column, whatever its names suggest."""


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

    @property
    def node_columns(self) -> list[str]:
        """Every name given for a column of the node table."""
        names = [self.id_column, self.label_column, self.split_column, *(self.feature_columns or [])]
        return [name for name in names if name not in (None, NO_COLUMN) and name]

    @property
    def edge_columns(self) -> list[str]:
        return [name for name in (self.source_column, self.target_column) if name]
