"""Cells that hold several numbers: a whole vector of features, or the indices of those that are 1."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.report import counted, shown
from gatcore.errors import DatasetError

# NumPy prints `...` for the middle of a long array. Such a list is damaged, but it is no text.
_ITEM = r"(?>\.\.\.|[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)|true|false)"
_ITEMS = rf"{_ITEM}(?:(\s*[,;|]\s*){_ITEM}(?:\1{_ITEM})*+|(?:\s+{_ITEM})++)"
_BARE = re.compile(rf"{_ITEMS},?", re.IGNORECASE)
_BRACKETED = re.compile(
    rf"(?:[a-z]*\()?[\[({{]\s*(?:{_ITEM}(?:[\s,;]+{_ITEM})*+,?)?\s*[\])}}]\)?", re.IGNORECASE
)
_NUMBERS = re.compile(_ITEM, re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}([,. ]\d{3})+([.,]\d+)?")
SURELY_DECIMAL = re.compile(r"[-+−eE]|,0\d|^,|,$")
_WORDS = {"true": "1", "false": "0", "...": "nan"}
_TELLING_CELLS = 20


def is_list(cell: str) -> bool:
    """`(4)` is an accountant's minus four, not a list."""
    if cell.endswith(("]", ")", "}")):
        cell = _unwrapped(cell)
        return _BRACKETED.fullmatch(cell) is not None and not re.fullmatch(r"\([^,\s\[]*\)", cell)
    return _BARE.fullmatch(cell) is not None


def _unwrapped(cell: str) -> str:
    """A list of NumPy's own numbers prints as `[np.float64(0.5), np.True_]`."""
    return re.sub(r"np\.(?:\w+\(([^()]*)\)|(True|False)_)", r"\1\2", cell) if "np." in cell else cell


def holds_lists(cells: Iterable[str]) -> bool:
    """For a column with cells that `is_list`. `1,234,567` and `1 200` are more likely single numbers."""
    return any(is_list(cell) and not _GROUPED_NUMBER.fullmatch(cell) for cell in cells)


def are_decimals(table: Table, column: int, is_alone: bool, reading: Reading) -> bool:
    """For a column of numbers with at most one comma each. `is_alone` if no other column has commas."""
    if choice := reading.options.number_lists:
        return choice == "decimals"
    # The film graph of Geom-GCN calls its lists `feature(feature_amount:931)`.
    is_named_as_list = names.FEATURE.fullmatch(names.simplified(table.columns[column].partition("(")[0]))
    if table.decimal_mark == "," or not (is_alone or is_named_as_list):
        return True
    cells = [(line, cell) for line, cell in table.cells(column) if "," in cell]
    wholes, fractions = map(set, zip(*(cell.split(",") for _, cell in cells), strict=True))
    is_regular = len(set(map(len, fractions))) == 1 and len(cells) >= min(
        _TELLING_CELLS, len(table.sample[column])
    )
    is_likely = wholes == {"0"} or is_regular or fractions <= {"0", "5", "25", "75"}
    line, cell = cells[0]
    choices = "set number_lists to decimals, indices or vectors"
    if is_named_as_list or not is_likely or wholes | fractions <= {"0", "1"}:
        raise table.fault(
            line,
            f"{shown(cell)} in {table.title(column)} could be a number with a decimal comma, the indices of "
            f"two features, or a vector of two. To say which, {choices}",
            "number_lists",
        )
    reading.report.warn(
        f"{table.source.name}: {shown(cell)} in {table.title(column)} is read as one number with a decimal "
        f"comma. If it is a list, {choices}."
    )
    return True


def read_lists(table: Table, column: int, reading: Reading) -> Any:
    """A matrix with a row for each of the table's: dense for vectors, and sparse for indices."""
    flat, lengths, has_repeats = array("d"), [], False
    for line, cell in table.cells(column):
        items = _NUMBERS.findall(_unwrapped(cell).lower())
        if cell and items != [cell.lower()] and not is_list(cell):
            raise _fault(
                table, column, line, cell, "is not a list of numbers, as the column's other cells are"
            )
        numbers = [float(_WORDS.get(item, item)) for item in items]
        flat.extend(numbers)
        lengths.append(len(numbers))
        has_repeats = has_repeats or len(set(numbers)) < len(numbers)
        table.source.check_unpacked(4 * len(flat), reading.limits)
    values, ends = np.asarray(flat), np.cumsum([0, *lengths])
    if not (finite := np.abs(values) <= np.finfo(np.float32).max).all():
        row = int(np.searchsorted(ends, finite.argmin(), "right")) - 1
        raise _fault(
            table, column, *_cell(table, column, row), "is cut short, or has a number that is not finite"
        )

    choice, where = reading.options.number_lists, f"{table.source.name}: each cell of {table.title(column)}"
    usual, rows = Counter(lengths).most_common(1)[0]
    are_whole = bool(((values >= 0) & (values == np.floor(values))).all())
    is_even, is_nearly_even = rows == len(lengths), rows >= 0.9 * len(lengths)
    may_be_indices = are_whole and not has_repeats
    if choice == "indices":
        are_indices = are_whole and not (is_even and has_repeats)
    else:
        are_indices = may_be_indices and not is_nearly_even and choice != "vectors"
    if are_indices:
        width = int(values.max(initial=-1)) + 1
        table.source.check_features(width, reading.limits)
        sentence = f"{where} lists the features that are 1, out of {width:,} that are numbered from 0."
        (reading.report.notes.append if choice else reading.report.warn)(sentence)
        matrix = sparse.csr_array(
            (np.ones(len(values), bool), values.astype(np.int64), ends), (len(lengths), width)
        )
        matrix.sum_duplicates()
        return matrix.astype(np.float32)
    if not is_even:
        row = next(row for row, length in enumerate(lengths) if length != usual)
        cause = f"has {counted(lengths[row], 'number')}, where most rows have {usual:,}"
        advice = ". If they list the features that are 1, set number_lists to indices" * are_whole
        raise _fault(table, column, *_cell(table, column, row), cause + advice)
    sentence = f"{where} is a vector of {counted(usual, 'feature')}."
    if may_be_indices and usual > 1 and not choice:
        reading.report.warn(f"{sentence} If it lists the features that are 1, set number_lists to indices.")
    else:
        reading.report.notes.append(sentence)
    return values.astype(np.float32).reshape(len(lengths), usual)


def _cell(table: Table, column: int, row: int) -> tuple[int, str]:
    return next(cell for at, cell in enumerate(table.cells(column)) if at == row)


def _fault(table: Table, column: int, line: int, cell: str, cause: str) -> DatasetError:
    return table.fault(line, f"{shown(cell)} in {table.title(column)} {cause}")
