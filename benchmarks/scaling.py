"""Time and memory of one trial from a thousand nodes to ten million, beside the estimates.

Give a number to leave out the graphs with more nodes than that.
"""

import sys
import tracemalloc

from benchmarks.harness import (
    format_bytes,
    format_seconds,
    in_fresh_process,
    median_seconds,
    peak_bytes,
    print_table,
    timed,
)
from benchmarks.trials import P, Q, prepare
from gatcore.runtime import Runtime

DENSE_SIZES = (1_000, 4_000, 10_000, 30_000, 100_000)
SPARSE_SIZES = (10_000, 100_000, 1_000_000, 10_000_000)
SPARSE_DEGREE = 20


def measure(n: int, p: float, q: float) -> list[str]:
    # Small trials of both kinds load the kernels, which are no part of a trial's cost.
    for probability in (0.5, 0.005):
        prepare(500, probability, probability, Runtime())[0]()
    run, estimate = prepare(n, p, q, Runtime())
    tracemalloc.start()
    seconds = timed(run)
    allocated, resident = tracemalloc.get_traced_memory()[1], peak_bytes()
    tracemalloc.stop()
    if seconds < 3:
        seconds = median_seconds(run, budget=2)
    edges = n * (n - 1) * (p + q) / 2
    return [
        f"{n:,}",
        f"{edges:.1e}",
        format_seconds(seconds),
        f"{seconds / edges * 1e9:.2f} ns",
        f"{estimate.seconds / seconds:.2f}",
        format_bytes(allocated),
        f"{estimate.memory_bytes / allocated:.2f}",
        format_bytes(resident),
    ]


def main(most_nodes: int = max(SPARSE_SIZES)) -> None:
    header = ["n", "Directed edges", "Time", "Per edge", "Estimate ÷ time"]
    header += ["Peak allocation", "Estimate ÷ allocation", "Whole process"]
    thinning = 2 * SPARSE_DEGREE / (P + Q)
    dense = [(n, P, Q) for n in DENSE_SIZES]
    sparse = [(n, P * thinning / n, Q * thinning / n) for n in SPARSE_SIZES]
    for graphs in (dense, sparse):
        print_table(header, (in_fresh_process(measure, *graph) for graph in graphs if graph[0] <= most_nodes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
