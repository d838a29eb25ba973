"""The map of which model wins over two axes, with ties shown as ties."""

from collections import Counter
from typing import Any

import numpy as np

from gatcore.arrays import Floats, Mask
from gatcore.figures.boundaries import mark_boundaries
from gatcore.figures.catalogue import THRESHOLD_METRICS, Entry
from gatcore.figures.grid import in_slice
from gatcore.figures.maps import MAX_SLICES, Plane, plane_slices
from gatcore.figures.palette import shade
from gatcore.figures.series import Measurements, Series
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.figures.text import metric_label

MAX_NAMED_TIES = 8
ALL_TIE = {"facecolor": "#e8e8e8"}
SEVERAL_TIE = ALL_TIE | {"edgecolor": "#c8c8c8", "hatch": "\\\\\\"}

Style = dict[str, Any]


def draw_winner(sheet: Sheet, subject: Subject, entry: Entry) -> None:
    (metric,) = entry.metrics
    found = Measurements(subject, [metric])
    models = list(found.metrics[metric].values())
    leading = _leading(found, metric, subject.plan.baseline)
    slices = plane_slices(sheet, subject, MAX_SLICES)
    for panel, rest in zip(sheet.panels(len(slices)), slices, strict=True):
        plane = Plane(sheet, panel, subject.grid, rest)
        for label, (style, cells) in _regions(in_slice(leading, rest), models).items():
            plane.fill(cells, label, style)
        mark_boundaries(sheet, [panel], subject, rest)
    best = "lowest median κ*" if metric in THRESHOLD_METRICS else f"highest {metric_label(metric).lower()}"
    tie = "a gap within its 95% sampling error" if subject.plan.trials > 1 else "equal values, in one trial"
    sheet.note(f"The model with the {best}. A tie (≈) is {tie}. Blank where none has a value.")


def _leading(found: Measurements, metric: str, baseline: str | None) -> Mask:
    """By model and cell, whether the model is the best or cannot be told from the best."""
    by_model = found.metrics[metric]
    value, low, high = np.array([(it.value, it.low, it.high) for it in by_model.values()]).swapaxes(0, 1)
    if metric in THRESHOLD_METRICS:
        value, low, high = -value, -high, -low
    measured, censored = np.isfinite(value), np.isinf(value)
    value[censored] = np.nan
    best = np.where(measured, value, -np.inf).argmax(axis=0)

    def of_best(values: Floats) -> Floats:
        return np.take_along_axis(values, best[np.newaxis], axis=0)

    # As if independent, which errs towards a tie, except where the rows hold the paired difference.
    margin = np.hypot(high - value, of_best(value - low))
    if baseline in by_model and metric not in THRESHOLD_METRICS:
        paired = np.full_like(margin, np.nan)
        for index, name in enumerate(by_model):
            if difference := found.differences.get(name):
                paired[index] = difference.high - difference.value
        at = list(by_model).index(baseline)
        margin = np.where(best == at, paired, margin)
        margin[at] = of_best(paired)[0]
    close: Mask = of_best(value) - value <= np.where(np.isnan(margin), 0, margin)
    # A censored median has no value to take a gap from, but its interval may still reach the best's.
    reaches: Mask = censored & np.isfinite(high) & measured.any(axis=0) & (high >= of_best(low))
    return reaches | close


def _regions(leading: Mask, models: list[Series]) -> dict[str, tuple[Style, Mask]]:
    """The style and the cells of each legend entry: sole winners, the commonest pairs, then other ties."""
    leaders = {(x, y): tuple(np.flatnonzero(leading[:, x, y])) for x, y in np.argwhere(leading.any(axis=0))}
    named = dict(Counter(group for group in leaders.values() if len(group) == 2).most_common(MAX_NAMED_TIES))
    regions: dict[str, tuple[Style, Mask]] = {}
    for cell, group in sorted(leaders.items(), key=lambda item: (len(item[1]), item[1])):
        if len(group) == 1 or group in named:
            label, style = _describe([models[index] for index in group])
        else:
            label, style = ("All tie", ALL_TIE) if len(group) == len(models) else ("Other ties", SEVERAL_TIE)
        if label not in regions:
            regions[label] = style, np.zeros_like(leading[0])
        regions[label][1][cell] = True
    return regions


def _describe(group: list[Series]) -> tuple[str, Style]:
    first, last = group[0].look.colour, group[-1].look.colour
    striped = {"facecolor": shade(first, 0.6), "edgecolor": shade(last, 0.2), "hatch": "///"}
    return " ≈ ".join(model.label for model in group), {"facecolor": first} if len(group) == 1 else striped
