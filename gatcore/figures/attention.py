"""One model's attention over the sweep: within and across classes, and head by head."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from gatcore.figures.catalogue import FigureEntry
from gatcore.figures.grid import Cell
from gatcore.figures.lines import MAX_PANELS, POSITIVE, Chart, draw_charts
from gatcore.figures.palette import CLASS_PAIRS, INTER, INTRA, UNIFORM, Look
from gatcore.figures.series import Series
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.figures.text import plain
from gatcore.results.attention import mean_and_std
from gatcore.results.rows import AttentionRow, Group

GROUPS = {"intra": ("Intra-class", INTRA), "inter": ("Inter-class", INTER)}


class GammaPanel:
    """Groups of edges, each with the mean and spread of its γ, beside the uniform value."""

    def __init__(self, subject: Subject, model: str) -> None:
        self._grid, self._model = subject.grid, plain(model)
        self._series: dict[str, Series] = {}
        self._uniform = Series("Mean 1/|Nᵢ|", UNIFORM, subject.grid)

    def series(self, label: str, look: Look) -> Series:
        if label not in self._series:
            self._series[label] = Series(label, look, self._grid, self._model)
        return self._series[label]

    def add(self, cell: Cell, label: str, look: Look, groups: Iterable[Group]) -> None:
        mean, std = pool(groups)
        if mean is not None and std is not None:
            self.series(label, look).measure(cell, mean, (mean - std, mean + std))

    def add_uniform(self, cell: Cell, row: AttentionRow) -> None:
        # Node i has one loop and |N_i| edges, so this is the mean of 1/|N_i| over all edges.
        counts = {name: group["count"] for name, group in row["groups"].items()}
        if counts["self"] and counts["self"] < sum(counts.values()):
            self._uniform.measure(cell, counts["self"] / sum(counts.values()))

    def chart(self, title: str) -> Chart:
        # γ is of order 1/n, so a sweep of n spans decades.
        log = any(dimension.path == "data.n" for dimension in self._grid.dimensions[:1])
        series = list(self._series.values())
        if np.isfinite(self._uniform.value).any():
            series.append(self._uniform)
        return Chart("Attention, γ", series, title, log=log, bounds=POSITIVE, reference=None if log else 0)


def pool(groups: Iterable[Group]) -> tuple[float | None, float | None]:
    """The mean and the standard deviation of γ over the edges of all the groups."""
    count = total = squares = 0.0
    for group in groups:
        mean, std = group["mean"] or 0, group["std"] or 0
        count += group["count"]
        total += group["count"] * mean
        squares += group["count"] * (mean * mean + std * std)
    return mean_and_std([count, total, squares])


def draw_gamma(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    panels: dict[int, GammaPanel] = defaultdict(lambda: GammaPanel(subject, entry.model))
    for cell, layer, heads in _layers(subject, entry.model):
        for name, (label, look) in GROUPS.items():
            panels[layer].add(cell, label, look, (head["groups"][name] for head in heads))
        panels[layer].add_uniform(cell, heads[0])
    for row in subject.results:
        for name, (label, look) in GROUPS.items():
            if row["model"] == entry.model and (prediction := row["theory"].get(f"gamma_{name}_mean")):
                panels[min(panels)].series(label, look).predict(subject.grid.cell(row["point"]), prediction)
    sheet.note("Mean ± one standard deviation over the edges of all heads and trials.")
    sheet.note(subject.source.attention_caveat)
    charts = [
        panel.chart(f"Layer {layer}" if len(panels) > 1 else "") for layer, panel in sorted(panels.items())
    ]
    draw_charts(sheet, subject, charts)


def draw_heads(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    panels: dict[tuple[int, int], GammaPanel] = {}
    heads = set()
    for row in subject.attention_of(entry.model):
        head, cell = (row["layer"], row["head"]), subject.grid.cell(row["point"])
        heads.add(head)
        if head not in panels and len(panels) < MAX_PANELS:
            panels[head] = GammaPanel(subject, entry.model)
        if head in panels:
            for label, look, group in _class_groups(row):
                panels[head].add(cell, label, look, [group])
            panels[head].add_uniform(cell, row)
    sheet.note(
        "Mean ± one standard deviation over edges. An arrow runs from the source's class to the target's."
    )
    sheet.note(subject.source.attention_caveat)
    sheet.note_omitted(len(panels), len(heads), "heads")
    layered = len({layer for layer, _ in panels}) > 1
    draw_charts(
        sheet, subject, [panel.chart(head_label(*head, layered)) for head, panel in sorted(panels.items())]
    )


def head_label(layer: int, head: int, layered: bool) -> str:
    return f"Layer {layer}, head {head}" if layered else f"Head {head}"


def _layers(subject: Subject, model: str) -> Iterator[tuple[Cell, int, list[AttentionRow]]]:
    rows = subject.attention_of(model)
    for (cell, layer), heads in groupby(rows, lambda row: (subject.grid.cell(row["point"]), row["layer"])):
        yield cell, layer, list(heads)


def _class_groups(row: AttentionRow) -> Iterator[tuple[str, Look, Group]]:
    """The four pairs of two classes. More classes have too many pairs, so they keep to intra and inter."""
    classes = sorted({str(name) for pair in row["by_class"] for name in (pair["target"], pair["source"])})
    if len(classes) != 2 or "left_out" in row:
        yield from ((label, look, row["groups"][name]) for name, (label, look) in GROUPS.items())
        return
    for pair in row["by_class"]:
        target, source = str(pair["target"]), str(pair["source"])
        look = CLASS_PAIRS[2 * classes.index(target) + classes.index(source)]
        yield f"Class {plain(source)} → {plain(target)}", look, pair
