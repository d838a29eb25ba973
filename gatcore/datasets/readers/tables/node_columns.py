"""Which column of a node table plays which role."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatcore.datasets.options import NO_COLUMN, ImportOptions
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.names import is_row_number, simplified
from gatcore.datasets.readers.tables.numbers import is_number
from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.report import listed


@dataclass(frozen=True)
class NodeColumns:
    id: int
    label: int | None
    split: int | None
    masks: dict[int, int]
    """From a column such as `train_mask` to its part of the split."""
    features: list[int]
    """Unless the user chose them, these are candidates: the ones that turn out to be text are dropped."""


def choose_columns(table: Table, options: ImportOptions, label_names: Sequence[str]) -> NodeColumns:
    """The options come first. What they leave open goes by name or, with no header, by content."""
    key = table.find(options.id_column, "id_column") if options.id_column else None
    label = table.named(options.label_column, "label_column")
    split = table.named(options.split_column, "split_column")
    features = _named_features(table, options.feature_columns)
    if label is not None and label in (features or ()):
        raise table.source.fault(
            "the label column is also in feature_columns, which would give the answer away"
        )
    taken = [key, label, split, *(features or [])]

    if key is None:
        key = _guess_id(table, taken)
    taken.append(key)
    if options.split_column is None:
        split = table.guess(names.SPLIT, taken) if table.has_header else _split_by_content(table, taken)
        taken.append(split)
    masks = {at: part for name, part in names.MASKS.items() if (at := table.guess([name], taken)) is not None}
    taken.extend(masks)
    if options.label_column is None:
        label = table.guess(label_names, taken) if table.has_header else _label_by_content(table, taken)
        taken.append(label)
    if features is None:
        features = [
            at
            for at in _others(table, taken)
            if not is_row_number(table.columns[at])
            and simplified(table.columns[at]) not in names.NEVER_FEATURES
        ]
    return NodeColumns(
        key, label, split, masks if split is None and not options.split_column else {}, features
    )


def _others(table: Table, taken: list[int | None]) -> list[int]:
    used = set(taken)
    return [at for at in range(len(table.columns)) if at not in used]


def _named_features(table: Table, wanted: Sequence[str] | None) -> list[int] | None:
    if wanted is None:
        return None
    if list(wanted) == [NO_COLUMN] and NO_COLUMN not in table.columns:
        return []
    # One entry may be a list with commas, unless a column has that very name.
    split = [name for entry in wanted for name in ([entry] if entry in table.columns else entry.split(","))]
    return list(dict.fromkeys(table.find(name.strip(), "feature_columns") for name in split if name.strip()))


def _guess_id(table: Table, taken: list[int | None]) -> int:
    """Failing a usual name, the first column; after a pandas index, one such as `paper_id`."""
    strong = table.guess(names.ID[:-1], taken)
    if strong is not None:
        return strong
    free = _others(table, taken)
    leading = next((at for at in free if not is_row_number(table.columns[at])), None)
    if leading is not None and table.columns[leading].lower().endswith(("_id", " id", ".id")):
        return leading
    by_name = table.guess(names.ID[-1:], taken)
    if by_name is not None:
        return by_name
    if 0 not in free or simplified(table.columns[0]) in {*names.LABEL, *names.SPLIT}:
        raise table.source.fault(
            f"none of the columns {listed(table.columns)} is called 'id'. Name the ids with id_column"
        )
    if not table.has_header and 1 in free and _may_be_index_and_ids(*table.sample()[:2]):
        raise table.source.fault(
            "it has no header, and its first column could be the ids or a row number before them. "
            "Add a header such as 'id,label', or set id_column to 1"
        )
    return 0


def _may_be_index_and_ids(first: Sequence[str], second: Sequence[str]) -> bool:
    return names.counts_rows(first) and len(set(second)) == len(second) > 2 and all(map(str.isdigit, second))


def _first_values(table: Table, taken: list[int | None]) -> dict[int, set[str]]:
    """The values near the top of each free column that has any."""
    sample = table.sample()
    values = {at: set(map(str.strip, sample[at])) - {""} for at in _others(table, taken)}
    return {at: found for at, found in values.items() if found}


def _split_by_content(table: Table, taken: list[int | None]) -> int | None:
    for at, values in _first_values(table, taken).items():
        words = {value.lower() for value in values}
        if words <= names.SPLIT_WORDS.keys() and words & {"train", "training"}:
            return at
    return None


def _label_by_content(table: Table, taken: list[int | None]) -> int | None:
    """The one column of words. Among numbers, nothing tells a label from a feature."""
    values = _first_values(table, taken)
    words = [at for at, found in values.items() if not any(map(is_number, found))]
    if values and len(words) != 1:
        raise table.source.fault(
            "it has no header, so it is not clear which column has the labels. Add a header such as "
            f"'id,label', or set label_column to the column's number (2 to {len(table.columns)}) or to 'none'"
        )
    return words[0] if words else None
