"""The frame that every figure shares: a heading, a grid of panels, a legend and footnotes."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, LogLocator, MaxNLocator, NullFormatter, NullLocator

from gatcore.figures.grid import Dimension, spread
from gatcore.figures.palette import ColourScale
from gatcore.figures.text import axis_label, length, number_labels, wrapped

# Lengths are in inches.
MIN_WIDTH = 6.4
PANEL_WIDTH = 3.1
MARGIN = 0.1
LINE_HEIGHT = 0.17
CHARACTER_WIDTH = 0.064
NARROWEST_PANEL = 1.6
PAPER_CHARACTER_WIDTH = 0.058


class Sheet:
    def __init__(self, width: float | None = None) -> None:
        """With a `width` it is for a paper, which has its own caption. Otherwise it grows with its panels."""
        self.figure, self._width = Figure(), width
        self._panel_size = 0.0, 0.0
        self._keys: dict[str, Artist] = {}
        self._notes: dict[str, None] = {}
        self.warnings: list[str] = []
        """Paragraphs below the footnotes."""

    def panels(self, count: int, columns: int | None = None) -> list[Axes]:
        """`count` panels, row by row: by default in a block a little wider than it is high."""
        columns = columns or (count if count <= 3 else min(math.ceil(math.sqrt(count)), 4))
        if self._width:
            fitting = (
                1 if count <= 3 and self._width < 2.5 * NARROWEST_PANEL else self._width // NARROWEST_PANEL
            )
            columns = math.ceil(columns / math.ceil(columns / fitting))
        rows = math.ceil(count / columns)
        if self._width:
            across = self._width / columns
            self._panel_size = across, min(max(0.68 * across, 1.55), 2.8)
            self.figure.set_size_inches(self._width, rows * self._panel_size[1])
        else:
            width = max(MIN_WIDTH, PANEL_WIDTH * columns + 0.6)
            self.figure.set_size_inches(width, 2.4 * rows + (1.2 if count <= 2 else 0.6))
        return [self.figure.add_subplot(rows, columns, index + 1) for index in range(count)]

    def key(self, label: str, handle: Artist) -> None:
        self._keys.setdefault(label, handle)

    def note(self, text: str) -> None:
        self._notes[text] = None

    def note_omitted(self, shown: int, total: int, what: str) -> None:
        if shown < total:
            self.note(f"Shows {shown:,} of {total:,} {what}.")

    def colour_bar(
        self, colours: ColourScale, panels: Sequence[Axes], label: str, *, log: bool = False
    ) -> None:
        inset = panels[0].inset_axes((1.04, 0, 0.05, 1)) if len(panels) == 1 else None
        bar = self.figure.colorbar(
            ScalarMappable(*colours), inset, panels, label=label, fraction=0.04, pad=0.02, aspect=25
        )
        bar.ax.spines[:].set_visible(False)
        if log:
            use_log_ticks(bar.ax.yaxis)

    def finish(self, title: str, caption: str, partial: str = "") -> Figure:
        """Grows the figure to fit the text above and below the panels, so that text never squeezes them."""
        if self._width:
            return self._finish_for_paper(self._width, partial)
        width, body = self.figure.get_size_inches()
        characters = int((width - 2 * MARGIN) / CHARACTER_WIDTH)
        heading = wrapped(caption, characters)
        paragraphs = [" ".join(filter(None, self._notes)), *self.warnings]
        footnotes = [line for paragraph in paragraphs for line in wrapped(paragraph, characters)]
        columns = _legend_columns(list(self._keys), characters)
        top = MARGIN + LINE_HEIGHT * (1.4 + len(heading))
        foot = MARGIN / 2 + LINE_HEIGHT * 0.85 * len(footnotes)
        bottom = foot + 1.1 * LINE_HEIGHT * math.ceil(len(self._keys) / columns) + MARGIN / 2
        height = top + body + bottom

        figure, left = self.figure, MARGIN / width
        figure.set_size_inches(width, height)
        figure.set_layout_engine("constrained", rect=(0, bottom / height, 1, body / height), w_pad=0.08)
        figure.text(left, 1 - MARGIN / height, title, va="top", size=11, weight="bold")
        figure.text(left, 1 - (MARGIN + 0.22) / height, "\n".join(heading), va="top", size=8, color="#444444")
        figure.text(left, MARGIN / 2 / height, "\n".join(footnotes), va="bottom", size=7.5, color="#555555")
        if self._keys:
            handles, labels = list(self._keys.values()), list(self._keys)
            figure.legend(
                handles, labels, ncols=columns, loc="lower center", bbox_to_anchor=(0.5, foot / height)
            )
        return figure

    def _finish_for_paper(self, width: float, partial: str) -> Figure:
        """Of the caption, only the warning that trials are missing is left."""
        figure, (across, up) = self.figure, (int(it / PAPER_CHARACTER_WIDTH) for it in self._panel_size)
        panels = [it for it in figure.axes if it.get_subplotspec() and it.get_label() != "<colorbar>"]
        columns = round(width / self._panel_size[0])
        # A label that all the panels share is needed only along the edge.
        if len({it.get_ylabel() for it in panels}) == 1:
            for panel in (it for at, it in enumerate(panels) if at % columns):
                panel.set_ylabel("")
        if len({it.get_xlabel() for it in panels}) == 1:
            for panel in panels[:-columns]:
                panel.set_xlabel("")
        for axes in figure.axes:
            for child in (axes, *axes.child_axes):
                texts = (
                    (child.title, across - 8),
                    (child.xaxis.label, across - 8),
                    (child.yaxis.label, up - 5),
                )
                for text, room in texts:
                    lines = (_evenly_wrapped(line, room) for line in text.get_text().splitlines())
                    text.set_text("\n".join(it for some in lines for it in some))
        characters = int(width / PAPER_CHARACTER_WIDTH)
        figure.set_layout_engine("constrained", w_pad=0.06, h_pad=0.03)
        if partial:
            figure.suptitle(partial, size=7, color="#555555")
        below = 0.0
        if self._keys:
            labels = ["\n".join(wrapped(label, characters - 10)) for label in self._keys]
            legend = figure.legend(
                self._keys.values(),
                labels,
                ncols=_legend_columns(labels, characters),
                loc="outside lower center",
            )
            below = legend.get_window_extent().height / figure.dpi
        figure.set_size_inches(width, figure.get_figheight() + below)
        return figure


def _evenly_wrapped(text: str, room: int) -> list[str]:
    """So that a symbol is not left alone on the last line."""
    return wrapped(text, min(room, len(text) // max(len(wrapped(text, room)), 1) + 5))


def _legend_columns(labels: list[str], characters: int) -> int:
    """The fewest columns that give the fewest rows that fit the width."""
    for rows in range(1, len(labels)):
        columns = np.array_split(list(map(length, labels)), math.ceil(len(labels) / rows))
        if sum(column.max() + 8 for column in columns) <= characters:
            return len(columns)
    return 1


def mark_empty(panel: Axes, reason: str) -> None:
    panel.text(0.5, 0.5, reason, ha="center", va="center", color="#777777", transform=panel.transAxes)


class _NumberLabels(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return number_labels([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return number_labels(values)


def use_log_ticks(axis: Axis) -> None:
    """Label a log axis without mathtext, and densely enough where it spans little."""
    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high / low)
    if decades < 0.7:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.2 else (1,), numticks=7))
    axis.set_major_formatter(_NumberLabels())
    axis.set_minor_formatter(NullFormatter())


def show_dimension(axis: Axis, dimension: Dimension) -> None:
    """Label an axis whose scale and limits are set."""
    axis.set_label_text(axis_label(dimension.path))
    if dimension.scale == "log":
        use_log_ticks(axis)
    elif dimension.scale == "linear":
        whole = all(isinstance(value, int) for value in dimension.values)
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))
    names = dimension.labels
    if dimension.scale == "ordinal" or (
        dimension.least_gap > 0.15 and _fit(axis, names, dimension.least_gap)
    ):
        name_ticks(axis, dimension.positions.tolist(), names)


def _fit(axis: Axis, labels: Sequence[str], least_gap: float = 1) -> bool:
    """Whether the labels fit side by side across the panel. The gap is a share of its width."""
    inches = axis.axes.bbox.width / axis.axes.figure.dpi
    return (max(map(length, labels), default=0) + 1) * CHARACTER_WIDTH <= inches * min(
        least_gap, 1 / max(len(labels), 1)
    )


def name_ticks(axis: Axis, positions: Sequence[float], names: Sequence[str], most: int = 12) -> None:
    shown = spread(len(names), most)
    labels = [names[index] for index in shown]
    crowded = axis is axis.axes.xaxis and not _fit(axis, labels)
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks([positions[index] for index in shown], labels, minor=False, **slant)
    axis.set_minor_locator(NullLocator())
