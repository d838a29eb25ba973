"""Finding, following and changing jobs."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.concurrency import run_in_threadpool

from gatlab_api.http.dependencies import CallerDep, DatabaseDep, JobDep, JobId, PageSize, ServiceDep
from gatlab_api.http.problems import problems
from gatlab_api.http.waiting import WaitSeconds
from gatlab_api.routes.presenting import address, present_job, read_job
from gatlab_api.routes.schemas import Job, JobsPage
from gatlab_api.service import Service
from gatlab_store import queries
from gatlab_store.errors import DatabaseUnavailable
from gatlab_store.queries import PAGE_ROWS, Status
from gatlab_store.queue import jobs

router = APIRouter(prefix="/jobs", tags=["jobs"])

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


async def accept(service: Service, job_id: str, response: Response, wait: int) -> Job:
    """Wakes the workers for a stored job, and answers with it."""
    service.reconciler.wake()
    response.headers["Location"] = f"/jobs/{job_id}"
    return await _follow(service, job_id, response, wait)


async def _follow(service: Service, job_id: str, response: Response, wait: int) -> Job:
    job = await run_in_threadpool(read_job, service.database, job_id)
    if wait and job.finished_at is None:
        await service.watcher.wait(job_id, wait)
        # The job is safely stored, and a 503 would have its sender submit it again.
        with suppress(DatabaseUnavailable):
            job = await run_in_threadpool(read_job, service.database, job_id)
    if job.finished_at is None:
        response.headers["Retry-After"] = "1"
    return job


@router.get("")
def list_jobs(
    database: DatabaseDep,
    status: Status | None = None,
    owner: str | None = None,
    tag: str | None = None,
    q: Annotated[
        str | None, Query(max_length=1000, description="Part of a name or tag, or the start of an id.")
    ] = None,
    cursor: Annotated[int | None, Query(ge=0, le=2**53, description="From `next`.")] = None,
    limit: PageSize = PAGE_ROWS,
) -> JobsPage:
    """Newest first."""
    page = queries.list_jobs(
        database, status=status, owner=owner, tag=tag, search=q, start=cursor, limit=limit
    )
    following = address("/jobs", status=status, owner=owner, tag=tag, q=q, cursor=page.next, limit=limit)
    return JobsPage(rows=[present_job(job) for job in page.rows], next=following if page.next else None)


@router.get("/{job_id}", responses=problems(404))
async def get_job(job_id: JobId, service: ServiceDep, response: Response, wait: WaitSeconds) -> Job:
    """The job, failed or not. `Retry-After` comes with it until it is final."""
    return await _follow(service, job_id, response, wait)


@router.post("/{job_id}/cancel", responses=problems(404))
def cancel_job(job: JobDep, database: DatabaseDep, caller: CallerDep) -> Job:
    """Stops the job. Its finished trials stay readable, and a final job stays as it is."""
    caller.require_owner(job.owner, "cancel this job")
    jobs.cancel(database, job.id)
    return read_job(database, job.id)


@router.post("/{job_id}/retry", status_code=202, responses=problems(404, 409, 429))
async def retry_job(
    job_id: JobId,
    service: ServiceDep,
    caller: CallerDep,
    response: Response,
    wait: WaitSeconds,
    key: IdempotencyKey = None,
) -> Job:
    """Queues a new job of your own, which reuses the finished trials of a failed or cancelled one."""
    new_id = await run_in_threadpool(
        jobs.retry, service.database, job_id, caller.name, idempotency(key, {"retry_of": job_id})
    )
    return await accept(service, new_id, response, wait)


@router.delete("/{job_id}", status_code=204, responses=problems(404, 409))
def delete_job(job: JobDep, database: DatabaseDep, caller: CallerDep) -> None:
    """Deletes a final job, and all its results."""
    caller.require_owner(job.owner, "delete this job")
    jobs.delete_final(database, job.id)
