"""The JSON of `networkx.node_link_data`, which D3 reads too. An entry's number stands in for its line."""

import json
import math
from typing import Any

from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.markup.graph import Markup
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.report import listed


def read_node_link(source: InputFile, reading: Reading) -> Draft:
    document = _load(source)
    keys = [key for key in ("edges", "links") if key in document]
    if "nodes" not in document or len(keys) != 1:
        raise source.fault(
            f"node-link JSON has 'nodes', and either 'edges' or 'links', but this has "
            f"{listed(document) or 'neither'}. Write it with networkx.node_link_data"
        )
    markup = Markup(source, reading.options.has_edge_features, is_directed=document.get("directed") is True)
    nodes, edges = _entries(source, document, "nodes"), _entries(source, document, keys[0])
    source.check_nodes(len(nodes), reading.limits)
    # Without ids, D3 has an edge name its nodes by their places, or else by their names.
    has_ids = any("id" in node for node in nodes)
    by_name = any(isinstance(edge.get("source"), str) for edge in edges)
    for place, node in enumerate(nodes):
        key = node.get("id") if has_ids else node.get("name") if by_name else place
        markup.nodes.append((place + 1, {name: _text(value) for name, value in (node | {"id": key}).items()}))
    for place, edge in enumerate(edges):
        markup.edges.append((place + 1, (_text(edge.pop("source", None)), _text(edge.pop("target", None)))))
        markup.describe_last_edge({name: _text(value) for name, value in edge.items()})
    if has_ids and _may_be_by_place(markup):
        reading.report.warn(
            f"{source.name}: the edges are read as joining ids, but their order suggests places in the "
            "list of nodes, which NetworkX 1 wrote. If so, remove the nodes' ids."
        )
    del document, nodes, edges
    return markup.to_draft(reading)


def _may_be_by_place(markup: Markup) -> bool:
    """NetworkX lists edges in the order of the nodes, so sorted sources beside unsorted ids are places."""
    places = {attributes["id"]: place for place, (_, attributes) in enumerate(markup.nodes)}
    sources = list(dict.fromkeys(source for _, (source, _) in markup.edges))
    if not places.keys() == set(map(str, range(len(places)))) >= set(sources):
        return False
    return sources == sorted(sources, key=int) != sorted(sources, key=places.__getitem__)


def _load(source: InputFile) -> dict[str, Any]:
    with source.text() as file:
        text = file.read()
    try:
        document = json.loads(text)
        # JSON can spell half of a character, which no database can store.
        if "\\ud" in text.lower():
            json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise source.fault(
            f"it is not valid JSON: {error.msg}, at line {error.lineno}, column {error.colno}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise source.fault(f"its JSON cannot be read ({str(error)[:100]})") from None
    return document if isinstance(document, dict) else {}


def _text(value: object) -> str:
    """A value as a table's cell would hold it. A list stays JSON, which is read as a vector."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)


def _entries(source: InputFile, document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = document[key]
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise source.fault(f"its {key!r} must be a list of objects, as networkx.node_link_data writes it")
    return entries
