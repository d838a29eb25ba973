"""The fused attention operator on the processor, with as many threads as torch uses.

`forward` and `backward` are those of `Fused`. The functions that they call write into the caller's arrays,
whose rows may be parts of longer rows.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gatcore.arrays import Floats, empty_floats
from gatcore.kernels.cpu import operator_kernels as kernels
from gatcore.kernels.cpu.operator_rows import as_arrays
from gatcore.kernels.cpu.threaded import blocks, follow_torch_threads, hash_of
from gatcore.kernels.neighbourhoods import Neighbourhoods
from gatcore.kernels.operands import Dropout, Operands, ScoreForm, loop_scores, negative_slope, scores_from
from gatcore.simd.lanes import LANES

READS_OUTPUT = False
ABSENT = np.empty((0, 0), np.float32)


class Vectors(NamedTuple):
    """Each is shaped (nodes, heads, width). Two of them may be one array, which then gets both gradients."""

    u: Floats
    v: Floats
    values: Floats


class Scoring(NamedTuple):
    r: Floats
    loops: Floats
    negative_slope: float


def attend_into(
    graph: Neighbourhoods, given: Vectors, scoring: Scoring, dropout: Dropout, output: Floats, adds: bool
) -> Floats:
    """Writes the output, or `adds` it to what is there. Returns the softmax's normalisers."""
    softmax = np.empty((len(output), 3, output.shape[1]), np.float32)
    inputs = as_arrays(graph.by_target), (given.u, given.v, *scoring), given.values, hash_of(dropout)
    kernels.forward(follow_torch_threads(), *inputs, output, adds, softmax)
    return softmax


def differentiate_into(
    graph: Neighbourhoods,
    given: Vectors,
    scoring: Scoring,
    dropout: Dropout,
    softmax: Floats,
    gradient: Floats,
    found: Vectors,
) -> tuple[Floats, Floats]:
    """Writes the vectors' gradients, and returns those of r and of the loops."""
    (u, v, values), (heads, width) = given, scoring.r.shape
    r_sums = np.zeros((blocks(max(len(u), len(v))), heads * math.ceil(width / LANES), LANES), np.float32)
    of_loops, threads, hashing = np.zeros_like(scoring.loops), follow_torch_threads(), hash_of(dropout)
    # The kernels write u's gradient, then the values', and then v's.
    adds = found.values is found.u, found.v is found.u or found.v is found.values
    for rows, of_targets, vectors, messages, own, adding in (
        (graph.by_target, True, (u, v), (gradient, values), found.u, (False, False)),
        (graph.by_source, False, (v, u), (values, gradient), found.v, adds),
    ):
        results = (found.values, own, *adding, r_sums, of_loops)
        kernels.backward(
            threads, as_arrays(rows), of_targets, (*vectors, *scoring), messages, softmax, hashing, results
        )
    of_r = r_sums.sum(0, np.float64).reshape(heads, -1 if heads else 0)[:, :width]
    return of_r.astype(np.float32), of_loops


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    graph, _, values, dropout = operands[:4]
    output = empty_floats(graph.nodes, *values.shape[1:])
    softmax = attend_into(graph, *_arrays(operands), dropout, output, adds=False)
    return torch.from_numpy(output), torch.from_numpy(softmax)


def backward(
    operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
) -> tuple[ScoreForm, Tensor]:
    given, scoring = _arrays(operands)
    found = Vectors(*(empty_floats(*array.shape) for array in given))
    saved = operands.dropout, normalisers.numpy(), output_gradient.numpy()
    others = differentiate_into(operands.graph, given, scoring, *saved, found)
    parts = (
        found.u,
        found.v,
        *(part for part, of in zip(others, scoring[:2], strict=True) if of is not ABSENT),
    )
    return scores_from(*map(torch.from_numpy, parts)), torch.from_numpy(found.values)


def _arrays(operands: Operands) -> tuple[Vectors, Scoring]:
    scores = operands.scores
    r, loops = (ABSENT if it is None else it.numpy() for it in (scores.r, loop_scores(scores)))
    vectors = Vectors(scores.u.numpy(), scores.v.numpy(), operands.values.numpy())
    return vectors, Scoring(r, loops, negative_slope(scores))
