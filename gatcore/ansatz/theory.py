"""Formulas from *Graph Attention Retrospective* (Fountoulakis et al., 2023), whose numbering is used,
and some that go past it."""

import math
from statistics import NormalDist

import numpy as np
import scipy

from gatcore.sources.csbm import Csbm

_NEGLIGIBLE = 0.01


def normal_tail(x: float) -> float:
    """Φc(x), accurate far into the tail."""
    return math.erfc(x / math.sqrt(2)) / 2


def normal_cdf(x: float) -> float:
    return normal_tail(-x)


def easy_regime_kappa(n: float) -> float:
    """Above this κ, the features alone classify every node."""
    return math.sqrt(2 * math.log(n))


def linear_error(kappa: float, classes: int) -> float:
    """1 − ∫ φ(t) Φ(t + κ√(k/(k − 1)))^(k − 1) dt: how often the features alone give a wrong class."""
    if classes == 2:
        return normal_tail(kappa)
    # For so smooth a bell, a plain sum is exact to rounding.
    step, lead = 0.1, kappa * math.sqrt(classes / (classes - 1))
    t = np.arange(-30, 10, step)
    wrong = -np.expm1((classes - 1) * scipy.special.log_ndtr(t + lead))
    return float(step * np.sum(np.exp(-t * t / 2) * wrong) / math.sqrt(2 * math.pi))


def linear_signal(error: float, classes: int) -> float:
    """The κ at which `linear_error` is this."""
    if error >= linear_error(0, classes):
        return 0.0
    if classes == 2:
        return -NormalDist().inv_cdf(error)
    return float(scipy.optimize.brentq(lambda kappa: linear_error(kappa, classes) - error, 0, 40))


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


def convolution_accuracy(data: Csbm, kappa: float, self_loops: bool = True) -> float | None:
    """The normal approximation for plain averaging, which covers balanced classes with p ≥ q."""
    if data.labels != "balanced" or data.p < data.q or not (self_loops or is_dense(data)):
        return None
    same, other, p, q = data.n / 2 - 1, data.n / 2, data.p, data.q
    variance = self_loops + same * p + other * q + kappa**2 * (same * p * (1 - p) + other * q * (1 - q))
    return normal_cdf(kappa * (self_loops + same * p - other * q) / math.sqrt(variance))


def net_neighbours(data: Csbm) -> float:
    """How far a node's neighbours pull it towards its class, where its own features pull by 1."""
    world = data.world_statistics()
    share = world.get("homophily", 0.0)
    return world["mean_degree"] * (share - (1 - share) / (data.classes - 1))


def bulk_ratio(data: Csbm) -> float:
    """The largest eigenvalue that chance gives the averaging matrix, over the classes' own, |Γ|."""
    return _bulk(data) / abs(edge_bias(data)) if data.p != data.q else math.inf


def _bulk(data: Csbm) -> float:
    """2/√degree, the edge of Wigner's semicircle."""
    return 2 / math.sqrt(max(data.n * (data.p + data.q) / 2, 4))


def is_oversmoothed(data: Csbm, layers: int) -> bool:
    """Whether all that sets nodes apart has shrunk far below the mean of z, which is of order σ/√n."""
    left = max(abs(edge_bias(data)), _bulk(data)) ** layers * max(data.signal, 1)
    return is_dense(data) and data.labels == "balanced" and left * math.sqrt(data.n) <= _NEGLIGIBLE


def correction_recovers(data: Csbm, layers: int) -> bool:
    """Whether only the classes' eigenvector is left, it is right on every node, and z gives it its sign."""
    has_converged = min(bulk_ratio(data), 1) ** layers <= _NEGLIGIBLE * min(data.signal, 1)
    return graph_reveals_labels(data) and has_converged and data.signal * math.sqrt(data.n) >= 4


def is_dense(data: Csbm) -> bool:
    return max(data.p, data.q) >= density_floor(data.n)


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
