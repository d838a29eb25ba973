"""Formulas from *Graph Attention Retrospective* (Fountoulakis et al., 2023), whose numbering is used."""

import math
from statistics import NormalDist

from gatcore.sources.csbm import Csbm


def normal_tail(x: float) -> float:
    """Φc(x), accurate far into the tail."""
    return math.erfc(x / math.sqrt(2)) / 2


def normal_cdf(x: float) -> float:
    return normal_tail(-x)


def easy_regime_kappa(n: float) -> float:
    """Above this κ, the features alone classify every node."""
    return math.sqrt(2 * math.log(n))


def linear_perfect_chance(n: int, kappa: float) -> float:
    return math.exp(n * math.log1p(-normal_tail(kappa)))


def linear_threshold(n: int) -> float:
    """Φ⁻¹(2^(−1/n)): the κ at which the features alone are perfect half of the time."""
    return -NormalDist().inv_cdf(-math.expm1(-math.log(2) / n))


def averaging_scale(n: float, p: float, q: float) -> float | None:
    """Theorem 13's T: the noise left after averaging over a neighbourhood."""
    return math.sqrt(math.log(n) * (1 - max(p, q)) / (n * (p + q))) if p + q else None


def threshold_scale(n: float, p: float, q: float) -> float | None:
    """T(p + q)/|p − q|, the order of κ that a graph convolution needs."""
    scale = averaging_scale(n, p, q)
    return None if scale is None or p == q else scale * (p + q) / abs(p - q)


def uniform_gamma(n: float, p: float, q: float) -> float:
    """One over the expected size of a neighbourhood."""
    return 1 / (1 + n * (p + q) / 2)


def edge_bias(data: Csbm) -> float:
    """Γ = (p − q)/(p + q): how much likelier an edge is to join equal labels than unequal ones."""
    return (data.p - data.q) / (data.p + data.q) if data.p + data.q else 0.0


def convolution_accuracy(data: Csbm, kappa: float) -> float | None:
    """The normal approximation for plain averaging, which covers balanced classes with p ≥ q."""
    if data.labels != "balanced" or data.p < data.q:
        return None
    same, other, p, q = data.n / 2 - 1, data.n / 2, data.p, data.q
    variance = 1 + same * p + other * q + kappa**2 * (same * p * (1 - p) + other * q * (1 - q))
    return normal_cdf(kappa * (1 + same * p - other * q) / math.sqrt(variance))


def density_floor(n: int) -> float:
    return math.log(n) ** 2 / n


def graph_reveals_labels(data: Csbm) -> bool:
    return abs(math.sqrt(data.p) - math.sqrt(data.q)) > math.sqrt(2 * math.log(data.n) / data.n)


def csbm_notes(data: Csbm) -> list[str]:
    notes = []
    if min(data.p, data.q) < density_floor(data.n):
        notes.append("p or q is below log²n / n, the density that the theorems assume.")
    if graph_reveals_labels(data):
        notes.append("The graph alone determines the labels here (Lemma 12).")
    return notes
