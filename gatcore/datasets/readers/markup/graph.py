"""What these formats have in common: nodes with attributes, and edges between their ids.

The checks are ours, because networkx makes up a node for an edge to an unknown id, merges repeated nodes,
and cannot say on which line a fault is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from gatcore.datasets.preview import SHOWN_ROWS
from gatcore.datasets.readers.draft import Draft, ListedEdges
from gatcore.datasets.readers.edge_features import note_unused
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.labels import are_names
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import names
from gatcore.datasets.readers.tables.edges import read_edges
from gatcore.datasets.readers.tables.nodes import add_ids, read_nodes
from gatcore.datasets.readers.tables.table import Table
from gatcore.datasets.readers.tables.unknown import NodeIndex
from gatcore.datasets.report import counted, listed

Attributes = dict[str, str]

OTHER_ID = "id attribute"
"""The column of an attribute that is called `id`, beside the id that edges refer to."""

_ENDS = ("source", "target")


@dataclass
class Markup:
    source: InputFile
    keeps_edge_values: bool
    """If not, only those that a preview shows are kept, since they can take more memory than the graph."""
    is_directed: bool = False
    """What the file says of the edges that do not say."""
    nodes: list[tuple[int, Attributes]] = field(default_factory=list)
    """Each with its line. The attribute `id` is the one that edges refer to."""
    edges: list[tuple[int, tuple[str, str]]] = field(default_factory=list)
    directions: dict[int, bool] = field(default_factory=dict)
    """Whether an edge is directed, by its place in `edges`, where it says so itself."""
    edge_attributes: dict[str, dict[int, str]] = field(default_factory=dict)
    """The values of each attribute, by the places of the edges that have one."""
    edge_defaults: Attributes = field(default_factory=dict)
    unread: dict[str, None] = field(default_factory=dict)
    """The attributes that are nested."""

    def describe_last_edge(self, attributes: Attributes) -> None:
        for name, value in attributes.items():
            values = self.edge_attributes.setdefault(name, {})
            if self.keeps_edge_values or len(self.edges) <= SHOWN_ROWS:
                values[len(self.edges) - 1] = value

    def labels_are_names(self) -> bool:
        """Whether the attribute `label` is the text that a drawing shows beside each node."""
        labels = [label for _, attributes in self.nodes if (label := attributes.get("label", "").strip())]
        return len(set(labels)) == len(self.nodes) or are_names(len(set(labels)), len(labels))

    def to_draft(
        self, reading: Reading, label_names: Sequence[str] = names.LABEL, set_aside: Sequence[str] = ()
    ) -> Draft:
        """`id_column` chooses the attribute that names the nodes in the dataset."""
        options, report = reading.options, reading.report
        if options.edge_columns:
            raise self.source.fault("source_column and target_column apply only to edge tables")
        table = self._node_table(reading)
        set_aside = [name for name in (*set_aside, OTHER_ID) if name in table.columns]
        with_id = replace(reading, options=replace(options, id_column=options.id_column or "id"))
        nodes = read_nodes(table, with_id, label_names, set_aside)
        if ignored := [name for name in set_aside if name in table.named_for("ignored")]:
            report.notes.append(
                f"{self.source.name}: {listed(ignored)} would only draw or number the nodes, and a colour "
                "often gives the class away. They are ignored unless an option such as feature_columns "
                "names them."
            )
        keys: dict[str, int] = {}
        for batch in table.batches():
            add_ids(table, batch, 0, keys)
        edges = self._read_edges(keys, reading)
        report.ignored_columns += self.unread
        return nodes.with_edges(edges, report)

    def _read_edges(self, known: dict[str, int], reading: Reading) -> ListedEdges:
        attributes = list(self.edge_attributes | self.edge_defaults)
        titles = [f"{it} attribute" if names.simplified(it) in _ENDS else it for it in attributes]
        two_way = self._two_way_edges(reading)
        table = Table(self.source, [*_ENDS, *titles], lambda: self._edge_rows(attributes, two_way, known))
        if attributes:
            reading.shown.append(lambda: table.excerpt("edge_attributes"))
        index = NodeIndex(known, "this file")
        if self.keeps_edge_values:
            # An attribute of one edge is a cell in every row, and a default is read for every edge.
            row_bytes = 4 * len(attributes) + sum(map(len, self.edge_defaults.values()))
            self.source.check_unpacked(row_bytes * len(self.edges), reading.limits)
            return read_edges(table, index, reading).listed
        reading.report.ignored_columns += titles
        note_unused(self.source.name, titles, reading.report)
        ends = replace(table, columns=list(_ENDS), rows=lambda: self._edge_rows([], two_way, known))
        return read_edges(ends, index, reading).listed

    def _two_way_edges(self, reading: Reading) -> list[int]:
        """The edges of a directed import that the file calls undirected."""
        notes = reading.report.notes
        has_arrows = self.is_directed or any(self.directions.values())
        if not reading.options.directed:
            notes += [
                "The file says that it is directed. Set `directed` to keep the directions."
            ] * has_arrows
            return []
        two_way = [
            at
            for at in range(len(self.edges))
            if not self.directions.get(at, self.is_directed or not has_arrows)
        ]
        if two_way:
            notes.append(
                f"The file marks {counted(len(two_way), 'edge')} as undirected. Each points both ways."
            )
        if not has_arrows and len(two_way) < len(self.edges):
            reading.report.warn(
                "The file says that it is undirected. Its edges now point the way they are written."
            )
        return two_way

    def _edge_rows(
        self, attributes: list[str], two_way: list[int], known: dict[str, int]
    ) -> Iterator[tuple[int, Sequence[str]]]:
        columns = [(self.edge_attributes.get(it, {}), self.edge_defaults.get(it, "")) for it in attributes]

        def cells(place: int) -> list[str]:
            return [values.get(place, default) for values, default in columns]

        for place, (line, ends) in enumerate(self.edges):
            yield line, (*ends, *cells(place)) if columns else ends
        for place in two_way:
            line, (source, target) = self.edges[place]
            # A loop, or an edge to an unknown node, is counted once.
            if source != target and source.strip() in known and target.strip() in known:
                yield line, (target, source, *cells(place))

    def _node_table(self, reading: Reading) -> Table:
        columns = list(dict.fromkeys(["id", *(name for _, attributes in self.nodes for name in attributes)]))
        # A default is stored once in the file, but read for every node.
        text = sum(len(value) for _, attributes in self.nodes for value in attributes.values())
        self.source.check_unpacked(max(4 * len(columns) * len(self.nodes), text), reading.limits)
        return Table(
            self.source,
            columns,
            lambda: (
                (line, [attributes.get(name, "") for name in columns]) for line, attributes in self.nodes
            ),
        )
