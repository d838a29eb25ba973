"""A job's figures, drawn on request from the rows that it has so far."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from gatcore.experiments.plan import Plan
from gatcore.figures import FigureRow, Format, UnknownFigureError, list_figures, render
from gatcore.figures.grid import Grid
from gatcore.studies.diagnose import figures as report_figures
from gatlab_api.http.dependencies import DatabaseDep, JobDep
from gatlab_api.http.problems import Problem, problems
from gatlab_api.routes.reports import job_report
from gatlab_api.routes.schemas import Next
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, RowKind, keyed_rows, row_page

MEDIA_TYPES: dict[Format, str] = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
SAMPLED_POINTS = 64
_ROWS_PER_READ = 8

router = APIRouter(tags=["figures"])

# Figures are drawn one at a time. Those that wait do so here, not in the threads that answer other routes.
_drawing_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="figures")


class FiguresPage(BaseModel):
    rows: list[FigureRow]
    next: Next = None


def job_rows(database: Database, job: JobRecord, kind: RowKind) -> Iterator[Any]:
    return (row for _, row in keyed_rows(database, job.id, kind))


def sampled_rows(database: Database, job: JobRecord, kind: RowKind) -> Iterator[Any]:
    """The rows that decide which figures a job has: its first page, then points from all over its sweep.

    A job's page lists the figures every second, so a large job's rows cannot all be read.
    """
    page = row_page(database, job.id, kind)
    yield from page.rows
    for point in Grid(Plan.load(job.spec)).lattice(SAMPLED_POINTS) if page.next else ():
        while page.next and page.next[0] <= point:
            page = row_page(database, job.id, kind, max(page.next, (point, 0)), _ROWS_PER_READ)
            yield from page.rows


def job_figures(database: Database, job: JobRecord) -> list[FigureRow]:
    if report := job_report(database, job):
        return report_figures.list_figures(report)
    return list_figures(
        job.spec, sampled_rows(database, job, "results"), sampled_rows(database, job, "attention")
    )


async def drawn(drawing: Callable[[], bytes]) -> bytes:
    return await asyncio.wrap_future(_drawing_thread.submit(drawing))


def _draw(database: Database, job: JobRecord, name: str, format: Format) -> bytes:
    if report := job_report(database, job):
        return report_figures.render(name, format, report)
    rows = job_rows(database, job, "results"), job_rows(database, job, "attention")
    sample = sampled_rows(database, job, "results"), sampled_rows(database, job, "attention")
    return render(name, format, job.spec, *rows, listed_from=sample)


@router.get("/jobs/{job_id}/figures", responses=problems(404))
def list_job_figures(job: JobDep, database: DatabaseDep) -> FiguresPage:
    """The most telling figure comes first. The list is empty until a trial has finished."""
    return FiguresPage(rows=job_figures(database, job))


@router.get(
    "/jobs/{job_id}/figures/{name}.{format}",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}, **problems(404)},
)
async def get_figure(job: JobDep, name: str, format: Format, database: DatabaseDep) -> Response:
    """While the job runs, the figure shows the trials finished so far and says so."""
    try:
        content = await drawn(partial(_draw, database, job, name, format))
    except UnknownFigureError as error:
        raise Problem(404, str(error)) from None
    headers = {
        "Content-Disposition": f'inline; filename="{job.id}-{name}.{format}"',
        "Cache-Control": "private, max-age=86400" if job.status == "succeeded" else "no-store",
    }
    return Response(content, headers=headers, media_type=MEDIA_TYPES[format])
