"""`gatlab doctor`: whether this machine can serve."""

from typing import Annotated

import typer

from gatlab.display.terminal import say
from gatlab.errors import GatlabError

Devices = Annotated[
    list[str] | None,
    typer.Option("--device", help="cpu or cuda:N. May be repeated. Default: the CPU and every GPU in sight."),
]


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor(devices: Devices = None) -> None:
    """Check that this machine can serve: versions, database, broker, disk and kernels."""
    from gatlab.checkup import examine

    failed = []
    for finding in examine(devices or []):
        verdict, style = ("ok", "") if finding.is_fine else ("FAILED", "red")
        say(f"{verdict:<7}{finding.subject}: {finding.detail}", style=style)
        if not finding.is_fine:
            failed.append(finding.subject)
    if failed:
        raise GatlabError(f"this machine is not ready to serve: see {', '.join(dict.fromkeys(failed))}")
    say("This machine can serve.")
