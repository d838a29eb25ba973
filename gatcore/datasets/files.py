"""Importing a graph from a user's files."""

from pathlib import Path
from typing import Any

from gatcore.datasets.dataset import Dataset
from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.draft import Draft, Imported, finish
from gatcore.datasets.readers.gml import read_gml
from gatcore.datasets.readers.graphml import read_graphml
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.npz import read_npz
from gatcore.datasets.readers.tables.reader import read_tables
from gatcore.errors import dataset_error
from gatcore.limits import Limits

_WHOLE_GRAPH_READERS = {"npz": read_npz, "graphml": read_graphml, "gml": read_gml}


def read(
    file: str | Path | None = None,
    *,
    nodes: str | Path | None = None,
    edges: str | Path | None = None,
    limits: Limits | None = None,
    **options: Any,
) -> Dataset:
    """Read one `file` (npz, GraphML, GML or an edge table), or the tables `nodes` and `edges`.

    The options are those of an upload, such as `directed` and `label_column`.
    Raises `DatasetError`, with the file, line and value, for input that is wrong or ambiguous.
    """
    paths = {"file": file, "nodes": nodes, "edges": edges}
    sources = {
        role: InputFile(Path(path), Path(path).name) for role, path in paths.items() if path is not None
    }
    return import_files(sources, ImportOptions(**options), limits or Limits()).dataset


def import_files(sources: dict[str, InputFile], options: ImportOptions, limits: Limits) -> Imported:
    """`sources` has the keys `file`, or `edges`, or `nodes` and `edges`."""
    return finish(_read(sources, options, limits), options.directed)


def _read(sources: dict[str, InputFile], options: ImportOptions, limits: Limits) -> Draft:
    if set(sources) not in ({"file"}, {"edges"}, {"nodes", "edges"}):
        raise dataset_error("give one `file`, or the tables `nodes` and `edges`, or `edges` alone")
    kinds = {source: source.identify(limits) for source in sources.values()}
    for role, source in sources.items():
        if reader := _WHOLE_GRAPH_READERS.get(kinds[source]):
            if role != "file":
                raise source.fault(
                    f"`{role}` must be a text or Parquet table. Save a spreadsheet as CSV; "
                    "send an npz, GraphML or GML file alone, as `file`"
                )
            return reader(source, options, limits)
    return read_tables(sources.get("nodes"), sources.get("edges") or sources["file"], kinds, options, limits)
