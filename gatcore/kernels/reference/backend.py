"""The definition that the fast back ends are held to: plain torch over tiles of listed edges."""

from collections.abc import Iterator, Sequence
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
from gatcore.kernels.scores import AdditiveScore, DotScore, Head
from gatcore.results.attention import HISTOGRAM_BINS, HISTOGRAM_WIDTH
from gatcore.runtime import Progress, ignore_progress


class _Edges(NamedTuple):
    """Some targets' neighbourhoods, one after another, each led by its self-loop."""

    sizes: Tensor
    sources: Tensor
    targets: Tensor

    def by_row(self, values: Tensor, reduction: str = "sum") -> Tensor:
        # Unlike `sum` and `index_add`, this adds in one order whatever the threads or the device.
        return torch.segment_reduce(values.double(), reduction, lengths=self.sizes)

    def spread(self, row_values: Tensor) -> Tensor:
        return row_values.repeat_interleave(self.sizes)

    def total(self, values: Tensor) -> float:
        return float(self.by_row(values).cpu().numpy().sum())


class _Attention:
    """One head, with its vectors on the device."""

    def __init__(self, head: Head, device: str, dtype: torch.dtype) -> None:
        self.head = head
        self._u = torch.tensor(head.score.u, dtype=dtype, device=device)
        self._v = torch.tensor(head.score.v, dtype=dtype, device=device)

    def scores(self, edges: _Edges) -> Tensor:
        score = self.head.score
        u, v = self._u.index_select(0, edges.targets), self._v.index_select(0, edges.sources)
        if isinstance(score, AdditiveScore):
            psi = (leaky_relu(u + v, LEAKY_SLOPE) * u.new_tensor(score.r)).sum(-1)
        elif isinstance(score, DotScore):
            psi = (u * v).sum(-1)
        else:
            psi = score.function(u, v).detach().expand(len(u))
        if not psi.isfinite().all():
            raise ValueError("an attention score is infinite or not a number")
        return psi.double()

    def gamma(self, edges: _Edges, psi: Tensor) -> Tensor:
        if not self.head.softmax:
            return psi
        weights = (psi - edges.spread(edges.by_row(psi, "max"))).exp()
        return weights / edges.spread(edges.by_row(weights))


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
            outputs, totals = np.empty((len(heads), nodes)), np.zeros((len(heads), at.TOTALS))
            for span, edges in _edge_tiles(problem.graph, np.arange(nodes), self._device):
                for index, attention in enumerate(heads):
                    psi = attention.scores(edges)
                    gamma = attention.gamma(edges, psi)
                    outputs[index, span] = edges.by_row(gamma * values[edges.sources]).cpu().numpy()
                    totals[index] += _totals(edges, labels, binned, gamma, attention.head.edge_sign * psi > 0)
                progress((done + span.stop / nodes) / len(problems))
            parts = zip(outputs, totals, problem.heads, strict=True)
            results.append([HeadResult(h, at.summarise(sums, head, sample)) for h, sums, head in parts])
        return results

    def outputs(self, problem: AttentionInput, rows: Integers) -> Floats:
        heads = [_Attention(head, self._device, self._dtype) for head in problem.heads]
        values = self._tensor(problem.values)
        outputs = np.empty((len(heads), len(rows)))
        for span, edges in _edge_tiles(problem.graph, rows, self._device):
            for index, attention in enumerate(heads):
                gamma = attention.gamma(edges, attention.scores(edges))
                outputs[index, span] = edges.by_row(gamma * values[edges.sources]).cpu().numpy()
        return outputs

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        sent = self._tensor(values)
        sums = np.empty(values.shape)
        for span, edges in _edge_tiles(graph, np.arange(graph.nodes), self._device):
            others = (edges.sources != edges.targets)[:, None]
            sums[span] = edges.by_row(sent[edges.sources] * others).cpu().numpy()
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


def _totals(edges: _Edges, labels: Tensor, binned: Tensor, gamma: Tensor, called: Tensor) -> Floats:
    totals = np.zeros(at.TOTALS)
    loop = edges.sources == edges.targets
    target_class, source_class = labels[edges.targets], labels[edges.sources]
    labelled = ~loop & (target_class >= 0) & (source_class >= 0)
    inter = (target_class != source_class).long()

    groups = [loop] + [labelled & (2 * target_class + source_class == cell) for cell in range(4)]
    totals[at.LOOPS : at.RELATIVE] = np.ravel(
        [(int(group.sum()), edges.total(gamma * group), edges.total(gamma**2 * group)) for group in groups]
    )

    connected = edges.sizes > 1
    entropy = edges.by_row(torch.special.entr(gamma)) / edges.sizes.double().log()
    totals[at.ENTROPY] = entropy[connected].cpu().numpy().sum()
    totals[at.CONNECTED] = int(connected.sum())

    relative = gamma * edges.spread(edges.sizes)
    totals[at.RELATIVE : at.ENTROPY] = [edges.total(relative * group) for group in groups[1:]]
    totals[at.EDGES] = int((~loop).sum())
    totals[at.UNIFORM] = int((~loop & (relative >= at.UNIFORM_LOW) & (relative <= at.UNIFORM_HIGH)).sum())
    totals[at.CALLED : at.HISTOGRAM] = inter[labelled & called].bincount(minlength=2).tolist()

    bins = (relative / HISTOGRAM_WIDTH + 0.5).clamp(0, HISTOGRAM_BINS - 1).long() + HISTOGRAM_BINS * inter
    counted = labelled & binned[edges.targets]
    totals[at.HISTOGRAM :] = bins[counted].bincount(minlength=2 * HISTOGRAM_BINS).tolist()
    return totals
