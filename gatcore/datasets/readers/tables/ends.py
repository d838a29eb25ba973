"""The two id columns of an edge table as numbers: the part of an import that grows with the edges."""

import re
from array import array
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.datasets.readers.tables.duck import connect
from gatcore.datasets.readers.tables.table import Scan, Table
from gatcore.limits import Limits

BULK_BYTES = 1 << 20
"""Below this size, reading row by row takes less time than starting duckdb."""

# duckdb knows nothing of our comments and padding, and treats stray quotes in its own way.
_NOT_PLAIN = re.compile(r"""^[#%\s]|\s$|^$|["\t]|^sep=""", re.MULTILINE)
_PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


class Ends(NamedTuple):
    """Edge e goes from `ids[sources[e]]` to `ids[targets[e]]`."""

    ids: list[str]
    sources: Integers
    targets: Integers
    features: Floats | None = None
    """Reading in bulk loses the order of the rows, so it brings their features along."""


def read_ends(table: Table, columns: tuple[int, int], limits: Limits, features: Sequence[int] = ()) -> Ends:
    """If the columns `features` do not come with the edges, then the edges are in the table's order."""
    is_large = table.source.path.stat().st_size >= BULK_BYTES
    in_bulk = (
        _in_bulk(table, scan, columns, features, limits) if is_large and (scan := table.scan()) else None
    )
    return in_bulk or _row_by_row(table, columns, limits)


def _row_by_row(table: Table, columns: tuple[int, int], limits: Limits) -> Ends:
    codes: dict[str, int] = {}
    sources, targets = array("i"), array("i")
    source, target = columns
    for _, cells in table.rows():
        sources.append(codes.setdefault(cells[source].strip(), len(codes)))
        targets.append(codes.setdefault(cells[target].strip(), len(codes)))
        if len(codes) > limits.max_nodes:
            table.source.check_nodes(len(codes), limits)
    return Ends(list(codes), np.asarray(sources), np.asarray(targets))


def _in_bulk(
    table: Table, scan: Scan, columns: tuple[int, int], features: Sequence[int], limits: Limits
) -> Ends | None:
    """None unless the table is so plain that reading it row by row would give the same edges."""
    import duckdb

    # Where decimal commas are usual, the point in 1.200 may separate thousands.
    if features and table.decimal_mark != ".":
        return None
    source, target = columns
    # An empty id sends the table to be read row by row, which is what a comment needs.
    unless_comment = f"if(c0[1] IN ('#', '%'), '', c{source})" if source else "c0"
    numbers = "".join(
        f", coalesce(try_cast(regexp_extract(c{at}, '^{_PLAIN_NUMBER}$') AS DOUBLE), 'nan') AS f{at}"
        for at in features
    )
    ends = f"coalesce({unless_comment}, '') AS s, coalesce(c{target}, '') AS t"
    pairs = f"SELECT {ends}{numbers} FROM ({scan.query})"
    try:
        with connect() as connection:
            connection.execute(f"CREATE TABLE pairs AS {pairs}", scan.parameters)
            first = connection.execute("SELECT s, t FROM pairs LIMIT 1").fetchall()
            connection.execute("CREATE TABLE ids AS SELECT s AS id FROM pairs UNION SELECT t FROM pairs")
            table.source.check_nodes(connection.execute("SELECT count(*) FROM ids").fetchall()[0][0], limits)
            ids = connection.execute("FROM ids").fetchnumpy()["id"].tolist()
            if first != [(cells[source], cells[target]) for _, cells in islice(table.rows(), 1)]:
                return None
            if _NOT_PLAIN.search("\n".join(ids)) or (table.has_header and table.columns[source] in ids):
                return None
            carried = "".join(f", f{at}" for at in features)
            coded = connection.execute(
                f"SELECT a.rowid::INTEGER AS s, b.rowid::INTEGER AS t{carried} "
                "FROM pairs JOIN ids AS a ON pairs.s = a.id JOIN ids AS b ON pairs.t = b.id"
            ).fetchnumpy()
    except duckdb.Error:
        return None
    values = [np.asarray(coded[f"f{at}"]) for at in features]
    if not all((np.abs(column) <= np.finfo(np.float32).max).all() for column in values):
        return None
    matrix = np.stack(values, axis=1, dtype=np.float32) if features else None
    return Ends(ids, np.asarray(coded["s"]), np.asarray(coded["t"]), matrix)
