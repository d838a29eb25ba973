"""A graph from an edge table and, perhaps, a node table."""

from collections.abc import Container, Mapping, Sequence

from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import FileFormat, InputFile
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.edges import Edges, NodeIndex, read_edges
from gatcore.datasets.readers.tables.layout import Vocabulary
from gatcore.datasets.readers.tables.names import simplified
from gatcore.datasets.readers.tables.nodes import Nodes, read_nodes
from gatcore.datasets.readers.tables.numbers import is_number
from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.readers.tables.text import open_text_table
from gatcore.datasets.report import Report, shown
from gatcore.limits import Limits


def read_tables(
    node_file: InputFile | None,
    edge_file: InputFile,
    kinds: Mapping[InputFile, FileFormat],
    options: ImportOptions,
    limits: Limits,
) -> Draft:
    report = Report("tables")

    def open_table(source: InputFile, vocabulary: Vocabulary) -> Table:
        if kinds[source] != "parquet":
            return open_text_table(source, vocabulary)
        # Imported late, because it loads duckdb.
        from gatcore.datasets.readers.tables.parquet import open_parquet_table

        return open_parquet_table(source, limits)

    if node_file is None:
        if options.node_columns:
            raise edge_file.fault(
                f"the column {shown(options.node_columns[0])} needs a node table; send `nodes` too"
            )
        edge_table = open_table(edge_file, _edge_vocabulary(options, ()))
        edges = read_edges(edge_table, None, options, limits, report)
        report.notes = [
            *edge_table.notes,
            "There is no node table, so the nodes are those that the edges name.",
        ]
        return Draft(list(edges.positions), edges.sources, edges.targets, report)

    node_table = open_table(node_file, _node_vocabulary(options))
    nodes = read_nodes(node_table, options, limits, report)
    edge_table = open_table(edge_file, _edge_vocabulary(options, nodes.positions))
    index = NodeIndex(nodes.positions, f"{node_file.name} (column {shown(report.columns['id'])})")
    edges = read_edges(edge_table, index, options, limits, report)
    _check_outer_rows(node_table, nodes, edges, options)
    report.notes = node_table.notes + edge_table.notes
    return assemble(nodes, edges, report)


def assemble(nodes: Nodes, edges: Edges, report: Report) -> Draft:
    return Draft(
        list(nodes.positions),
        edges.sources,
        edges.targets,
        report,
        nodes.features,
        nodes.labels,
        nodes.splits,
    )


def _keys(option: str | None, usual: Sequence[str]) -> Sequence[str]:
    """A number in an option is a column's position, which says nothing about a header."""
    return usual if option is None or option.isdecimal() else [simplified(option), *usual]


def _node_vocabulary(options: ImportOptions) -> Vocabulary:
    named = {
        simplified(name)
        for entry in options.node_columns
        for name in entry.split(",")
        if not name.isdecimal()
    }
    return Vocabulary([_keys(options.id_column, names.ID)], {"class", "label", *names.SPLIT, *named} - {""})


def _edge_vocabulary(options: ImportOptions, node_ids: Container[str]) -> Vocabulary:
    keys = [_keys(options.source_column, names.SOURCE), _keys(options.target_column, names.TARGET)]
    return Vocabulary(keys, {"weight"}, node_ids)


def _check_outer_rows(table: Table, nodes: Nodes, edges: Edges, options: ImportOptions) -> None:
    """An unknown header or a row of totals would pass for a node. What gives it away is having no edge."""

    def is_isolated(position: int) -> bool:
        return position not in edges.sources and position not in edges.targets

    first, last = next(iter(nodes.positions)), next(reversed(nodes.positions))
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
