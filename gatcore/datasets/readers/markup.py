"""What GraphML and GML have in common: nodes with attributes, and edges between their ids.

networkx reads both, but it cannot say on which line a fault is. From GraphML it also accepts an edge to
an unknown id and merges repeated nodes, and from GML it refuses a repeated edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.edges import NodeIndex, read_edges
from gatcore.datasets.readers.tables.nodes import add_ids, read_nodes
from gatcore.datasets.readers.tables.reader import assemble
from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.report import Report
from gatcore.limits import Limits

Attributes = dict[str, str]


@dataclass
class Markup:
    source: InputFile
    format: str
    is_directed: bool = False
    nodes: list[tuple[int, Attributes]] = field(default_factory=list)
    """Each with its line. The attribute `id` is the one that edges refer to."""
    edges: list[tuple[int, tuple[str, str]]] = field(default_factory=list)
    edge_attributes: dict[str, None] = field(default_factory=dict)

    def to_draft(
        self, options: ImportOptions, limits: Limits, label_names: Sequence[str] = names.LABEL
    ) -> Draft:
        """`id_column` chooses the attribute that names the nodes in the dataset."""
        if options.edge_columns:
            raise self.source.fault("source_column and target_column apply only to edge tables")
        report = Report(self.format)
        table = self._node_table(limits)
        nodes = read_nodes(
            table, replace(options, id_column=options.id_column or "id"), limits, report, label_names
        )
        keys: dict[str, int] = {}
        for batch in table.batches():
            add_ids(table, batch, 0, keys)
        edge_table = Table(self.source, ["source", "target"], lambda: iter(self.edges))
        edges = read_edges(edge_table, NodeIndex(keys, "this file"), options, limits, report)
        report.ignored_columns += self.edge_attributes
        report.notes = table.notes
        if self.is_directed and not options.directed:
            report.notes.append("The file says that it is directed. Set `directed` to keep the directions.")
        if options.directed and not self.is_directed:
            report.notes.append(
                "The file says that it is undirected. Each edge now points the way it is written."
            )
        return assemble(nodes, edges, report)

    def _node_table(self, limits: Limits) -> Table:
        columns = list(dict.fromkeys(["id", *(name for _, attributes in self.nodes for name in attributes)]))
        self.source.check_unpacked(4 * len(columns) * len(self.nodes), limits)
        return Table(
            self.source,
            columns,
            lambda: (
                (line, [attributes.get(name, "") for name in columns]) for line, attributes in self.nodes
            ),
        )
