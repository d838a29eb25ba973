"""Turns a trained network's attention into head records, metrics and kept coefficients."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, no_grad
from torch.nn.functional import pad

from gatcore.arrays import Floats, Integers
from gatcore.kernels.neighbourhoods import Rows
from gatcore.kernels.reference.operator import pair_scores
from gatcore.model import Trial
from gatcore.nn import GraphLayer, Neighbourhoods, Network
from gatcore.nn.features import Features
from gatcore.nn.layer import Coefficients
from gatcore.nn.own import OwnLayer
from gatcore.results.attention import attention_metrics, average_metrics
from gatcore.results.class_pairs import MOST_PAIRS, classes_that_fit
from gatcore.results.kept import pack_edges
from gatcore.results.records import HeadRecord, Metrics
from gatcore.sources.csbm import Csbm
from gatcore.training.attention import LabelledEdges
from gatcore.training.construction import edge_calls
from gatcore.training.cost import MOST_INSPECTED_EDGES


class Inspection:
    """Of one network, in evaluation mode."""

    def __init__(
        self, graph: Neighbourhoods, trial: Trial, depth: int, calls_edges: bool, may_sample: bool
    ) -> None:
        """`calls_edges` says whether the network's one score can be read as the construction's is."""
        self.heads: list[HeadRecord] = []
        self._whole, self._trial, self._depth, self._calls_edges = graph, trial, depth, calls_edges
        self._graph, share = graph, MOST_INSPECTED_EDGES / max(len(graph.by_target.indices), 1)
        self.sampled_targets: int | None = None
        """How many nodes' edges are summarised, unless all are."""
        if may_sample and share < 1 and "edges" not in trial.point.keep:
            chosen = np.flatnonzero(trial.generator("inspected nodes").random(graph.nodes) < share)
            self._graph, self.sampled_targets = _edges_into(graph, chosen), len(chosen)
        self._head_metrics: list[Metrics] = []
        self._kept: dict[tuple[int, int], tuple[LabelledEdges, Floats]] = {}
        self._latest_edges: LabelledEdges | None = None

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
    def add_network(self, network: Network, x: Features) -> None:
        if self.sampled_targets and isinstance(network.layers[0], OwnLayer):
            # Its coefficients may depend on the edges that are left out.
            return
        inputs = network.layer_inputs(x, self._whole)
        del x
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
        psi = _by_head(pair_scores(scores, found.sources, found.targets)) if calls_edges else None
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
            labels = self._trial.point.data.attention_groups(sample)
            edges = self._latest_edges = LabelledEdges(sources, targets, labels, len(sample.class_names))
        return edges


def _edges_into(graph: Neighbourhoods, targets: Integers) -> Neighbourhoods:
    """The same nodes, of which only these keep their neighbours. It serves no gradient."""
    (indptr, indices), sizes = graph.by_target, torch.zeros_like(graph.sizes)
    sizes[targets] = graph.sizes[targets]
    kept = pad(sizes.cumsum(0), (1, 0))
    places = (indptr - kept)[:-1].repeat_interleave(sizes) + torch.arange(int(kept[-1]), device=kept.device)
    return replace(graph, by_target=Rows(kept, indices[places]), whole_sizes=graph.sizes)


def _classes_by_size(trial: Trial) -> Integers:
    """The largest first. Trials must agree on this, so a random graph goes by the sizes that it expects."""
    data, labels, classes = trial.point.data, trial.sample.labels, len(trial.sample.class_names)
    sizes = np.bincount(labels[labels >= 0]) if data.shares_nodes else data.size(None).class_sizes
    return np.argsort(-np.bincount(np.arange(len(sizes)), sizes, classes)[:classes], stable=True)


def _by_head(per_edge: Tensor) -> Floats:
    return per_edge.T.cpu().numpy()
