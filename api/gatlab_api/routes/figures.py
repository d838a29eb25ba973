"""A job's figures, drawn on request from the rows that it has so far."""

import warnings
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from gatcore.experiments.keys import software_digest
from gatcore.experiments.plan import Plan
from gatcore.figures import FigureRow, Format, UnknownFigureError, View, list_figures, render
from gatcore.figures.grid import Grid
from gatcore.studies.diagnose import figures as report_figures
from gatlab_api.http.dependencies import ApartDep, DatabaseDep, JobDep
from gatlab_api.http.errands import Lane
from gatlab_api.http.problems import Problem, problems
from gatlab_api.routes.presenting import stored_plan
from gatlab_api.routes.reports import job_report
from gatlab_api.routes.results import file_of
from gatlab_api.routes.schemas import Next
from gatlab_store.data.figure_cache import cache_figure, cached_figure
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, RowKind, keyed_rows, row_page
from gatlab_store.queue.jobs import hash_body

Errand = Callable[[Lane, Callable[[Database], bytes]], Awaitable[bytes]]
ChosenModels = Annotated[
    Sequence[str], Query(description="A model to show. Repeat it for more; by default all.")
]
ChosenMetric = Annotated[str | None, Query(description="The metric to show, in place of the main one.")]
Width = Annotated[
    str | None,
    Query(description="`column`, `page` or a number of inches. The figure then has no title and no caption."),
]

MEDIA_TYPES: dict[Format, str] = {"svg": "image/svg+xml", "png": "image/png", "pdf": "application/pdf"}
SAMPLED_POINTS = 64
_ROWS_PER_READ = 8
_KINDS: tuple[RowKind, ...] = ("results", "attention")
_WHOLE = View()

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


def job_figures(job: JobRecord, database: Database, view: View = _WHOLE) -> list[FigureRow]:
    if report := job_report(job, database):
        return report_figures.list_figures(report)
    plan = stored_plan(database, job)
    return list_figures(plan, *(sampled_rows(database, job, plan, kind) for kind in _KINDS), view=view)


async def drawn(
    database: Database, job: JobRecord, name: str, format: Format, view: View, errand: Errand
) -> bytes:
    """A job whose rows can no longer change has each figure drawn once."""
    is_settled = job.is_final and not job.summarising
    key = hash_body([name, format, repr(view), software_digest()]) if is_settled else None
    if key and (cached := await run_in_threadpool(cached_figure, database, job.id, key)):
        return cached
    return await errand("drawing", partial(_draw_and_cache, job, name, format, view, key))


def _draw_and_cache(
    job: JobRecord, name: str, format: Format, view: View, key: str | None, database: Database
) -> bytes:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        content = _draw(job, name, format, view, database)
    # Otherwise installing a font would not mend it.
    if key and not any("missing from font" in str(it.message) for it in caught):
        cache_figure(database, job.id, key, content)
    return content


def _draw(job: JobRecord, name: str, format: Format, view: View, database: Database) -> bytes:
    try:
        if report := job_report(job, database):
            return report_figures.render(name, format, report, view)
        plan = stored_plan(database, job)
        results, attention = (job_rows(database, job, kind) for kind in _KINDS)
        some_results, some_attention = (sampled_rows(database, job, plan, kind) for kind in _KINDS)
        listed_from = some_results, some_attention
        return render(name, format, plan, results, attention, view=view, listed_from=listed_from)
    except UnknownFigureError as error:
        raise Problem(404, str(error)) from None


@router.get("/jobs/{job_id}/figures")
async def list_job_figures(
    job: JobDep, apart: ApartDep, model: ChosenModels = (), metric: ChosenMetric = None
) -> FiguresPage:
    """The most telling figure comes first. The list is empty until a trial has finished."""
    view = View.of(None, model, metric)
    return FiguresPage(rows=await apart("reading", partial(job_figures, job, view=view)))


@router.get("/jobs/{job_id}/figures/{name}.{format}", **file_of(*MEDIA_TYPES.values()))
async def get_figure(
    job: JobDep,
    name: str,
    format: Format,
    apart: ApartDep,
    database: DatabaseDep,
    width: Width = None,
    model: ChosenModels = (),
    metric: ChosenMetric = None,
) -> Response:
    """While the job runs, the figure shows the trials finished so far and says so."""
    content = await drawn(database, job, name, format, View.of(width, model, metric), apart)
    headers = {
        "Content-Disposition": f'inline; filename="{job.id}-{name}.{format}"',
        "Cache-Control": "private, max-age=86400" if job.status == "succeeded" else "no-store",
    }
    return Response(content, headers=headers, media_type=MEDIA_TYPES[format])
