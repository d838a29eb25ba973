"""Where attention gains: a figure for each trait of the nodes."""

import io

from gatcore.figures import FigureRow, Format, require_figure
from gatcore.results.metrics import METRICS
from gatcore.studies.diagnose.report import Report
from gatcore.studies.diagnose.sentences import counted
from gatcore.studies.diagnose.tables import TRAIT_LABELS, band_label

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


def render(name: str, format: Format, report: Report) -> bytes:
    from gatcore.figures.drawing import WITHOUT_DATE, styled
    from gatcore.figures.palette import BY_TYPE
    from gatcore.figures.sheet import Sheet

    require_figure(name, [row["name"] for row in list_figures(report)])
    (trait, title), file, colour = _FIGURES[name], io.BytesIO(), BY_TYPE["gatv2"].colour
    bands = report["where"][trait]
    with styled():
        sheet = Sheet()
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
        panel.set_ylabel(f"Points of {METRICS[report['metric']].phrase}")
        sheet.note("Bars are 95% intervals, each for its own band. The counts are one trial's test nodes.")
        trials = f"{report['trials']} of {report['planned_trials']} trials"
        figure = sheet.finish(title, f"The best attention model minus plain convolution · {trials}")
        figure.savefig(file, format=format, metadata=WITHOUT_DATE[format])
    return file.getvalue()
