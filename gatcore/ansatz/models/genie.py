"""The ceiling: the Bayes rule for one node, told every other label."""

import math

import numpy as np

from gatcore.ansatz import theory
from gatcore.ansatz.draws import Draw
from gatcore.ansatz.model import BayesRule, Rule
from gatcore.arrays import Floats
from gatcore.cost import Cost
from gatcore.graphs.tiles import TILE_ENTRIES, tiles
from gatcore.model import Point
from gatcore.results.rows import Prediction
from gatcore.sources.csbm import Csbm
from gatcore.sources.source import Size, Source

_CLIP = 1e-12
_SECONDS_PER_PAIR_AND_CLASS = 1e-8
_BYTES_PER_TILE_ENTRY = 40


class Genie(BayesRule):
    """The likeliest class, given the node's features, its edges and the labels of all the other nodes."""

    needs = "law"
    told_in_advance = "the label of every other node"

    def cost_of_preparing(self, data: Source, size: Size) -> Cost:
        is_uneven = isinstance(data, Csbm) and data.degree_exponent is not None
        seconds = size.nodes**2 * size.classes * _SECONDS_PER_PAIR_AND_CLASS
        return Cost(is_uneven * seconds, is_uneven * TILE_ENTRIES * _BYTES_PER_TILE_ENTRY)

    def prepare(self, draw: Draw) -> Rule:
        if not draw.law.obstacle("csbm", None):
            return Rule(output=_in_first_law(draw))
        theta = draw.scene.theta
        logs = draw.log_posteriors + (
            _of_even_edges(draw) if theta is None else _of_uneven_edges(draw, theta)
        )
        return Rule(output=logs[:, 1] - logs[:, 0] if draw.z.ndim == 1 else logs)

    def predict(self, data: Csbm, kappa: float) -> dict[str, Prediction]:
        if not theory.graph_reveals_labels(data):
            return {}
        certain: Prediction = {"value": 1.0, "kind": "asymptotic", "source": "Lemma 12"}
        return {"node_accuracy": certain, "perfect": certain}

    def notes_for_readers(self, point: Point) -> list[str]:
        ignores = getattr(point.data, "edge_kappa", None) is not None
        caveat = "This model ignores the edges' features, so one that reads them can beat it."
        return [*super().notes_for_readers(point), *[caveat] * ignores]


def _in_first_law(draw: Draw) -> Floats:
    """L_i + Σ_{j≠i} y_j [A_ij log(p/q) + (1 − A_ij) log((1 − p)/(1 − q))]."""
    p, q = (min(max(chance, _CLIP), 1 - _CLIP) for chance in (draw.law.p, draw.law.q))
    joined = draw.scene.neighbour_sums[1]
    apart = draw.y.sum() - draw.y - joined
    log_odds: Floats = draw.log_odds + joined * math.log(p / q) + apart * math.log((1 - p) / (1 - q))
    return log_odds


def _of_even_edges(draw: Draw) -> Floats:
    """The log-likelihood of each node's edges and non-edges, under each class."""
    own = np.eye(draw.law.classes)[draw.scene.labels]
    joined, chances = draw.neighbour_sum(own), draw.law.chances.clip(_CLIP, 1 - _CLIP)
    logs: Floats = joined @ np.log(chances) + (own.sum(axis=0) - own - joined) @ np.log1p(-chances)
    return logs


def _of_uneven_edges(draw: Draw, theta: Floats) -> Floats:
    """The same, told every θ. Each pair has its own chance, so even a sparse graph takes O(n²) time."""
    labels, nodes = draw.scene.labels, len(theta)
    logs, by_class = np.empty((nodes, draw.law.classes)), draw.law.chances[:, labels] * theta
    for part in np.array_split(np.arange(nodes), min(math.ceil(nodes**2 / TILE_ENTRIES), nodes)):
        for rows, degrees, sources in tiles(draw.scene.graph, part):
            edges = np.repeat(np.arange(len(rows)), degrees), sources
            for label, factors in enumerate(by_class):
                chances = np.outer(theta[rows], factors).clip(_CLIP, 1 - _CLIP)
                likelihoods = 1 - chances
                likelihoods[edges], likelihoods[np.arange(len(rows)), rows] = chances[edges], 1
                logs[rows, label] = np.log(likelihoods).sum(axis=1)
    return logs
