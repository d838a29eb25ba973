"""From stored records to the bodies that the API shows."""

import json
from datetime import UTC, datetime
from urllib.parse import urlencode

from gatcore.experiments.own_layers import how_to_offer
from gatcore.experiments.stored import StoredPlan
from gatlab_api.routes.schemas import Job, Progress, Provenance
from gatlab_store.database import Database
from gatlab_store.errors import DiskFull
from gatlab_store.queries import PAGE_ROWS, JobRecord, Page, RowKey, RowKind, row_page
from gatlab_store.queue.needs import Need

_KEPT_AT = {"edges": "edges.csv", "predictions": "predictions.csv", "weights": "weights"}
_PRIOR = 0.01
"""The estimate counts as this share of measured work, so it sets the pace until there is some to measure."""
_NO_WORKER = {
    None: "no live worker: start one with `gatlab worker`",
    "cpu": "no live CPU worker: start one with `gatlab worker`",
    "cuda": "no live GPU worker: start `gatlab worker`, or an embedded `gatlab serve`, with --device cuda:0",
}


def job_json(job: JobRecord, first_rows: Page[str, RowKey] | None) -> str:
    results = rows_json(job, "results", first_rows) if first_rows else "null"
    return f'{present_job(job).model_dump_json(exclude={"results"})[:-1]},"results":{results}}}'


def present_job(job: JobRecord) -> Job:
    return Job(
        id=job.id,
        name=job.name,
        kind=job.kind,
        tags=job.spec["tags"],
        owner=job.owner,
        status=job.status,
        waiting=_waiting(job),
        progress=_progress(job),
        spec=job.spec,
        submitted_spec=job.submitted_spec or job.spec,
        created_at=job.created_at,
        started_at=job.started_at,
        finished_at=job.finished_at,
        error=job.error,
        retry_of=job.retry_of,
        provenance=Provenance(**job.provenance),
        links=_links(job),
        results=None,
    )


def rows_json(job: JobRecord, kind: RowKind, page: Page[str, RowKey], limit: int = PAGE_ROWS) -> str:
    """A page. Rows are passed on as they are stored, since parsing them would be most of a poll's work.

    The job was read before its rows, so `complete` never overstates them.
    """
    following = page.next and address(
        f"/jobs/{job.id}/{kind}", cursor="{}-{}".format(*page.next), limit=limit
    )
    ending = f'"next":{json.dumps(following)},"complete":{json.dumps(job.status == "succeeded")}'
    return f'{{"rows":[{",".join(page.rows)}],{ending}}}'


def stored_plan(database: Database, job: JobRecord) -> StoredPlan:
    first = row_page(database, job.id, "results", limit=1).rows
    return StoredPlan(job.spec, job.own_metrics, first[0]["point"] if first else {})


def address(path: str, **query: object) -> str:
    """Addresses are relative, so they stay right behind a proxy or a tunnel."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, doseq=True)}".removesuffix("?")


def _progress(job: JobRecord) -> Progress:
    fraction, left = min((job.done + (job.under_way or 0)) / job.total, 1), None
    if job.status == "running" and job.started_at and not _waiting(job):
        elapsed = max((datetime.now(UTC) - job.started_at).total_seconds(), 0)
        gained = max(fraction - job.reused / job.total, 0)
        left = (1 - fraction) * (elapsed + _PRIOR * job.estimated_seconds) / (gained + _PRIOR)
    return Progress(
        done=job.done,
        total=job.total,
        reused=job.reused,
        runs=job.total * job.candidates,
        reused_runs=job.reused_runs,
        fraction=fraction,
        seconds_left=left,
    )


def _waiting(job: JobRecord) -> str | None:
    if job.is_final and not job.summarising:
        return None
    if job.paused:
        return str(DiskFull())
    if job.summarising:
        return "waiting for a worker to make the final rows of the trials that finished"
    if not job.has_worker:
        return _NO_WORKER[job.device_class]
    if job.lacking:
        return "; ".join(map(_lack, job.lacking))
    return "waiting for a free worker slot" if job.status == "queued" else None


def _lack(need: Need) -> str:
    if need.kind == "plugin":
        what, advice = "plug-in", "install it there, and restart the worker"
    elif need.version:
        what = f"version {need.version[:24]} of the layer"
        advice = "the job began with it, so restore it, or submit the spec again to use the present one"
    else:
        what = "layer"
        usual = "check the name with `gatlab workers`, and list its file in a worker's GATLAB_LAYERS"
        advice = how_to_offer(need.name) or usual
    return f"waiting for a worker that has the {what} {need.name!r}: {advice}"


def _links(job: JobRecord) -> dict[str, str]:
    routes = ["results", "attention", "figures", "results.csv", "trials.csv", "table.tex", "table.md"]
    if job.kind == "diagnose":
        routes += ["report", "report.html"]
    if job.is_tuned:
        routes.append("candidates.csv")
    routes += [route for kind, route in _KEPT_AT.items() if kind in job.spec["keep"]]
    if not job.is_final:
        routes.append("cancel")
    elif job.status != "succeeded":
        routes.append("retry")
    else:
        routes.append("bundle.zip")
    here = f"/jobs/{job.id}"
    return {"self": here, "page": f"/ui{here}"} | {
        route.replace(".", "_"): f"{here}/{route}" for route in routes
    }
