"""Two axes of a sweep as a plane, and each model's heat map on it."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from gatcore.arrays import Floats, Mask
from gatcore.figures.boundaries import mark_boundaries
from gatcore.figures.catalogue import FigureEntry
from gatcore.figures.grid import Cell, Dimension, Grid, in_slice
from gatcore.figures.palette import ColourScale
from gatcore.figures.series import PROVISIONAL, Measurements
from gatcore.figures.sheet import Sheet, show_dimension
from gatcore.figures.subject import Subject
from gatcore.figures.text import panel_title

MAX_SLICES = 4
MAX_PANELS = 16
CENSORED = {"facecolor": "#ee99aa"}


class Plane:
    """A panel over the grid's first two dimensions, in the slice `rest`."""

    def __init__(self, sheet: Sheet, panel: Axes, grid: Grid, rest: Cell, title: str = "") -> None:
        self._sheet, self._panel = sheet, panel
        across, up = grid.dimensions[:2]
        self._x, self._y = _edges(across), _edges(up)
        panel.set(xscale=across.axis_scale, yscale=up.axis_scale, title=panel_title(title, grid.label(rest)))
        panel.set(xlim=self._x[[0, -1]], ylim=self._y[[0, -1]])
        panel.grid(False)
        show_dimension(panel.xaxis, across)
        show_dimension(panel.yaxis, up)

    def paint(self, values: Floats, colours: ColourScale) -> None:
        # An image, because vector viewers draw seams between the cells of a mesh.
        self._panel.pcolormesh(
            self._x, self._y, values.T, norm=colours.norm, cmap=colours.cmap, rasterized=True
        )

    def fill(self, cells: Mask, label: str, style: dict[str, Any]) -> None:
        """As one shape, so that no seams show and hatching runs through."""
        x, y, (i, j) = self._x, self._y, np.nonzero(cells)
        corners = np.array([(x[i], y[j]), (x[i + 1], y[j]), (x[i + 1], y[j + 1]), (x[i], y[j + 1])])
        outline = Path.make_compound_path_from_polys(corners.transpose(2, 0, 1))
        self._panel.add_artist(PathPatch(outline, linewidth=0, **style))
        self._sheet.key(label, Patch(linewidth=0, **style))


def plane_slices(sheet: Sheet, subject: Subject, most: int) -> list[Cell]:
    slices = subject.grid.slices(2, most)
    sheet.note_omitted(len(slices), math.prod(subject.grid.shape[2:]), "settings of the other axes")
    return slices


def draw_phase(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    metric = subject.metric(entry.metrics[0])
    found = Measurements(subject, entry.metrics)
    models = list(found.metrics[metric.name].values())
    sheet.note(PROVISIONAL if found.provisional else "")
    slices = plane_slices(sheet, subject, min(MAX_SLICES, max(1, MAX_PANELS // len(models))))
    log = metric.centre == "median"
    colours = _colour_scale(np.array([model.value for model in models]), log, metric.better == "lower")
    panels = sheet.panels(
        len(models) * len(slices), len(models) if min(len(slices), len(models)) > 1 else None
    )
    for row, rest in enumerate(slices):
        row_panels = panels[row * len(models) : (row + 1) * len(models)]
        for panel, model in zip(row_panels, models, strict=True):
            plane, values = Plane(sheet, panel, subject.grid, rest, model.label), in_slice(model.value, rest)
            plane.paint(values, colours)
            if np.isinf(values).any():
                plane.fill(np.isinf(values), "Above the range searched", CENSORED)
        mark_boundaries(sheet, row_panels, subject, rest)
    sheet.colour_bar(colours, panels, subject.axis_label(metric), log=log)


def _colour_scale(values: Floats, log: bool, lower_is_better: bool) -> ColourScale:
    """Brighter is better."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (1.0, 1.0)
    if low == high:
        low, high = (low / 2, high * 2) if log else (min(low, 0), max(high, 1))
    return ColourScale(
        (LogNorm if log else Normalize)(low, high), "viridis_r" if lower_is_better else "viridis"
    )


def _edges(dimension: Dimension) -> Floats:
    log = dimension.scale == "log"
    centres = np.log(dimension.positions) if log else dimension.positions
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    edges: Floats = (padded[:-1] + padded[1:]) / 2
    return np.exp(edges) if log else edges
