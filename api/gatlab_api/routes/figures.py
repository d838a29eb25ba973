"""A job's figures, drawn on request from the rows that it has so far."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from gatcore.experiments.plan import Plan
from gatcore.figures import FigureRow, Format, UnknownFigureError, list_figures, render
from gatcore.figures.grid import Grid
from gatcore.studies.diagnose import figures as report_figures
from gatlab_api.http.dependencies import ApartDep, JobDep
from gatlab_api.http.problems import Problem, problems
from gatlab_api.routes.presenting import stored_plan
from gatlab_api.routes.reports import job_report
from gatlab_api.routes.schemas import Next
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, RowKind, keyed_rows, row_page

MEDIA_TYPES: dict[Format, str] = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
SAMPLED_POINTS = 64
_ROWS_PER_READ = 8
_KINDS: tuple[RowKind, ...] = ("results", "attention")

router = APIRouter(tags=["figures"], responses=problems(404, 429))


class FiguresPage(BaseModel):
    rows: list[FigureRow]
    next: Next = None


def job_rows(database: Database, job: JobRecord, kind: RowKind) -> Iterator[Any]:
    return (row for _, row in keyed_rows(database, job.id, kind))


def sampled_rows(database: Database, job: JobRecord, plan: Plan, kind: RowKind) -> Iterator[Any]:
    """The rows that decide which figures a job has: its first page, then points from all over its sweep.

    A job's page lists the figures every second, so a large job's rows cannot all be read.
    """
    page = row_page(database, job.id, kind)
    yield from page.rows
    for point in Grid(plan).lattice(SAMPLED_POINTS) if page.next else ():
        while page.next and page.next[0] <= point:
            page = row_page(database, job.id, kind, max(page.next, (point, 0)), _ROWS_PER_READ)
            yield from page.rows


def job_figures(job: JobRecord, database: Database) -> list[FigureRow]:
    if report := job_report(job, database):
        return report_figures.list_figures(report)
    plan = stored_plan(database, job)
    return list_figures(plan, *(sampled_rows(database, job, plan, kind) for kind in _KINDS))


def _draw(job: JobRecord, name: str, format: Format, database: Database) -> bytes:
    try:
        if report := job_report(job, database):
            return report_figures.render(name, format, report)
        plan = stored_plan(database, job)
        results, attention = (job_rows(database, job, kind) for kind in _KINDS)
        some_results, some_attention = (sampled_rows(database, job, plan, kind) for kind in _KINDS)
        return render(name, format, plan, results, attention, listed_from=(some_results, some_attention))
    except UnknownFigureError as error:
        raise Problem(404, str(error)) from None


@router.get("/jobs/{job_id}/figures")
async def list_job_figures(job: JobDep, apart: ApartDep) -> FiguresPage:
    """The most telling figure comes first. The list is empty until a trial has finished."""
    return FiguresPage(rows=await apart("reading", partial(job_figures, job)))


@router.get(
    "/jobs/{job_id}/figures/{name}.{format}",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def get_figure(job: JobDep, name: str, format: Format, apart: ApartDep) -> Response:
    """While the job runs, the figure shows the trials finished so far and says so."""
    content = await apart("drawing", partial(_draw, job, name, format))
    headers = {
        "Content-Disposition": f'inline; filename="{job.id}-{name}.{format}"',
        "Cache-Control": "private, max-age=86400" if job.status == "succeeded" else "no-store",
    }
    return Response(content, headers=headers, media_type=MEDIA_TYPES[format])
