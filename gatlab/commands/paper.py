"""`gatlab table`, `figure` and `bundle`: what goes into a paper."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from gatlab.client import Client
from gatlab.commands.options import JobId, Token, Url
from gatlab.display.terminal import say
from gatlab.saving import safe_name

Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="NAME", help="Show only this model. May be repeated.")
]
Metric = Annotated[str | None, typer.Option(metavar="NAME", help="Show this metric, not the main one.")]


def table(
    job_id: JobId,
    format: Annotated[Literal["tex", "md"], typer.Option(help="LaTeX or Markdown.")] = "tex",
    metric: Metric = None,
    models: Models = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Print a table of models by points, with the best in bold."""
    with Client(url, token) as client:
        typer.echo(client.job(job_id).table(format, models=models or (), metric=metric), nl=False)


def figure(
    job_id: JobId,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="By default the main figure.")] = None,
    width: Annotated[str, typer.Option(metavar="column|page|INCHES", help="Its width.")] = "column",
    metric: Metric = None,
    models: Models = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .pdf, .svg or .png file. By default NAME.pdf.")
    ] = None,
    url: Url = None,
    token: Token = None,
) -> None:
    """Save one figure for a paper, without title or caption."""
    with Client(url, token) as client:
        found = client.job(job_id).figure(name, width=width, models=models or (), metric=metric)
        found.save(target := out or Path(f"{safe_name(found.name, 200)}.pdf"))
    say(f"The figure is {target}")


def bundle(
    job_id: JobId,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save it.")] = Path("bundle.zip"),
    url: Url = None,
    token: Token = None,
) -> None:
    """Save all that a reviewer needs of a job, as a zip file."""
    with Client(url, token) as client:
        say(f"The bundle is {client.job(job_id).bundle(out)}")


def register(app: typer.Typer) -> None:
    for command in (table, figure, bundle):
        app.command()(command)
