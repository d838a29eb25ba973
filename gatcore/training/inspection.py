"""Turns a trained network's attention into head records, metrics and kept coefficients."""

from dataclasses import dataclass, field

import numpy as np
import torch

from gatcore import seeds
from gatcore.arrays import Floats
from gatcore.nn import GCN, LCAT, MLPGAT, GATv2, GraphLayer, Network
from gatcore.nn.features import Features
from gatcore.nn.neighbourhoods import Neighbourhoods
from gatcore.nn.reference import pair_scores
from gatcore.records import HeadRecord, Metrics
from gatcore.specs.point import Point
from gatcore.summaries import attention_metrics, average_metrics
from gatcore.training import dictionary
from gatcore.training.attention import LabelledEdges
from gatcore.training.construction import edge_calls
from gatcore.training.sources import DictionaryLookup, TrainedCsbm
from gatcore.training.tasks import Task


@dataclass
class Inspection:
    edges: LabelledEdges
    heads: list[HeadRecord] = field(default_factory=list)
    gammas: dict[tuple[int, int], Floats] = field(default_factory=dict)
    """By layer and head, if they are to be kept."""
    head_metrics: list[Metrics] = field(default_factory=list)

    @property
    def metrics(self) -> Metrics:
        return attention_metrics(self.heads) | average_metrics(self.head_metrics)


@torch.no_grad()
def inspect(
    network: Network, x: Features, graph: Neighbourhoods, task: Task, point: Point, trial: int
) -> Inspection:
    data, ends = point.data, graph.edges()
    classes = len(task.class_names)
    lookup = isinstance(data, DictionaryLookup)
    # A lookup's classes are the attributes, so that the one intra-class edge leads to the right key.
    labels = dictionary.attributes(classes, graph.nodes // (2 * classes)) if lookup else task.labels
    edges = LabelledEdges(ends[0].cpu().numpy(), ends[1].cpu().numpy(), labels, classes)
    found = Inspection(edges)
    for index, (layer, given) in enumerate(zip(network.layers, network.layer_inputs(x, graph), strict=True)):
        assert isinstance(layer, GraphLayer)
        gammas, scores = (
            layer.coefficients(given, graph).gamma.T.cpu().numpy(),
            layer.project(given, graph)[0],
        )
        reversals = edges.rank_reversals(scores, seeds.generator(point.seed, trial, "rank reversals"))
        calls_edges = isinstance(layer, GATv2 | MLPGAT) and len(network.layers) == 1 and classes == 2
        psi = pair_scores(scores, *ends).T.cpu().numpy() if calls_edges else None
        for head, gamma in enumerate(gammas):
            softmax = not (isinstance(layer, GCN) and layer.symmetric)
            record, metrics = edges.summarise(gamma, softmax).record(index, head, task.class_names), {}
            if not isinstance(layer, GCN):
                record["rank_reversals"] = metrics["rank_reversals"] = reversals[head]
            if isinstance(layer, LCAT):
                metrics["lambda_1"], metrics["lambda_2"] = layer.lambdas.tolist()
            if psi is not None and isinstance(data, TrainedCsbm):
                metrics |= edge_calls(psi[head], gamma, record, edges, data)
            if lookup:
                record["matrix"] = _last_lookup(gamma, edges)
            if trial == 0 and "edges" in point.keep:
                found.gammas[index, head] = gamma
            found.heads.append(record)
            found.head_metrics.append(metrics)
    return found


def _last_lookup(gamma: Floats, edges: LabelledEdges) -> list[list[float]]:
    """γ by query and key in the last graph, which is a test graph."""
    k = edges.classes
    matrix: list[list[float]] = (
        gamma[edges.proper][-k * k :].astype(np.float64).round(5).reshape(k, k).tolist()
    )
    return matrix
