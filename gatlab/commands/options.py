"""Options that several commands share."""

from typing import Annotated

import typer

Url = Annotated[
    str | None,
    typer.Option("--url", envvar="GATLAB_URL", help="The server. Without one, the embedded service."),
]
Token = Annotated[str | None, typer.Option("--token", envvar="GATLAB_TOKEN", help="Your token for the server.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
