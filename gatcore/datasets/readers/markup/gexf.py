"""GEXF, which is Gephi's own format. networkx reads the nodes' attributes, from a copy that we have checked.

The edges are left out of that copy. networkx would make up nodes for them, refuse a mix of directed and
undirected ones, and forget which way an undirected one was written.
"""

import io
from xml.etree import ElementTree

import networkx

from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.markup.graph import Attributes, Markup
from gatcore.datasets.readers.markup.xml import guarded_parser, parse
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import names

_DEEPEST = 20


def read_gexf(source: InputFile, reading: Reading) -> Draft:
    checker = _Checker(source, reading)
    parse(checker.parser, source)
    markup = checker.markup
    source.check_nodes(len(markup.nodes), reading.limits)
    if checker.has_weights:
        # The format's own default, which Gephi therefore leaves out.
        markup.edge_defaults.setdefault("weight", "1")
    # networkx raises whatever a conversion does.
    with source.damage_explained("GEXF file", Exception):
        graph = networkx.read_gexf(io.BytesIO(ElementTree.tostring(checker.copy.close())))
    defaults = graph.graph.get("node_default", {})
    source.check_unpacked(4 * len(defaults) * len(markup.nodes), reading.limits)
    for _, attributes in markup.nodes:
        for key, value in (defaults | graph.nodes.get(attributes["id"], {})).items():
            if isinstance(value, str) and (key in checker.titles or key == "label"):
                attributes[checker.titles.get(key, key)] = value
            elif value is not None:
                markup.unread[checker.titles.get(key, key)] = None
    are_names = markup.labels_are_names()
    return markup.to_draft(
        reading, ["labelattribute", *(it for it in names.LABEL if not (are_names and it == "label"))]
    )


class _Checker:
    """Notes the nodes and the edges with their lines, and copies all but the edges."""

    def __init__(self, source: InputFile, reading: Reading) -> None:
        self.markup, self.copy = Markup(source, reading.options.has_edge_features), ElementTree.TreeBuilder()
        self.titles: dict[str, str] = {}
        """The copy numbers the attributes, or networkx would overwrite one called `label` or `viz`."""
        self.open: list[str] = []
        self.are_edge_attributes = self.has_weights = False
        self.edge_titles: dict[str, str] = {}
        """By the id of each attribute of the edges."""
        self.graphs = 0
        self.parser = guarded_parser(source)
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text

    def _start(self, name: str, attributes: Attributes) -> None:
        markup, tag, line = self.markup, name.rpartition("}")[2], self.parser.CurrentLineNumber
        self.graphs += tag == "graph"
        if self.graphs > 1 or (tag == "node" and "node" in self.open) or len(self.open) > _DEEPEST:
            raise markup.source.fault("only one plain graph can be read: no second or nested graph", line)
        if tag == "graph":
            markup.is_directed = attributes.get("defaultedgetype") == "directed"
        elif tag == "node":
            markup.nodes.append((line, {"id": attributes.get("id", "")}))
        elif tag == "edge":
            if "type" in attributes:
                markup.directions[len(markup.edges)] = attributes["type"] == "directed"
            markup.edges.append((line, (attributes.get("source", ""), attributes.get("target", ""))))
            self.has_weights |= "weight" in attributes
            markup.describe_last_edge(
                {key: it for key, it in attributes.items() if key not in ("id", "source", "target", "type")}
            )
        elif tag == "attvalue" and "edge" in self.open:
            key = attributes.get("for", "")
            markup.describe_last_edge({self.edge_titles.get(key, key): attributes.get("value", "")})
        elif tag == "attributes":
            self.are_edge_attributes = attributes.get("class") == "edge"
        elif tag == "attribute":
            attributes = self._as_text(attributes)
        self.open.append(tag)
        if "edges" not in self.open:
            self.copy.start(_qualified(name), {key: it for key, it in attributes.items() if "}" not in key})

    def _as_text(self, attribute: Attributes) -> Attributes:
        """Values stay text, so that a wrong one is refused with its line, and a list is read at all."""
        title, key = attribute.get("title", attribute.get("id", "")), str(len(self.titles))
        if self.are_edge_attributes:
            self.edge_titles[attribute.get("id", "")] = title
            self.markup.edge_attributes.setdefault(title, {})
        self.titles[key] = f"{title} attribute" if title in ("id", "label") else title
        return attribute | {"title": key, "type": "string"}

    def _text(self, text: str) -> None:
        if "default" in self.open:
            self.copy.data(text)
            if self.are_edge_attributes and self.edge_titles:
                defaults, title = self.markup.edge_defaults, next(reversed(self.edge_titles.values()))
                defaults[title] = defaults.get(title, "") + text

    def _end(self, name: str) -> None:
        if "edges" not in self.open:
            self.copy.end(_qualified(name))
        self.open.pop()


def _qualified(name: str) -> str:
    """Every version of GEXF has its own namespace, some in two spellings. The copy is in one of them."""
    space, _, tag = name.rpartition("}")
    return f"{{http://www.gexf.net/1.2draft{'/viz' * space.endswith('/viz')}}}{tag}"
