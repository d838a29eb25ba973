"""Every form of score: how it is packed for the device, and how the kernel computes it on a tile."""

import math
from typing import NamedTuple

import numpy as np
import triton.language as tl
from numpy.typing import ArrayLike

from gatcore.arrays import Floats
from gatcore.graphs import edge_features, pair_hash
from gatcore.graphs.edge_features import HashedFeatures
from gatcore.kernels.cuda.jit import constant, inlined, leaky_relu
from gatcore.kernels.cuda.neighbours import ROWS, STORED, DeviceGraph, TargetBlock, Tile, pointer
from gatcore.kernels.scores import AdditiveScore, EdgeScore, Head

_DOT = tl.constexpr(0)
_ADDITIVE = tl.constexpr(1)
_HASHED = tl.constexpr(2)
_LISTED = tl.constexpr(3)

_UNROLLED = tl.constexpr(4)
"""Vectors up to this width are unrolled, and u then stays in registers. All wider ones share a kernel."""

_MIXER = tl.constexpr(pair_hash.MIXER)
_SECOND_MIXER = tl.constexpr(edge_features.SECOND_MIXER)
_SPARE_BITS = tl.constexpr(32 - edge_features.UNIFORM_BITS)
_UNIFORM_STEP = tl.constexpr(0.5**edge_features.UNIFORM_BITS)
_PI = tl.constexpr(math.pi)
_SINE_TERMS = tl.constexpr(6)
"""Of Taylor's series, which is then exact in float32 within a quarter turn."""


class PackedScore(NamedTuple):
    kind: int
    compiled_width: int
    numbers: Floats
    """u, v and r in float32. They travel as one array, since a small copy costs mostly its call."""
    starts: tuple[int, int]
    """Of v and of r."""
    width: int
    steps: tuple[int, int]
    """In v: from one node to the next, and from one entry of its vector to the next."""

    def record(self, address: int) -> tuple[int, int, int, int, int, int]:
        """What `open_score` reads, once `numbers` lie at the address."""
        v, r = (address + start * self.numbers.itemsize for start in self.starts)
        return address, v, r, self.width, *self.steps


def pack_score(head: Head, graph: DeviceGraph) -> PackedScore:
    """A softmax's scores are multiplied by log₂ e, since the GPU's exponential has base 2."""
    score, scale = head.score, math.log2(math.e) if head.softmax else 1.0
    if isinstance(score, EdgeScore):
        return _pack_features(score, scale * score.gain, graph)
    u, v = score.u[graph.order], score.v[graph.order]
    if isinstance(score, AdditiveScore):
        kind, r = _ADDITIVE, scale * score.r
    else:
        kind, u, r = _DOT, scale * u, np.empty(0)
    nodes, width = u.shape
    if width > _UNROLLED.value and graph.kind != STORED.value:
        # A hashed tile's sources are consecutive, so one load then takes the same entry of them all.
        return _pack(kind, u, v.T, r, width, (1, nodes))
    return _pack(kind, u, v, r, width, (width, 1))


def _pack_features(score: EdgeScore, gain: float, graph: DeviceGraph) -> PackedScore:
    features = score.features
    if isinstance(features, HashedFeatures):
        # The noise is a hash of the nodes' original numbers. Both arrays hold the bits of integers.
        words, numbers = features.words.T, np.arange(len(graph.places), dtype=np.uint32)
        u, v = (array[graph.order].view(np.float32) for array in (words, numbers))
        return _pack(_HASHED, u, v, [gain * features.mean, gain * features.sigma], 2, (1, 1))
    if graph.kind != STORED.value:
        raise ValueError("listed edge features need a stored graph")
    return _pack(_LISTED, [], gain * features.values, [gain * features.loop], 0, (0, 1))


def _pack(
    kind: tl.constexpr, u: ArrayLike, v: ArrayLike, r: ArrayLike, width: int, steps: tuple[int, int]
) -> PackedScore:
    numbers, starts = np.concatenate([u, v, r], axis=None, dtype=np.float32), (np.size(u), np.size(v))
    compiled_width = min(width, _UNROLLED.value + 1)
    return PackedScore(kind.value, compiled_width, numbers, (starts[0], sum(starts)), width, steps)


class Scorer(NamedTuple):
    u: tl.tensor
    """Points to each target's vector."""
    v: tl.tensor
    r: tl.tensor
    width: tl.tensor
    node_step: tl.tensor
    entry_step: tl.tensor


@inlined
def open_score(record: tl.tensor, rows: TargetBlock, WIDTH: tl.constexpr) -> Scorer:
    if WIDTH > _UNROLLED:
        width, node_step, entry_step = (
            tl.load(record + 3).to(tl.int32),
            tl.load(record + 4),
            tl.load(record + 5),
        )
    else:
        width, node_step, entry_step = WIDTH, WIDTH, 1
    u = pointer(record, tl.float32) + rows.nodes.to(tl.int64) * width
    v, r = pointer(record + 1, tl.float32), pointer(record + 2, tl.float32)
    return Scorer(u, v, r, width, node_step, entry_step)


@inlined
def score_loops(scorer: Scorer, rows: TargetBlock, SCORE: tl.constexpr, WIDTH: tl.constexpr) -> tl.tensor:
    if SCORE == _LISTED:
        psi = tl.load(scorer.r).broadcast_to(ROWS, 1)
    else:
        loops = Tile(rows.nodes, rows.classes, rows.nodes, rows.live, rows.live)
        psi = score_tile(scorer, rows, loops, SCORE, WIDTH)
    return psi


@inlined
def score_tile(
    scorer: Scorer, rows: TargetBlock, tile: Tile, SCORE: tl.constexpr, WIDTH: tl.constexpr
) -> tl.tensor:
    if SCORE == _LISTED:
        psi = tl.load(scorer.v + tile.places, tile.present, 0)
    elif SCORE == _HASHED:
        low, high, numbers = (
            tl.load(scorer.u),
            tl.load(scorer.u + 1),
            tl.load(scorer.v + tile.sources, tile.present, 0),
        )
        mean, sigma = tl.load(scorer.r), tl.load(scorer.r + 1)
        noise = _noise(_bits(low), _bits(high), _bits(numbers))
        psi = tl.fma(noise, sigma, tl.where(rows.classes == tile.classes, mean, -mean))
    else:
        psi = tl.full((ROWS, tile.sources.shape[1]), 0, tl.float32)
        vectors = scorer.v + tile.sources.to(tl.int64) * scorer.node_step
        for k in tl.range(scorer.width, loop_unroll_factor=min(WIDTH, _UNROLLED)):
            u, v = tl.load(scorer.u + k), tl.load(vectors + k * scorer.entry_step, tile.present, 0)
            if SCORE == _ADDITIVE:
                psi = tl.fma(leaky_relu(u + v), tl.load(scorer.r + k), psi)
            else:
                psi = tl.fma(u, v, psi)
    return psi


@inlined
def _noise(low: tl.tensor, high: tl.tensor, sources: tl.tensor) -> tl.tensor:
    """As `HashedFeatures.at` draws it."""
    first = _mix(_mix(sources ^ low) + high)
    # An approximate logarithm may be positive just below 1.
    radius = tl.sqrt(tl.maximum(-2 * tl.log(_uniform(first)), 0.0))
    return radius * _sine((_uniform(_mix(first ^ low)) - 0.5) * _PI)


@inlined
def _sine(angle: tl.tensor) -> tl.tensor:
    """Within a quarter turn. `tl.sin` would bring code for huge angles, which uses the stack."""
    square, series = angle * angle, 0.0
    for term in tl.static_range(_SINE_TERMS - 1, -1, -1):
        series = tl.fma(series, square, _sine_coefficient(term))
    return series * angle


@constant
def _sine_coefficient(term: int) -> float:
    return math.pow(-1, term) / math.factorial(2 * term + 1)


@inlined
def _bits(number: tl.tensor) -> tl.tensor:
    return number.to(tl.uint32, bitcast=True)


@inlined
def _mix(bits: tl.tensor) -> tl.tensor:
    bits = (bits ^ (bits >> 16)) * _MIXER
    bits = (bits ^ (bits >> 15)) * _SECOND_MIXER
    return bits ^ (bits >> 16)


@inlined
def _uniform(bits: tl.tensor) -> tl.tensor:
    return ((bits >> _SPARE_BITS).to(tl.float32) + 0.5) * _UNIFORM_STEP
