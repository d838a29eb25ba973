"""The map of which model wins over two axes, with ties shown as ties."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from gatcore.arrays import Mask
from gatcore.figures.boundaries import mark_boundaries
from gatcore.figures.catalogue import FigureEntry
from gatcore.figures.grid import Cell
from gatcore.figures.leaders import leaders
from gatcore.figures.maps import MAX_SLICES, Plane, plane_slices
from gatcore.figures.palette import Look, shade
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.figures.text import criterion_label, plain

RISK = 0.05
"""The chance that any cell of a map rules out the model that is really the best there."""
MAX_NAMED_TIES = 8
ALL_TIE = {"facecolor": "#e8e8e8"}
SEVERAL_TIE = ALL_TIE | {"edgecolor": "#c8c8c8", "hatch": "\\\\\\"}
UNJUDGED = {"facecolor": "white", "edgecolor": "#dddddd", "hatch": "xx"}

Style = dict[str, Any]
Verdicts = dict[Cell, tuple[str, ...] | None]
"""The leading models in each cell of a plane, or None where there is no interval to judge by."""


def draw_winner(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    metric, grid = subject.metric(entry.metrics[0]), subject.grid
    slices = plane_slices(sheet, subject, MAX_SLICES)
    # Unfinished cells count too, so that a cell's verdict does not change as the others fill in.
    comparisons = len(slices) * math.prod(grid.shape[:2]) * math.comb(len(subject.looks), 2)
    planes: dict[Cell, Verdicts] = {rest: {} for rest in slices}
    on_dataset, competing = subject.source.shares_nodes, set()
    for cell, point in subject.points():
        competing |= {row["model"] for row in point if entry.draws(row)}
        if cell[2:] in planes:
            group = leaders(point, metric, RISK / comparisons, on_dataset=on_dataset)
            if group != []:
                planes[cell[2:]][cell[:2]] = None if group is None else tuple(group)
    criterion = criterion_label(subject.plan)
    looks = {model: look for model, look in subject.looks.items() if model in competing}
    for panel, (rest, verdicts) in zip(sheet.panels(len(planes)), planes.items(), strict=True):
        plane = Plane(sheet, panel, grid, rest, criterion and f"Lowest threshold{criterion}")
        for label, (style, cells) in _regions(verdicts, looks, grid.shape[:2]).items():
            plane.fill(cells, label, style)
        mark_boundaries(sheet, [panel], subject, rest)
    best = f"{'lowest' if metric.better == 'lower' else 'highest'} {metric.centre} {plain(metric.phrase, 60)}"
    sheet.note(
        f"The model with the {best}. Models tie (≈) where the trials cannot tell them apart. Bonferroni's "
        f"correction for {comparisons:,} comparisons holds the chance of a wrong winner anywhere on the map "
        f"to {RISK:.0%}. Blank where none has a value."
    )


def _regions(verdicts: Verdicts, looks: Mapping[str, Look], shape: Cell) -> dict[str, tuple[Style, Mask]]:
    """The style and the cells of each legend entry: sole winners, the commonest pairs, then other ties."""
    order = list(looks)
    cells = sorted(verdicts, key=lambda it: (len(group := verdicts[it] or order), [*map(order.index, group)]))
    pairs = Counter(group for cell in cells if (group := verdicts[cell]) and len(group) == 2)
    named = dict(pairs.most_common(MAX_NAMED_TIES))
    regions: dict[str, tuple[Style, Mask]] = {}
    for cell in cells:
        if (group := verdicts[cell]) is None:
            label, style = "No interval to judge by", UNJUDGED
        elif len(group) == 1 or group in named:
            label, style = " ≈ ".join(map(plain, group)), _style([looks[model].colour for model in group])
        else:
            label, style = ("All tie", ALL_TIE) if len(group) == len(looks) else ("Other ties", SEVERAL_TIE)
        if label not in regions:
            regions[label] = style, np.zeros(shape, dtype=bool)
        regions[label][1][cell] = True
    return regions


def _style(colours: list[str]) -> Style:
    if len(colours) == 1:
        return {"facecolor": colours[0]}
    return {"facecolor": shade(colours[0], 0.6), "edgecolor": shade(colours[1], 0.2), "hatch": "///"}
