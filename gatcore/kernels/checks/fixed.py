"""Holds a fixed-weight back end to the reference: every score form, on both kinds of graph."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import CsrGraph, Graph, HashedGraph
from gatcore.graphs.edge_features import EdgeFeatures, HashedFeatures, ListedFeatures
from gatcore.kernels.checks.comparison import TOLERANCE, Comparison, first_mismatch
from gatcore.kernels.interface import AttentionInput, Backend, HeadResult
from gatcore.kernels.reference.backend import ReferenceBackend
from gatcore.kernels.scores import AdditiveScore, DotScore, EdgeScore, Head

_CPU_NODES = 75
"""Rows span several vectors and end inside one, and the histogram takes a sample."""
_CUDA_NODES = 45
"""More than a block of rows, and more than a tile of each class."""
_BORDERLINE_EDGES = 2
"""How many edges rounding may move across the boundary of a count."""


def check_cpu(backend: Callable[[], Backend], device: str) -> str | None:
    from gatcore.kernels.cpu.blocks import MIN_BANDED_ROWS
    from gatcore.kernels.cpu.short_rows import LONGEST_ROW

    return _check(
        backend(), [_stored(2 * LONGEST_ROW), _hashed(_CPU_NODES), _hashed(MIN_BANDED_ROWS + _CPU_NODES)]
    )


def check_vectors(backend: Callable[[], Backend], device: str) -> str | None:
    problems = [*_richer(_CPU_NODES, classes=3, columns=19), *_richer(_CPU_NODES, classes=2, columns=1)]
    # Plain sums on a stored graph are another kernel's, which need not be compiled for this.
    return first_mismatch(each for problem in problems for each in _comparisons(backend(), problem))


def check_cuda(backend: Callable[[str], Backend], device: str) -> str | None:
    # Each form of head compiles a kernel, so the richer worlds take only the scores that are new in them.
    uneven, _, listed = _richer(_CUDA_NODES, classes=3, columns=5)
    plain = [0, 1, 2, 5, 7, 8, 9]
    cases = (_stored(_CUDA_NODES), plain), (_hashed(_CUDA_NODES), plain), (uneven, [1, 4]), (listed, [2, 4])
    return _check(backend(device), [replace(it, heads=[it.heads[k] for k in kept]) for it, kept in cases])


def _check(backend: Backend, problems: list[AttentionInput]) -> str | None:
    parts = _comparisons, _sum_comparisons
    return first_mismatch(each for problem in problems for part in parts for each in part(backend, problem))


def _hashed(nodes: int) -> AttentionInput:
    random = np.random.default_rng(nodes)
    labels = random.integers(2, size=nodes)
    return _problem(HashedGraph(labels, 0.6, 0.3, 2**64 - nodes), labels, random)


def _stored(nodes: int) -> AttentionInput:
    """Directed, with unlabelled nodes, a hub, and a node that attends to no other."""
    random = np.random.default_rng(nodes)
    joined = random.random((nodes, nodes)) < 0.5
    joined[0], joined[-1] = True, False
    np.fill_diagonal(joined, False)
    graph = CsrGraph(np.append(0, joined.sum(1).cumsum()), joined.nonzero()[1].astype(np.int32))
    return _problem(graph, random.integers(-1, 2, size=nodes), random)


def _richer(nodes: int, classes: int, columns: int) -> Iterator[AttentionInput]:
    """With any blocks, uneven degrees, several values, edge features, and heads that have no loops."""
    random, stored = np.random.default_rng(nodes), _stored(nodes).graph
    assert isinstance(stored, CsrGraph)
    labels, blocks = random.integers(classes, size=nodes), random.random((classes, classes)) / 2
    hashed = HashedFeatures(labels, 0.3, 0.7, 2**64 - nodes)
    uneven = HashedGraph(labels, 0, 0, 2**63, blocks + blocks.T, random.exponential(size=nodes).astype("f"))
    listed = ListedFeatures(stored, random.normal(size=len(stored.indices)), 0.5)
    cases: list[tuple[Graph, Integers, EdgeFeatures]] = [
        (uneven, labels, hashed),
        (replace(uneven, theta=None), labels, hashed),
        (stored, random.integers(-1, classes, size=nodes), listed),
    ]
    for graph, known, features in cases:
        u, v, values = random.normal(size=(3, nodes, columns)) / 2
        heads = [
            Head(DotScore(u[:, :0], v[:, :0]), self_loops=False),
            Head(DotScore(u, v), edge_sign=1),
            Head(AdditiveScore(u, v, values[0]), edge_sign=-1, self_loops=False),
            Head(DotScore(abs(u[:, :1]) / 4, abs(v[:, :1]) / 4), softmax=False),
            Head(EdgeScore(features, -2), edge_sign=-1),
        ]
        yield AttentionInput(graph, known, values, heads, classes)


def _problem(graph: Graph, labels: Integers, random: np.random.Generator) -> AttentionInput:
    z = (2 * labels - 1 + random.normal(size=graph.nodes)) / 4
    return AttentionInput(graph, labels, z, _heads(z[:, None], random))


def _heads(z: Floats, random: np.random.Generator) -> list[Head]:
    """The band kernel takes the first seven. Their widths are the models' own."""
    u, v = random.normal(size=(2, len(z), 4))
    paired = z * [1, -1, 1, -1], z * [1, -1, -1, 1]
    signs = np.array([1.0, 1.0, -1.0, -1.0])
    return [
        Head(DotScore(z[:, :0], z[:, :0])),
        Head(DotScore(z, z), edge_sign=1),
        Head(AdditiveScore(z - 0.3, z, np.ones(1))),
        Head(AdditiveScore(*paired, signs), edge_sign=1),
        Head(AdditiveScore(*paired, -5 * signs), edge_sign=-1),
        Head(AdditiveScore(*paired, 100 * signs), edge_sign=1),
        Head(DotScore(u[:, :1] / 4, v[:, :1] / 4), edge_sign=1),
        Head(AdditiveScore(u, v, signs / 2), edge_sign=-1),
        Head(DotScore(u[:, :2], v[:, :2] * [1, 0] + [0, 1]), edge_sign=1),
        Head(DotScore(abs(u[:, :1]) / 8, abs(v[:, :1]) / 8), softmax=False),
    ]


def _comparisons(backend: Backend, problem: AttentionInput) -> Iterator[Comparison]:
    # On the processor, so that a card is not its own judge.
    reference, graph, case = ReferenceBackend(), problem.graph, _case(problem.graph)
    (found,), (expected,) = backend.attend([problem]), reference.attend([problem])
    for index, results in enumerate(zip(found, expected, strict=True)):
        for comparison in _head_comparisons(*results):
            yield comparison._replace(name=f"{comparison.name} of head {index} {case}")

    rows = np.arange(graph.nodes - 1, 3, -1)
    for index, (output, result) in enumerate(zip(backend.outputs(problem, rows), expected, strict=True)):
        yield Comparison(f"chosen outputs of head {index} {case}", output, result.output[rows])


def _sum_comparisons(backend: Backend, problem: AttentionInput) -> Iterator[Comparison]:
    graph, values = problem.graph, np.column_stack([problem.values, problem.labels])
    sums = backend.neighbour_sum(graph, values), ReferenceBackend().neighbour_sum(graph, values)
    yield Comparison(f"neighbour sums {_case(graph)}", *sums)


def _case(graph: Graph) -> str:
    return f"on a {'hashed' if isinstance(graph, HashedGraph) else 'stored'} graph of {graph.nodes} nodes"


def _head_comparisons(result: HeadResult, reference: HeadResult) -> Iterator[Comparison]:
    found, expected = result.summary, reference.summary
    yield Comparison("outputs", result.output, reference.output)
    yield Comparison("edge counts", found.pairs[..., 0], expected.pairs[..., 0], 0)
    yield Comparison("sums over loops", found.loops, expected.loops, TOLERANCE * expected.loops)
    yield Comparison("sums by class", found.pairs, expected.pairs, TOLERANCE * expected.pairs)
    yield Comparison("relative sums", found.relative, expected.relative, TOLERANCE * expected.relative)
    yield Comparison("entropy", found.entropy or 0, expected.entropy or 0)
    share = _BORDERLINE_EDGES / expected.pairs[..., 0].sum()
    yield Comparison("uniform share", found.uniform_share or 0, expected.uniform_share or 0, share)
    yield Comparison("histogram", found.histogram.cumsum(1), expected.histogram.cumsum(1), _BORDERLINE_EDGES)
    yield Comparison("called edges", found.called_intra or 0, expected.called_intra or 0, _BORDERLINE_EDGES)
