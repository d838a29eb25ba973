"""GraphML, as networkx, igraph, Gephi and yEd write it."""

from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.markup.graph import OTHER_ID, Attributes, Markup
from gatcore.datasets.readers.markup.xml import guarded_parser, parse
from gatcore.datasets.readers.reading import Reading
from gatcore.errors import DatasetError

_GEPHI_COLOUR = ("r", "g", "b")
_GEPHI_DRAWING = (*_GEPHI_COLOUR, "x", "y", "z", "size")


def read_graphml(source: InputFile, reading: Reading) -> Draft:
    parser = _Parser(source, reading)
    parse(parser.expat, source)
    titles = {title for _, attributes in parser.markup.nodes for title in attributes}
    return parser.markup.to_draft(
        reading, set_aside=_GEPHI_DRAWING if titles.issuperset(_GEPHI_COLOUR) else ()
    )


class _Parser:
    def __init__(self, source: InputFile, reading: Reading) -> None:
        self.markup, self.limits = Markup(source, reading.options.has_edge_features), reading.limits
        self.open: list[tuple[str, Attributes]] = []
        self.text: list[str] = []
        self.key_names: dict[str, str] = {}
        self.defaults: Attributes = {}
        self.graphs = 0
        self.expat = guarded_parser(source)
        self.expat.StartElementHandler = self._start
        self.expat.EndElementHandler = self._end
        self.expat.CharacterDataHandler = self.text.append

    def _fault(self, detail: str) -> DatasetError:
        return self.markup.source.fault(detail, self.expat.CurrentLineNumber)

    def _start(self, name: str, attributes: Attributes) -> None:
        tag, line = name.rpartition("}")[2], self.expat.CurrentLineNumber
        if not self.open and tag != "graphml":
            raise self._fault(f"this XML file is neither GraphML nor GEXF: it starts with <{tag}>")
        # What a drawing program nests in <data> is its own business.
        if any(outer in ("data", "foreign") for outer, _ in self.open[-1:]):
            tag = "foreign"
        self.open.append((tag, attributes))
        self.text.clear()
        if tag == "key" and "yfiles.type" not in attributes:
            key = attributes.get("id", "")
            title = attributes.get("attr.name", key)
            self.key_names[key] = OTHER_ID if title == "id" else title
        elif tag == "graph":
            self.graphs += 1
            self.markup.is_directed = attributes.get("edgedefault") == "directed"
        elif tag == "node":
            self.markup.nodes.append((line, {**self.defaults, "id": attributes.get("id", "")}))
            self.markup.source.check_unpacked(4 * len(self.defaults) * len(self.markup.nodes), self.limits)
        elif tag == "edge":
            if "directed" in attributes:
                self.markup.directions[len(self.markup.edges)] = attributes["directed"].lower() in (
                    "true",
                    "1",
                )
            self.markup.edges.append((line, (attributes.get("source", ""), attributes.get("target", ""))))
        if tag == "hyperedge" or self.graphs > 1:
            raise self._fault("only one plain graph can be read: no second or nested graph, and no hyperedge")

    def _end(self, name: str) -> None:
        tag, attributes = self.open.pop()
        if tag not in ("data", "default"):
            return
        outer, outer_attributes = self.open[-1]
        title = self.key_names.get(attributes.get("key") or outer_attributes.get("id", ""))
        if title is None:
            return
        text = "".join(self.text)
        if outer == "key":
            for owner, defaults in (("node", self.defaults), ("edge", self.markup.edge_defaults)):
                if outer_attributes.get("for", "all") in (owner, "all"):
                    defaults[title] = text
        elif outer == "node":
            self.markup.nodes[-1][1][title] = text
        elif outer == "edge":
            self.markup.describe_last_edge({title: text})
