"""Where attention gains: a figure for each trait of the nodes."""

from typing import TYPE_CHECKING

from gatcore.errors import spec_error
from gatcore.figures import FigureRow, Format, View, require_figure
from gatcore.results.metrics import METRICS
from gatcore.studies.diagnose.report import Report
from gatcore.studies.diagnose.sentences import counted
from gatcore.studies.diagnose.tables import TRAIT_LABELS, band_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gatcore.figures.sheet import Sheet

_FIGURES = {
    "gain-by-degree": ("degree", "The gain of attention, by degree"),
    "gain-by-local-homophily": ("local_homophily", "The gain of attention, by local homophily"),
}


def list_figures(report: Report) -> list[FigureRow]:
    return [
        {"name": name, "title": title}
        for name, (trait, title) in _FIGURES.items()
        if report["where"].get(trait)
    ]


def render(name: str, format: Format, report: Report, view: View | None = None) -> bytes:
    from gatcore.figures.drawing import saved
    from gatcore.figures.palette import BY_TYPE

    require_figure(name, [row["name"] for row in list_figures(report)])
    if view and (view.models or view.metric):
        raise spec_error("", "a diagnosis chooses the models and the metric of its figures itself")
    (trait, title), colour = _FIGURES[name], BY_TYPE["gatv2"].colour
    bands = report["where"][trait]

    def fill(sheet: "Sheet") -> "Figure":
        (panel,) = sheet.panels(1)
        panel.axhline(0, color="#444444", linewidth=0.8)
        for place, band in enumerate(bands):
            panel.plot([place, place], [100 * end for end in band["ci95"] or ()], color=colour)
            panel.plot(place, 100 * band["difference"], "o", color=colour)
        panel.set_xticks(
            range(len(bands)), [f"{band_label(trait, it)}\n{counted(it['nodes'], 'node')}" for it in bands]
        )
        panel.set_xlim(-0.5, len(bands) - 0.5)
        panel.set_xlabel(TRAIT_LABELS[trait])
        panel.set_ylabel(
            f"Gain of attention over convolution,\nin points of {METRICS[report['metric']].phrase}"
        )
        sheet.note("Bars are 95% intervals, each for its own band. The counts are one trial's test nodes.")
        trials = f"{report['trials']} of {report['planned_trials']} trials"
        caption = f"The best attention model minus plain convolution · {trials}"
        return sheet.finish(title, caption, "" if report["complete"] else f"partial: {trials}")

    return saved(fill, format, view.width if view else None)
