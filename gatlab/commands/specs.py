"""`gatlab validate` and `presets`, and how a command is told its spec."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.filesize import decimal

from gatcore.errors import Fault, InputError, pointer
from gatlab.client import Client
from gatlab.commands.options import AsJson, Token, Url
from gatlab.display.progress import reused_text
from gatlab.display.terminal import duration, print_fields, print_json, print_table, warn
from gatlab.errors import ApiError, UsageError
from gatlab.overrides import steps_of
from gatlab.spec_files import parse_value, read_spec_file
from gatlab.transport import Record

SpecPath = Annotated[
    Path | None, typer.Argument(metavar="SPEC", help="A JSON or YAML file, or - for standard input.")
]
PresetName = Annotated[
    str | None, typer.Option("--preset", metavar="NAME", help="A ready spec; `gatlab presets` lists them.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Change a field, as in data.n=4000. May be repeated."),
]


class ChosenSpec:
    """A file or a preset, with overrides. What can be read without a server is read at once."""

    def __init__(self, path: Path | None, preset: str | None, settings: list[str] | None) -> None:
        if (path is None) == (preset is None):
            raise UsageError("give either a spec file or --preset NAME; `gatlab presets` lists the names")
        self._file = read_spec_file(path) if path else None
        self._preset = preset or ""
        self._changes = parse_settings(settings)

    @contextmanager
    def resolved(self, client: Client) -> Iterator[Record]:
        """Yields the spec. If the server refuses it, the error says where each wrong field was written."""
        try:
            yield client.override(
                self._file.spec if self._file else client.preset(self._preset), self._changes
            )
        except ApiError as error:
            if not (error.faults and self._file):
                raise
            raise UsageError("; ".join(map(self._locate, error.faults))) from None

    def _locate(self, fault: Fault) -> str:
        for path in self._changes:
            if f"{fault.pointer}/".startswith(pointer(*steps_of(path)) + "/"):
                return f"--set {path}: {fault.detail}"
        place = f"{self._file.place(fault.pointer)}: " if self._file else ""
        return f"{place}{InputError([fault])}"


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    return dict(map(_parse_setting, settings or []))


def _parse_setting(setting: str) -> tuple[str, Any]:
    path, _, text = setting.partition("=")
    if not (path.strip() and text.strip()):
        raise UsageError(f"--set takes PATH=VALUE, such as data.n=4000, not {setting!r}")
    path = path.strip()
    # A name is free text, whatever it looks like.
    return path, text if path.rpartition(".")[2] == "name" else parse_value(text, steps_of(path)[-1])


def validate(
    spec: SpecPath = None,
    preset: PresetName = None,
    settings: Settings = None,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Check a spec and estimate its cost, without running it."""
    chosen = ChosenSpec(spec, preset, settings)
    with Client(url, token) as client, chosen.resolved(client) as resolved:
        answer = client.validate(resolved)
    if as_json:
        print_json(answer)
        return
    print_fields(
        {
            "spec": "valid",
            "name": answer["spec"]["name"],
            "kind": answer["spec"]["kind"],
            "models": ", ".join(model["name"] for model in answer["spec"].get("models", ())) or None,
            "effort": answer["spec"].get("effort"),
            "points": f"{answer['points']:,}",
            "trials": f"{answer['trials']:,}",
            "reused": reused_text(answer, answer["trials"]),
            "time": f"about {duration(answer['estimated_seconds'])} in one slot",
            "memory": f"about {decimal(answer['estimated_memory_bytes'])} a trial",
        }
    )
    for remark in answer.get("notes", ()):
        warn(remark)


def presets(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Print this preset's spec.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """List the ready specs, or print one to edit."""
    with Client(url, token) as client:
        if name:
            print_json(client.preset(name))
        elif as_json:
            print_json(client.presets())
        else:
            rows = [(row["name"], row["kind"], row["title"]) for row in client.presets()]
            print_table(["name", "kind", "title"], rows)


def register(app: typer.Typer) -> None:
    app.command()(validate)
    app.command()(presets)
