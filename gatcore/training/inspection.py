"""Turns a trained network's attention into head records, metrics and kept coefficients."""

from torch import Tensor, no_grad

from gatcore import seeds
from gatcore.arrays import Floats
from gatcore.kept import pack_edges
from gatcore.nn import GCN, LCAT, MLPGAT, GATv2, GraphLayer, Neighbourhoods, Network
from gatcore.nn.features import Features
from gatcore.nn.reference import pair_scores
from gatcore.records import HeadRecord, Metrics
from gatcore.specs.point import Point
from gatcore.summaries import attention_metrics, average_metrics
from gatcore.training import dictionary
from gatcore.training.attention import LabelledEdges
from gatcore.training.construction import edge_calls
from gatcore.training.sources import DictionaryLookup, TrainedCsbm
from gatcore.training.tasks import Task


class Inspection:
    """Of one network, in evaluation mode."""

    def __init__(self, graph: Neighbourhoods, task: Task, point: Point, trial: int) -> None:
        self.heads: list[HeadRecord] = []
        self.keeps_edges = trial == 0 and "edges" in point.keep
        self._graph, self._task, self._point, self._trial = graph, task, point, trial
        self._head_metrics: list[Metrics] = []
        self._gammas: dict[tuple[int, int], Floats] = {}
        labels, classes = task.labels, len(task.class_names)
        if isinstance(point.data, DictionaryLookup):
            # Grouped by attribute, a query's one intra-class edge leads to the key that it should find.
            labels = dictionary.attributes(classes, graph.nodes // (2 * classes))
        sources, targets = graph.edges()
        self._edges = LabelledEdges(sources.cpu().numpy(), targets.cpu().numpy(), labels, classes)

    @property
    def metrics(self) -> Metrics:
        return attention_metrics(self.heads) | average_metrics(self._head_metrics)

    def packed_edges(self) -> bytes:
        return pack_edges(self._edges.sources, self._edges.targets, self._gammas, self._task.node_ids)

    @no_grad()
    def add_network(self, network: Network, x: Features) -> None:
        inputs = network.layer_inputs(x, self._graph)
        for index, (layer, given) in enumerate(zip(network.layers, inputs, strict=True)):
            assert isinstance(layer, GraphLayer)
            self._add_layer(index, layer, given, alone=len(network.layers) == 1)

    def _add_layer(self, index: int, layer: GraphLayer, x: Features, alone: bool) -> None:
        data, edges = self._point.data, self._edges
        sources, targets, gammas = layer.coefficients(x, self._graph)
        scores, _ = layer.project(x, self._graph)
        reversals = edges.rank_reversals(scores, seeds.generator(self._point.seed, self._trial, "reversals"))
        softmax = not (isinstance(layer, GCN) and layer.symmetric)
        calls_edges = alone and isinstance(layer, GATv2 | MLPGAT) and edges.classes == 2
        psi = _by_head(pair_scores(scores, sources, targets)) if calls_edges else None
        for head, gamma in enumerate(_by_head(gammas)):
            record = edges.summarise(gamma, softmax).record(index, head, self._task.class_names)
            metrics: Metrics = {}
            if not isinstance(layer, GCN):
                record["rank_reversals"] = metrics["rank_reversals"] = reversals[head]
            if isinstance(layer, LCAT):
                metrics["lambda_1"], metrics["lambda_2"] = layer.lambdas.tolist()
            if psi is not None and isinstance(data, TrainedCsbm):
                metrics |= edge_calls(psi[head], gamma, record, edges, data)
            if isinstance(data, DictionaryLookup):
                last_test_graph = gamma[edges.proper][-(data.k**2) :].reshape(data.k, data.k)
                record["matrix"] = last_test_graph.astype(float).round(6).tolist()
            if self.keeps_edges:
                self._gammas[index, head] = gamma
            self.heads.append(record)
            self._head_metrics.append(metrics)


def _by_head(per_edge: Tensor) -> Floats:
    return per_edge.T.cpu().numpy()
