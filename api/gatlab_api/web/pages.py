"""The pages behind sign-in."""

from functools import partial
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Body, Depends, Query, Request, Response

from gatcore.datasets.catalogue import CATALOGUE, UNTESTED
from gatcore.experiments.presets import PRESETS
from gatcore.experiments.presets.worlds import twin_sweep
from gatcore.specs.validation import plain_json
from gatlab_api.http.dependencies import Apart, DatabaseDep
from gatlab_api.routes.datasets import present_dataset
from gatlab_api.routes.figures import job_figures
from gatlab_api.routes.presenting import address, present_job, stored_plan
from gatlab_api.routes.reports import job_report
from gatlab_api.web.fields import Form
from gatlab_api.web.formats import seconds_between
from gatlab_api.web.rendering import frame_of, page, rendered
from gatlab_api.web.sign_in import require_sign_in
from gatlab_api.web.table import ResultsTable
from gatlab_store import queries
from gatlab_store.data.datasets import DatasetNotFound, get_dataset, list_datasets
from gatlab_store.database import Database
from gatlab_store.errors import JobNotFound

RECENT_JOBS = 5
JOBS_PER_PAGE = 50
TABLE_ROWS = 200
BLANK_SPEC = {"data": {"n": 1000, "p": 0.5, "q": 0.1, "kappa": 0.5}, "models": ["linear", "gcn", "mlp_gat"]}

router = APIRouter(dependencies=[Depends(require_sign_in)])


@router.get("/")
def home(request: Request, database: DatabaseDep) -> Response:
    recent = queries.list_jobs(database, limit=RECENT_JOBS).rows
    return page(request, "home.html", presets=PRESETS.values(), jobs=[present_job(job) for job in recent])


@router.get("/ui/new")
def editor(
    request: Request,
    database: DatabaseDep,
    preset: str = "",
    job: str = "",
    dataset: str = "",
    twin: str = "",
) -> Response:
    """Starts from a preset, from a job's spec, from a dataset or its twin, or from a small example."""
    spec: dict[str, Any] = BLANK_SPEC
    if preset:
        if preset not in PRESETS:
            return _not_found(request, "preset", preset)
        spec = PRESETS[preset].spec
    elif job:
        if not (record := _find_job(database, job)):
            return _not_found(request, "job", job)
        spec = record.spec
    elif dataset:
        data = {"source": "dataset", "name": dataset}
        spec = {"kind": "train", "recipe": Form.new_recipe, "name": dataset, "data": data}
        spec |= {"models": ["mlp", "gcn", "gat"], "trials": 3}
    elif twin:
        try:
            spec = twin_sweep(twin, get_dataset(database, twin).facts)
        except DatasetNotFound:
            return _not_found(request, "dataset", twin)
    return page(request, "editor.html", spec=spec, form=Form(spec), preset=PRESETS.get(preset))


@router.post("/ui/fields")
def editor_fields(request: Request, spec: Annotated[dict[str, Any], Body()]) -> Response:
    """The form for a spec that is being edited."""
    return page(request, "fields.html", form=Form(plain_json(spec)))


@router.get("/ui/jobs")
def jobs_page(
    request: Request,
    database: DatabaseDep,
    q: str = "",
    status: Literal[queries.Status, ""] = "",
    owner: str = "",
    tag: str = "",
    start: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
) -> Response:
    found = queries.list_jobs(
        database,
        status=status or None,
        owner=owner,
        tag=tag,
        search=q.strip(),
        start=start,
        limit=JOBS_PER_PAGE,
    )
    filters = {"q": q, "status": status, "owner": owner, "tag": tag}
    return page(
        request,
        "jobs.html",
        jobs=[present_job(job) for job in found.rows],
        filters=filters,
        statuses=get_args(queries.Status),
        older=found.next and address("/ui/jobs", **filters, start=found.next),
    )


@router.get("/ui/jobs/{job_id}")
async def job_page(request: Request, job_id: str) -> Response:
    return await Apart(request, request.state.caller)(
        "reading", partial(_job_page, frame_of(request), job_id)
    )


def _job_page(frame: dict[str, Any], job_id: str, database: Database) -> Response:
    if not (record := _find_job(database, job_id)):
        return rendered("not_found.html", 404, **frame, what="job", name=job_id)
    job = present_job(record)
    rows = queries.row_page(database, job.id, "results", limit=TABLE_ROWS)
    elapsed = seconds_between(job.started_at, job.finished_at) if job.started_at else None
    return rendered(
        "job.html",
        **frame,
        job=job,
        elapsed=elapsed,
        report=job_report(record, database),
        figures=job_figures(record, database),
        table=ResultsTable(rows.rows, stored_plan(database, record)),
        table_is_cut=rows.next is not None,
    )


@router.get("/ui/datasets")
def datasets_page(request: Request, database: DatabaseDep) -> Response:
    datasets = [present_dataset(record) for record in list_datasets(database)]
    return page(
        request,
        "datasets.html",
        datasets=datasets,
        catalogue=CATALOGUE,
        untested=UNTESTED,
        limits=database.settings,
    )


@router.get("/ui/datasets/report")
def dataset_page(request: Request, database: DatabaseDep, name: str = "") -> Response:
    try:
        return page(request, "dataset.html", dataset=present_dataset(get_dataset(database, name)))
    except DatasetNotFound:
        return _not_found(request, "dataset", name)


@router.get("/ui/workers")
def workers_page(request: Request, database: DatabaseDep) -> Response:
    return page(
        request, "workers.html", workers=queries.live_workers(database), backlog=queries.backlog(database)
    )


def _find_job(database: Database, job_id: str) -> queries.JobRecord | None:
    try:
        return queries.get_job(database, job_id)
    except JobNotFound:
        return None


def _not_found(request: Request, what: str, name: str) -> Response:
    return page(request, "not_found.html", 404, what=what, name=name)
