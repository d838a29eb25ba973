"""A graph from an edge table and, perhaps, a node table."""

from collections.abc import Collection, Sequence

from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.draft import Draft, ListedEdges
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.edges import Edges, read_edges
from gatcore.datasets.readers.tables.layout import Vocabulary
from gatcore.datasets.readers.tables.names import simplified
from gatcore.datasets.readers.tables.nodes import Nodes, read_nodes
from gatcore.datasets.readers.tables.numbers import is_number
from gatcore.datasets.readers.tables.opening import settle_edge_opening, settle_node_opening
from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.readers.tables.text import open_text_table
from gatcore.datasets.readers.tables.unknown import NodeIndex
from gatcore.datasets.report import shown


def read_tables(node_file: InputFile | None, edge_file: InputFile, reading: Reading) -> Draft:
    options, report = reading.options, reading.report
    if node_file is None:
        if options.node_columns:
            raise edge_file.fault(
                f"the column {shown(options.node_columns[0])} needs a node table; send `nodes` too"
            )
        (sources, targets, features), positions = _read_edge_table(edge_file, None, reading)
        report.notes.append("There is no node table, so the nodes are those that the other files name.")
        return Draft(list(positions), sources, targets, report, lists_nodes=False, edge_features=features)

    nodes = read_node_table(node_file, reading)
    ids = f"column {shown(report.columns['id'])}" if "id" in report.columns else "rows from 0"
    index = NodeIndex(nodes.positions, f"{node_file.name} ({ids})", nodes.table)
    edges = _read_edge_table(edge_file, index, reading).listed
    _check_outer_rows(nodes, edges, options)
    return nodes.with_edges(edges, report)


def read_node_table(source: InputFile, reading: Reading) -> Nodes:
    return read_nodes(open_node_table(source, reading), reading)


def open_node_table(source: InputFile, reading: Reading, may_be_long: bool = False) -> Table:
    options = reading.options
    named = {
        simplified(name)
        for entry in options.node_columns
        for name in entry.split(",")
        if not name.isdecimal()
    }
    vocabulary = Vocabulary(
        [_keys(options.id_column, names.ID)], {"class", "label", *names.SPLIT, *named} - {""}
    )
    table = _open(source, vocabulary, reading)
    return table if table.has_header else settle_node_opening(table, vocabulary, reading, may_be_long)


def _read_edge_table(source: InputFile, nodes: NodeIndex | None, reading: Reading) -> Edges:
    options = reading.options
    node_ids: Collection[str] = nodes.positions if nodes else ()
    keys = [_keys(options.source_column, names.SOURCE), _keys(options.target_column, names.TARGET)]
    named = {simplified(name) for name in options.edge_features_among() if not name.isdecimal()}
    vocabulary = Vocabulary(keys, {"weight", *named} - {""}, node_ids)
    table = _open(source, vocabulary, reading)
    reading.shown.append(lambda: table.excerpt("edges"))
    if not table.has_header:
        table = settle_edge_opening(table, vocabulary, reading)
    return read_edges(table, nodes, reading)


def _open(source: InputFile, vocabulary: Vocabulary, reading: Reading) -> Table:
    if source.format in ("text", "sheet"):
        return open_text_table(source, vocabulary)
    if source.format != "parquet":
        raise source.fault(
            f"it is no table, but a file of the format {source.format}. Send a whole graph as `file`"
        )
    # Imported late, because it loads duckdb.
    from gatcore.datasets.readers.tables.parquet import open_parquet_table

    return open_parquet_table(source, reading.limits)


def _keys(option: str | None, usual: Sequence[str]) -> Sequence[str]:
    """A number in an option is a column's position, which says nothing about a header."""
    return usual if option is None or option.isdecimal() else [simplified(option), *usual]


def _check_outer_rows(nodes: Nodes, edges: ListedEdges, options: ImportOptions) -> None:
    """An unknown header or a row of totals would pass for a node. What gives it away is having no edge."""

    def is_isolated(position: int) -> bool:
        return position not in edges.sources and position not in edges.targets

    table, first, last = nodes.table, next(iter(nodes.positions)), next(reversed(nodes.positions))
    if not table.has_header and not options.id_column and not is_number(first) and is_isolated(0):
        classes = nodes.labels.indices if nodes.labels else None
        if classes is None or classes[0] not in classes[1:]:
            raise table.fault(
                next(table.rows())[0],
                f"{shown(first)} could be a header or a node without edges. "
                "Add a header such as 'id,label', or set id_column to the column's name or number",
            )
    if simplified(last) in names.TOTALS and is_isolated(len(nodes.positions) - 1):
        raise table.fault(
            max(line for line, _ in table.rows()),
            f"{shown(last)} looks like a row of totals. Remove it or, if it is a node, move it up",
        )
