"""A job's results as a table for a paper."""

from functools import partial

from fastapi import APIRouter, Response

from gatcore.figures import View
from gatcore.figures.tabulating import TableFormat, tabulate
from gatlab_api.http.dependencies import ApartDep, JobDep
from gatlab_api.http.problems import problems
from gatlab_api.routes.figures import ChosenMetric, ChosenModels
from gatlab_api.routes.presenting import stored_plan
from gatlab_api.routes.results import attachment, file_of
from gatlab_store.data.batches import trial_records
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, keyed_rows

_MEDIA_TYPES: dict[TableFormat, str] = {"tex": "text/x-tex", "md": "text/markdown"}

router = APIRouter(prefix="/jobs/{job_id}", tags=["results"], responses=problems(404, 429))


@router.get("/table.{format}", **file_of(*_MEDIA_TYPES.values()))
async def get_table(
    job: JobDep, format: TableFormat, apart: ApartDep, model: ChosenModels = (), metric: ChosenMetric = None
) -> Response:
    """Models by points, as LaTeX or Markdown. The best and those that tie with it are in bold."""
    text = await apart("reading", partial(job_table, job, format, View.of(None, model, metric)))
    return Response(text, media_type=_MEDIA_TYPES[format], headers=attachment(job, f"table.{format}"))


def job_table(job: JobRecord, format: TableFormat, view: View, database: Database) -> str:
    rows = ((point, row) for (point, _), row in keyed_rows(database, job.id, "results"))
    # A running job's records are ahead of the rows that were just read.
    records = (
        (lambda point: trial_records(database, job.id, range(point, point + 1))) if job.is_final else None
    )
    return tabulate(format, stored_plan(database, job), rows, view, records)
