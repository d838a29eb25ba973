"""What a route can ask for. Those that do no blocking work are async, which saves a trip to a thread."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Depends, Path, Query, Request, Security
from fastapi.security import HTTPBearer

from gatlab_api.http.access import Caller, require_caller
from gatlab_api.http.errands import Lane, while_caller_waits
from gatlab_api.service import Service, service_of
from gatlab_store.database import Database
from gatlab_store.queries import PAGE_ROWS, JobRecord, get_job

T = TypeVar("T")

_BEARER = HTTPBearer(auto_error=False, scheme_name="token", description="From `gatlab token create NAME`.")


async def _service(request: Request) -> Service:
    return service_of(request)


async def _database(request: Request) -> Database:
    return service_of(request).database


async def authenticate(request: Request, _documented: Annotated[object, Security(_BEARER)]) -> Caller:
    return await require_caller(request)


ServiceDep = Annotated[Service, Depends(_service)]
DatabaseDep = Annotated[Database, Depends(_database)]
CallerDep = Annotated[Caller, Depends(authenticate)]
JobId = Annotated[str, Path(description="The job's `id`.")]
PageSize = Annotated[int, Query(ge=1, le=PAGE_ROWS, description="The most rows in a page.")]


@dataclass(frozen=True)
class Apart:
    """Does an errand for the caller. The errand must pickle, and is given that process's own database."""

    request: Request
    caller: Caller

    async def __call__(self, lane: Lane, errand: Callable[[Database], T]) -> T:
        errands = service_of(self.request).errands
        return await while_caller_waits(self.request, partial(errands.run, self.caller.name, lane, errand))


async def _apart(request: Request, caller: CallerDep) -> Apart:
    return Apart(request, caller)


ApartDep = Annotated[Apart, Depends(_apart)]


def _job(job_id: JobId, database: DatabaseDep) -> JobRecord:
    return get_job(database, job_id)


JobDep = Annotated[JobRecord, Depends(_job)]
"""The job that `{job_id}` names, or else a 404."""
