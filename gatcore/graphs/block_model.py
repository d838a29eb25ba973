"""Chooses the sampler. The choice decides which graph a seed gives, so it never depends on the device."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gatcore.arrays import Integers
from gatcore.graphs import plain_skips
from gatcore.graphs.graph import Graph, HashedGraph
from gatcore.selfcheck import FastPath, load_checked

MAX_STORED_PROBABILITY = 0.01
"""About where hashing every pair becomes cheaper than drawing and storing the edges."""
MAX_STORED_EDGES = 500_000_000

COMPILED_SAMPLER = FastPath(
    "the compiled sparse sampler",
    "gatcore.graphs.skips:draw_csr",
    check="gatcore.graphs.plain_skips:check_sampler",
    fallback="the same sampler in plain Python",
)


_threads = ContextVar("threads", default=1)


@contextmanager
def drawing_on(threads: int) -> Iterator[None]:
    """A source is handed no `Runtime`, so this says how many threads a graph may be drawn on."""
    token = _threads.set(threads)
    try:
        yield
    finally:
        _threads.reset(token)


def is_stored(n: int, p: float, q: float) -> bool:
    """Whether `draw_graph` gives a `CsrGraph`."""
    return max(p, q) < MAX_STORED_PROBABILITY and n * n * (p + q) / 2 <= MAX_STORED_EDGES


def draw_graph(labels: Integers, p: float, q: float, key: int) -> Graph:
    """Join each pair with probability p if its labels (0, 1, 2, …) are equal, and q if not."""
    if not is_stored(len(labels), p, q):
        return HashedGraph(labels, p, q, key)
    draw_csr: plain_skips.Sampler = load_checked(COMPILED_SAMPLER, "cpu") or plain_skips.draw_csr
    return draw_csr(labels, p, q, key, _threads.get())
