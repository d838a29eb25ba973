"""Where theory says that behaviour changes, and a twin's own signal, marked on any axes that cross them."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gatcore.ansatz.theory import easy_regime_kappa
from gatcore.arrays import Floats
from gatcore.figures.grid import Cell, spread
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.sources.csbm import Csbm

COLOUR = "#222222"
# Resolving a point is slow, and the margins are smooth.
SAMPLES = 16


class Boundary(NamedTuple):
    label: str
    dashes: Literal[":", "-.", "--"]
    margin: Callable[[Csbm], float]
    """Changes sign at the boundary."""


BOUNDARIES = [
    Boundary(
        "Regime boundary, κ = √(2 log n)",
        ":",
        lambda data: (
            data.signal - easy_regime_kappa(data.n) if data.has_signal and data.classes == 2 else 0.0
        ),
    ),
    Boundary("p = q", "-.", lambda data: data.p - data.q),
    Boundary(
        "The dataset's own κ",
        "--",
        lambda data: (
            data.signal - data.fits[data.like]["kappa"]
            if data.like and data.fits and data.has_signal
            else 0.0
        ),
    ),
]


def mark_boundaries(sheet: Sheet, panels: list[Axes], subject: Subject, rest: Cell) -> None:
    """Mark panels that show the slice `rest`: a line across one dimension, or a contour over two."""
    grid = subject.grid
    drawn = grid.dimensions[: len(grid.dimensions) - len(rest)]
    if not all(it.numeric for it in drawn) or not isinstance(subject.plan.point(0).data, Csbm):
        return
    places = [spread(len(dimension.values), SAMPLES) for dimension in drawn]
    positions = [dimension.positions[sample] for dimension, sample in zip(drawn, places, strict=True)]
    cells = np.stack(np.meshgrid(*places), axis=-1)
    sources = [subject.plan.point(grid.index((*cell, *rest))).data for cell in cells.reshape(-1, len(drawn))]
    for label, dashes, margin in BOUNDARIES:
        margins = np.reshape([margin(data) for data in sources if isinstance(data, Csbm)], cells.shape[:-1])
        if not margins.min() < 0 < margins.max():
            continue
        sheet.key(label, Line2D([], [], color=COLOUR, linestyle=dashes, linewidth=1))
        for panel in panels:
            if len(drawn) == 1:
                panel.axvline(_crossing(positions[0], margins), color=COLOUR, linestyle=dashes, linewidth=1)
            else:
                panel.contour(*positions, margins, levels=[0], colors=COLOUR, linestyles=dashes, linewidths=1)


def _crossing(positions: Floats, margins: Floats) -> float:
    at = np.flatnonzero(np.diff(margins > 0))[0]
    share = margins[at] / (margins[at] - margins[at + 1])
    return float(positions[at] + share * (positions[at + 1] - positions[at]))
