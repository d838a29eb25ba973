"""Importing a graph from a user's files."""

import pkgutil
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from gatcore.datasets.dataset import Dataset
from gatcore.datasets.options import NO_COLUMN, ImportOptions
from gatcore.datasets.readers.arrays.arrays import ARRAY_FORMATS, open_arrays
from gatcore.datasets.readers.arrays.graph import read_arrays
from gatcore.datasets.readers.bundles import unbundle
from gatcore.datasets.readers.draft import Draft, Imported, finish
from gatcore.datasets.readers.features import FeatureFile
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.reading import Reading
from gatcore.datasets.readers.tables.reader import read_node_table, read_tables
from gatcore.errors import dataset_error
from gatcore.limits import Limits

# By address, because some of them load a library that most imports do not need.
_MARKUP_READERS = {
    "graphml": "graphml:read_graphml",
    "gml": "gml:read_gml",
    "gexf": "gexf:read_gexf",
    "json": "node_link:read_node_link",
}
_WHOLE_GRAPHS = {*_MARKUP_READERS, "npz", "mat", "ogb"}


def read(
    file: str | Path | None = None,
    *,
    nodes: str | Path | None = None,
    edges: str | Path | None = None,
    features: str | Path | None = None,
    limits: Limits | None = None,
    **options: Any,
) -> Dataset:
    """Read one `file` that holds a graph, or the tables `nodes` and `edges`, and perhaps `features`.

    The options are those of an upload, such as `directed` and `label_column`.
    Raises `DatasetError`, with the file, line and value, for input that is wrong or ambiguous, and
    gives a `UserWarning` for each likely mistake.
    """
    paths = {"file": file, "nodes": nodes, "edges": edges, "features": features}
    sources = {
        role: InputFile(Path(path), Path(path).name) for role, path in paths.items() if path is not None
    }
    with tempfile.TemporaryDirectory(prefix="gatlab-import-") as scratch:
        imported = import_files(sources, Reading(ImportOptions(**options), limits or Limits(), Path(scratch)))
    for sentence in imported.report.warnings:
        warnings.warn(sentence, stacklevel=2)
    return imported.dataset


def import_files(sources: dict[str, InputFile], reading: Reading) -> Imported:
    """`sources` has the key `file` or `edges`, and may have `nodes` and `features`."""
    if ("file" in sources) == ("edges" in sources):
        raise dataset_error("give one `file`, or the tables `nodes` and `edges`, or `edges` alone")
    options, report = reading.options, reading.report
    report.uploaded = True
    parts = unbundle(sources, reading)
    features = FeatureFile(parts["features"], reading) if "features" in parts else None
    if (
        features
        and features.has_labels
        and "nodes" not in parts
        and parts["edges"].format not in _WHOLE_GRAPHS
    ):
        parts["nodes"], features = features.source, None
    if features:
        reading = replace(reading, options=features.other_options)
    draft = _read_graph(parts["edges"], parts.get("nodes"), reading)
    if features:
        features.add_to(draft)
    if not (draft.labels and draft.labels.names) and options.label_column != NO_COLUMN:
        likely = f" If they are in {draft.likely_labels}, set label_column." if draft.likely_labels else ""
        report.warn(f"The graph has no labels, so no model can be trained or scored on it.{likely}")
    return finish(draft, options.directed, reading.limits)


def _read_graph(edges: InputFile, nodes: InputFile | None, reading: Reading) -> Draft:
    if edges.format in ARRAY_FORMATS:
        reading.report.format = edges.format
        return read_arrays(open_arrays(edges, reading), read_node_table(nodes, reading) if nodes else None)
    if edges.format not in _MARKUP_READERS:
        return read_tables(nodes, edges, reading)
    if nodes:
        raise edges.fault(f"it lists its own nodes, so send it without {nodes.name}")
    reading.report.format = edges.format
    reader = pkgutil.resolve_name(f"gatcore.datasets.readers.markup.{_MARKUP_READERS[edges.format]}")
    draft: Draft = reader(edges, reading)
    return draft
