"""A diagnosis as one file, which needs no server and runs no script."""

import asyncio
from base64 import b64encode
from functools import partial

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from gatcore.studies.diagnose import figures
from gatlab_api.http.dependencies import DatabaseDep, JobDep
from gatlab_api.http.problems import problems
from gatlab_api.routes.figures import drawn
from gatlab_api.routes.reports import get_report
from gatlab_api.web.rendering import STATIC, templates
from gatlab_store.data.datasets import get_dataset

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "Cache-Control": "private, no-cache",
}

router = APIRouter(tags=["results"], responses=problems(404))


@router.get("/jobs/{job_id}/report.html", response_class=HTMLResponse)
async def get_report_page(job: JobDep, database: DatabaseDep) -> Response:
    """The same report as one self-contained page."""
    report, data = await asyncio.to_thread(get_report, job, database), job.spec["data"]
    dataset = (
        await asyncio.to_thread(get_dataset, database, data["name"]) if data["source"] == "dataset" else None
    )
    pictures = {
        it["title"]: b64encode(await drawn(partial(figures.render, it["name"], "svg", report))).decode()
        for it in figures.list_figures(report)
    }
    page = templates.get_template("report.html").render(
        job=job, report=report, dataset=dataset, pictures=pictures, style=(STATIC / "report.css").read_text()
    )
    return HTMLResponse(page, headers=_HEADERS)
