"""GML, as networkx, igraph, Gephi and Mark Newman's collection write it."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.markup.graph import Attributes, Markup
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables import names
from gatcore.datasets.report import shown

_TOKEN = re.compile(r'\n|#.*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')
_KEY = re.compile(r"[^\W\d]\w*")
_ENTITY = re.compile(r"&#?\w{1,8};")
_LIST_START = "_networkx_list_start"


def read_gml(source: InputFile, reading: Reading) -> Draft:
    """In GML, `label` is usually a node's name, and `value` its class."""
    markup, options = _parse(source, reading), reading.options
    are_names = markup.labels_are_names() and options.label_column != "label"
    labels = {attributes.get("label", "").strip() for _, attributes in markup.nodes} - {""}
    if are_names and options.id_column is None and 0 < len(labels) == len(markup.nodes):
        reading = replace(reading, options=replace(options, id_column="label"))
    label_names = [name for name in (*names.LABEL, "value") if not (are_names and name == "label")]
    return markup.to_draft(reading, label_names)


def _parse(source: InputFile, reading: Reading) -> Markup:
    markup = Markup(source, reading.options.has_edge_features)
    path: list[str] = []
    pairs: list[tuple[str, str]] = []
    graphs = start = 0
    for line, key, value in _entries(source):
        if value == "[":
            path.append(key)
            graphs += path == ["graph"]
            if graphs > 1:
                raise source.fault("a second graph starts here; only one can be read", line)
            if len(path) == 2:
                start, pairs = line, []
            elif len(path) == 3:
                markup.unread[key] = None
        elif key == "]":
            if not path:
                raise source.fault("this ']' closes nothing", line)
            if len(path) == 2:
                _add(markup, path, start, _attributes(pairs))
            path.pop()
        elif len(path) == 2:
            pairs.append((key, _unquoted(value)))
        elif path == ["graph"] and key == "directed":
            markup.is_directed = value == "1"
    if path:
        raise source.fault(f"the file ends before the ']' of {shown(path[-1])}; it may be cut short")
    return markup


def _entries(source: InputFile) -> Iterator[tuple[int, str, str]]:
    """The line, key and value of each entry. A list has the value `[`, and ends with the key `]`."""
    with source.text() as file:
        text = file.read()
    line, key = 1, ""
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == '"':
            raise source.fault("a quotation mark is never closed", line)
        if token[0] in "\n#":
            pass
        elif key and token == "]":
            raise source.fault(f"{shown(key)} has no value", line)
        elif key or token == "]":
            yield line, key or token, token
            key = ""
        elif _KEY.fullmatch(token):
            key = token
        else:
            raise source.fault(f"expected the name of an attribute, but found {shown(token)}", line)
        line += token.count("\n")


def _unquoted(value: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), value.strip('"'))


def _attributes(pairs: list[tuple[str, str]]) -> Attributes:
    """A key that repeats is a list: `x`, then `x[1]`, and so on."""
    seen: Counter[str] = Counter()
    attributes = {}
    for key, value in pairs:
        if value != _LIST_START:
            attributes[f"{key}[{seen[key]}]" if seen[key] else key] = value
            seen[key] += 1
    return attributes


def _add(markup: Markup, path: list[str], line: int, attributes: Attributes) -> None:
    if path == ["graph", "node"]:
        markup.nodes.append((line, attributes))
    elif path == ["graph", "edge"]:
        markup.edges.append((line, (attributes.pop("source", ""), attributes.pop("target", ""))))
        markup.describe_last_edge(attributes)
