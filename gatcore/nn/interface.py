"""What a fused implementation of the attention operator is given, and what it returns."""

from typing import NamedTuple, Protocol

from torch import Tensor

from gatcore.nn.neighbourhoods import Neighbourhoods

# The two multipliers of MurmurHash3's finaliser (Austin Appleby, public domain).
MIX_FIRST = 0x85EBCA6B
MIX_SECOND = 0xC2B2AE35
SOURCE_STEP = 0x9E3779B1
HEAD_STEP = 0x7FEB352D


class Scores(NamedTuple):
    """Ψ(i, j) = r · LeakyReLU(u_i + v_j) for each head, or ⟨u_i, v_j⟩ when there is no `r`.

    `u` and `v` have shape (nodes, heads, width), and `r` has shape (heads, width).
    """

    u: Tensor
    v: Tensor
    r: Tensor | None = None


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


class Operands(NamedTuple):
    """All tensors are contiguous, float32, detached and on the graph's device."""

    graph: Neighbourhoods
    scores: Scores
    values: Tensor
    """Shape (nodes, heads, channels). The channels need not equal the scores' width."""
    dropout: Dropout


class Fused(Protocol):
    """A module with these two functions. Neither holds a tensor of edges x heads x channels."""

    def forward(self, operands: Operands) -> tuple[Tensor, Tensor]:
        """The output, which is 0 for a node with no source, and the softmax's normalisers.

        The normalisers are only handed back to `backward`. They should hold the largest score and the
        sum apart: one float32 log-sum-exp loses the digits of γ when scores are large.
        """

    def backward(
        self, operands: Operands, output: Tensor, normalisers: Tensor, output_gradient: Tensor
    ) -> tuple[Scores, Tensor]:
        """The gradients of the scores' parts and of the values."""
