"""A job's figures, as pure functions of its resolved spec and its rows.

Rows come in sweep order and may be partial. They may be streamed. Listing does not load matplotlib.
"""

from collections.abc import Collection, Iterable
from itertools import groupby
from typing import Any, Literal

from typing_extensions import TypedDict

from gatcore.experiments.plan import Plan
from gatcore.figures.catalogue import catalogue
from gatcore.figures.view import View
from gatcore.results.records import TrialRecord
from gatcore.results.rows import AttentionRow, ResultRow

__all__ = [
    "FigureRow",
    "Format",
    "UnknownFigureError",
    "View",
    "list_figures",
    "render",
    "require_figure",
    "table",
]

Format = Literal["svg", "png", "pdf"]
_WHOLE = View()


class FigureRow(TypedDict):
    name: str
    """Lower-case letters, digits, `_` and `-` only, whatever the models are called."""
    title: str


class UnknownFigureError(LookupError):
    """A name that `list_figures` does not give for these rows."""


def require_figure(name: str, names: Collection[str]) -> None:
    if name not in names:
        raise UnknownFigureError(f"there is no figure {name!r}; there are: {', '.join(names) or 'none yet'}")


def _plan(spec: dict[str, Any] | Plan) -> Plan:
    return spec if isinstance(spec, Plan) else Plan.load(spec)


def list_figures(
    spec: dict[str, Any] | Plan,
    results: Iterable[ResultRow],
    attention: Iterable[AttentionRow],
    *,
    view: View = _WHOLE,
) -> list[FigureRow]:
    """The figures that these rows support, the most telling first. Empty until a trial has finished."""
    entries = catalogue(_plan(spec), results, attention, view)
    return [{"name": entry.name, "title": entry.title} for entry in entries]


def render(
    name: str,
    format: Format,
    spec: dict[str, Any] | Plan,
    results: Iterable[ResultRow],
    attention: Iterable[AttentionRow],
    *,
    view: View = _WHOLE,
    listed_from: tuple[Iterable[ResultRow], Iterable[AttentionRow]] | None = None,
) -> bytes:
    """One figure as a file. The same rows give the same bytes. Threads take turns.

    `listed_from` holds the rows that `list_figures` was given. With it, `results` and `attention` are read
    once and are never held in memory.
    """
    from gatcore.figures.drawing import draw

    plan = _plan(spec)
    if listed_from is None:
        listed_from = results, attention = list(results), list(attention)
    entries = {entry.name: entry for entry in catalogue(plan, *listed_from, view)}
    require_figure(name, entries)
    return draw(entries[name], format, plan, results, attention, view)


def table(
    format: Literal["tex", "md"],
    spec: dict[str, Any] | Plan,
    results: Iterable[ResultRow],
    trials: Iterable[TrialRecord],
    *,
    view: View = _WHOLE,
) -> str:
    """The models by the points of a finished run, with the best and those that tie with it in bold."""
    from gatcore.figures.tabulating import tabulate

    plan = _plan(spec)
    records = {point: list(some) for point, some in groupby(trials, lambda it: it["point"])}
    rows = ((at // len(plan.model_names), row) for at, row in enumerate(results))
    return tabulate(format, plan, rows, view, records.__getitem__)
