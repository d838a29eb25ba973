"""The end of a residual block on the processor: the norm, ReLU and dropout, in one or two passes.

Each norm is z = (t − centre) · spread for its input t. Layer norm has a centre and a spread for each row,
and the others have them for each column. Dropout is a hash, so the backward pass needs only t.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange, types

from gatcore.arrays import Floats
from gatcore.kernels.cpu.threaded import (
    BLOCK_ROWS,
    HASH,
    Hash,
    blocks,
    dropout_factors,
    follow_torch_threads,
    hash_of,
    inlined,
    inner,
    rows_of,
    steps,
    threaded,
)
from gatcore.kernels.operands import NO_DROPOUT, NORM_EPSILON, Dropout, Norm
from gatcore.simd.lanes import (
    LANES,
    first,
    lane_numbers,
    load_padded,
    load_where,
    multiply_add,
    prefetch,
    splat,
    splat_word,
    store_first,
    store_padded,
    total,
    where,
)

_CENTRE, _VARIANCE, _SPREAD, _GAIN, _SHIFT, _GAIN_GRADIENT, _SHIFT_GRADIENT = range(7)
_MOMENTS, _ACTIVATE, _SUM_SLOPES, _PASS_BACK = range(4)
_ROWS_AHEAD = np.uint64(8)


class BlockEnd:
    """Remembers its latest forward pass. The rows of the arrays may be parts of longer rows."""

    def __init__(self, nodes: int, width: int) -> None:
        self._padded = np.zeros((_SHIFT_GRADIENT + 1, math.ceil(width / LANES) * LANES), np.float32)
        self._columns, self._rows = self._padded[:, :width], np.empty((nodes, _SPREAD + 1), np.float32)
        self._partial = np.empty((blocks(nodes), 2, self._padded.shape[1]), np.float32)
        self._columns[_SPREAD] = self._columns[_GAIN] = 1
        self._axis, self._hash = -1, hash_of(NO_DROPOUT)

    @property
    def moments(self) -> Floats:
        """Each column's mean and variance."""
        return self._columns[_CENTRE : _VARIANCE + 1]

    def forward(self, t: Floats, norm: Norm, dropout: Dropout, output: Floats) -> None:
        columns, self._hash = self._columns, hash_of(dropout)
        self._axis = -1 if norm.axis is None else norm.axis
        for row, given in zip((_GAIN, _SHIFT, _CENTRE, _VARIANCE), norm[1:], strict=True):
            if given is not None:
                columns[row] = given.numpy(force=True)
        if norm.variance is not None:
            columns[_SPREAD] = (columns[_VARIANCE] + NORM_EPSILON) ** -0.5
        self._run(_MOMENTS if norm.axis == 0 else _ACTIVATE, _ACTIVATE, t, t, output)

    def repeat(self, t: Floats, output: Floats) -> None:
        """Writes the latest output again, which costs less than keeping it."""
        self._run(_ACTIVATE, _ACTIVATE, t, t, output)

    def backward(self, t: Floats, gradient: Floats, t_gradient: Floats) -> Floats:
        """Returns the gradients of the gain and of the shift. `t_gradient` may be `gradient` itself."""
        self._run(_SUM_SLOPES, _PASS_BACK, t, gradient, t_gradient)
        return self._columns[_GAIN_GRADIENT:].copy()

    def _run(self, first_stage: int, last_stage: int, t: Floats, gradient: Floats, out: Floats) -> None:
        follow_torch_threads()
        state = self._axis, self._hash, self._padded, self._rows, self._partial
        _run_stages(first_stage, last_stage, t, gradient, out, *state)


class _Pass(NamedTuple):
    t: Floats
    gradient: Floats
    out: Floats
    axis: int
    dropout: Hash
    columns: Floats
    rows: Floats


@inlined
def _load(array: Floats, node: int, at: int) -> Any:
    return load_where(array, (node, at), first(array.shape[1] - at))


@inlined
def _store(array: Floats, node: int, at: int, vector: Any) -> None:
    store_first(array, (node, at), vector, array.shape[1] - np.int64(at))


@inlined
def _fetch_ahead(array: Floats, node: int, at: int) -> None:
    """The processor's own guesses fail at the gaps between rows. Asking past the last row is harmless."""
    prefetch(array, (node + _ROWS_AHEAD, at))


@inlined
def _column(it: _Pass, row: int, at: int) -> Any:
    return load_padded(it.columns, (row, at))


@inlined
def _add(partial: Floats, row: int, at: int, vector: Any) -> None:
    store_padded(partial, (row, at), load_padded(partial, (row, at)) + vector)


@inlined
def _block_moments(it: _Pass, nodes: range, partial: Floats) -> None:
    """The mean and the scatter. Raw squares would lose a variance that is small beside the mean."""
    for node in nodes:
        for at in steps(it.t.shape[1], LANES):
            _fetch_ahead(it.t, node, at)
            _add(partial, 0, at, _load(it.t, node, at))
    for at in steps(it.t.shape[1], LANES):
        mean, scatter = load_padded(partial, (0, at)) * (1 / len(nodes)), splat(0)
        for node in nodes:
            deviation = _load(it.t, node, at) - mean
            scatter = multiply_add(deviation, deviation, scatter)
        store_padded(partial, (0, at), mean)
        store_padded(partial, (1, at), scatter)


@inlined
def _row_moments(it: _Pass, node: int) -> None:
    width, terms, scatter = it.t.shape[1], splat(0), splat(0)
    for at in steps(width, LANES):
        _fetch_ahead(it.t, node, at)
        terms += _load(it.t, node, at)
    mean = it.rows[node, _CENTRE] = total(terms) / np.float32(width)
    for at in steps(width, LANES):
        deviation = where(first(width - at), _load(it.t, node, at) - mean, 0)
        scatter = multiply_add(deviation, deviation, scatter)
    it.rows[node, _SPREAD] = 1 / math.sqrt(total(scatter) / width + NORM_EPSILON)


@inlined
def _standard(it: _Pass, node: int, at: int) -> Any:
    if it.axis == 1:
        return (_load(it.t, node, at) - it.rows[node, _CENTRE]) * it.rows[node, _SPREAD]
    return (_load(it.t, node, at) - _column(it, _CENTRE, at)) * _column(it, _SPREAD, at)


@inlined
def _normalised(it: _Pass, z: Any, at: int) -> Any:
    return multiply_add(z, _column(it, _GAIN, at), _column(it, _SHIFT, at))


@inlined
def _dropped(it: _Pass, x: Any, node: int, at: int) -> Any:
    if not it.dropout[1]:
        return x
    return x * dropout_factors(it.dropout, splat_word(node), lane_numbers() + at, 0)


@inlined
def _activate(it: _Pass, nodes: range) -> None:
    if it.axis == 1:
        for node in nodes:
            _row_moments(it, node)
    for node in nodes:
        for at in steps(it.t.shape[1], LANES):
            _fetch_ahead(it.t, node, at)
            _fetch_ahead(it.out, node, at)
            y = _normalised(it, _standard(it, node, at), at)
            # Written so that NaN stays NaN, and a run that diverges is seen to.
            _store(it.out, node, at, _dropped(it, where(y < 0, 0, y), node, at))


@inlined
def _sum_slopes(it: _Pass, nodes: range, partial: Floats) -> None:
    """Also writes s = ∂L/∂z."""
    for node in nodes:
        for at in steps(it.t.shape[1], LANES):
            _fetch_ahead(it.t, node, at)
            _fetch_ahead(it.gradient, node, at)
            z = _standard(it, node, at)
            slope = _dropped(it, where(_normalised(it, z, at) > 0, _load(it.gradient, node, at), 0), node, at)
            _add(partial, 0, at, slope)
            _add(partial, 1, at, slope * z)
            _store(it.out, node, at, slope * _column(it, _GAIN, at))


@inlined
def _pass_back(it: _Pass, nodes: range) -> None:
    """With means along the norm's axis, ∂L/∂t = spread · (s − mean s − z · mean sz)."""
    width = it.t.shape[1]
    for node in nodes:
        mean = tilt = spread = splat(0)
        if it.axis == 1:
            for at in steps(width, LANES):
                s = _load(it.out, node, at)
                mean, tilt = mean + s, multiply_add(s, _standard(it, node, at), tilt)
            mean, tilt = splat(total(mean) / width), splat(total(tilt) / width)
            spread = splat(it.rows[node, _SPREAD])
        for at in steps(width, LANES):
            if it.axis != 1:
                share = _column(it, _GAIN, at) * ((it.axis == 0) / len(it.t))
                mean, tilt = _column(it, _SHIFT_GRADIENT, at) * share, _column(it, _GAIN_GRADIENT, at) * share
                spread = _column(it, _SPREAD, at)
            _fetch_ahead(it.t, node, at)
            _fetch_ahead(it.out, node, at)
            centred = _load(it.out, node, at) - mean - _standard(it, node, at) * tilt
            _store(it.out, node, at, centred * spread)


@inner
def _run_block(it: _Pass, stage: int, block: int, partial: Floats) -> None:
    nodes = rows_of(block, len(it.t))
    if stage == _ACTIVATE:
        _activate(it, nodes)
    elif stage == _PASS_BACK:
        _pass_back(it, nodes)
    else:
        for at in steps(partial.shape[1], LANES):
            store_padded(partial, (0, at), splat(0))
            store_padded(partial, (1, at), splat(0))
        if stage == _MOMENTS:
            _block_moments(it, nodes, partial)
        else:
            _sum_slopes(it, nodes, partial)


@inner
def _add_blocks(stage: int, nodes: int, partial: Floats, columns: Floats) -> None:
    for column in steps(columns.shape[1]):
        first_sum = second_sum = 0.0
        for block in range(len(partial)):
            weight = min(nodes - block * BLOCK_ROWS, BLOCK_ROWS) / nodes if stage == _MOMENTS else 1.0
            first_sum += weight * partial[block, 0, column]
            second_sum += partial[block, 1, column]
        if stage == _SUM_SLOPES:
            columns[_SHIFT_GRADIENT, column], columns[_GAIN_GRADIENT, column] = first_sum, second_sum
            continue
        for block in range(len(partial)):
            size = min(nodes - block * BLOCK_ROWS, BLOCK_ROWS)
            second_sum += size * (partial[block, 0, column] - first_sum) ** 2
        columns[_CENTRE, column], columns[_VARIANCE, column] = first_sum, second_sum / nodes
        columns[_SPREAD, column] = 1 / math.sqrt(second_sum / nodes + NORM_EPSILON)


_SLICE, _WHOLE = types.float32[:, :], types.float32[:, ::1]


@threaded(types.intp, types.intp, *[_SLICE] * 3, types.intp, HASH, _WHOLE, _WHOLE, types.float32[:, :, ::1])
def _run_stages(
    first_stage: int,
    last_stage: int,
    t: Floats,
    gradient: Floats,
    out: Floats,
    axis: int,
    dropout: Hash,
    columns: Floats,
    rows: Floats,
    partial: Floats,
) -> None:
    for stage in range(first_stage, last_stage + 1):
        for block in prange(len(partial)):
            _run_block(_Pass(t, gradient, out, axis, dropout, columns, rows), stage, block, partial[block])
        if stage in (_MOMENTS, _SUM_SLOPES):
            _add_blocks(stage, len(t), partial, columns)
