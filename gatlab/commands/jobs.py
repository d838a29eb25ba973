"""`gatlab jobs`, `show`, `fetch`, `cancel`, `delete` and `workers`."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from gatlab.client import Client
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
from gatlab.display.progress import reused_text, time_left
from gatlab.display.terminal import console, duration, note, print_fields, print_json, print_table, say, warn
from gatlab.job import Job
from gatlab.transport import Record


def jobs(
    status: Annotated[
        str | None, typer.Option(help="queued, running, succeeded, failed or cancelled.")
    ] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's jobs.")] = None,
    tag: Annotated[str | None, typer.Option(help="Only jobs with this tag.")] = None,
    search: Annotated[
        str | None, typer.Option(help="Only jobs with these words in their name or tags.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to list.")] = 20,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """List jobs, newest first."""
    with Client(url, token) as client:
        found = client.jobs(status=status, owner=owner, tag=tag, search=search, limit=limit + 1)
    records = [job.record for job in found[:limit]]
    if as_json:
        print_json(records)
    elif records:
        print_table(
            ["job", "status", "trials", "created", "owner", "name"],
            (
                (job["id"], _status(job), _trials(job), _time(job["created_at"]), job["owner"], job["name"])
                for job in records
            ),
        )
        for reason in dict.fromkeys(job["waiting"] for job in records if job["waiting"]):
            note(f"{', '.join(job['id'] for job in records if job['waiting'] == reason)}: {reason}")
    else:
        say("No jobs.")
    if len(found) > limit:
        note(f"There are more than these {limit}: raise --limit to see them.")


def show(
    job_id: JobId, metrics: Metrics = None, as_json: AsJson = False, url: Url = None, token: Token = None
) -> None:
    """Show a job and its results so far."""
    with Client(url, token) as client:
        job = client.job(job_id)
        if as_json:
            print_json(full_record(job))
            return
        record = job.record
        error, _, traceback = (record["error"] or "").partition("\n\n")
        print_fields(
            {
                "job": job.id,
                "name": record["name"],
                "tags": ", ".join(record["tags"]) or None,
                "kind": record["kind"],
                "owner": record["owner"],
                "status": _status(record),
                "waiting": record["waiting"],
                "error": error or None,
                "trials": _trials(record),
                "reused": reused_text(record["progress"], record["progress"]["total"]),
                "created": _time(record["created_at"]),
                "took": _time_taken(record),
                "devices": ", ".join(record["provenance"]["devices"]) or None,
                "retry of": record["retry_of"],
                "page": None if client.temporary else client.url + record["links"]["page"],
            }
        )
        for line in traceback.splitlines():
            say(line)
        print_job_results(job, metrics or ())


def print_job_results(job: Job, metrics: Sequence[str]) -> None:
    # The table of metrics loads numpy, which the other commands start faster without.
    from gatlab.display.results_table import print_results

    if "report" in job.record["links"] and not metrics:
        from gatlab.display.report import print_report

        print_report(job.report_json())
    else:
        print_results(job.iter_results(), metrics, job.spec.get("metric"))
    for warning in job.record["provenance"].get("warnings", ()):
        warn(warning)


def fetch(
    job_id: JobId,
    out: Out = None,
    formats: Formats = None,
    no_figures: NoFigures = False,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Save a job's results so far, and its figures."""
    with Client(url, token) as client:
        job = client.job(job_id)
        folder = save_and_tell(job, out, figure_formats(formats, no_figures), quiet=as_json)
    if as_json:
        print_json({"id": job.id, "status": job.status, "folder": str(folder)})
    if job.status != "succeeded":
        note(f"The results are partial: {_trials(job.record)} trials of a {job.status} job.")


def cancel(job_id: JobId, as_json: AsJson = False, url: Url = None, token: Token = None) -> None:
    """Stop a job. Its finished trials stay readable."""
    with Client(url, token) as client:
        job = client.job(job_id).cancel()
    if as_json:
        print_json(job.record)
    elif job.status == "cancelled":
        say(f"Job {job.id} is cancelled, with {_trials(job.record)} trials done.")
    else:
        say(f"Job {job.id} had already {job.status}.")


def delete(job_id: JobId, as_json: AsJson = False, url: Url = None, token: Token = None) -> None:
    """Delete a finished job and its results from the server."""
    with Client(url, token) as client:
        client.job(job_id).delete()
    if as_json:
        print_json({"id": job_id, "deleted": True})
    else:
        say(f"Job {job_id} is deleted.")


def workers(as_json: AsJson = False, url: Url = None, token: Token = None) -> None:
    """List the live workers."""
    with Client(url, token) as client:
        rows = client.workers()
    if as_json:
        print_json(rows)
    elif rows:
        print_table(
            ["host", "device", "name", "busy slots", "started"],
            (
                (
                    row["host"],
                    row["device"],
                    row["device_name"],
                    f"{len(row['running'])}/{row['slots']}",
                    _time(row["started_at"]),
                )
                for row in rows
            ),
        )
        for row in rows:
            offered = ", ".join(offer["name"] for offer in row.get("offers", ()) if offer["current"])
            for remark in (*row.get("warnings", ()), *([f"offers {offered}"] if offered else ())):
                say(f"{row['host']}, {row['device']}: {remark}")
    else:
        say("No worker is live. Start one with `gatlab worker`.")


def full_record(job: Job) -> Record:
    """The API's job, with all its results so far in one page."""
    results = {"rows": job.results(), "next": None, "complete": job.status == "succeeded"}
    report = {"report": job.report_json()} if "report" in job.record["links"] else {}
    return job.record | {"results": results} | report


def save_and_tell(job: Job, folder: Path | None, formats: Sequence[str], *, quiet: bool) -> Path:
    what = "Results and figures" if formats else "Results"
    terminal = console(stderr=True)
    with terminal.status(f"Saving {what.lower()}") if terminal.is_interactive else nullcontext():
        folder = job.save(folder, formats=formats)
    if not quiet:
        say(f"{what} are in {folder}")
        if "report" in job.record["links"]:
            say(f"The report is {folder / 'report.html'}")
    return folder


def _status(job: Record) -> str:
    return ", ".join(filter(None, [job["status"], time_left(job)]))


def _trials(job: Record) -> str:
    return "{done}/{total}".format_map(job["progress"])


def _time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


def _time_taken(job: Record) -> str | None:
    if not (job["started_at"] and job["finished_at"]):
        return None
    taken = datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["started_at"])
    return duration(taken.total_seconds())


def register(app: typer.Typer) -> None:
    for command in (jobs, show, fetch, cancel, delete, workers):
        app.command()(command)
