"""Feature columns: telling numbers from text, and 1,5 from 1,500."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.report import shown

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
# 12%, $3, (4), 1 234 and 1.234,5: not numbers as they stand, but no names either.
_DRESSED_NUMBER = re.compile(r"\W{0,4}\d[\d\s.,'’]{0,30}\W{0,4}|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")
_TRUTHS = {"true": 1.0, "false": 0.0}
_FLOAT32_MAX = float(np.finfo(np.float32).max)

Cell = tuple[int, str]
"""A line and the text found there."""


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def to_number(cell: str) -> float:
    """For a cell that `is_number`. A comma is a decimal mark."""
    return float(cell.replace(",", ".").replace("−", "-"))


@dataclass
class NumberColumn:
    """Takes a column in batches. Whether it is text, and so no feature, is known only at the end."""

    blocks: list[NDArray[np.float32]] = field(default_factory=list)
    has_numbers: bool = False
    first_fault: Cell | None = None
    marks: dict[str, Cell] = field(default_factory=dict)
    """The first number with a point, and the first with a comma."""
    is_mark_decimal: bool = False
    """Whether some number has its mark where no thousands separator could be."""

    def add(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        joined = "".join(cells)
        values = _plain_numbers([cell.replace(",", ".") for cell in cells] if "," in joined else cells)
        if values is None or "_" in joined:
            values = np.array([self._parse(*cell) for cell in zip(lines, cells, strict=True)])
        else:
            self.has_numbers = True
        if self.first_fault:
            self.blocks.clear()
            return
        self.blocks.append(values.astype(np.float32))
        for mark in ".,":
            if mark in joined and not (mark in self.marks and self.is_mark_decimal):
                marked = [cell for cell in zip(lines, cells, strict=True) if mark in cell[1]]
                self.marks.setdefault(mark, marked[0])
                self.is_mark_decimal |= not all(_THOUSANDS.fullmatch(text) for _, text in marked)

    def _parse(self, line: int, cell: str) -> float:
        text = cell.strip()
        value = to_number(text) if is_number(text) else _TRUTHS.get(text.lower(), math.nan)
        if not self.has_numbers:
            self.has_numbers = not math.isnan(value) or _DRESSED_NUMBER.fullmatch(text) is not None
        if not abs(value) <= _FLOAT32_MAX:
            self.first_fault = self.first_fault or (line, text)
        return value


def _plain_numbers(cells: Sequence[str]) -> NDArray[np.float64] | None:
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        return None
    return values if np.abs(values).max() <= _FLOAT32_MAX else None


def stack_features(table: Table, columns: dict[int, NumberColumn]) -> NDArray[np.float32]:
    """Shape (rows, columns). Refuses the first value that is no finite number, or that reads two ways."""
    if faults := [(column.first_fault, at) for at, column in columns.items() if column.first_fault]:
        (line, text), at = min(faults)
        cause = "is too large for float32" if is_number(text) else "is not a finite number"
        raise table.fault(
            line,
            f"the feature in {table.title(at)} {f'{cause}: {shown(text)}' if text else 'is empty'}. "
            "Correct it, or choose the features with feature_columns",
        )
    _check_marks(table, list(columns.values()))
    return np.stack([np.concatenate(column.blocks) for column in columns.values()], axis=1)


def _check_marks(table: Table, columns: list[NumberColumn]) -> None:
    marks = {mark: cell for column in reversed(columns) for mark, cell in column.marks.items()}
    if len(marks) == 2:
        (first_line, first), (line, text) = sorted(marks.values())
        raise table.fault(
            line,
            f"{shown(text)} and {shown(first)} ({table.row_word} {first_line}) mix commas and points. "
            "Use one decimal mark, and no thousands separator",
        )
    for mark, (line, text) in marks.items():
        if mark != table.decimal_mark and not any(column.is_mark_decimal for column in columns):
            raise table.fault(
                line,
                f"{shown(text)} could have a decimal mark or a thousands separator. "
                f"Use {shown(table.decimal_mark)} as the decimal mark, and no thousands separator",
            )
    if "," in marks:
        table.notes.append(f"{table.source.name}: commas in numbers are read as decimal marks.")
