"""Series against the sweep's longest axis, or side by side where nothing is swept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gatcore.arrays import Floats
from gatcore.figures.boundaries import mark_boundaries
from gatcore.figures.grid import Cell, Dimension
from gatcore.figures.palette import Look, shade
from gatcore.figures.series import Series
from gatcore.figures.sheet import Sheet, name_ticks, show_dimension, use_log_ticks
from gatcore.figures.subject import Subject

MAX_PANELS = 18
MAX_SLICES = 6
MARKERS_PER_LINE = 10
FEWEST_POINTS_FOR_BANDS = 8
# Above this many points, a panel's lines are embedded as an image to keep vector files small.
MAX_VECTOR_POINTS = 5_000


@dataclass(frozen=True)
class Chart:
    """What one panel shows in each slice of the sweep."""

    y_label: str
    series: Sequence[Series]
    title: str = ""
    log: bool = False
    bounds: tuple[float, float] = (-np.inf, np.inf)
    """The quantity's possible values. Intervals are cut to them."""
    reference: float | None = None


def draw_charts(sheet: Sheet, subject: Subject, charts: Sequence[Chart]) -> None:
    """A row of panels for each chart, if other axes are swept too; else the charts side by side."""
    grid = subject.grid
    sheet.note_omitted(min(len(charts), MAX_PANELS), len(charts), "panels")
    charts = charts[:MAX_PANELS]
    slices = grid.slices(1, MAX_SLICES if len(charts) == 1 else min(3, MAX_PANELS // len(charts)))
    sheet.note_omitted(len(slices), int(np.prod(grid.shape[1:])), "settings of the other axes")
    count = len(charts) * len(slices)
    by_rows = len(charts) > 1 and len(slices) > 1
    panels = sheet.panels(count, len(slices) if by_rows else 2 if count == 4 else 3, share_y=len(slices) > 1)
    for column, rest in enumerate(slices):
        column_panels = panels[column :: len(slices)]
        for panel, chart in zip(column_panels, charts, strict=True):
            panel.set(ylabel=chart.y_label, yscale="log" if chart.log else "linear")
            panel.set_title(" · ".join(filter(None, [chart.title, grid.label(rest)])))
            if chart.reference is not None:
                panel.axhline(chart.reference, color="#222222", linewidth=0.7)
            _draw_chart(sheet, panel, chart, grid.dimensions[0] if grid.dimensions else None, rest)
        if grid.dimensions:
            mark_boundaries(sheet, column_panels, subject, rest)
    # Only now are the limits that the panels share known.
    for index, panel in enumerate(panels):
        _finish_panel(sheet, panel, charts[index // len(slices)], grid.dimensions[:1], slices[index % len(slices)])


def line_style(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker, "linewidth": 1.5 if look.marker else 0.9}


def _x(chart: Chart, order: int, across: Sequence[Dimension]) -> Floats:
    if not across:
        return np.array([float(order)])
    if across[0].numeric:
        return across[0].positions
    return across[0].positions + 0.6 * ((order + 0.5) / len(chart.series) - 0.5)


def _along(values: Floats, rest: Cell) -> Floats:
    return np.atleast_1d(values[(..., *rest)])


def _draw_chart(sheet: Sheet, panel: Axes, chart: Chart, across: Dimension | None, rest: Cell) -> None:
    joined = across is not None and across.numeric
    for order, series in enumerate(chart.series):
        x, value = _x(chart, order, [across] if across else []), _along(series.value, rest)
        (finite,) = np.nonzero(np.isfinite(value))
        step = max(1, len(finite) // MARKERS_PER_LINE) if joined else 1
        style = line_style(series.look) | ({} if joined else {"linestyle": "", "marker": series.look.marker or "_"})
        # Staggered markers keep lines apart where they coincide, as at an accuracy of 1.
        panel.plot(x, value, markevery=finite[order % step :: step], rasterized=_is_dense(chart, x), **style)
        if across:
            sheet.key(series.label, Line2D([], [], **style))
        # The intervals' finite ends count towards the limits, although they are drawn later.
        for end in (series.low, series.high):
            y = np.clip(_along(end, rest), *chart.bounds)
            panel.update_datalim(np.column_stack([x, y])[np.isfinite(y) & ((y > 0) | (not chart.log))])
        _draw_theory(panel, x, _along(series.theory, rest), series, joined)
    for series in chart.series:
        if series.theory_label:
            sheet.key(series.theory_label, Line2D([], [], **_theory_style(series)))
    if across:
        panel.set_xscale("log" if across.scale == "log" else "linear")


def _is_dense(chart: Chart, x: Floats) -> bool:
    return len(x) * len(chart.series) > MAX_VECTOR_POINTS


def _theory_style(series: Series) -> dict[str, Any]:
    return {"color": shade(series.look.colour, -0.55), "linestyle": (0, (4, 3)), "linewidth": 1, "zorder": 3}


def _draw_theory(panel: Axes, x: Floats, theory: Floats, series: Series, joined: bool) -> None:
    if not joined:
        reach = 0.3 if len(x) == 1 else 0.12
        x = np.column_stack([x - reach, x + reach, x]).ravel()
        theory = np.column_stack([theory, theory, np.full_like(theory, np.nan)]).ravel()
    panel.plot(x, theory, **_theory_style(series))


def _finish_panel(sheet: Sheet, panel: Axes, chart: Chart, across: Sequence[Dimension], rest: Cell) -> None:
    """Fix the limits, then draw what may run up to them: intervals, and values beyond any bound."""
    if chart.log and not any(np.isfinite([it.value, it.theory]).any() for it in chart.series):
        panel.set_ylim(1, 10)
    bottom, top = panel.set_ylim(panel.get_ylim())
    for order, series in enumerate(chart.series):
        x, colour = _x(chart, order, across), series.look.colour
        low, high = (
            np.clip(np.clip(_along(end, rest), *chart.bounds), bottom, top) for end in (series.low, series.high)
        )
        dense = _is_dense(chart, x)
        if across and across[0].numeric and len(x) >= FEWEST_POINTS_FOR_BANDS:
            panel.fill_between(x, low, high, color=colour, alpha=0.17, linewidth=0, rasterized=dense)
        else:
            panel.vlines(x, low, high, color=colour, alpha=0.7, linewidth=1.1, rasterized=dense)
        if len(beyond := x[np.isinf(_along(series.value, rest))]):
            marker: dict[str, Any] = {"marker": "^", "linestyle": "", "markersize": 6}
            panel.plot(beyond, np.full_like(beyond, top), color=colour, mfc=colour, clip_on=False, **marker)
            sheet.key("Median above the range searched", Line2D([], [], color="#444444", mfc="#444444", **marker))
    if chart.log:
        use_log_ticks(panel.yaxis)
    if not across:
        panel.set_xlim(-0.6, len(chart.series) - 0.4)
        names = [series.label for series in chart.series]
        name_ticks(panel.xaxis, range(len(names)), names, most=len(names))
        return
    # The whole sweep, so that the figure fills in and does not shift while the job runs.
    panel.update_datalim([(x, top) for x in across[0].positions[[0, -1]]], updatey=False)
    panel.autoscale(axis="x")
    if not across[0].numeric:
        panel.set_xlim(-0.5, len(across[0].values) - 0.5)
    show_dimension(panel.xaxis, across[0])
