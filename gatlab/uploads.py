"""Turning what a notebook holds into the files of an upload. None of its libraries is imported here."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gatcore.datasets.options import ImportOptions, separated
from gatlab.errors import UsageError


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def write_files(inputs: Mapping[str, Any], options: dict[str, Any], folder: Path) -> dict[str, Path]:
    """The file for each role that has an input. A graph that knows its direction sets that option."""
    files = {}
    for role, value in inputs.items():
        if value is None or (isinstance(value, str) and not value):
            continue
        if is_path(value):
            files[role] = Path(value)
        elif hasattr(value, "is_multigraph"):
            options.setdefault("directed", value.is_directed())
            files[role] = _write_networkx(value, _has_edge_features(options), folder / "networkx.json")
        elif hasattr(value, "to_csv"):
            files[role] = _write_frame(value, folder / f"{role}.csv")
        else:
            files[role] = _write_arrays(role, value, options, folder / f"{role}.npz")
    return files


def _has_edge_features(options: Mapping[str, Any]) -> bool:
    return ImportOptions(edge_feature_columns=options.get("edge_feature_columns")).has_edge_features


def _write_networkx(graph: Any, with_edge_values: bool, path: Path) -> Path:
    """As node-link JSON. Of edge attributes that are not asked for, the report needs only the names."""
    nodes = [
        {"id attribute" if name == "id" else str(name): value for name, value in attributes.items()}
        | {"id": str(node)}
        for node, attributes in graph.nodes(data=True)
    ]
    edges: list[dict[str, Any]] = [
        {str(name): value for name, value in attributes.items() if with_edge_values}
        | {"source": str(source), "target": str(target)}
        for source, target, attributes in graph.edges(data=True)
    ]
    unread = {str(name): None for *_, attributes in graph.edges(data=True) for name in attributes}
    edges[:1] = [unread | edge for edge in edges[:1]]
    document = {"directed": graph.is_directed(), "nodes": nodes, "edges": edges}
    path.write_text(json.dumps(document, default=_plain, skipkeys=True), encoding="utf-8")
    return path


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)


def _write_frame(frame: Any, path: Path) -> Path:
    """With its index, which may hold the ids. pandas would print only the two ends of a long array."""
    frame = frame.to_frame() if frame.ndim == 1 else frame.copy(deep=False)
    if frame.columns.nlevels > 1:
        raise UsageError("a data frame must have one level of column names")
    for at, kind in enumerate(frame.dtypes):
        if kind.kind == "O":
            cells = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in frame.iloc[:, at]]
            frame.isetitem(at, type(frame.iloc[:, at])(cells, index=frame.index, dtype=object))
    frame.to_csv(path, index=not set(frame.index.names) & set(frame.columns))
    return path


def _write_arrays(role: str, value: Any, options: dict[str, Any], path: Path) -> Path:
    from gatlab.archives import write_archive, write_edges, write_pyg

    if role == "features":
        write_archive(path, None, value, {})
    elif role != "nodes" and hasattr(value, "__array__") and not hasattr(value, "detach"):
        write_archive(path, None, None, {"matrix": value})
    elif role != "nodes" and hasattr(value, "shape"):
        write_edges(path, value, _has_edge_features(options))
    elif hasattr(value, "is_directed") and getattr(value, "edge_index", None) is not None:
        options.setdefault("directed", value.is_directed())
        chosen, known = ImportOptions(**options), value.keys()
        write_pyg(path, value, [*separated(chosen.node_columns, known), *chosen.edge_features_among(known)])
    else:
        raise UsageError(
            f"this {type(value).__name__} is not a path, a data frame, a matrix or one graph. "
            "A graph of PyTorch Geometric needs an edge_index; of a whole dataset, try dataset[0]"
        )
    return path
