"""What a job found: pages of rows, tables, and kept outputs."""

from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cache
from typing import Annotated, Any

import anyio.to_thread
from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from gatcore.experiments.kinds import KINDS
from gatcore.results.records import KeptKind
from gatcore.specs.validation import unknown
from gatlab_api.http.dependencies import DatabaseDep, JobDep, PageSize
from gatlab_api.http.problems import Problem, problems
from gatlab_api.routes import csv_tables as tables
from gatlab_api.routes.presenting import address, rows_json
from gatlab_api.routes.schemas import AttentionPage, KeptWeights, ResultsPage, WeightsPage
from gatlab_store import queries
from gatlab_store.database import Database
from gatlab_store.queries import PAGE_ROWS, JobRecord, KeptKey, RowKind

router = APIRouter(prefix="/jobs/{job_id}", tags=["results"], responses=problems(404))

Cursor = Annotated[str, Query(pattern=r"^[0-9]{1,9}-[0-9]{1,9}$", description="From `next`.")]
Raw = Annotated[bool, Query(description="Leave text that a spreadsheet would run as a formula unguarded.")]
PointFilter = Annotated[int | None, Query(ge=0, description="A point's index in the sweep.")]
ModelFilter = Annotated[str | None, Query(description="A model's name.")]


def file_of(*media_types: str, statuses: Iterable[int] = ()) -> dict[str, Any]:
    """The options of a route that answers with a file."""
    found: dict[int | str, Any] = {200: {"content": {it: {} for it in media_types}}}
    return {"response_class": Response, "responses": found | problems(*statuses)}


def _rows_response(database: Database, job: JobRecord, kind: RowKind, cursor: str, limit: int) -> Response:
    point, position = map(int, cursor.split("-"))
    page = queries.text_page(database, job.id, kind, (point, position), limit)
    return Response(rows_json(job, kind, page, limit), media_type="application/json")


@router.get("/results", response_model=ResultsPage)
def get_results(
    job: JobDep, database: DatabaseDep, cursor: Cursor = "0-0", limit: PageSize = PAGE_ROWS
) -> Response:
    """One row for each model at each point, in sweep order."""
    return _rows_response(database, job, "results", cursor, limit)


@router.get("/attention", response_model=AttentionPage)
def get_attention(
    job: JobDep, database: DatabaseDep, cursor: Cursor = "0-0", limit: PageSize = PAGE_ROWS
) -> Response:
    """One row for each attention head at each point, in sweep order."""
    return _rows_response(database, job, "attention", cursor, limit)


@router.get("/results.csv", **file_of("text/csv"))
def get_results_csv(job: JobDep, database: DatabaseDep, raw: Raw = False) -> Response:
    """One line for each metric of each model at each point."""
    return _csv(database, job, "results", tables.result_lines(database, job, tables.text_writer(raw)))


@router.get("/trials.csv", **file_of("text/csv"))
def get_trials_csv(job: JobDep, database: DatabaseDep, raw: Raw = False) -> Response:
    """One line for each metric of each model in each finished trial."""
    return _csv(database, job, "trials", tables.trial_lines(database, job, tables.text_writer(raw)))


@router.get("/candidates.csv", **file_of("text/csv"))
def get_candidates_csv(job: JobDep, database: DatabaseDep, raw: Raw = False) -> Response:
    """One line for each candidate of each tuned model in each finished trial. The spec must have `tune`."""
    if not job.is_tuned:
        raise Problem(404, "this job tuned nothing: its spec has no `tune`")
    return _csv(database, job, "candidates", tables.candidate_lines(database, job, tables.text_writer(raw)))


@router.get("/predictions.csv", **file_of("text/csv"))
def get_predictions_csv(
    job: JobDep, database: DatabaseDep, point: PointFilter = None, model: ModelFilter = None, raw: Raw = False
) -> Response:
    """Each model's class for every node, in each finished trial. The spec must keep `predictions`."""
    lines = tables.prediction_lines(
        database, job, _kept(database, job, "predictions", point, model), tables.text_writer(raw)
    )
    return _csv(database, job, "predictions", lines)


@router.get("/edges.csv", **file_of("text/csv"))
def get_edges_csv(
    job: JobDep, database: DatabaseDep, point: PointFilter = None, model: ModelFilter = None, raw: Raw = False
) -> Response:
    """Every attention coefficient of trial 0, self-loops included. The spec must keep `edges`."""
    keys = _kept(database, job, "edges", point, model)
    return _csv(database, job, "edges", tables.edge_lines(database, job, keys, tables.text_writer(raw)))


@router.get("/weights")
def list_weights(job: JobDep, database: DatabaseDep) -> WeightsPage:
    """The trained weights that are ready to download. The spec must keep `weights`."""
    path = f"/jobs/{job.id}/weights.npz"
    return WeightsPage(
        rows=[
            KeptWeights(point=point, model=model, url=address(path, model=model, point=point))
            for point, model, _ in _kept(database, job, "weights", None, None)
        ]
    )


@router.get("/weights.npz", **file_of("application/octet-stream"))
def get_weights(
    job: JobDep, database: DatabaseDep, point: PointFilter = None, model: ModelFilter = None
) -> Response:
    """One model's weights from trial 0. `model` and `point` may be left out where the job has only one."""
    keys = _kept(database, job, "weights", point, model)
    if model is None and len(job.spec["models"]) > 1:
        raise Problem(422, "the job has several models: choose one with ?model=")
    if point is None and job.points > 1:
        raise Problem(422, "the job has several points: choose one with ?point=")
    if not keys:
        raise Problem(404, "there are no such weights: trial 0 has not finished there, or the model has none")
    data = queries.kept_data(database, job.id, "weights", keys[0])
    return Response(data, media_type="application/octet-stream", headers=attachment(job, "weights.npz"))


def _kept(
    database: Database, job: JobRecord, kind: KeptKind, point: int | None, model: str | None
) -> list[KeptKey]:
    """The stored outputs that pass the filters, in sweep order."""
    if kind not in KINDS[job.kind].keeps:
        raise Problem(404, f"this job kept no {kind}, and no job of kind {job.kind!r} does")
    if kind not in job.spec["keep"]:
        raise Problem(404, f'this job kept no {kind}: add "keep": ["{kind}"] to its spec and run it again')
    names = [entry["name"] for entry in job.spec["models"]]
    if model is not None and model not in names:
        raise Problem(404, unknown("model", model, names))
    if point is not None and point >= job.points:
        raise Problem(404, f"the job's points are numbered from 0 to {job.points - 1}")
    keys = queries.kept_keys(database, job.id, kind)
    chosen = (key for key in keys if point in (None, key.point) and model in (None, key.model))
    return sorted(chosen, key=lambda key: (key.point, key.trial, names.index(key.model)))


def _csv(database: Database, job: JobRecord, name: str, lines: Iterable[tables.Line]) -> Response:
    async def chunks() -> AsyncIterator[bytes]:
        async for chunk in in_turns(tables.csv_chunks(lines)):
            yield chunk
        # If the job was deleted meanwhile, this breaks the connection, so half a table never looks whole.
        await anyio.to_thread.run_sync(queries.get_job, database, job.id)

    return StreamingResponse(chunks(), media_type="text/csv", headers=attachment(job, f"{name}.csv"))


async def in_turns(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (chunk := await anyio.to_thread.run_sync(next, chunks, None, limiter=_table_writer())) is not None:
        yield chunk


@cache
def _table_writer() -> anyio.CapacityLimiter:
    """All downloads take turns in one thread, since each busy thread holds Python's lock against polls."""
    return anyio.CapacityLimiter(1)


def attachment(job: JobRecord, name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{job.id}-{name}"'}
