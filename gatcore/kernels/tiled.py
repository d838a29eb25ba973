"""How a back end shares out a problem's heads between two paths, and takes the results back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import TypeVar

from gatcore.kernels.interface import AttentionInput
from gatcore.kernels.scores import Head, PairScore

Result = TypeVar("Result")


def is_tiled(head: Head) -> bool:
    """Whether only the tiled torch path can run it."""
    return isinstance(head.score, PairScore)


def split(
    problem: AttentionInput, goes_second: Callable[[Head], bool] = is_tiled
) -> tuple[AttentionInput, AttentionInput]:
    first, second = filterfalse(goes_second, problem.heads), filter(goes_second, problem.heads)
    return replace(problem, heads=list(first)), replace(problem, heads=list(second))


def interleave(
    heads: Sequence[Head],
    first: list[Result],
    second: list[Result],
    goes_second: Callable[[Head], bool] = is_tiled,
) -> list[Result]:
    """The two paths' results, in the order of the heads that were split."""
    from_first, from_second = iter(first), iter(second)
    return [next(from_second if goes_second(head) else from_first) for head in heads]
