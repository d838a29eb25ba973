"""One dense trial beside PyTorch Geometric and dense torch, beside the floor, and on two threads."""

import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from benchmarks import peers
from benchmarks.harness import format_seconds, print_table, timed
from benchmarks.trials import KAPPA, SIGMA, P, Q, prepare
from gatcore.ansatz.models.additive import construction_head
from gatcore.graphs import HashedGraph
from gatcore.graphs.pair_hash import adjacency_rows, node_words
from gatcore.kernels.cpu.backend import CpuBackend
from gatcore.kernels.cpu.gather import HashedSources, arrange, joined_pairs
from gatcore.kernels.cpu.jit import kernel
from gatcore.kernels.interface import AttentionInput
from gatcore.runtime import Runtime
from gatcore.simd.lanes import LANES, load_padded, splat, splat_word, total, where

SHARD = 10


def in_turn(*contenders: Callable[[], object], rounds: int) -> list[float]:
    """Median seconds. Taking turns exposes all contenders to the same drift of a shared machine."""
    times = [[timed(work) for work in contenders] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def balanced_graph(n: int) -> tuple[HashedGraph, Any]:
    labels = np.arange(n) * 2 // n
    z = SIGMA * (KAPPA * (2 * labels - 1) + np.random.default_rng(0).standard_normal(n))
    return HashedGraph(labels, P, Q, key=0), z


def check_that_the_peers_agree(n: int = 500) -> None:
    graph, z = balanced_graph(n)
    ours = CpuBackend().attend([AttentionInput(graph, graph.labels, z, [construction_head(z, 1, 1.0)])])[0][0]
    joined = adjacency_rows(graph, node_words(graph.key, n), np.arange(n)) | np.eye(n, dtype=bool)
    sums = np.vstack([ours.summary.pairs.reshape(4, 3), ours.summary.loops])
    expected = {
        "means": sums[:, 1] / sums[:, 0],
        "squares": sums[:, 2] / sums[:, 0],
        "entropy": ours.summary.entropy,
        "uniform_share": ours.summary.uniform_share,
        "node_accuracy": np.mean((ours.output > 0) == graph.labels),
    }
    for trial in (peers.geometric_trial, peers.dense_trial):
        theirs = trial(torch.tensor(graph.labels == 1), torch.tensor(z).float(), torch.tensor(joined))
        for name, value in expected.items():
            np.testing.assert_allclose(theirs["mlp_gat"][name], value, rtol=1e-4, err_msg=name)


def race(n: int, rounds: int) -> list[str]:
    shard, geometric, dense = in_turn(
        prepare(n, P, Q, Runtime(), SHARD)[0],
        lambda: peers.geometric_trial(*peers.draw(n)),
        lambda: peers.dense_trial(*peers.draw(n)),
        rounds=rounds,
    )
    ours = shard / SHARD
    beside = [f"{format_seconds(seconds)} ({seconds / ours:.0f}x)" for seconds in (geometric, dense)]
    return [f"{n:,}", format_seconds(ours), *beside]


@kernel
def hash_and_sum(sources: HashedSources, sums: Any) -> None:
    """The floor: hash every pair and add up z, with no regard for loops or padding."""
    words = sources.words
    for target, place in enumerate(sources.places):
        low, high = splat_word(words[0, place]), splat_word(words[1, place])
        partial = splat(0)
        for group in range(2):
            cutoff = splat_word(sources.cutoffs[int(group != sources.labels[target])])
            for at in range(sources.class_starts[group], sources.class_stops[group], LANES):
                others = load_padded(words, (0, at)), load_padded(words, (1, at))
                partial += where(
                    joined_pairs(low, high, *others, cutoff), load_padded(sources.columns, (0, at)), 0
                )
        sums[target] = total(partial)


def beside_the_floor(n: int, trials: int, rounds: int) -> list[str]:
    graph, z = balanced_graph(n)
    sources, sums = arrange(graph, graph.labels, [z])[0], np.empty(n)
    floor, shard = in_turn(
        lambda: [hash_and_sum(sources, sums) for _ in range(trials)],
        prepare(n, P, Q, Runtime(), trials)[0],
        rounds=rounds,
    )
    edges = trials * n * n * (P + Q) / 2
    return [
        f"{n:,}",
        f"{shard / edges * 1e9:.2f} ns",
        f"{floor / edges * 1e9:.3f} ns",
        f"{shard / floor:.1f}x",
    ]


def on_two_threads() -> Iterator[list[str]]:
    """The floor shares nothing between threads, so its speed-up is what the machine allows."""
    graph, z = balanced_graph(40_000)
    sources = arrange(graph, graph.labels, [z])[0]

    def floors(threads: int) -> Callable[[], object]:
        def run() -> None:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(hash_and_sum, [sources] * 4, np.empty((4, graph.nodes))))

        return run

    def trial(n: int, p: float, q: float) -> Callable[[int], Callable[[], object]]:
        return lambda threads: prepare(n, p, q, Runtime(threads=threads))[0]

    contenders = {
        "Dense trial, n = 40,000": trial(40_000, P, Q),
        "Dense trial, n = 100,000": trial(100_000, P, Q),
        "Four runs of the floor, n = 40,000": floors,
        "Sparse trial, n = 1,000,000": trial(10**6, 25e-6, 15e-6),
    }
    times = in_turn(*(make(threads) for make in contenders.values() for threads in (1, 2)), rounds=7)
    for name, one, two in zip(contenders, times[::2], times[1::2], strict=True):
        yield [name, format_seconds(one), format_seconds(two), f"{one / two:.2f}x"]


def main() -> None:
    torch.set_num_threads(1)
    check_that_the_peers_agree()
    print_table(["n", "gatlab", "PyTorch Geometric", "Dense torch"], [race(1000, 50), race(4000, 7)])
    print_table(
        ["n", "Trial, per directed edge", "Floor", "Ratio"],
        [beside_the_floor(1000, SHARD, 15), beside_the_floor(4000, SHARD, 5), beside_the_floor(20_000, 1, 5)],
    )
    print_table(["Work", "One thread", "Two threads", "Speed-up"], on_two_threads())


if __name__ == "__main__":
    main()
