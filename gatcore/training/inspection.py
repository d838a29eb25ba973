"""Turns a trained network's attention into head records, metrics and kept coefficients."""

import math

import numpy as np
from torch import Tensor, no_grad

from gatcore.arrays import Floats, Integers
from gatcore.graphs.neighbour_sampling import sample_subgraph
from gatcore.kernels.reference.operator import pair_scores
from gatcore.model import Trial
from gatcore.nn import GraphLayer, Network
from gatcore.nn.features import Features
from gatcore.nn.in_parts import layer_inputs_in_parts
from gatcore.nn.layer import Coefficients
from gatcore.nn.own import OwnLayer
from gatcore.results.attention import attention_metrics, average_metrics
from gatcore.results.class_pairs import MOST_PAIRS, classes_that_fit
from gatcore.results.kept import pack_edges
from gatcore.results.records import HeadRecord, Metrics
from gatcore.sources.csbm import Csbm
from gatcore.training.attention import LabelledEdges
from gatcore.training.batches import Loader, WholeGraph
from gatcore.training.construction import edge_calls
from gatcore.training.cost import MOST_INSPECTED_EDGES, SAMPLE_OF_EDGES


class Inspection:
    """Of one network, in evaluation mode."""

    def __init__(self, whole: WholeGraph, trial: Trial, depth: int, calls_edges: bool) -> None:
        """`calls_edges` says whether the network's one score can be read as the construction's is."""
        self.heads: list[HeadRecord] = []
        self._whole, self._trial, self._depth, self._calls_edges = whole, trial, depth, calls_edges
        self._graph = whole.graph
        self._nodes: Integers = np.arange(whole.graph.nodes)
        self.sampled_targets: int | None = None
        """How many nodes' edges are summarised, unless all are."""
        edges = len(whole.graph.by_target.indices)
        if callable(whole.features) and edges > MOST_INSPECTED_EDGES and "edges" not in trial.point.keep:
            self._keep_to_a_sample(SAMPLE_OF_EDGES / edges)
        self._head_metrics: list[Metrics] = []
        self._kept: dict[tuple[int, int], tuple[LabelledEdges, Floats]] = {}
        self._latest_edges: LabelledEdges | None = None

    def _keep_to_a_sample(self, share: float) -> None:
        """The chosen nodes keep all their neighbours, so their coefficients are exact."""
        trial, whole, generator = self._trial, self._whole.graph, self._trial.generator("inspected nodes")
        chosen = np.sort(generator.choice(whole.nodes, math.ceil(share * whole.nodes), replace=False))
        drawn = sample_subgraph(trial.sample.stored_graph, chosen, [-1], whole.self_loops, generator)
        graph = Loader(trial.runtime.device, whole.self_loops).subgraph(drawn, 0, whole, is_square=True)
        self._graph, self._nodes, self.sampled_targets = graph, drawn.nodes, len(chosen)

    @property
    def metrics(self) -> Metrics:
        of_scores = average_metrics(self._head_metrics) if self._head_metrics else {}
        return attention_metrics(self.heads) | of_scores if self.heads else {}

    def packed_edges(self) -> bytes:
        """Users' layers may each use other edges. Then all are listed, with γ = 0 where one is not used."""
        first, *others = used = dict.fromkeys(edges for edges, _ in self._kept.values())
        sources, targets = first.sources, first.targets
        gammas = {head: gamma for head, (_, gamma) in self._kept.items()}
        if others:
            keys = {edges: edges.targets << 32 | edges.sources for edges in used}
            union = np.unique(np.concatenate(list(keys.values())))
            targets, sources = np.divmod(union, 2**32)
            for head, (edges, gamma) in self._kept.items():
                spread = np.bincount(union.searchsorted(keys[edges]), gamma, len(union))
                gammas[head] = spread.astype(gamma.dtype)
        return pack_edges(sources, targets, gammas, self._trial.sample.node_ids)

    @no_grad()
    def add_network(self, network: Network) -> None:
        if self.sampled_targets and isinstance(network.layers[0], OwnLayer):
            # Its coefficients may depend on the edges that are left out.
            return
        x, graph = self._whole.features, self._whole.graph
        inputs = (
            layer_inputs_in_parts(network, x, graph, self._nodes)
            if callable(x)
            else network.layer_inputs(x, graph)
        )
        for index, (layer, given) in enumerate(zip(network.layers, inputs, strict=True)):
            if isinstance(layer, GraphLayer):
                self._add_graph_layer(index, layer, given)
            elif isinstance(layer, OwnLayer) and (found := layer.coefficients(given, self._graph)):
                order = (found.targets << 32 | found.sources).argsort(stable=True)
                self._add_heads(index, Coefficients(*(part[order] for part in found)))

    def _add_graph_layer(self, index: int, layer: GraphLayer, x: Features) -> None:
        """Its scores are known as well as its coefficients, so there is more to say of each head."""
        data, found = self._trial.point.data, layer.coefficients(x, self._graph)
        edges, heads = self._add_heads(index, found, layer.sums_to_one)
        scores, _ = layer.project(x, self._graph)
        reversals = edges.rank_reversals(scores, self._trial.generator("reversals"))
        calls_edges = self._calls_edges and layer.has_scores and isinstance(data, Csbm) and edges.classes == 2
        of_edges = layer.with_edges(scores, self._graph)
        psi = _by_head(pair_scores(of_edges, found.sources, found.targets)) if calls_edges else None
        for head, (record, gamma) in enumerate(zip(heads, _by_head(found.gamma), strict=True)):
            metrics: Metrics = {}
            if layer.has_scores:
                record["rank_reversals"] = metrics["rank_reversals"] = reversals[head]
            if not layer.uniform:
                metrics |= layer.learnt_values()
            if psi is not None and isinstance(data, Csbm):
                metrics |= edge_calls(psi[head], gamma, record, edges, data)
            self._head_metrics.append(metrics)

    def _add_heads(
        self, index: int, found: Coefficients, sums_to_one: bool | None = None
    ) -> tuple[LabelledEdges, list[HeadRecord]]:
        trial, edges, heads = self._trial, self._labelled(found), []
        has_every_edge = edges.proper.sum() == trial.sample.stored_graph.indptr[-1]
        names, all_heads = trial.sample.class_names, self._depth * found.gamma.shape[1]
        listed = np.sort(_classes_by_size(trial)[: classes_that_fit(all_heads)])
        listed_names = [names[index] for index in listed.tolist()]
        for head, gamma in enumerate(_by_head(found.gamma)):
            softmax = edges.is_distribution(gamma) if sums_to_one is None else sums_to_one
            record = edges.summarise(gamma, softmax, listed).record(index, head, listed_names)
            record["histogram_nodes"] = self.sampled_targets
            if len(listed) < len(names):
                record["class_limit"] = {"classes": len(names), "listed": listed_names}
            matrix = trial.point.data.attention_matrix(gamma, edges.proper) if has_every_edge else None
            # Figures show head 0, so it always has its matrix.
            if matrix is not None and (not head or self._depth * (head + 1) * matrix.size <= MOST_PAIRS):
                record["matrix"] = matrix.astype(float).round(6).tolist()
            if trial.keeps("edges"):
                self._kept[index, head] = edges, gamma
            heads.append(record)
        self.heads += heads
        return edges, heads

    def _labelled(self, found: Coefficients) -> LabelledEdges:
        """Layers that use the same edges share what is derived from them."""
        sources, targets = found.sources.cpu().numpy(), found.targets.cpu().numpy()
        edges, sample = self._latest_edges, self._trial.sample
        if not (edges and np.array_equal(edges.sources, sources) and np.array_equal(edges.targets, targets)):
            labels = self._trial.point.data.attention_groups(sample)[self._nodes]
            edges = self._latest_edges = LabelledEdges(sources, targets, labels, len(sample.class_names))
        return edges


def _classes_by_size(trial: Trial) -> Integers:
    """The largest first. Trials must agree on this, so a random graph goes by the sizes that it expects."""
    data, labels, classes = trial.point.data, trial.sample.labels, len(trial.sample.class_names)
    sizes = np.bincount(labels[labels >= 0]) if data.shares_nodes else data.size(None).class_sizes
    return np.argsort(-np.bincount(np.arange(len(sizes)), sizes, classes)[:classes], stable=True)


def _by_head(per_edge: Tensor) -> Floats:
    return per_edge.T.cpu().numpy()
