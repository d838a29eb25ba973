"""Draws one figure of the catalogue and saves it."""

import io
import threading
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.text import Text

from gatcore.experiments.plan import Plan
from gatcore.figures import atlas, attention, depth, maps, metrics, snapshots, winners
from gatcore.figures.catalogue import Drawing, FigureEntry
from gatcore.figures.fonts import fallback_fonts, needs_type_3
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.figures.text import plain
from gatcore.figures.view import View
from gatcore.results.rows import AttentionRow, ResultRow

DRAWINGS: dict[Drawing, Callable[[Sheet, Subject, FigureEntry], None]] = {
    "metrics": metrics.draw_metrics,
    "difference": metrics.draw_difference,
    "gain": metrics.draw_gain,
    "layers": depth.draw_layers,
    "atlas": atlas.draw_gains,
    "worlds": atlas.draw_worlds,
    "phase": maps.draw_phase,
    "winner": winners.draw_winner,
    "gamma": attention.draw_gamma,
    "heads": attention.draw_heads,
    "histogram": snapshots.draw_histogram,
    "classes": snapshots.draw_classes,
    "lookup": snapshots.draw_lookup,
    "curves": snapshots.draw_curves,
}

STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": 9,
    "axes.labelsize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#444444",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ebebeb",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.markersize": 4.5,
    "lines.markerfacecolor": "white",
    "hatch.linewidth": 2.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.5,
    "savefig.dpi": 200,
    # Text is fitted by its length, so a name in wide letters may need more paper.
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.08,
    # Text stays text, in the TrueType fonts that publishers ask for.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "gatlab",
}
PAPER_STYLE: dict[str, Any] = {
    **dict.fromkeys(["font.size", "axes.titlesize", "axes.labelsize"], 7.5),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 7),
    "lines.markersize": 3.5,
    "legend.columnspacing": 1,
    "savefig.dpi": 300,
    "savefig.bbox": "standard",
    # The letters' shapes are then in the file, as they are in a PDF.
    "svg.fonttype": "path",
}
LONGEST_REMARK = 700
_WITHOUT_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}

# matplotlib reads its style from one global table, until the last stroke is saved.
_style_lock = threading.Lock()


def saved(fill: Callable[[Sheet], Figure], format: str, width: float | None) -> bytes:
    """The caller's own matplotlib settings neither count nor change."""
    file = io.BytesIO()
    with _style_lock:
        fonts = fallback_fonts()
        families = {"font.family": ["sans-serif", *(font.family_name for font in fonts)]}
        with matplotlib.style.context(["default", STYLE, families, PAPER_STYLE if width else {}]):
            figure = fill(Sheet(width))
            if format == "pdf" and needs_type_3("".join(it.get_text() for it in figure.findobj(Text)), fonts):
                matplotlib.rcParams["pdf.fonttype"] = 3
            figure.savefig(file, format=format, metadata=_WITHOUT_DATE[format])
    return file.getvalue()


def draw(
    entry: FigureEntry,
    format: str,
    plan: Plan,
    results: Iterable[ResultRow],
    attention: Iterable[AttentionRow],
    view: View,
) -> bytes:
    subject = Subject(plan, entry, results, attention, view)

    def fill(sheet: Sheet) -> Figure:
        DRAWINGS[entry.drawing](sheet, subject, entry)
        caption, remarks = subject.caption(), subject.remarks
        for sentence in remarks.coverage():
            sheet.note(plain(sentence, LONGEST_REMARK))
        sheet.warnings += [plain(note, LONGEST_REMARK) for note in (*remarks.notes(), *remarks.lost_trials())]
        return sheet.finish(plain(entry.title, 68), caption, subject.partial())

    return saved(fill, format, view.width)
