"""What a fused implementation of the attention operator is given, and what it returns."""

from typing import NamedTuple, Protocol

from torch import Tensor

from gatcore.activation import LEAKY_SLOPE
from gatcore.kernels.neighbourhoods import Neighbourhoods

# The two multipliers of MurmurHash3's finaliser (Austin Appleby, public domain).
MIX_FIRST = 0x85EBCA6B
MIX_SECOND = 0xC2B2AE35
SOURCE_STEP = 0x9E3779B1
HEAD_STEP = 0x7FEB352D

NORM_EPSILON = 1e-5
"""What torch's norms add to a variance."""
LEAST_MASS = 1e-30
"""A target whose edges weigh less in all gets no message, since float32 could not divide by their sum."""


class Scores(NamedTuple):
    """Ψ(i, j) = r · LeakyReLU(u_i + v_j) for each head, or ⟨u_i, v_j⟩ when there is no `r`.

    `u` has shape (targets, heads, width), `v` has (sources, heads, width), and `r` has (heads, width).
    Unless the graph is bipartite, every node is both a target and a source.
    """

    u: Tensor
    v: Tensor
    r: Tensor | None = None


class GatedScores(NamedTuple):
    """Ψ(i, j) = r · ReLU(u_i + v_j) for each head, except that Ψ(i, i) = loops_i.

    `loops` has shape (targets, heads), and the rest are shaped as in `Scores`.
    """

    u: Tensor
    v: Tensor
    r: Tensor
    loops: Tensor


class EdgeScores(NamedTuple):
    """Ψ(i, j) = r · LeakyReLU(u_i + v_j + W e_ij) for each head.

    `features` has a row e_ij for each edge, in the order of the graph's `edges()`. `edge_map` is W, of shape
    (heads, width, columns). The rest are shaped as in `Scores`.
    """

    u: Tensor
    v: Tensor
    r: Tensor
    features: Tensor
    edge_map: Tensor


class WeightedScores(NamedTuple):
    """Makes γ_ij proportional to w_ij · exp(r · LeakyReLU(u_i + v_j)), or 0 where all of i's weights are.

    `weights` has a number for each edge, in the order of the graph's `edges()`. Adding log w to the score
    would give the same γ, but no gradient to a weight of 0.
    """

    u: Tensor
    v: Tensor
    r: Tensor
    weights: Tensor


# Separate types, because released programs unpack a `Scores` into exactly three parts.
AnyScores = Scores | GatedScores
"""Those that the nodes alone decide."""
ScoreForm = AnyScores | EdgeScores | WeightedScores


def scores_from(u: Tensor, v: Tensor, r: Tensor | None = None, *others: Tensor) -> ScoreForm:
    """The form that has these parts."""
    if r is None or not others:
        return Scores(u, v, r)
    if len(others) == 2:
        return EdgeScores(u, v, r, *others)
    return WeightedScores(u, v, r, *others) if others[0].ndim == 1 else GatedScores(u, v, r, *others)


def per_edge(scores: ScoreForm) -> Tensor | None:
    """The part that has a row for each edge."""
    return scores[3] if isinstance(scores, (EdgeScores, WeightedScores)) else None


def loop_scores(scores: ScoreForm) -> Tensor | None:
    return scores.loops if isinstance(scores, GatedScores) else None


def negative_slope(scores: ScoreForm) -> float:
    return 0.0 if isinstance(scores, GatedScores) else LEAKY_SLOPE


class Dropout(NamedTuple):
    """Drops coefficients by a hash, so that backward and every device find the same ones without a mask.

    In unsigned 32-bit arithmetic, a coefficient is kept, and multiplied by `scale`, when

        mix(mix(target ^ seed) + source * SOURCE_STEP + head * HEAD_STEP) >> 8 >= threshold

    where mix(x) is: x ^= x >> 16; x *= MIX_FIRST; x ^= x >> 13; x *= MIX_SECOND; x ^= x >> 16.
    """

    rate: float = 0.0
    seed: int = 0
    """Below 2³¹."""

    @property
    def threshold(self) -> int:
        return round(self.rate * 2**24)

    @property
    def scale(self) -> float:
        return 1 / (1 - self.rate)


NO_DROPOUT = Dropout()


class Norm(NamedTuple):
    """gain · z + shift, where z is the input, standardised. What is None is left out."""

    axis: int | None = None
    """Along which the input's own mean and variance are taken."""
    gain: Tensor | None = None
    shift: Tensor | None = None
    mean: Tensor | None = None
    variance: Tensor | None = None
    """Each column's, for a norm without an `axis`."""


class Operands(NamedTuple):
    """All tensors are contiguous, float32, detached and on the graph's device."""

    graph: Neighbourhoods
    scores: ScoreForm
    values: Tensor
    """Shape (sources, heads, channels). The channels need not equal the scores' width."""
    dropout: Dropout
    wants_edge_gradient: bool = True
    """If false, `backward` may give any tensor of the right shape as that of the `per_edge` part."""


class Fused(Protocol):
    """A module with these two functions. Neither holds a tensor of edges x heads x channels."""

    READS_OUTPUT: bool
    """If false, `backward` may be given any tensor as the output, which then need not be kept."""

    def forward(self, operands: Operands) -> tuple[Tensor, Tensor]:
        """The output, which is 0 for a node with no source, and the softmax's normalisers.

        The normalisers are only handed back to `backward`, so any layout will do, in a tensor of shape
        (targets, 3, heads). They should hold the largest score and the sum apart: one float32
        log-sum-exp loses the digits of γ when scores are large.
        """

    def backward(
        self, operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
    ) -> tuple[ScoreForm, Tensor]:
        """The gradients of the scores' parts and of the values."""
