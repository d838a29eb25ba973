"""Packs a bundle as it is sent, so that memory does not grow with its tables."""

import io
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any, get_args
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from gatcore.errors import SpecError
from gatcore.figures import FigureRow, View
from gatcore.figures.tabulating import TableFormat
from gatcore.figures.view import WIDTHS
from gatlab_api.http.dependencies import ApartDep, JobDep, ServiceDep
from gatlab_api.http.problems import Problem, problems
from gatlab_api.routes import csv_tables as tables
from gatlab_api.routes.figures import Errand, drawn, job_figures
from gatlab_api.routes.presenting import present_job
from gatlab_api.routes.reports import job_report
from gatlab_api.routes.results import attachment, file_of, in_turns
from gatlab_api.routes.table import job_table
from gatlab_api.web.report import report_page
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, get_job

_MOST_RUNS_IN_A_PLAIN_ZIP = 100_000
"""With more, a table might pass 2 GiB. That needs ZIP64, which some archivers cannot read from a stream."""

router = APIRouter(prefix="/jobs/{job_id}", tags=["results"], responses=problems(404, 429))


@router.get("/bundle.zip", **file_of("application/zip", statuses=[409]))
async def get_bundle(job: JobDep, service: ServiceDep, apart: ApartDep) -> Response:
    """The spec, the provenance, the tables and figures, and a script that draws the main one again."""
    if job.status != "succeeded":
        raise Problem(
            409, f"only a job that has succeeded has a bundle, and this one's status is {job.status}"
        )
    texts, figures = await apart("reading", partial(_texts, job))
    # The response itself watches for the caller's leaving from here on.
    errand: Errand = partial(service.errands.run, apart.caller.name)
    chunks = _zipped(
        _members(service.database, job, texts, figures, errand),
        job.total * job.candidates > _MOST_RUNS_IN_A_PLAIN_ZIP,
    )
    return StreamingResponse(chunks, media_type="application/zip", headers=attachment(job, "bundle.zip"))


def _texts(job: JobRecord, database: Database) -> tuple[dict[str, str], list[FigureRow]]:
    texts = {
        name: (files("gatlab_api.bundle") / name).read_text("utf-8") for name in ("README.md", "plot.py")
    }
    values: dict[str, Any] = {"spec": job.spec, "provenance": present_job(job).provenance.model_dump()}
    if report := job_report(job, database):
        values["report"] = report
        texts["report.html"] = report_page(job, database)
    texts |= {
        f"{name}.json": json.dumps(it, indent=2, ensure_ascii=False) + "\n" for name, it in values.items()
    }
    with suppress(SpecError):  # It has too many points, or no number at all.
        texts |= {
            f"table.{format}": job_table(job, format, View(), database) for format in get_args(TableFormat)
        }
    return texts, job_figures(job, database)


async def _members(
    database: Database, job: JobRecord, texts: dict[str, str], figures: list[FigureRow], errand: Errand
) -> AsyncIterator[tuple[str, Iterable[bytes]]]:
    for name, text in texts.items():
        yield name, [text.encode()]
    views = {f"figure-{width}.pdf": (it["name"], View.of(width)) for it in figures[:1] for width in WIDTHS}
    views |= {f"figures/{it['name']}.pdf": (it["name"], View()) for it in figures}
    for name, (figure, view) in views.items():
        yield name, [await drawn(database, job, figure, "pdf", view, errand)]
    csvs = {"results": tables.result_lines, "trials": tables.trial_lines}
    for name, lines in (csvs | ({"candidates": tables.candidate_lines} if job.is_tuned else {})).items():
        yield f"{name}.csv", tables.csv_chunks(lines(database, job, tables.guard_formula))
    # If the job was deleted meanwhile, this breaks the connection, so half a table never looks whole.
    await run_in_threadpool(get_job, database, job.id)


class _Pipe(io.RawIOBase):
    """It cannot seek, so `ZipFile` writes each byte once."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


async def _zipped(
    members: AsyncIterator[tuple[str, Iterable[bytes]]], is_large: bool
) -> AsyncIterator[bytes]:
    pipe = _Pipe()

    def packed(name: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
        # Its date is left at the format's first, so that the same job gives the same bytes.
        member = ZipInfo(name)
        member.compress_type, member.external_attr = ZIP_DEFLATED, 0o644 << 16
        with archive.open(member, "w", force_zip64=is_large) as file:
            for chunk in chunks:
                file.write(chunk)
                yield pipe.take()

    with ZipFile(pipe, "w") as archive:
        async for member in members:
            async for piece in in_turns(packed(*member)):
                yield piece
    yield pipe.take()
