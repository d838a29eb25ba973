"""The pages behind sign-in."""

from functools import partial
from itertools import takewhile
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, Body, Depends, Query, Request, Response

from gatcore.datasets.catalogue import CATALOGUE, UNTESTED
from gatcore.experiments.presets import PRESETS
from gatcore.experiments.presets.worlds import twin_sweep
from gatcore.figures import View
from gatcore.specs.validation import plain_json, unknown
from gatlab_api.http.dependencies import Apart, DatabaseDep
from gatlab_api.http.problems import Problem
from gatlab_api.routes.datasets import present_dataset
from gatlab_api.routes.figures import ChosenMetric, ChosenModels, Width, job_figures
from gatlab_api.routes.presenting import address, present_job, stored_plan
from gatlab_api.routes.reports import job_report
from gatlab_api.routes.schemas import Job
from gatlab_api.web.fields import Form
from gatlab_api.web.formats import seconds_between
from gatlab_api.web.rendering import frame_of, page, rendered
from gatlab_api.web.sign_in import require_sign_in
from gatlab_api.web.table import ResultsTable
from gatlab_store import queries
from gatlab_store.data.datasets import get_dataset, list_datasets
from gatlab_store.database import Database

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
    adding: bool = False,
) -> Response:
    """Starts from a preset, from a job's spec, from a dataset or its twin, or from a small example."""
    spec: dict[str, Any] = BLANK_SPEC
    if preset:
        if preset not in PRESETS:
            raise Problem(404, unknown("preset", preset, PRESETS))
        spec = PRESETS[preset].spec
    elif job:
        record = present_job(queries.get_job(database, job))
        spec = _to_build_on(record) if adding else record.submitted_spec
        if adding and not spec.get("models") and "models" in record.spec:
            spec["models"] = [model["type"] for model in record.spec["models"]]
    elif dataset:
        data = {"source": "dataset", "name": dataset}
        spec = {"kind": "train", "recipe": Form.new_recipe, "name": dataset, "data": data}
        spec |= {"models": ["mlp", "gcn", "gat"], "trials": 3}
    elif twin:
        spec = twin_sweep(twin, get_dataset(database, twin).facts)
    return page(request, "editor.html", spec=spec, form=Form(spec), preset=PRESETS.get(preset))


def _to_build_on(job: Job) -> dict[str, Any]:
    """It may reuse runs, even if the job itself did not."""
    return {name: value for name, value in job.submitted_spec.items() if name != "reuse"}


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
async def job_page(
    request: Request,
    job_id: str,
    width: Width = None,
    model: ChosenModels = (),
    metric: ChosenMetric = None,
    first: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> Response:
    """`first` is the point at which its table starts."""
    choices = {"width": width or None, "model": list(model), "metric": metric or None}
    errand = partial(_job_page, frame_of(request), job_id, choices, first)
    return await Apart(request, request.state.caller)("reading", errand)


def _job_page(
    frame: dict[str, Any], job_id: str, choices: dict[str, Any], first: int, database: Database
) -> Response:
    record = queries.get_job(database, job_id)
    job, plan = present_job(record), stored_plan(database, record)
    step = max(TABLE_ROWS // len(plan.model_names), 1)
    points = range(record.points)[min(first, (record.points - 1) // step * step) :][:step]
    rows = takewhile(
        lambda it: it[0][0] in points, queries.keyed_rows(database, job.id, "results", (points.start, 0))
    )
    return rendered(
        "job.html",
        **frame,
        job=job,
        elapsed=seconds_between(job.started_at, job.finished_at) if job.started_at else None,
        report=job_report(record, database),
        figures=job_figures(record, database, View.of(choices["width"], choices["model"], choices["metric"])),
        choices=choices,
        models=plan.model_names,
        table=ResultsTable([row for _, row in rows], plan),
        points=points,
        point_count=record.points,
        step=step,
        to_build_on=_to_build_on(job),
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
    return page(request, "dataset.html", dataset=present_dataset(get_dataset(database, name)))


@router.get("/ui/workers")
def workers_page(request: Request, database: DatabaseDep) -> Response:
    return page(
        request, "workers.html", workers=queries.live_workers(database), backlog=queries.backlog(database)
    )
