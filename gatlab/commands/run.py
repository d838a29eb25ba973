"""`gatlab run`, `rerun`, `wait` and `retry`: following a job to its results."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from gatlab.client import Client
from gatlab.commands.jobs import full_record, print_job_results, save_and_tell
from gatlab.commands.options import (
    AsJson,
    Formats,
    JobId,
    Metrics,
    NoFigures,
    Out,
    Token,
    Url,
    figure_formats,
)
from gatlab.commands.specs import ChosenSpec, PresetName, Settings, SpecPath, parse_settings
from gatlab.display.terminal import note, print_json, say
from gatlab.errors import ExitCode, JobError
from gatlab.job import Job
from gatlab.spec_files import parse_value
from gatlab.transport import Record

Detach = Annotated[bool, typer.Option("--detach", help="Print the job's id, and do not wait for it.")]


@dataclass(frozen=True)
class Output:
    """What the user wants of a finished job."""

    folder: Path | None
    formats: Sequence[str]
    metrics: Sequence[str]
    as_json: bool
    record: Callable[[Job], Record] = full_record
    """What to print as JSON."""

    def __post_init__(self) -> None:
        # A folder that cannot be made is better found before the job than after it.
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)


def run(
    spec: SpecPath = None,
    preset: PresetName = None,
    settings: Settings = None,
    out: Out = None,
    formats: Formats = None,
    no_figures: NoFigures = False,
    metrics: Metrics = None,
    detach: Detach = False,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Run a spec, print its results, and save them with the figures."""
    chosen = ChosenSpec(spec, preset, settings)
    output = Output(out, figure_formats(formats, no_figures), metrics or (), as_json)
    with Client(url, token) as client:
        with chosen.resolved(client) as resolved:
            job = client.submit(resolved)
        (leave if detach else follow)(client, job, output)


def rerun(
    job_id: JobId,
    trials: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="More trials: N at each point, with the earlier ones."),
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--add-model",
            metavar="MODEL",
            help="A type such as gatv2, or an entry such as '{type: layer, layer: mine}'. May be repeated.",
        ),
    ] = None,
    settings: Settings = None,
    out: Out = None,
    formats: Formats = None,
    no_figures: NoFigures = False,
    metrics: Metrics = None,
    detach: Detach = False,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Run a job again with more trials, another model or other changes. Only what is new is computed."""
    added, changes = [parse_value(it) for it in models or ()], parse_settings(settings)
    output = Output(out, figure_formats(formats, no_figures), metrics or (), as_json)
    with Client(url, token) as client:
        job = client.rerun(job_id, trials=trials, add_models=added, changes=changes)
        (leave if detach else follow)(client, job, output)


def wait(
    job_id: JobId,
    out: Out = None,
    formats: Formats = None,
    no_figures: NoFigures = False,
    metrics: Metrics = None,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Follow a job to its end, then print and save as `run` does."""
    output = Output(out, figure_formats(formats, no_figures), metrics or (), as_json)
    with Client(url, token) as client:
        follow(client, client.job(job_id), output)


def retry(
    job_id: JobId,
    out: Out = None,
    formats: Formats = None,
    no_figures: NoFigures = False,
    metrics: Metrics = None,
    detach: Detach = False,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Run what is left of a failed or cancelled job, as a new job."""
    output = Output(out, figure_formats(formats, no_figures), metrics or (), as_json)
    with Client(url, token) as client:
        (leave if detach else follow)(client, client.job(job_id).retry(), output)


def leave(client: Client, job: Job, output: Output) -> None:
    if output.as_json:
        print_json(job.record)
    else:
        say(job.id)
    if client.temporary:
        note(_how_to_return(client, job))


def follow(client: Client, job: Job, output: Output) -> None:
    try:
        note(f"Job {job.id}" + (f": {job.record['name']}" if job.record["name"] else ""))
        job.wait()
    except KeyboardInterrupt:
        _offer_to_cancel(client, job)
    except JobError:
        if output.as_json:
            print_json(output.record(job))
        raise
    if not output.as_json:
        print_job_results(job, output.metrics)
    folder = save_and_tell(job, output.folder, output.formats, quiet=output.as_json)
    if output.as_json:
        print_json(output.record(job) | {"folder": str(folder)})
    else:
        more = "--trials N" + ", or --add-model TYPE" * ("models" in job.spec)
        note(f"To build on it: gatlab rerun {job.id} {more}")


def _offer_to_cancel(client: Client, job: Job) -> NoReturn:
    """Only a clear yes cancels: an interrupt from a script, or a second Ctrl-C, leaves the job alone."""
    wanted = False
    if sys.stdin.isatty() and sys.stderr.isatty():
        with suppress(typer.Abort):
            wanted = typer.confirm("Cancel the job?", err=True)
    if not wanted:
        note(_how_to_return(client, job))
    elif job.cancel().status == "cancelled":
        note(
            f"Cancelled, with {job.record['progress']['done']:,} trials kept. To go on: gatlab retry {job.id}"
        )
    else:
        note(f"The job had already {job.status}. To see it: gatlab show {job.id}")
    raise typer.Exit(ExitCode.INTERRUPTED)


def _how_to_return(client: Client, job: Job) -> str:
    state = "pauses while no gatlab command or server runs" if client.temporary else "goes on"
    return f"The job {state}. To follow it: gatlab wait {job.id}"


def register(app: typer.Typer) -> None:
    for command in (run, rerun, wait, retry):
        app.command()(command)
