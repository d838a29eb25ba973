"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from gatlab.saving import FigureFormat

Url = Annotated[
    str | None,
    typer.Option(
        "--url", metavar="URL", envvar="GATLAB_URL", help="The server. Without one, the embedded service."
    ),
]
Token = Annotated[
    str | None,
    typer.Option("--token", metavar="TOKEN", envvar="GATLAB_TOKEN", help="Your token for the server."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="The job's id.")]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Where to save. By default a new folder in gatlab-results/."),
]
Formats = Annotated[
    list[FigureFormat] | None,
    typer.Option(
        "--format", metavar="png|svg|pdf", help="The figures' format, png by default. May be repeated."
    ),
]
NoFigures = Annotated[bool, typer.Option("--no-figures", help="Save the tables only.")]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", metavar="NAME", help="Show this metric, not the main one. May be repeated."),
]


def figure_formats(formats: list[FigureFormat] | None, no_figures: bool) -> list[FigureFormat]:
    return [] if no_figures else formats or [FigureFormat.PNG]
