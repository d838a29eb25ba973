"""Uneven degrees: a pair is joined with probability min(1, θ_i θ_j B), for a power law θ with mean 1."""

import numpy as np

from gatcore.arrays import Floats


def theta_at(quantiles: Floats, exponent: float) -> Floats:
    """The θ that a share of the nodes exceeds, for each share in (0, 1]."""
    return quantiles ** (-1 / (exponent - 1)) * (exponent - 2) / (exponent - 1)


def densities_of(blocks: Floats, exponent: float | None) -> Floats:
    """E min(1, θ θ′ B): the share of each block's pairs that are joined. The cap at 1 keeps it below B."""
    if exponent is None:
        return blocks
    # θ θ′ B is its least value times exp(G), where G has a gamma law of shape 2 and this rate.
    rate = exponent - 1
    least = blocks * ((rate - 1) / rate) ** 2
    cap = -np.log(np.clip(least, 1e-300, 1))
    below_cap = blocks * (1 - np.exp((1 - rate) * cap) * (1 + (rate - 1) * cap))
    densities: Floats = np.maximum(below_cap, 0) + np.exp(-rate * cap) * (1 + rate * cap)
    return densities * (blocks > 0)


def blocks_for(densities: Floats, exponent: float | None) -> Floats:
    """The B that gives these densities, or 1 where no B does."""
    if exponent is None:
        return densities
    low, high = densities, np.ones_like(densities)
    for _ in range(30):
        middle = np.sqrt(low * high)
        is_short = densities_of(middle, exponent) < densities
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return low
