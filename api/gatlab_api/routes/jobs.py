"""Finding, following and changing jobs."""

from contextlib import suppress
from functools import partial
from typing import Annotated

import anyio
from fastapi import APIRouter, Header, Query, Response
from fastapi.concurrency import run_in_threadpool

from gatcore.errors import SpecError
from gatcore.experiments.plan import Plan
from gatlab_api.http.dependencies import CallerDep, DatabaseDep, JobDep, JobId, PageSize, ServiceDep
from gatlab_api.http.problems import Problem, problems
from gatlab_api.http.waiting import WaitSeconds
from gatlab_api.routes.presenting import address, job_json, present_job
from gatlab_api.routes.schemas import Job, JobsPage
from gatlab_api.service import Service
from gatlab_store import queries
from gatlab_store.data.results import summarise
from gatlab_store.database import Database
from gatlab_store.errors import DatabaseUnavailable, JobNotFound
from gatlab_store.queries import PAGE_ROWS, JobRecord, Status
from gatlab_store.queue import jobs, leases

router = APIRouter(prefix="/jobs", tags=["jobs"])

_SUMMARY_TRIALS = 5_000
_SUMMARY_SECONDS = 5

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Makes the request safe to repeat: your key with the same body gives the same job.",
    ),
]


def idempotency(key: str | None, request: object) -> jobs.Idempotency | None:
    return jobs.Idempotency(key, jobs.hash_body(request)) if key else None


async def accept(service: Service, job_id: str, wait: int | None) -> Response:
    """Wakes the workers for a stored job, and answers with it."""
    service.reconciler.wake()
    response = await _follow(service, job_id, wait)
    response.status_code, response.headers["Location"] = 202, f"/jobs/{job_id}"
    return response


async def _follow(service: Service, job_id: str, wait: int | None) -> Response:
    response = await _job_response(service, job_id)
    if wait and "Retry-After" in response.headers:
        await service.watcher.wait(job_id, wait)
        # The job is safely stored, and a 503 would have its sender submit it again.
        with suppress(DatabaseUnavailable):
            response = await _job_response(service, job_id)
    if wait is not None:
        response.headers["Preference-Applied"] = f"wait={wait}"
    return response


async def _job_response(service: Service, job_id: str) -> Response:
    if not (polled := await service.jobs.get(job_id)):
        raise JobNotFound(job_id)
    job, results = polled
    if job.status == "succeeded" and not results:
        results = await run_in_threadpool(queries.text_page, service.database, job_id, "results")
    headers = None if job.is_final else {"Retry-After": "1"}
    return Response(job_json(job, results), headers=headers, media_type="application/json")


@router.get("", response_model=JobsPage)
def list_jobs(
    database: DatabaseDep,
    status: Status | None = None,
    owner: str | None = None,
    tag: str | None = None,
    q: Annotated[
        str | None,
        Query(max_length=1000, description="Words in any order: parts of a name or tag, or an id's start."),
    ] = None,
    cursor: Annotated[int | None, Query(ge=0, le=2**53, description="From `next`.")] = None,
    limit: PageSize = PAGE_ROWS,
) -> Response:
    """Newest first."""
    page = queries.list_jobs(
        database, status=status, owner=owner, tag=tag, search=q, start=cursor, limit=limit
    )
    following = address("/jobs", status=status, owner=owner, tag=tag, q=q, cursor=page.next, limit=limit)
    shown = JobsPage(rows=[present_job(job) for job in page.rows], next=following if page.next else None)
    return Response(shown.model_dump_json(), media_type="application/json")


@router.get("/{job_id}", responses=problems(404), response_model=Job)
async def get_job(job_id: JobId, service: ServiceDep, wait: WaitSeconds) -> Response:
    """The job, failed or not. `Retry-After` comes with it until it is final."""
    return await _follow(service, job_id, wait)


@router.post("/{job_id}/cancel", responses=problems(404), response_model=Job)
async def cancel_job(job: JobDep, service: ServiceDep, caller: CallerDep) -> Response:
    """Stops the job, and makes final rows of its finished trials. A final job stays as it is."""
    caller.require_owner(job.owner, "cancel this job")
    if 0 < await run_in_threadpool(jobs.cancel, service.database, job.id) <= _SUMMARY_TRIALS:
        # Every worker may be busy for hours. Whatever goes wrong here, they will still make the rows.
        with anyio.move_on_after(_SUMMARY_SECONDS), suppress(DatabaseUnavailable, SpecError, Problem):
            await service.errands.run(caller.name, "summarising", partial(_summarise, job))
    service.reconciler.wake()
    return await _follow(service, job.id, None)


def _summarise(job: JobRecord, database: Database) -> None:
    rows = summarise(database, job.id, Plan.load(job.spec), range(job.points))
    leases.commit_whole_summary(database, job.id, rows)


@router.post("/{job_id}/retry", status_code=202, responses=problems(404, 409, 429), response_model=Job)
async def retry_job(
    job_id: JobId, service: ServiceDep, caller: CallerDep, wait: WaitSeconds, key: IdempotencyKey = None
) -> Response:
    """Queues a new job of your own, which reuses the finished trials of a failed or cancelled one."""
    new_id = await run_in_threadpool(
        jobs.retry, service.database, job_id, caller.name, idempotency(key, {"retry_of": job_id})
    )
    return await accept(service, new_id, wait)


@router.delete("/{job_id}", status_code=204, responses=problems(404, 409))
def delete_job(job: JobDep, database: DatabaseDep, caller: CallerDep) -> None:
    """Deletes a final job, and all its results."""
    caller.require_owner(job.owner, "delete this job")
    jobs.delete_final(database, job.id)
