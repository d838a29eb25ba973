"""Reading an edge table into positions in the node table."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from gatcore.datasets.options import ImportOptions
from gatcore.datasets.preview import Role
from gatcore.datasets.readers.draft import ListedEdges
from gatcore.datasets.readers.edge_features import OPTION, note_unused
from gatcore.datasets.readers.labels import MISSING_MARKS, in_natural_order
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.edge_features import choose_edge_features, read_edge_features
from gatcore.datasets.readers.tables.ends import Ends, read_ends
from gatcore.datasets.readers.tables.names import is_row_number, simplified
from gatcore.datasets.readers.tables.nodes import CONTROL_CHARACTER
from gatcore.datasets.readers.tables.numbers import is_number, to_number
from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.readers.tables.unknown import NodeIndex
from gatcore.datasets.report import counted, listed, shown
from gatcore.errors import DatasetError

_ROLES: tuple[Role, Role] = ("source", "target")
_MOST_EDGE_COLUMNS = 6
_NAME_THE_ENDS = "Add a header such as 'source,target', or set source_column and target_column"


class Edges(NamedTuple):
    listed: ListedEdges
    positions: dict[str, int]
    """From each node's id to its number."""


def read_edges(table: Table, nodes: NodeIndex | None, reading: Reading) -> Edges:
    """With no node table, the nodes are those that the edges name, in natural order."""
    report = reading.report
    features = choose_edge_features(table, reading)
    columns = _choose_columns(table, reading.options, features)
    table.roles.update(zip(columns, _ROLES, strict=True))
    if taken := [at for at in columns if at in features]:
        raise table.source.fault(
            f"{table.title(taken[0])} is an end of the edges, and so no feature", option=OPTION
        )
    report.columns.update(source=table.columns[columns[0]], target=table.columns[columns[1]])
    report.ignored_columns += table.named_for("ignored")
    ends = read_ends(table, columns, reading.limits, features)
    report.notes += table.notes()
    note_unused(table.source.name, (it for it in table.named_for("ignored") if not is_row_number(it)), report)
    _check_weights(table, columns, reading)
    if nodes is None:
        _check_ids(table, columns, ends, reading)
        nodes = NodeIndex.of(in_natural_order(set(ends.ids)))
    positions, position_of = nodes.positions, nodes.find(ends.ids)
    values = (
        read_edge_features(table, features, reading) if features and ends.features is None else ends.features
    )
    edges = ListedEdges(position_of[ends.sources], position_of[ends.targets], values)
    if not (unknown := [ends.ids[code] for code in np.flatnonzero(position_of < 0)]):
        return Edges(edges, positions)

    is_known = (edges.sources >= 0) & (edges.targets >= 0)
    count, hint = int(np.count_nonzero(~is_known)), nodes.hint(ends.ids)
    tally = (
        f"{count:,} of its {counted(len(is_known), 'edge')} {'has' if count == 1 else 'have'} an unknown end"
    )
    if reading.options.unknown_edges != "drop" or not is_known.any():
        way_on = "To go on without such edges, set unknown_edges to drop" * bool(is_known.any())
        advice = f". In all, {tally}. {hint}{way_on}".rstrip(". ")
        raise _bad_end(table, columns, set(unknown), f"which is not an id in {nodes.origin}", advice)
    report.unknown_edges_dropped = count
    dropped = f"Such edges are dropped. The unknown ids are {listed(sorted(unknown))}"
    report.warn(f"{table.source.name}: {tally}. {dropped}. {hint}".strip())
    return Edges(edges.only(is_known), positions)


def _choose_columns(table: Table, options: ImportOptions, features: list[int]) -> tuple[int, int]:
    source = table.find(options.source_column, "source_column") if options.source_column else None
    target = table.find(options.target_column, "target_column") if options.target_column else None
    table.roles.update(
        {at: role for at, role in zip((source, target), _ROLES, strict=True) if at is not None}
    )
    if source is None:
        source = table.guess(names.SOURCE, [target])
    if target is None:
        target = table.guess(names.TARGET, [source])
    if source is None or target is None:
        # One end with a usual name suggests that the other is missing, and not that it is what is left over.
        taken = features if source is None and target is None else [source, target]
        free = [at for at in _possible_ends(table) if at not in taken]
        if len(free) != (source, target).count(None):
            raise table.source.fault(
                f"it is not clear which of the columns {listed(table.columns)} are an edge's two ends. "
                + _NAME_THE_ENDS
            )
        source, target = free[0] if source is None else source, free[-1] if target is None else target
    if source == target:
        raise table.source.fault("source_column and target_column are the same column")
    return source, target


def _possible_ends(table: Table) -> list[int]:
    columns = table.sample
    if _is_adjacency_matrix(table):
        raise table.source.fault(
            "it looks like an adjacency matrix. List one edge on each row, or save it with numpy.save"
        )
    if not table.has_header:
        if len(columns[0]) <= 3 and len(columns) > _MOST_EDGE_COLUMNS:
            raise table.source.fault("it seems to have a column for each edge, not a row. Transpose it")
        if len(columns) > 2 and _is_third_an_end(*map(set, columns[:3])):
            return []
        filled = [at for at, cells in enumerate(columns) if any(cells)]
        third_may_be_ids = len(filled) > 2 and not set(".{") & set("".join(columns[filled[2]]))
        return filled if third_may_be_ids and names.counts_rows(columns[0]) else filled[:2]
    simple = [simplified(name) for name in table.columns]
    # With a column `id` and no usual names for the ends, this is more likely a node table.
    if "id" in simple:
        return []
    return [at for at, name in enumerate(simple) if not is_row_number(name) and name not in names.EDGE_EXTRAS]


def _is_third_an_end(first: set[str], second: set[str], third: set[str]) -> bool:
    """As in `time source target` and `source relation target`. Ratings are too few to pass for ids."""
    shared = max(len(third & ids) / len(third | ids) for ids in (first, second))
    return first.isdisjoint(second) and len(third) > 2 and shared >= 0.4


def _check_weights(table: Table, ends: tuple[int, int], reading: Reading) -> None:
    """A matrix that was melted into rows lists every pair of nodes."""
    third = 2 if len(table.columns) == 3 and 2 not in ends else None
    weight = table.guess(names.VALUE, ends) if table.has_header else third
    if weight is not None and any(
        is_number(cell) and not to_number(cell) for cell in set(table.sample[weight])
    ):
        reading.report.warn(
            f"{table.source.name}: some rows have 0 in {table.title(weight)}, but they are edges too. "
            "If they are none, remove them."
        )


def _is_adjacency_matrix(table: Table) -> bool:
    """Rows and columns of the same names, or of only 0 and 1, or a square of weights with a zero diagonal."""
    columns = table.sample
    top, side = (
        (table.columns, columns[0]) if table.has_header else ([it[0] for it in columns], columns[0][1:])
    )
    if len(columns) > 3 and top[1:] == side[: len(top)] and not (top[0] and is_number(top[0])):
        return True
    if table.has_header:
        return False
    cells = {cell.strip() for column in columns for cell in column}
    if len(columns) < 3 or len(columns[0]) < 3 or not all(map(is_number, cells)):
        return False
    is_square = len(columns) == len(columns[0])
    is_hollow = is_square and not any(to_number(column[at]) for at, column in enumerate(columns))
    return is_hollow or set(map(to_number, cells)) <= {0, 1}


def _check_ids(table: Table, columns: tuple[int, int], ends: Ends, reading: Reading) -> None:
    """With no node table to check against, a slip would become a node. Refuse those that show."""
    ids = set(ends.ids)
    if not ids:
        raise table.source.fault("it has no edges, and there is no node table")
    if unusable := {node for node in ids if not node or CONTROL_CHARACTER.search(node)}:
        raise _bad_end(table, columns, unusable, "which cannot be an id")
    # 007 is a name of its own, but 7.0 or 7e0 beside 7 is what a spreadsheet made of it.
    plain = {node for node in ids if node.isascii() and node.isdigit()}
    others = ids - plain
    if twins := {node for node in others if is_number(node) and f"{to_number(node):.17g}" in plain}:
        raise _bad_end(
            table, columns, twins, "and the same number also occurs in plain digits. Write ids one way"
        )
    words = {node for node in others if not is_number(node)}
    are_mostly_numbers = 2 * len(words) < len(ids)
    if words and are_mostly_numbers:
        slips = {word for word in words if simplified(word) in names.TOTALS or _is_remark(word, table)}
        if slips:
            raise _bad_end(
                table, columns, slips, "among ids that are numbers. If it is no edge, remove the row"
            )
        reading.report.warn(f"{table.source.name}: most ids are numbers, but not {listed(sorted(words))}.")
    if are_mostly_numbers if table.has_header else not reading.options.edge_columns:
        _check_first_row(table, columns, is_bare_numbers=are_mostly_numbers and not table.has_header)


def _is_remark(word: str, table: Table) -> bool:
    """Under a header, `#python` may be a node beside numbered ones. In a bare list of numbers, it is not."""
    return word.startswith(("#", "%")) and (not table.has_header or is_number(word.lstrip("#%")))


def _check_first_row(table: Table, columns: tuple[int, int], is_bare_numbers: bool) -> None:
    """Two words that no other edge names are as likely to be a header as an edge.

    Above a bare list of numbers one word is enough, as in the title `Karate 1977`.
    """
    rows = table.rows()
    line, cells = next(rows)
    first = [cells[at].strip() for at in columns]
    words = [cell for cell in first if not is_number(cell)]
    if len(words) < 2 and not (is_bare_numbers and words and words[0].casefold() not in MISSING_MARKS):
        return
    others = (any(cells[at].strip() in words for at in columns) for _, cells in rows)
    if not next(others, True) and not any(others):
        advice = "If it is no edge, remove the row" if table.has_header else _NAME_THE_ENDS
        raise table.fault(line, f"{listed(first)} could be a header or an edge. {advice}")


def _bad_end(
    table: Table, columns: tuple[int, int], bad: Container[str], cause: str, advice: str = ""
) -> DatasetError:
    row, line, at, node = next(
        (row, line, at, cells[at].strip())
        for row, (line, cells) in enumerate(table.rows())
        for at in columns
        if cells[at].strip() in bad
    )
    end = "source" if at == columns[0] else "target"
    detail = f"the edge's {end} is {shown(node)}, {cause}" if node else f"the edge's {end} is empty"
    if row == 0 and not table.has_header:
        detail += ". If this line is a header, set source_column and target_column"
    return table.fault(line, detail + advice)
