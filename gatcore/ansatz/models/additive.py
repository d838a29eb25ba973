"""The score that `mlp_gat`, `gatv2` and `cat` share."""

import numpy as np

from gatcore.activation import LEAKY_SLOPE
from gatcore.arrays import Floats
from gatcore.kernels.scores import AdditiveScore, Head

CONSTRUCTION_S = [[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]]
CONSTRUCTION_R = [1.0, 1.0, -1.0, -1.0]


def table_head(
    z: Floats, sign: int, table: list[list[float]], bias: list[float], weights: list[float]
) -> Head:
    """Ψ = s · r · LeakyReLU(S [z_i, z_j] + b)."""
    # Built with the nodes along the last axis, where numpy's loops are quick, and then transposed.
    target, source = np.asarray(table).T[:, :, None] * z
    target += np.asarray(bias)[:, None]
    return Head(AdditiveScore(target.T, source.T, sign * np.asarray(weights)), edge_sign=sign)


def construction_head(z: Floats, sign: int, gain: float) -> Head:
    """Equations 3 and 4, which come to Ψ = s · 2R(1 − β) · sign(z_i z_j) · min(|z_i|, |z_j|)."""
    return table_head(z, sign, CONSTRUCTION_S, [0.0], [gain * weight for weight in CONSTRUCTION_R])


def construction_range(gain: float, reach: float) -> float:
    return 4 * (1 - LEAKY_SLOPE) * gain * reach
