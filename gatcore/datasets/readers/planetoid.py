"""The citation graphs of Yang, Cohen and Salakhutdinov (2016), numbered as PyTorch Geometric does."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gatcore.datasets.readers.draft import Draft
from gatcore.datasets.readers.labels import Labels
from gatcore.datasets.report import Report
from gatcore.datasets.splits import TEST, TRAIN, UNUSED, VAL
from gatcore.errors import dataset_error

_VALIDATION_NODES = 500

_ALLOWED = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    # numpy has moved this private function once already; an array knows where it is now.
    ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("scipy.sparse.csr", "csr_matrix"): sparse.csr_matrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
}


class _AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return _ALLOWED[module, name]


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _AllowListUnpickler(file, encoding="latin1").load()
        except (pickle.UnpicklingError, EOFError) as error:
            raise dataset_error(f"{path.name} is not a Planetoid file: {error}") from None


def read_planetoid(paths: list[Path]) -> Draft:
    """`paths` follow PLANETOID_PARTS. `allx` has the first nodes; `test.index` places the rows of `tx`."""
    all_x, all_y, test_x, test_y, train_y, neighbours = map(_unpickle, paths[:-1])
    test_nodes = np.loadtxt(paths[-1], dtype=np.int64)
    placed = np.concatenate([np.arange(len(all_y)), test_nodes])
    nodes = int(placed.max()) + 1
    report = Report("planetoid")
    if gaps := nodes - len(placed):
        report.notes.append(
            f"{gaps} nodes have no features or label. They are class 0, as in PyTorch Geometric."
        )

    rows = sparse.vstack([all_x, test_x]).tocoo()
    features = sparse.csr_array((rows.data, (placed[rows.row], rows.col)), shape=(nodes, rows.shape[1]))
    classes = np.zeros(nodes, dtype=np.int32)
    classes[placed] = np.vstack([all_y, test_y]).argmax(axis=1)
    labels = Labels(classes, [str(number) for number in range(all_y.shape[1])])

    splits = np.full((1, nodes), UNUSED, dtype=np.int8)
    splits[0, : len(train_y) + _VALIDATION_NODES] = VAL
    splits[0, : len(train_y)] = TRAIN
    splits[0, test_nodes] = TEST

    ends = np.array([(node, other) for node, others in neighbours.items() for other in others])
    return Draft(
        [str(node) for node in range(nodes)], ends[:, 0], ends[:, 1], report, features, labels, splits
    )
