"""A diagnosis as one file, which needs no server and runs no script."""

from base64 import b64encode
from functools import partial

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from gatcore.studies.diagnose import figures
from gatlab_api.http.dependencies import ApartDep, JobDep
from gatlab_api.http.problems import problems
from gatlab_api.routes.reports import required_report
from gatlab_api.web.rendering import STATIC, templates
from gatlab_store.data.datasets import get_dataset
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "Cache-Control": "private, no-cache",
}

router = APIRouter(tags=["results"], responses=problems(404, 429))


@router.get("/jobs/{job_id}/report.html", response_class=HTMLResponse)
async def get_report_page(job: JobDep, apart: ApartDep) -> Response:
    """The same report as one self-contained page."""
    return HTMLResponse(await apart("drawing", partial(report_page, job)), headers=_HEADERS)


def report_page(job: JobRecord, database: Database) -> str:
    report, data = required_report(job, database), job.spec["data"]
    dataset = get_dataset(database, data["name"]) if data["source"] == "dataset" else None
    pictures = {
        it["title"]: b64encode(figures.render(it["name"], "svg", report)).decode()
        for it in figures.list_figures(report)
    }
    return templates.get_template("report.html").render(
        job=job, report=report, dataset=dataset, pictures=pictures, style=(STATIC / "report.css").read_text()
    )
