"""How a dataset's features are scaled for trained models, and how noise is added to them."""

import math
from functools import cached_property
from typing import Any, Literal

import numpy as np
import scipy

from gatcore.arrays import Floats, Integers, empty_floats
from gatcore.datasets.dataset import Dataset, DatasetFacts

Scaling = Literal["auto", "rows", "columns", "per_column", "none"]

_LEAST_VOCABULARY = 100
_VALUES_AT_ONCE = 1 << 15


def resolve_scaling(scaling: Scaling, facts: DatasetFacts) -> Scaling:
    """Unit rows suit word counts, but would erase the magnitudes in a table of measurements."""
    if scaling not in ("auto", "per_column"):
        return scaling
    is_sparse = facts.feature_values < facts.nodes * facts.features
    if facts.features and not (is_sparse and facts.features >= _LEAST_VOCABULARY):
        return "columns"
    return "rows" if scaling == "auto" else scaling


def scaled_features(dataset: Dataset, scaling: Scaling = "auto") -> Any:
    """The input that trained models get. A dataset without features gets one indicator for each node."""
    x = (
        dataset.features
        if dataset.features.shape[1]
        else scipy.sparse.eye_array(len(dataset.labels), format="csr")
    )
    return scaled(x, resolve_scaling(scaling, dataset.facts))


def scaled(x: Any, scaling: Scaling) -> Any:
    if scaling == "rows":
        sums = abs(x).sum(axis=1, dtype=np.float64)
        x = scipy.sparse.diags_array(1 / np.where(sums, sums, 1)) @ x
    elif scaling == "columns":
        x = _standardised(x.toarray() if scipy.sparse.issparse(x) else x)
    elif scaling == "per_column":
        x = _scaled_sparse_columns(x)
    return x.astype(np.float32, copy=False)


def _standardised(x: Any) -> Any:
    spread = x.std(axis=0, dtype=np.float64)
    return (x - x.mean(axis=0, dtype=np.float64)) / np.where(spread, spread, 1)


class StandardRows:
    """Rows of `_standardised(x)`. It holds no copy of a dense x, which may be shared with other processes."""

    def __init__(self, x: Floats) -> None:
        self._x = x

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        mean = self._x.mean(axis=0, dtype=np.float64)
        parts = np.array_split(self._x, math.ceil(self._x.size / _VALUES_AT_ONCE))
        spread = np.sqrt(
            np.sum([np.square(part - mean).sum(axis=0) for part in parts], axis=0) / len(self._x)
        )
        return mean, np.where(spread, spread, 1)

    def __call__(self, nodes: Integers | slice) -> Floats:
        rows = self._x[nodes]
        if not len(rows):
            return rows
        (mean, spread), result, step = (
            self._moments,
            empty_floats(*rows.shape),
            math.ceil(_VALUES_AT_ONCE / rows.shape[1]),
        )
        for start in range(0, len(rows), step):
            result[start : start + step] = (rows[start : start + step] - mean) / spread
        return result


def _scaled_sparse_columns(x: Any) -> Any:
    """Measurements among words or categories are standardised. Centring the others would fill them in."""
    is_full = 2 * np.bincount(x.indices, minlength=x.shape[1]) > x.shape[0]
    largest = abs(x).max(axis=0).toarray().ravel().astype(np.float64)
    others = x @ scipy.sparse.diags_array(~is_full / np.where(largest, largest, 1))
    measurements = scipy.sparse.csr_array(_standardised(x[:, is_full].toarray()))
    return others + measurements @ scipy.sparse.eye_array(x.shape[1], format="csr")[is_full]


def with_noise(x: Any, share: float, generator: np.random.Generator) -> Any:
    """Adds Gaussian noise, at `share` times each column's standard deviation."""
    if not share:
        return x
    dense = x.toarray() if scipy.sparse.issparse(x) else x
    noisy = generator.standard_normal(dense.shape, np.float32)
    noisy *= share * dense.std(axis=0, dtype=np.float64)
    noisy += dense
    return noisy
