"""The definition that the fast back ends are held to: plain torch over tiles of listed edges."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from gatcore.activation import LEAKY_SLOPE
from gatcore.arrays import Floats, Integers
from gatcore.graphs import CsrGraph, Graph
from gatcore.graphs.tiles import tiles
from gatcore.kernels import totals as at
from gatcore.kernels.interface import AttentionInput, HeadResult
from gatcore.kernels.scores import AdditiveScore, DotScore, EdgeScore, Head
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH
from gatcore.runtime import Progress, ignore_progress


class _Edges(NamedTuple):
    """Some targets' neighbourhoods, one after another, each led by its self-loop, even if that is unused."""

    sizes: Tensor
    sources: Tensor
    targets: Tensor

    def by_row(self, values: Tensor, reduction: str = "sum") -> Tensor:
        # Unlike `sum` and `index_add`, this adds in one order whatever the threads or the device.
        return torch.segment_reduce(values.double(), reduction, lengths=self.sizes)

    def spread(self, row_values: Tensor) -> Tensor:
        return row_values.repeat_interleave(self.sizes)

    @property
    def loops(self) -> Tensor:
        return self.sources == self.targets

    def weighted_sums(self, gamma: Tensor, values: Tensor) -> Floats:
        """Σ_j γ_ij z_j, where z_j is a number or a row."""
        return self.by_row(gamma.view(-1, *[1] * (values.ndim - 1)) * values[self.sources]).cpu().numpy()


class _Attention:
    """One head, with its vectors on the device."""

    def __init__(self, head: Head, device: str, dtype: torch.dtype) -> None:
        self.head, self._tensor = head, partial(torch.tensor, dtype=dtype, device=device)
        if not isinstance(head.score, EdgeScore):
            self._u, self._v = self._tensor(head.score.u), self._tensor(head.score.v)

    def scores(self, edges: _Edges) -> Tensor:
        psi = self._scores(edges)
        if not psi[self.attended(edges)].isfinite().all():
            raise ValueError("an attention score is infinite or not a number")
        return psi.double()

    def _scores(self, edges: _Edges) -> Tensor:
        score = self.head.score
        if isinstance(score, EdgeScore):
            ends = edges.targets.cpu().numpy(), edges.sources.cpu().numpy()
            return score.gain * self._tensor(score.features.at(*ends))
        u, v = self._u.index_select(0, edges.targets), self._v.index_select(0, edges.sources)
        if isinstance(score, AdditiveScore):
            return (leaky_relu(u + v, LEAKY_SLOPE) * u.new_tensor(score.r)).sum(-1)
        return (
            (u * v).sum(-1) if isinstance(score, DotScore) else score.function(u, v).detach().expand(len(u))
        )

    def attended(self, edges: _Edges) -> Tensor:
        return ~edges.loops | self.head.self_loops

    def gamma(self, edges: _Edges, psi: Tensor) -> Tensor:
        attended = self.attended(edges)
        if self.head.softmax:
            psi = psi.where(attended, -torch.inf)
            weights = (psi - edges.spread(edges.by_row(psi, "max"))).exp()
            psi = weights / edges.spread(edges.by_row(weights))
        return psi.where(attended, 0)


class ReferenceBackend:
    """Runs every score form on any device. Scores are computed in `dtype`, all else in float64."""

    def __init__(self, device: str = "cpu", dtype: torch.dtype = torch.float64) -> None:
        self._device = device
        self._dtype = dtype
        # Nothing slower is left to fall back on, so a card that torch cannot use must show before any job.
        torch.ones(1, device=device).sum().item()

    def attend(
        self, problems: Sequence[AttentionInput], progress: Progress = ignore_progress
    ) -> list[list[HeadResult]]:
        results = []
        for done, problem in enumerate(problems):
            nodes = problem.graph.nodes
            heads = [_Attention(head, self._device, self._dtype) for head in problem.heads]
            values, labels = self._tensor(problem.values), self._tensor(problem.labels).long()
            sample = at.histogram_sample(problem.graph)
            binned = self._tensor(np.full(nodes, True) if sample is None else np.isin(range(nodes), sample))
            table = at.ClassTable.of(problem.labels, problem.classes)
            outputs, totals = np.empty((len(heads), *values.shape)), np.zeros((len(heads), table.length))
            for span, edges in _edge_tiles(problem.graph, np.arange(nodes), self._device):
                for index, attention in enumerate(heads):
                    psi = attention.scores(edges)
                    gamma = attention.gamma(edges, psi)
                    outputs[index, span] = edges.weighted_sums(gamma, values)
                    totals[index] += _totals(edges, labels, table, binned, attention.head, psi, gamma)
                progress((done + span.stop / nodes) / len(problems))
            parts = zip(outputs, totals, problem.heads, strict=True)
            results.append([HeadResult(h, at.summarise(sums, it, sample, table)) for h, sums, it in parts])
        return results

    def outputs(self, problem: AttentionInput, rows: Integers) -> Floats:
        heads = [_Attention(head, self._device, self._dtype) for head in problem.heads]
        values = self._tensor(problem.values)
        outputs = np.empty((len(heads), len(rows), *values.shape[1:]))
        for span, edges in _edge_tiles(problem.graph, rows, self._device):
            for index, attention in enumerate(heads):
                gamma = attention.gamma(edges, attention.scores(edges))
                outputs[index, span] = edges.weighted_sums(gamma, values)
        return outputs

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        sent = self._tensor(values)
        sums = np.empty(values.shape)
        for span, edges in _edge_tiles(graph, np.arange(graph.nodes), self._device):
            sums[span] = edges.weighted_sums(~edges.loops, sent)
        return sums

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)


def coefficients(graph: CsrGraph, head: Head) -> tuple[Integers, Integers, Floats]:
    """Sources, targets and γ of every edge, in float64: by target, each target's self-loop first."""
    attention = _Attention(head, "cpu", torch.float64)
    parts = [
        (edges.sources, edges.targets, attention.gamma(edges, attention.scores(edges)))
        for _, edges in _edge_tiles(graph, np.arange(graph.nodes), "cpu")
    ]
    sources, targets, gamma = (torch.cat(column).numpy() for column in zip(*parts, strict=True))
    return sources, targets, gamma


def _edge_tiles(graph: Graph, rows: Integers, device: str) -> Iterator[tuple[slice, _Edges]]:
    """Each tile, with the part of `rows` that it covers."""
    start = 0
    for targets, degrees, neighbours in tiles(graph, rows):
        sources = np.insert(neighbours, np.cumsum(degrees) - degrees, targets)
        arrays = degrees + 1, sources, np.repeat(targets, degrees + 1)
        edges = _Edges(*(torch.tensor(array, dtype=torch.int64, device=device) for array in arrays))
        yield slice(start, start + len(targets)), edges
        start += len(targets)


def _totals(
    edges: _Edges,
    labels: Tensor,
    table: at.ClassTable,
    binned: Tensor,
    head: Head,
    psi: Tensor,
    gamma: Tensor,
) -> Floats:
    totals, loop = np.zeros(table.length), edges.loops
    sizes = edges.sizes - int(not head.self_loops)
    relative = gamma * edges.spread(sizes)
    target_class, source_class = labels[edges.targets], labels[edges.sources]
    labelled = ~loop & (target_class >= 0) & (source_class >= 0)
    inter = (target_class != source_class).long()

    own = gamma[loop].cpu().numpy()
    totals[at.LOOPS : at.PAIRS] = len(own) * head.self_loops, own.sum(), (own**2).sum()
    cells = table.cells(*(it[labelled].cpu().numpy() for it in (target_class, source_class)))
    by_cell = totals[at.TOTALS :].reshape(-1, at.CELL)
    for column, terms in enumerate([torch.ones_like(gamma), gamma, gamma**2, relative]):
        by_cell[:, column] = np.bincount(cells, terms[labelled].cpu().numpy(), len(by_cell))

    connected = sizes > 1
    entropy = edges.by_row(torch.special.entr(gamma)) / sizes.double().log()
    totals[at.ENTROPY] = entropy[connected].cpu().numpy().sum()
    totals[at.CONNECTED] = int(connected.sum())

    totals[at.EDGES] = int((~loop).sum())
    totals[at.UNIFORM] = int((~loop & (relative >= at.UNIFORM_LOW) & (relative <= at.UNIFORM_HIGH)).sum())
    called = labelled & (head.edge_sign * psi > 0)
    totals[at.CALLED : at.HISTOGRAM] = inter[called].bincount(minlength=2).tolist()

    bins = (relative / HISTOGRAM_WIDTH + 0.5).clamp(0, HISTOGRAM_BINS - 1).long() + HISTOGRAM_BINS * inter
    counted = labelled & binned[edges.targets]
    totals[at.HISTOGRAM : at.TOTALS] = bins[counted].bincount(minlength=2 * HISTOGRAM_BINS).tolist()
    return totals
