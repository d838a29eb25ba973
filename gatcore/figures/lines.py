"""Series against the sweep's longest axis, or side by side where nothing is swept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gatcore.arrays import Floats, Integers
from gatcore.figures.boundaries import mark_boundaries
from gatcore.figures.grid import Cell, Dimension, in_slice
from gatcore.figures.palette import Look, shade
from gatcore.figures.series import Series
from gatcore.figures.sheet import Sheet, mark_empty, name_ticks, show_dimension, use_log_ticks
from gatcore.figures.subject import Subject
from gatcore.figures.text import number_labels, panel_title

MAX_PANELS = 18
MAX_SLICES = 6
MARKERS_PER_LINE = 8
MAX_ANNOTATED_SERIES = 8
FEWEST_POINTS_FOR_BANDS = 8
# Above this many points, a panel's lines are embedded as an image to keep vector files small.
MAX_VECTOR_POINTS = 5_000

SHARE = (0.0, 1.0)
POSITIVE = (0.0, math.inf)
# A closer zoom on a share would make noise look like an effect.
LEAST_SHARE_SPAN = 0.1

_BESIDE: dict[str, Any] = {"xytext": (6, 3), "textcoords": "offset points", "size": 7, "color": "#444444"}


@dataclass(frozen=True)
class Chart:
    """What one panel shows in each slice of the sweep."""

    y_label: str
    series: Sequence[Series]
    title: str = ""
    log: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The quantity's possible values. Intervals are cut to them."""
    reference: float | None = None
    bands: bool = True
    """Whether a long sweep's intervals are bands. Very wide ones would hide the lines, and are bars."""


def draw_charts(sheet: Sheet, subject: Subject, charts: Sequence[Chart]) -> None:
    """A row of panels for each chart, if other axes are swept too; else the charts side by side."""
    grid = subject.grid
    sheet.note_omitted(min(len(charts), MAX_PANELS), len(charts), "panels")
    charts = charts[:MAX_PANELS]
    slices = grid.slices(1, MAX_SLICES if len(charts) == 1 else min(3, MAX_PANELS // len(charts)))
    sheet.note_omitted(len(slices), math.prod(grid.shape[1:]), "settings of the other axes")
    columns = len(slices) if len(charts) > 1 and len(slices) > 1 else None
    axes = sheet.panels(len(charts) * len(slices), columns)
    across = grid.dimensions[0] if grid.dimensions else None
    places = [(chart, rest) for chart in charts for rest in slices]
    panels = [_Panel(sheet, it, chart, across, rest) for it, (chart, rest) in zip(axes, places, strict=True)]
    first_with_label: dict[str, Axes] = {}
    for panel in panels:
        if (first := first_with_label.setdefault(panel.chart.y_label, panel.axes)) is not panel.axes:
            panel.axes.sharey(first)
        panel.axes.set_title(panel_title(panel.chart.title, grid.label(panel.rest)))
        panel.draw_lines()
    # Only now are the limits that the panels share known.
    for panel in panels:
        panel.finish()
    for column, rest in enumerate(slices if across else []):
        mark_boundaries(sheet, axes[column :: len(slices)], subject, rest)


def line_style(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker, "linewidth": 1.5 if look.marker else 0.9}


class _Panel:
    """One chart in one slice. Without a dimension `across`, each series has its own place on the x axis."""

    def __init__(self, sheet: Sheet, axes: Axes, chart: Chart, across: Dimension | None, rest: Cell) -> None:
        self.sheet, self.axes, self.chart, self.across, self.rest = sheet, axes, chart, across, rest
        self.continuous = across is not None and across.numeric
        self.long = across is not None and across.numeric and len(across.values) >= FEWEST_POINTS_FOR_BANDS
        self.dense = across is not None and len(across.values) * len(chart.series) > MAX_VECTOR_POINTS

    def draw_lines(self) -> None:
        axes, chart = self.axes, self.chart
        axes.set(ylabel=chart.y_label, yscale="log" if chart.log else "linear")
        if chart.reference is not None:
            axes.axhline(chart.reference, color="#222222", linewidth=0.7)
        for order, series in enumerate(chart.series):
            x, value, style = self._x(order), self._along(series.value), line_style(series.look)
            if not self.continuous:
                style |= {"linestyle": "", "marker": series.look.marker or "_", "markersize": 6.5, "mew": 1.4}
            axes.plot(x, value, markevery=self._marked(order), rasterized=self.dense, **style)
            if self.across:
                self.sheet.key(series.label, Line2D([], [], **style))
            elif len(chart.series) <= MAX_ANNOTATED_SERIES and np.isfinite(value[0]):
                axes.annotate(number_labels([value[0]], 3)[0], (x[0], value[0]), **_BESIDE)
            for end in self._interval(series):
                shown = np.isfinite(end) & (end > 0 if chart.log else True)
                axes.update_datalim(np.column_stack([x, end])[shown])
        for order, series in enumerate(chart.series):
            if series.theory_label:
                self._draw_theory(self._x(order), series)

    def finish(self) -> None:
        """Fix the limits, then draw what may run up to them: intervals, and values beyond any bound."""
        bottom, top = self.axes.set_ylim(self._y_limits())
        if self.chart.log:
            use_log_ticks(self.axes.yaxis)
        for order, series in enumerate(self.chart.series):
            x, (low, high) = self._x(order), np.clip(self._interval(series), bottom, top)
            style: dict[str, Any] = {"color": series.look.colour, "rasterized": self.dense}
            if self.chart.bands and self.long:
                self.axes.fill_between(x, low, high, alpha=0.17, linewidth=0, **style)
            else:
                at = self._marked(order)
                self.axes.vlines(x[at], low[at], high[at], alpha=0.6, linewidth=1.1, **style)
            self._draw_beyond(x[np.isinf(self._along(series.value))], top, series.look.colour)
        if all(np.isnan(self._along(series.value)).all() for series in self.chart.series):
            mark_empty(self.axes, "No values")
        self._show_x()

    def _along(self, values: Floats) -> Floats:
        return np.atleast_1d(in_slice(values, self.rest))

    def _interval(self, series: Series) -> Floats:
        return np.clip([self._along(series.low), self._along(series.high)], *self.chart.bounds)

    def _x(self, order: int) -> Floats:
        if self.across is None:
            return np.array([float(order)])
        x, side = self.across.positions, (order + 0.5) / len(self.chart.series) - 0.5
        if not self.continuous:
            return x + 0.6 * side
        # Where there are few points, series step aside so that equal values and their bars all show.
        aside = 0 if self.long else side * min(0.011 * len(self.chart.series), 0.06)
        moved: Floats = (
            x * (x[-1] / x[0]) ** aside if self.across.scale == "log" else x + (x[-1] - x[0]) * aside
        )
        return moved

    def _marked(self, order: int) -> Integers:
        """Staggered, so that lines stay apart where they coincide, as at an accuracy of 1."""
        finite = np.flatnonzero(np.isfinite(self._along(self.chart.series[order].value)))
        step = max(1, math.ceil(len(finite) / MARKERS_PER_LINE)) if self.long else 1
        return finite[order % step :: step]

    def _draw_theory(self, x: Floats, series: Series) -> None:
        theory = self._along(series.theory)
        if self.across and self.continuous:
            x = self.across.positions
        else:
            reach = 0.3 / len(self.chart.series) if self.across else 0.3
            x = np.column_stack([x - reach, x + reach, x]).ravel()
            theory = np.column_stack([theory, theory, np.full_like(theory, np.nan)]).ravel()
        colour = shade(series.look.colour, -0.55)
        (line,) = self.axes.plot(x, theory, color=colour, dashes=(4, 3), linewidth=1, rasterized=self.dense)
        self.sheet.key(series.theory_label, line)

    def _draw_beyond(self, x: Floats, top: float, colour: str) -> None:
        if len(x):
            style: dict[str, Any] = {"marker": "^", "linestyle": "", "markersize": 6}
            self.axes.plot(x, np.full_like(x, top), color=colour, mfc=colour, clip_on=False, **style)
            self.sheet.key("Median above the range searched", Line2D([], [], color="k", mfc="k", **style))

    def _y_limits(self) -> tuple[float, float]:
        if self.chart.log and not any(np.isfinite([it.value, it.theory]).any() for it in self.chart.series):
            return 1, 10
        bottom, top = self.axes.get_ylim()
        if self.chart.bounds != SHARE or top - bottom > 1.2 * LEAST_SHARE_SPAN:
            return bottom, top
        middle = min(max((bottom + top) / 2, LEAST_SHARE_SPAN / 2), 1 - LEAST_SHARE_SPAN / 2)
        return middle - 0.6 * LEAST_SHARE_SPAN, middle + 0.6 * LEAST_SHARE_SPAN

    def _show_x(self) -> None:
        axes, across = self.axes, self.across
        if across is None:
            names = [series.label for series in self.chart.series]
            axes.set_xlim(-0.6, len(names) - 0.4)
            name_ticks(axes.xaxis, range(len(names)), names, most=len(names))
            return
        # The whole sweep, so that the figure fills in and does not shift while the job runs.
        axes.set_xscale(across.axis_scale)
        axes.update_datalim([(x, axes.get_ylim()[1]) for x in across.positions[[0, -1]]], updatey=False)
        axes.autoscale(axis="x")
        if not self.continuous:
            axes.set_xlim(-0.5, len(across.values) - 0.5)
        show_dimension(axes.xaxis, across)
