"""Accuracy and class separation after each layer."""

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gatcore.figures.catalogue import FigureEntry
from gatcore.figures.lines import line_style
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.figures.text import panel_title, plain

_LABELS = {"accuracy": "Accuracy", "class_separation": "Class separation"}


def draw_layers(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    points = subject.snapshots(row for row in subject.results if "by_layer" in row)
    places = [(measure, cell) for measure in _LABELS for cell in points]
    panels = sheet.panels(len(places), len(points) if len(points) > 1 else None)
    for panel, (measure, cell) in zip(panels, places, strict=True):
        panel.set(xlabel="Layers", ylabel=_LABELS[measure], title=panel_title(subject.grid.label(cell)))
        panel.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 4, 10], integer=True))
        for row in points[cell]:
            look, found = subject.looks[row["model"]], [layer[measure] for layer in row["by_layer"]]
            means = np.array([it and it["mean"] for it in found], float)
            low, high = np.array([(it and it["ci95"]) or (None, None) for it in found], float).T
            panel.plot(means, markevery=max(len(means) // 8, 1), **line_style(look))
            panel.fill_between(range(len(means)), low, high, color=look.colour, alpha=0.17, linewidth=0)
            sheet.key(plain(row["model"]), Line2D([], [], **line_style(look)))
            sheet.note("Means over trials" + (", with 95% intervals." if np.isfinite(low).any() else "."))
    sheet.note(
        "Layer 0 is the features alone. Class separation is the spread of the classes' means, over the size "
        "of the output. It falls to 0 as all nodes come to look alike."
    )
