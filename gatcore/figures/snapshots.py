"""Figures of single points, each shown at the start, the middle and the end of the sweep."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, TwoSlopeNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gatcore.arrays import Floats
from gatcore.figures.attention import GROUPS, head_label
from gatcore.figures.catalogue import FigureEntry
from gatcore.figures.grid import Cell
from gatcore.figures.lines import line_style
from gatcore.figures.palette import UNIFORM, ColourScale
from gatcore.figures.sheet import Sheet, mark_empty, name_ticks
from gatcore.figures.subject import Subject
from gatcore.figures.text import panel_title, plain
from gatcore.results.class_pairs import bounded
from gatcore.results.records import ClassName
from gatcore.results.rows import AttentionRow, ClassPair, ResultRow

Content = TypeVar("Content")
Table = dict[Cell, dict[str, Content]]
"""What to draw, by point and then by the title of the panel."""

CURVE_LABELS = {"train_loss": "Training loss", "val_loss": "Validation loss"}
MAX_PANELS_PER_POINT = 4
MAX_ANNOTATED_CLASSES = 4
LEAST_RELATIVE_REACH = 0.5
"""The colours of γ·|Nᵢ| reach at least this far to each side of 1, so that noise stays pale."""


def draw_histogram(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    for panel, heads in _lay_out(sheet, subject, _heads(subject, entry.model)):
        histograms = [head["histogram"] for head in heads]
        edges = histograms[0]["edges"]
        intra, inter = np.sum([(it["intra"], it["inter"]) for it in histograms], axis=0)
        for counts, (label, look) in zip((intra, inter), GROUPS.values(), strict=True):
            shares = counts / max(counts.sum(), 1)
            panel.stairs(shares, edges, color=look.colour, fill=True, alpha=0.2)
            sheet.key(label, panel.stairs(shares, edges, color=look.colour, linewidth=1.2))
        sheet.key("Uniform", panel.axvline(1, color=UNIFORM.colour, linestyle=":", linewidth=1))
        panel.set(xlabel="γ·|Nᵢ|", ylabel="Share of edges", ylim=(0, None))
        sheet.note("The last bin takes everything above it.")
        if any(histogram["sampled"] for histogram in histograms):
            sheet.note("Counted on a seeded sample of nodes.")


def draw_classes(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    panels = list(_lay_out(sheet, subject, _heads(subject, entry.model)))
    relative = all(
        "relative_mean" in pair for _, heads in panels for row in heads for pair in row["by_class"]
    )
    matrices = {panel: _class_matrix(heads, relative) for panel, heads in panels}
    shared_colours = _around_one([means for _, means in matrices.values()])
    label, longest = "Mean γ·|Nᵢ|" if relative else "Mean γ", 0
    for panel, (classes, means) in matrices.items():
        panel.set(xlabel="Source class", ylabel="Target class")
        if not classes:
            mark_empty(panel, "No edge joins labelled nodes")
            panel.set(xticks=[], yticks=[])
            continue
        colours = (
            shared_colours if relative else ColourScale(Normalize(0, float(np.nanmax(means)) or 1), "Blues")
        )
        _show_matrix(panel, means, colours)
        names = [plain(str(name)) for name in classes]
        longest = max(longest, *map(len, names))
        for axis in (panel.xaxis, panel.yaxis):
            name_ticks(axis, range(len(names)), names)
        if len(classes) > MAX_ANNOTATED_CLASSES:
            sheet.colour_bar(colours, [panel], label)
            continue
        for target, source in np.argwhere(np.isfinite(means)):
            mean = means[target, source]
            depth = abs(2 * colours.norm(mean) - 1) if relative else colours.norm(mean)
            ink = "white" if depth > 0.7 else "black"
            panel.text(source, target, f"{mean:.3g}", ha="center", va="center", size=7.5, color=ink)
    # Long class names take their room from a larger sheet, not from the matrices.
    sheet.figure.set_size_inches(*sheet.figure.get_size_inches() * (1 + longest / 50))
    sheet.note(
        f"{label} over the edges between two classes, without self-loops. Blank where there is no edge."
    )
    if omitted := max(row.get("left_out", {"classes": 0})["classes"] for _, heads in panels for row in heads):
        sheet.note(f"Shows only the largest classes, and leaves out up to {omitted:,} others.")
    if relative:
        sheet.note("Uniform attention gives 1, whatever the degrees.")
    else:
        sheet.note(
            "Classes that differ in degree differ here even under uniform attention. "
            "Run the job again to plot γ·|Nᵢ|, which allows for that."
        )


def draw_lookup(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    first_heads = (row for row in subject.attention if "matrix" in row and row["head"] == 0)
    table = {
        cell: {plain(row["model"]): row["matrix"] for row in rows}
        for cell, rows in subject.snapshots(first_heads).items()
    }
    colours = ColourScale(Normalize(0, 1), "Blues")
    for panel, matrix in _lay_out(sheet, subject, table, points_as_rows=True):
        _show_matrix(panel, np.array(matrix), colours)
        panel.set(xlabel="Key", ylabel="Query")
        panel.locator_params(integer=True)
    sheet.colour_bar(colours, list(sheet.figure.axes), "Attention, γ")
    sheet.note("Head 0 on one graph of the first trial. Static attention ranks the keys alike in every row.")


def draw_curves(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    table: Table[tuple[str, list[ResultRow]]] = {}
    for cell, rows in subject.snapshots(row for row in subject.results if "curves" in row).items():
        names = dict.fromkeys(name for row in rows for name in row["curves"] if name != "epoch")
        table[cell] = {name: (name, rows) for name in names}
    for panel, (name, rows) in _lay_out(sheet, subject, table, titled=False):
        for row in rows:
            style = line_style(subject.looks[row["model"]])
            epochs, values = row["curves"]["epoch"], row["curves"].get(name, [])
            every = max(1, len(values) // 6)
            panel.plot(
                np.array(epochs[: len(values)], float), np.array(values, float), markevery=every, **style
            )
            sheet.key(plain(row["model"]), Line2D([], [], **style))
        panel.set(xlabel="Epoch", ylabel=CURVE_LABELS.get(name) or subject.metric(name).label)
        panel.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    sheet.note("The first trial.")


def _lay_out(
    sheet: Sheet,
    subject: Subject,
    table: Table[Content],
    *,
    points_as_rows: bool = False,
    titled: bool = True,
) -> Iterator[tuple[Axes, Content]]:
    """A panel for each item of the table: a column for each point, unless there is only one."""
    titles = list(dict.fromkeys(title for items in table.values() for title in items))
    most = MAX_PANELS_PER_POINT * (3 if len(table) == 1 else 1)
    sheet.note_omitted(min(len(titles), most), len(titles), "panels at each point")
    titles = titles[:most]
    if points_as_rows or len(table) == 1:
        places = [(cell, title) for cell in table for title in titles]
        columns = len(titles) if len(table) > 1 else None
    else:
        places, columns = [(cell, title) for title in titles for cell in table], len(table)
    for panel, (cell, title) in zip(sheet.panels(len(places), columns), places, strict=True):
        if title in table[cell]:
            panel.set_title(panel_title(title if titled else "", subject.grid.label(cell)))
            yield panel, table[cell][title]
        else:
            panel.remove()


def _heads(subject: Subject, model: str) -> Table[list[AttentionRow]]:
    """Each head apart if there are few, else each layer's heads together."""
    points = subject.snapshots(subject.attention_of(model))
    heads = {(row["layer"], row["head"]) for rows in points.values() for row in rows}
    layered = len({layer for layer, _ in heads}) > 1
    table: Table[list[AttentionRow]] = {cell: {} for cell in points}
    for cell, rows in points.items():
        # Rows that release 0.1.0 stored may list thousands of classes.
        for row in map(bounded, rows):
            title = head_label(row["layer"], row["head"], layered) if len(heads) > 1 else ""
            if len(heads) > MAX_PANELS_PER_POINT:
                title = f"Layer {row['layer']}, all heads"
            table[cell].setdefault(title, []).append(row)
    return table


def _class_matrix(heads: list[AttentionRow], relative: bool) -> tuple[list[ClassName], Floats]:
    """The classes, and the mean of γ·|Nᵢ|, or else of γ, by target and source."""
    groups: dict[tuple[ClassName, ClassName], list[ClassPair]] = {}
    for head in heads:
        for pair in head["by_class"]:
            groups.setdefault((pair["target"], pair["source"]), []).append(pair)
    classes = sorted(
        {name for pair in groups for name in pair}, key=lambda name: (isinstance(name, str), name)
    )
    places = {name: place for place, name in enumerate(classes)}
    means = np.full((len(classes), len(classes)), np.nan)
    for (target, source), members in groups.items():
        values = [pair["relative_mean"] if relative else pair["mean"] or 0 for pair in members]
        means[places[target], places[source]] = np.average(values, weights=[it["count"] for it in members])
    return classes, means


def _around_one(matrices: list[Floats]) -> ColourScale:
    reach = max(float(np.nanmax(abs(matrix - 1), initial=LEAST_RELATIVE_REACH)) for matrix in matrices)
    # Its middle is grey, which tells 1 from a blank.
    return ColourScale(TwoSlopeNorm(1, max(1 - reach, 0), 1 + reach), "coolwarm_r")


def _show_matrix(panel: Axes, matrix: Floats, colours: ColourScale) -> None:
    panel.imshow(matrix, norm=colours.norm, cmap=colours.cmap, interpolation="nearest")
    panel.grid(False)
    panel.spines[:].set(visible=True, color="#cccccc")
