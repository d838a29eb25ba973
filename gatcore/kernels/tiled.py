"""How a fused back end hands its `PairScore` heads to the tiled torch path, and takes the results back."""

from collections.abc import Sequence
from functools import partial
from itertools import filterfalse
from typing import TypeVar

from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.scores import Head, PairScore

Result = TypeVar("Result")


def split(problem: AttentionInput) -> tuple[AttentionInput, AttentionInput]:
    """The heads for the fused kernels, and those for the tiled path."""
    with_heads = partial(AttentionInput, problem.graph, problem.labels, problem.values)
    fused, tiled = filterfalse(_is_tiled, problem.heads), filter(_is_tiled, problem.heads)
    return with_heads(list(fused)), with_heads(list(tiled))


def interleave(heads: Sequence[Head], fused: list[Result], tiled: list[Result]) -> list[Result]:
    """The two paths' results, in the order of the heads that were split."""
    from_fused, from_tiled = iter(fused), iter(tiled)
    return [next(from_tiled if _is_tiled(head) else from_fused) for head in heads]


def _is_tiled(head: Head) -> bool:
    return isinstance(head.score, PairScore)
