"""A job's figures, drawn on request from the rows that it has so far."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from gatcore.figures import FigureRow, Format, UnknownFigureError, list_figures, render
from gatlab_api.dependencies import DatabaseDep, JobDep
from gatlab_api.problems import Problem, problems
from gatlab_api.schemas import Next
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, RowKind, keyed_rows

MEDIA_TYPES: dict[Format, str] = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}

router = APIRouter(tags=["figures"])

# Figures are drawn one at a time. Those that wait do so here, not in the threads that answer other routes.
_easel = ThreadPoolExecutor(max_workers=1, thread_name_prefix="figures")


class FiguresPage(BaseModel):
    rows: list[FigureRow]
    next: Next = None


def job_rows(database: Database, job: JobRecord, kind: RowKind) -> Iterator[Any]:
    return (row for _, row in keyed_rows(database, job.id, kind))


def job_figures(database: Database, job: JobRecord) -> list[FigureRow]:
    return list_figures(job.spec, job_rows(database, job, "results"), job_rows(database, job, "attention"))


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
    rows = job_rows(database, job, "results"), job_rows(database, job, "attention")
    try:
        content = await asyncio.wrap_future(_easel.submit(render, name, format, job.spec, *rows))
    except UnknownFigureError as error:
        raise Problem(404, str(error)) from None
    headers = {
        "Content-Disposition": f'inline; filename="{job.id}-{name}.{format}"',
        "Cache-Control": "private, max-age=86400" if job.status == "succeeded" else "no-store",
    }
    return Response(content, headers=headers, media_type=MEDIA_TYPES[format])
