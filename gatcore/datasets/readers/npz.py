"""Graphs saved with `numpy.savez`, under the array names of three public collections.

| Layout            | Edges                   | Features                    | Labels        | Splits        |
| PyTorch Geometric | `edge_index`, 2 x E     | `x`                         | `y`           | `train_mask`  |
| gnn-benchmark     | CSR `adj`, `adj_matrix` | CSR `attr`, `attr_matrix`   | `labels`      |               |
| heterophilous     | `edges`, E x 2          | `node_features`             | `node_labels` | `train_masks` |
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gatcore.arrays import Integers
from gatcore.datasets.options import ImportOptions
from gatcore.datasets.readers.archive import Archive, open_archive
from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.input_file import InputFile
from gatcore.datasets.readers.labels import Labels, number_classes
from gatcore.datasets.report import Report, listed, shown
from gatcore.datasets.splits import PARTS, UNUSED
from gatcore.limits import Limits

_NUMBERS, _TEXT = "biuf", "US"


def read_npz(source: InputFile, options: ImportOptions, limits: Limits) -> Draft:
    if options.node_columns or options.edge_columns or options.label_column or options.feature_columns:
        raise source.fault("an npz file has no columns, so the column options do not apply")
    with open_archive(source, limits) as archive:
        return _Reader(archive, limits).read()


class _Reader:
    def __init__(self, archive: Archive, limits: Limits) -> None:
        self.archive, self.limits = archive, limits
        self.report = Report("npz")
        self.nodes: int | None = None
        self.counted_by = ""

    def read(self) -> Draft:
        if self.archive.first("num_nodes"):
            self._agree("num_nodes", int(self.archive.read("num_nodes", "iu").sum()))
        ids, features, labels = self._ids(), self._features(), self._labels()
        splits = self._splits()
        sources, targets = self._edges()
        if not self.nodes:
            raise self.archive.source.fault("it has no nodes")
        self.report.ignored_columns = self.archive.unread
        node_ids = np.arange(self.nodes).astype(np.dtypes.StringDType()) if ids is None else ids
        return Draft(node_ids, sources, targets, self.report, features, labels, splits)

    def _find(self, role: str, *names: str) -> str | None:
        if name := self.archive.first(*names):
            self.report.columns[role] = name
        return name

    def _agree(self, name: str, nodes: int) -> None:
        """Every array must have the same number of nodes."""
        self.archive.source.check_nodes(nodes, self.limits)
        if self.nodes is None:
            self.nodes, self.counted_by = max(nodes, 0), name
        elif nodes != self.nodes:
            raise self.archive.fault(name, f"has {nodes:,} nodes, but {self.counted_by!r} has {self.nodes:,}")

    def _per_node(self, name: str, kinds: str) -> NDArray[Any]:
        """Shape (nodes, columns)."""
        values = self.archive.read(name, kinds)
        if values.ndim not in (1, 2):
            raise self.archive.fault(name, f"has the shape {values.shape}, not one row for each node")
        self._agree(name, len(values))
        return values[:, None] if values.ndim == 1 else values

    def _texts(self, name: str, values: NDArray[Any]) -> list[str]:
        try:
            return [text.strip() for text in values.astype(np.dtypes.StringDType()).ravel().tolist()]
        except (TypeError, UnicodeError):
            raise self.archive.fault(name, "holds text that is not valid Unicode") from None

    def _ids(self) -> list[str] | None:
        if not (name := self._find("id", "node_ids", "node_names")):
            return None
        ids = self._texts(name, self._per_node(name, "iu" + _TEXT))
        self._agree(name, len(ids))
        seen = {""}
        for row, node in enumerate(ids):
            if node in seen or "\0" in node:
                raise self.archive.fault(
                    name, f"has a repeated, empty or unprintable id in row {row}: {shown(node)}"
                )
            seen.add(node)
        return ids

    def _csr(self, data_name: str) -> Any:
        """The matrix whose four arrays share a prefix, as `adj_data` and `adj_indices` do."""
        prefix = data_name.removesuffix("data")
        data = self.archive.read(data_name, _NUMBERS)
        indices, indptr, shape = (
            self.archive.read(prefix + part, "iu") for part in ("indices", "indptr", "shape")
        )
        try:
            rows, columns = shape.tolist()
            matrix = sparse.csr_array((_single(data), indices, indptr), shape=(rows, columns))
            matrix.check_format(full_check=True)
        except (ValueError, TypeError, OverflowError) as error:
            raise self.archive.fault(prefix + "*", f"is not a valid CSR matrix ({error})") from None
        self._agree(prefix + "shape", rows)
        return matrix

    def _features(self) -> Any:
        dense, csr = (
            ("x", "node_features", "attr_matrix", "features"),
            ("x_data", "attr_data", "attr_matrix.data"),
        )
        if not (name := self._find("features", *dense, *csr)):
            return None
        features: Any = self._csr(name) if name in csr else _single(self._per_node(name, _NUMBERS))
        # One feature for each node, as in an identity matrix, is the widest that makes sense.
        if features.shape[1] > self.limits.max_nodes:
            raise self.archive.fault(name, f"has more features than {self.limits.describe('max_nodes')}")
        values = features.data if name in csr else features.ravel()
        if not (finite := np.isfinite(values)).all():
            at = int(finite.argmin())
            row = (
                np.searchsorted(features.indptr, at, "right") - 1 if name in csr else at // features.shape[1]
            )
            raise self.archive.fault(
                name, f"has {values[at]} in row {row}; features must be finite in float32"
            )
        return features

    def _labels(self) -> Labels | None:
        if not (name := self._find("label", "y", "node_labels", "labels")):
            return None
        values = self._per_node(name, _NUMBERS + _TEXT)
        if values.shape[1] != 1:
            if values.dtype.kind in _TEXT or not values.size or not _is_one_hot(values):
                raise self.archive.fault(name, f"has the shape {values.shape}; give one class for each node")
            values = np.where(values.any(axis=1), values.argmax(axis=1), -1)
        distinct, codes = np.unique(values.ravel(), return_inverse=True)
        spellings = (
            self._texts(name, distinct) if values.dtype.kind in _TEXT else self._numerals(name, distinct)
        )
        return number_classes(
            codes, spellings, f"{self.archive.source.name}, array {name!r}", self.report.notes
        )

    def _numerals(self, name: str, distinct: NDArray[Any]) -> list[str]:
        """NaN and negative labels mark unlabelled nodes, except where the two classes are -1 and 1."""
        numbers = distinct.astype(np.float64)
        known = numbers[~np.isnan(numbers)]
        if (fractions := known[(known != np.floor(known)) | np.isinf(known)]).size:
            raise self.archive.fault(name, f"has the label {fractions[0]}; classes are whole numbers or text")
        lowest = -1 if known.tolist() == [-1, 1] else 0
        return [str(int(number)) if number >= lowest else "" for number in distinct.tolist()]

    def _splits(self) -> NDArray[np.int8] | None:
        names = {part: self.archive.first(f"{word}_mask", f"{word}_masks") for word, part in PARTS.items()}
        masks = {part: (name, self._masks(name)) for part, name in names.items() if name}
        if not masks:
            return None
        self.report.columns["split"] = ", ".join(name for name, _ in masks.values())
        splits = np.full(max(mask.shape for _, mask in masks.values()), UNUSED, dtype=np.int8)
        for part, (name, mask) in masks.items():
            if len(mask) not in (1, len(splits)):
                raise self.archive.fault(name, f"has {len(mask)} splits, but another mask has {len(splits)}")
            if (twice := mask & (splits != UNUSED)).any():
                raise self.archive.fault(name, f"has node {twice.any(axis=0).argmax()}, as another mask does")
            splits[np.broadcast_to(mask, splits.shape)] = part
        return splits

    def _masks(self, name: str) -> NDArray[np.bool_]:
        """Shape (splits, nodes). PyTorch Geometric has a column for each split, the others a row."""
        values = self.archive.read(name, _NUMBERS)
        if values.ndim not in (1, 2) or not ((values == 0) | (values == 1)).all():
            raise self.archive.fault(name, "must be true or false for each node")
        masks = np.atleast_2d(values if name.endswith("masks") else values.T).astype(bool)
        self._agree(name, masks.shape[1])
        return masks

    def _edges(self) -> tuple[Integers, Integers]:
        name = self._find("edges", "edge_index", "edges", "adj_data", "adj_matrix.data")
        if name is None:
            raise self.archive.source.fault(
                f"it has no array 'edge_index', 'edges' or 'adj_data', only {listed(self.archive.unread)}"
            )
        if name.endswith("data"):
            adjacency = self._csr(name)
            self._agree(name, adjacency.shape[1])
            if (adjacency.data != 1).any():
                self.report.notes.append("Edge weights are ignored: every non-zero entry is one edge.")
            sources, targets = adjacency.nonzero()
            return sources, targets
        ends = self._ends(name)
        if self.nodes is None:
            self._agree(name, int(ends.max()) + 1 if ends.size else 0)
        if (unknown := (ends < 0) | (ends >= (self.nodes or 0)) | (ends != np.floor(ends))).any():
            edge = int(unknown.any(axis=0).argmax())
            raise self.archive.fault(
                name,
                f"joins {ends[0, edge]} and {ends[1, edge]} in edge {edge}, "
                f"but the nodes are numbered from 0 to {(self.nodes or 0) - 1}",
            )
        return ends[0].astype(np.int32), ends[1].astype(np.int32)

    def _ends(self, name: str) -> NDArray[Any]:
        """Shape (2, edges). The array's name settles which way round a 2 x 2 array is."""
        values = self.archive.read(name, "iuf")
        if not values.size:
            return np.empty((2, 0), dtype=np.int32)
        usual = values if name == "edge_index" else values.T
        if values.ndim != 2 or 2 not in values.shape or not np.isfinite(values).all():
            raise self.archive.fault(
                name, f"must hold two node numbers for each edge; its shape is {values.shape}"
            )
        return usual if len(usual) == 2 else usual.T


def _single(values: NDArray[Any]) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def _is_one_hot(values: NDArray[Any]) -> bool:
    return bool(((values == 0) | (values == 1)).all() and values.sum(axis=1).max() <= 1)
