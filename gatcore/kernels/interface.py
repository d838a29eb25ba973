"""What every back end offers. Arrays go in and come out as numpy, whatever the device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gatcore.arrays import Floats, Integers
from gatcore.graphs import Graph
from gatcore.kernels.scores import Head
from gatcore.results.attention import HeadSummary
from gatcore.runtime import Progress, ignore_progress


@dataclass(frozen=True, eq=False)
class AttentionInput:
    """All heads of all models on one draw."""

    graph: Graph
    labels: Integers
    """Each node's class, and -1 where unlabelled. On a `HashedGraph`, the graph's own labels."""
    values: Floats
    """The number z_j that each node sends, or a row of them. Outputs take the same shape."""
    heads: Sequence[Head]
    classes: int = 2


@dataclass(frozen=True, eq=False)
class HeadResult:
    output: Floats
    """h_i = Σ_j γ_ij z_j."""
    summary: HeadSummary


class Backend(Protocol):
    """A head's numbers never depend on the thread count, or on the heads and problems beside it."""

    def attend(
        self, problems: Sequence[AttentionInput], progress: Progress = ignore_progress
    ) -> list[list[HeadResult]]:
        """Outputs and summaries, by problem and head. Neighbouring problems may share a graph object."""

    def outputs(self, problem: AttentionInput, rows: Integers) -> Floats:
        """Only h, and only for the given targets: shape (heads, rows), and then any columns."""

    def neighbour_sum(self, graph: Graph, values: Floats) -> Floats:
        """Σ of `values`, shaped (nodes, columns), over each node's neighbours without itself."""


def require_finite(outputs: Floats) -> None:
    if not np.isfinite(outputs).all():
        raise ValueError("a feature or attention score is not a number, or too large for float32")
