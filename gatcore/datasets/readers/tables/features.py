"""The feature columns of a table: which hold numbers, which hold lists, and which are only text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gatcore.datasets.preview import Role
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import lists
from gatcore.datasets.readers.tables.numbers import NumberColumn, is_number
from gatcore.datasets.readers.tables.table import ColumnChunk, Table
from gatcore.datasets.report import counted, shown


class FeatureColumns:
    """Takes a table in batches. Unless the user chose the columns, those that hold text are dropped."""

    def __init__(
        self, table: Table, columns: Sequence[int], are_chosen: bool, reading: Reading, role: Role = "feature"
    ) -> None:
        self.table, self.are_chosen, self.reading, self.role = table, are_chosen, reading, role
        self.columns = {at: NumberColumn() for at in columns}

    def add(self, batch: ColumnChunk) -> None:
        for at, column in self.columns.items():
            column.add(batch.lines, batch.columns[at])

    def matrix(self) -> Any:
        """Shape (rows, features), or None. Refuses a value that is not finite, or that reads two ways."""
        kept = {at: column for at, column in self.columns.items() if self.are_chosen or self._is_kept(at)}
        self.table.roles.update({at: self.role if at in kept else "ignored" for at in self.columns})
        self.columns = kept
        listing = {at for at, column in kept.items() if column.has_lists and self._holds_lists(at)}
        with_commas = [at for at, column in kept.items() if "," in column.marks and at not in listing]
        if self.reading.options.number_lists is None:
            # These faults come first, because they say more than the question of lists or decimals.
            self._check({at: column for at, column in kept.items() if at not in listing})
        doubtful = [at for at in with_commas if not kept[at].is_surely_decimal]
        is_alone = len(with_commas) == 1
        listing |= {at for at in doubtful if not lists.are_decimals(self.table, at, is_alone, self.reading)}
        self._check({at: column for at, column in kept.items() if at not in listing})
        if set(with_commas) - listing:
            self.reading.report.notes.append(
                f"{self.table.source.name}: commas in numbers are read as decimal marks."
            )
        return side_by_side(
            [
                lists.read_lists(self.table, at, self.reading)
                if at in listing
                else np.concatenate(column.blocks)[:, None]
                for at, column in kept.items()
            ]
        )

    def _is_kept(self, at: int) -> bool:
        column = self.columns[at]
        if 0 < column.numbers < column.words:
            # A few names may be numbers. But so many numbers may be a feature with gaps.
            say = (
                self.reading.report.warn
                if 10 * column.numbers > column.words
                else self.reading.report.notes.append
            )
            say(
                f"{self.table.source.name}: {self.table.title(at)} has {counted(column.numbers, 'number')} "
                f"among {counted(column.words, 'word')}, so it counts as text, and is no feature."
            )
        return column.numbers >= max(column.words, 1)

    def _holds_lists(self, at: int) -> bool:
        cells = (cell for _, cell in self.table.cells(at))
        if self.role == "edge_feature":
            # Beside 1.200,5, the cell 7,5 is no proof of lists. For nodes it is, to keep their digests.
            cells = (cell for cell in cells if not is_number(cell))
        return self.reading.options.number_lists in ("vectors", "indices") or lists.holds_lists(cells)

    def _check(self, columns: dict[int, NumberColumn]) -> None:
        if faults := [(column.first_fault, at) for at, column in columns.items() if column.first_fault]:
            (line, text), at = min(faults)
            cause = "is too large for float32" if is_number(text) else "is not a finite number"
            or_lists = ". If its cells are lists, set number_lists" * (
                columns[at].has_lists or "," in columns[at].marks
            )
            raise self.table.fault(
                line,
                f"the feature in {self.table.title(at)} {f'{cause}: {shown(text)}' if text else 'is empty'}. "
                f"Correct it, or choose the features with {self.role}_columns{or_lists}",
            )
        self._check_marks(list(columns.values()))

    def _check_marks(self, columns: list[NumberColumn]) -> None:
        table, or_lists = self.table, "If the commas separate lists, set number_lists"
        marks = {mark: cell for column in reversed(columns) for mark, cell in column.marks.items()}
        if len(marks) == 2:
            (first_line, first), (line, text) = sorted(marks.values())
            raise table.fault(
                line,
                f"{shown(text)} and {shown(first)} ({table.source.row_word} {first_line}) mix commas "
                f"and points. Use one decimal mark, and no thousands separator. {or_lists}",
            )
        is_settled = self.reading.options.number_lists == "decimals" or any(
            it.is_mark_decimal for it in columns
        )
        for mark, (line, text) in marks.items():
            if mark != table.decimal_mark and not is_settled:
                raise table.fault(
                    line,
                    f"{shown(text)} could have a decimal mark or a thousands separator. Use "
                    f"{shown(table.decimal_mark)} as the decimal mark, and no thousands separator. "
                    + or_lists,
                )


def side_by_side(blocks: Sequence[Any]) -> Any:
    """One matrix of the blocks that are not None. It is sparse if any of them is."""
    blocks = [block for block in blocks if block is not None]
    if len(blocks) < 2:
        return blocks[0] if blocks else None
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.hstack(blocks)
