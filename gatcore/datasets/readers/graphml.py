"""GraphML, as networkx, igraph, Gephi and yEd write it."""

from xml.parsers import expat

from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.markup import Attributes, Markup
from gatcore.datasets.report import shown
from gatcore.errors import DatasetError
from gatcore.limits import Limits


def read_graphml(source: InputFile, options: ImportOptions, limits: Limits) -> Draft:
    return _Parser(source).parse().to_draft(options, limits)


class _Parser:
    def __init__(self, source: InputFile) -> None:
        self.markup = Markup(source, "graphml")
        self.open: list[tuple[str, Attributes]] = []
        self.text: list[str] = []
        self.key_names: dict[str, str] = {}
        self.defaults: Attributes = {}
        self.graphs = 0
        self.expat = expat.ParserCreate(namespace_separator=" ")
        self.expat.StartElementHandler = self._start
        self.expat.EndElementHandler = self._end
        self.expat.CharacterDataHandler = self.text.append
        self.expat.EntityDeclHandler = self._refuse_entity

    def parse(self) -> Markup:
        source = self.markup.source
        try:
            with source.binary() as file:
                self.expat.ParseFile(file)
        except expat.ExpatError as error:
            raise source.fault(
                f"the XML is malformed ({expat.ErrorString(error.code)})", error.lineno
            ) from None
        except DatasetError:
            raise
        except (LookupError, ValueError) as error:
            raise source.fault(f"its encoding cannot be read ({error}). Save it as UTF-8") from None
        return self.markup

    def _fault(self, detail: str) -> DatasetError:
        return self.markup.source.fault(detail, self.expat.CurrentLineNumber)

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise self._fault(
            f"it declares the entity {shown(name)}. Entities can grow without limit, so none is read"
        )

    def _start(self, name: str, attributes: Attributes) -> None:
        tag, line = name.rpartition(" ")[2], self.expat.CurrentLineNumber
        if not self.open and tag != "graphml":
            raise self._fault(f"this XML file is not GraphML: it starts with <{tag}>")
        # What a drawing program nests in <data> is its own business.
        if any(outer in ("data", "foreign") for outer, _ in self.open[-1:]):
            tag = "foreign"
        self.open.append((tag, attributes))
        self.text.clear()
        if tag == "key" and "yfiles.type" not in attributes:
            key = attributes.get("id", "")
            title = attributes.get("attr.name", key)
            self.key_names[key] = "id attribute" if title == "id" else title
        elif tag == "graph":
            self.graphs += 1
            self.markup.is_directed = attributes.get("edgedefault") == "directed"
        elif tag == "node":
            self.markup.nodes.append((line, {**self.defaults, "id": attributes.get("id", "")}))
        elif tag == "edge":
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
        if outer == "key" and outer_attributes.get("for", "all") in ("node", "all"):
            self.defaults[title] = "".join(self.text)
        elif outer == "node":
            self.markup.nodes[-1][1][title] = "".join(self.text)
        elif outer == "edge":
            self.markup.edge_attributes[title] = None
