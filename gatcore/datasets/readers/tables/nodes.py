"""Reading a node table: ids, labels, splits and features, in one pass."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.labels import Labels, number_classes
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.node_columns import NodeColumns, choose_columns
from gatcore.datasets.readers.tables.numbers import NumberColumn, is_number, stack_features, to_number
from gatcore.datasets.readers.tables.table import ColumnChunk, Table
from gatcore.datasets.report import Report, listed, shown
from gatcore.datasets.splits import UNUSED
from gatcore.limits import Limits

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_MASK_WORDS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False, "": False}


@dataclass
class Nodes:
    positions: dict[str, int]
    """From each id to its row, in the table's order."""
    features: NDArray[np.float32] | None = None
    labels: Labels | None = None
    splits: NDArray[np.int8] | None = None


def read_nodes(
    table: Table,
    options: ImportOptions,
    limits: Limits,
    report: Report,
    label_names: Sequence[str] = names.LABEL,
) -> Nodes:
    columns = choose_columns(table, options, label_names)
    positions: dict[str, int] = {}
    spellings: dict[str, int] = {}
    numbers = {at: NumberColumn() for at in columns.features}
    codes: list[int] = []
    parts: list[int] = []
    for batch in table.batches():
        add_ids(table, batch, columns.id, positions)
        table.source.check_nodes(len(positions), limits)
        if columns.label is not None:
            codes += _label_codes(table, batch, columns.label, spellings)
        if columns.split is not None or columns.masks:
            parts += _parts(table, batch, columns)
        for at, column in numbers.items():
            column.add(batch.lines, batch.columns[at])
    if not positions:
        raise table.source.fault("it has no nodes")

    nodes = Nodes(positions)
    if columns.label is not None:
        if options.label_column is None:
            _check_guessed_label(table, columns, list(spellings), codes)
        where = f"{table.source.name}, {table.title(columns.label)}"
        nodes.labels = number_classes(np.array(codes), list(spellings), where, table.notes)
    elif options.label_column is None and (likely := _likely_labels(table, columns)):
        table.notes.append(f"No column is named as a label. If it is one of {likely}, set label_column.")
    if any(part != UNUSED for part in parts):
        nodes.splits = np.array([parts], dtype=np.int8)
    if options.feature_columns is None:
        numbers = {at: column for at, column in numbers.items() if column.has_numbers}
    if numbers:
        nodes.features = stack_features(table, numbers)
    _report_columns(table, columns, list(numbers), report)
    return nodes


def add_ids(table: Table, batch: ColumnChunk, column: int, positions: dict[str, int]) -> None:
    """Give each id in the batch the next position. It must be new."""
    for line, cell in zip(batch.lines, batch.columns[column], strict=True):
        node = cell.strip()
        if node in positions:
            first = next(at for at, cells in table.rows() if cells[column].strip() == node)
            raise table.fault(
                line, f"the id {shown(node)} in {table.title(column)} is also on {table.row_word} {first}"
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


def _check_guessed_label(table: Table, columns: NodeColumns, spellings: list[str], codes: list[int]) -> None:
    """Gephi's `Label` is a display name, and `y` may be a coordinate."""
    assert columns.label is not None
    distinct = len(spellings) - ("" in spellings)
    labelled = len(codes) - (codes.count(spellings.index("")) if "" in spellings else 0)
    # Two nodes in two classes are a fair example, not a sign of names.
    if labelled > 2 and distinct == labelled:
        cause = "has a different value for every node, so it holds names, not classes"
    elif fraction := next(filter(_is_fraction, spellings), None):
        cause = f"has values such as {shown(fraction)}, so it holds measurements, not classes"
    else:
        return
    likely = _likely_labels(table, columns)
    raise table.source.fault(
        f"{table.title(columns.label)} {cause}. Set label_column to the column with the classes"
        f"{f' (likely: {likely})' if likely else ''}, or to 'none'",
        option="label_column",
    )


def _is_fraction(text: str) -> bool:
    return is_number(text) and not to_number(text).is_integer()


def _likely_labels(table: Table, columns: NodeColumns) -> str:
    """Columns whose first values repeat and are no fractions: words first, then those with the fewest."""
    sample = table.sample()
    ranked = []
    for at in set(range(len(table.columns))) - {columns.id, columns.label, columns.split, *columns.masks}:
        counts = Counter(filter(None, map(str.strip, sample[at])))
        if 1 < len(counts) < counts.total() and not any(map(_is_fraction, counts)):
            ranked.append((all(map(is_number, counts)), len(counts), at))
    return listed((table.columns[at] for *_, at in sorted(ranked)), most=5)


def _report_columns(table: Table, columns: NodeColumns, features: list[int], report: Report) -> None:
    roles: dict[str, list[int | None]] = {
        "id": [columns.id],
        "label": [columns.label],
        "split": [columns.split, *columns.masks],
    }
    for role, found in roles.items():
        if titles := [table.columns[at] for at in found if at is not None]:
            report.columns[role] = ", ".join(titles)
    report.feature_columns = [table.columns[at] for at in features]
    used = {at for found in roles.values() for at in found} | set(features)
    report.ignored_columns += [name for at, name in enumerate(table.columns) if at not in used]
