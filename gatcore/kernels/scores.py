"""The forms that an attention score Ψ(i, j) can take. Node i is the target and j the source.

For a score on nodes, a model only prepares the per-node vectors `u` and `v`, both of shape (nodes, width).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gatcore.arrays import Floats
from gatcore.graphs.edge_features import EdgeFeatures

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class AdditiveScore:
    """Ψ = r · LeakyReLU(u_i + v_j)."""

    u: Floats
    v: Floats
    r: Floats


@dataclass(frozen=True, eq=False)
class DotScore:
    """Ψ = ⟨u_i, v_j⟩. Width 0 is the constant score 0."""

    u: Floats
    v: Floats


@dataclass(frozen=True, eq=False)
class PairScore:
    """Ψ = function(u_i, v_j), which every back end runs on the tiled torch path.

    The function gets two tensors that broadcast against each other, with the width last, and
    returns a tensor without that last axis.
    """

    u: Floats
    v: Floats
    function: "Callable[[Tensor, Tensor], Tensor]"


@dataclass(frozen=True, eq=False)
class EdgeScore:
    """Ψ = gain · e_ij."""

    features: EdgeFeatures
    gain: float


Score = AdditiveScore | DotScore | PairScore | EdgeScore


@dataclass(frozen=True, eq=False)
class Head:
    """One set of coefficients γ over each node's neighbours and itself."""

    score: Score
    softmax: bool = True
    """When false, γ is Ψ itself."""
    edge_sign: int = 0
    """When ±1, an edge is called intra-class if edge_sign · Ψ > 0. When 0, edges are not called."""
    self_loops: bool = True
    """When false, N_i leaves i out, and a node without a neighbour has the output 0."""
