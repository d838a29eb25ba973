"""Two axes of a sweep as a plane: each model's heat map, and the map of which model wins."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path

from gatcore.arrays import Floats
from gatcore.figures.boundaries import mark_boundaries
from gatcore.figures.catalogue import THRESHOLD_METRICS, Entry
from gatcore.figures.grid import Cell, Dimension
from gatcore.figures.palette import shade
from gatcore.figures.series import Measurements, Series
from gatcore.figures.sheet import Sheet, show_dimension
from gatcore.figures.subject import Subject
from gatcore.figures.text import joined, metric_label

MAX_SLICES = 4
MAX_PANELS = 16
MAX_NAMED_TIES = 8
CENSORED = "#ee99aa"
WIDE_TIE = "#e8e8e8"

Leaders = tuple[int, ...]


def draw_phase(sheet: Sheet, subject: Subject, entry: Entry) -> None:
    (metric,) = entry.metrics
    models = list(Measurements(subject, [metric]).metrics[metric].values())
    slices = _slices(sheet, subject, min(MAX_SLICES, max(1, MAX_PANELS // len(models))))
    values = np.array([model.value for model in models])
    log = metric in THRESHOLD_METRICS
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (1.0, 1.0)
    if low == high:
        low, high = (low / 2, high * 2) if log else (0, 1)
    colours = ScalarMappable((LogNorm if log else Normalize)(low, high), "viridis_r" if log else "viridis")
    columns = len(models) if len(slices) > 1 and len(models) > 1 else None
    panels = sheet.panels(len(models) * len(slices), columns)
    for row, rest in enumerate(slices):
        row_panels = panels[row * len(models) : (row + 1) * len(models)]
        for panel, model in zip(row_panels, models, strict=True):
            x, y = _show_plane(panel, subject, joined(model.label, subject.grid.label(rest)))
            plane = model.value[(..., *rest)]
            # An image, because vector viewers draw seams between the cells of a mesh.
            panel.pcolormesh(x, y, plane.T, norm=colours.norm, cmap=colours.cmap, rasterized=True)
            if np.isinf(plane).any():
                _fill(sheet, panel, x, y, np.isinf(plane), "Above the range searched", {"facecolor": CENSORED})
        mark_boundaries(sheet, row_panels, subject, rest)
    sheet.colour_bar(colours, panels, metric_label(metric), log=log)


def draw_winner(sheet: Sheet, subject: Subject, entry: Entry) -> None:
    (metric,) = entry.metrics
    found = Measurements(subject, [metric])
    models = list(found.metrics[metric].values())
    leading = find_leaders(found, metric, subject.plan.baseline)
    slices = _slices(sheet, subject, MAX_SLICES)
    for panel, rest in zip(sheet.panels(len(slices)), slices, strict=True):
        x, y = _show_plane(panel, subject, subject.grid.label(rest))
        for label, (style, cells) in _regions(leading[(..., *rest)], models).items():
            _fill(sheet, panel, x, y, cells, label, style)
        mark_boundaries(sheet, [panel], subject, rest)
    best = "lowest median κ*" if metric in THRESHOLD_METRICS else f"highest {metric_label(metric).lower()}"
    tie = "within the 95% interval of their difference" if subject.plan.trials > 1 else "only if equal, with one trial"
    sheet.note(f"The model with the {best}. Others tie with it (≈) {tie}.")


def find_leaders(found: Measurements, metric: str, baseline: str | None) -> Any:
    """By model and cell, whether the model is the best or cannot be told from the best.

    The margin is the paired one where one of the two is the baseline, and otherwise treats them as independent.
    """
    by_model = found.metrics[metric]
    value, low, high = np.array([(it.value, it.low, it.high) for it in by_model.values()]).swapaxes(0, 1)
    if metric in THRESHOLD_METRICS:
        value, low, high = -value, -high, -low
    measured = np.isfinite(value)
    value = np.where(measured, value, np.nan)
    best = np.where(measured, value, -np.inf).argmax(axis=0)[np.newaxis]

    def of_best(values: Floats) -> Floats:
        return np.take_along_axis(values, best, axis=0)

    margin = np.hypot(high - value, of_best(value - low))
    if baseline in by_model and metric not in THRESHOLD_METRICS:
        paired = np.full_like(margin, np.nan)
        for index, name in enumerate(by_model):
            if difference := found.differences.get(name):
                paired[index] = difference.high - difference.value
        at = list(by_model).index(baseline)
        margin = np.where(best == at, paired, margin)
        margin[at] = of_best(paired)[0]
    return of_best(value) - value <= np.nan_to_num(margin, posinf=np.inf)


def _regions(leading: Any, models: list[Series]) -> dict[str, tuple[dict[str, Any], Any]]:
    """The style and the cells of each legend entry: sole winners, the commonest pairs, then other ties."""
    cells: dict[Leaders, list[Cell]] = {}
    for x, y in np.argwhere(leading.any(axis=0)):
        cells.setdefault(tuple(np.flatnonzero(leading[:, x, y])), []).append((x, y))
    pairs = Counter({leaders: len(found) for leaders, found in cells.items() if len(leaders) == 2})
    named = dict(pairs.most_common(MAX_NAMED_TIES))
    regions: dict[str, tuple[dict[str, Any], Any]] = {}
    for leaders in sorted(cells, key=lambda leaders: (len(leaders), leaders)):
        colours = [models[index].look.colour for index in leaders]
        label = " ≈ ".join(models[index].label for index in leaders)
        style: dict[str, Any] = {"facecolor": colours[0]}
        if leaders in named:
            style = {"facecolor": shade(colours[0], 0.45), "edgecolor": shade(colours[1], 0.3), "hatch": "///"}
        elif len(leaders) > 1:
            label, style = "All tie" if len(leaders) == len(models) else "Several tie", {"facecolor": WIDE_TIE}
            if len(leaders) < len(models):
                style |= {"edgecolor": "#bbbbbb", "hatch": "\\\\\\"}
        mask = regions.setdefault(label, (style, np.zeros(leading.shape[1:], dtype=bool)))[1]
        mask[tuple(np.transpose(cells[leaders]))] = True
    return regions


def _slices(sheet: Sheet, subject: Subject, most: int) -> list[Cell]:
    slices = subject.grid.slices(2, most)
    sheet.note_omitted(len(slices), int(np.prod(subject.grid.shape[2:])), "settings of the other axes")
    return slices


def _show_plane(panel: Axes, subject: Subject, title: str) -> tuple[Floats, Floats]:
    """Set up the axes, and return the cells' edges."""
    across, up = subject.grid.dimensions[:2]
    x, y = _edges(across), _edges(up)
    scales = {name: "log" if it.scale == "log" else "linear" for name, it in (("xscale", across), ("yscale", up))}
    panel.set(title=title, **scales)
    panel.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    panel.grid(False)
    show_dimension(panel.xaxis, across)
    show_dimension(panel.yaxis, up)
    return x, y


def _edges(dimension: Dimension) -> Floats:
    log = dimension.scale == "log"
    centres = np.log(dimension.positions) if log else dimension.positions
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    edges: Floats = (padded[:-1] + padded[1:]) / 2
    return np.exp(edges) if log else edges


def _fill(sheet: Sheet, panel: Axes, x: Floats, y: Floats, cells: Any, label: str, style: dict[str, Any]) -> None:
    """Paint cells as one shape, so that no seams show and hatching runs through."""
    i, j = np.nonzero(cells)
    corners = np.array([(x[i], y[j]), (x[i + 1], y[j]), (x[i + 1], y[j + 1]), (x[i], y[j + 1])])
    outline = Path.make_compound_path_from_polys(corners.transpose(2, 0, 1))
    panel.add_artist(PathPatch(outline, linewidth=0, **style))
    sheet.key(label, Patch(linewidth=0, **style))
