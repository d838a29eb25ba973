"""A job's figures, as pure functions of its resolved spec and its rows.

Rows come in sweep order and may be partial. They are read once and only as far as needed, so they
may be streamed. Listing reads the first few points and does not load matplotlib.
"""

from collections.abc import Iterable
from typing import Any, Literal

from typing_extensions import TypedDict

from gatcore.figures.catalogue import catalogue, peek
from gatcore.plan import Plan
from gatcore.rows import AttentionRow, ResultRow

Format = Literal["svg", "png", "pdf"]


class FigureRow(TypedDict):
    name: str
    """Lower-case letters, digits, `_` and `-` only, whatever the models are called."""
    title: str


class UnknownFigureError(LookupError):
    """A name that `list_figures` does not give for these rows."""


def list_figures(
    spec: dict[str, Any], results: Iterable[ResultRow], attention: Iterable[AttentionRow]
) -> list[FigureRow]:
    """The figures that these rows support, the most telling first. Empty until a trial has finished."""
    entries = catalogue(Plan.load(spec), peek(results)[0], peek(attention)[0])
    return [{"name": entry.name, "title": entry.title} for entry in entries]


def render(
    name: str,
    format: Format,
    spec: dict[str, Any],
    results: Iterable[ResultRow],
    attention: Iterable[AttentionRow],
) -> bytes:
    """One figure as a file. The same rows give the same bytes. Threads take turns."""
    from gatcore.figures.drawing import draw

    plan = Plan.load(spec)
    first_results, results = peek(results)
    first_attention, attention = peek(attention)
    entries = {entry.name: entry for entry in catalogue(plan, first_results, first_attention)}
    if name not in entries:
        raise UnknownFigureError(
            f"there is no figure {name!r}; there are: {', '.join(entries) or 'none yet'}"
        )
    return draw(entries[name], format, plan, results, attention)
