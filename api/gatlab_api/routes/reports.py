"""A diagnosis's report, made on request from the trials that it has so far."""

from functools import lru_cache, partial

from fastapi import APIRouter

from gatcore.studies.diagnose import Report, diagnose
from gatlab_api.http.dependencies import ApartDep, JobDep
from gatlab_api.http.problems import Problem, problems
from gatlab_store.data.batches import trial_records
from gatlab_store.data.datasets import get_dataset
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, get_job

router = APIRouter(tags=["results"], responses=problems(404, 429))


@router.get("/jobs/{job_id}/report")
async def get_report(job: JobDep, apart: ApartDep) -> Report:
    """The verdicts of a `diagnose` job, their reasons and the advice. While it runs, they are provisional."""
    return await apart("reading", partial(required_report, job))


def required_report(job: JobRecord, database: Database) -> Report:
    if not (report := job_report(job, database)):
        raise Problem(404, f"only a job of kind 'diagnose' has a report, and this one's kind is {job.kind!r}")
    return report


def job_report(job: JobRecord, database: Database) -> Report | None:
    return _report(database, job.id, job.done) if job.kind == "diagnose" else None


@lru_cache(maxsize=32)
def _report(database: Database, job_id: str, done: int) -> Report:
    """A job's page asks every second, but the report changes only when `done` does."""
    records = list(trial_records(database, job_id))
    # Read last, so that a job which was deleted meanwhile gives no report on half of its trials.
    spec = get_job(database, job_id).spec
    return diagnose(spec, records, lambda name: get_dataset(database, name).facts)
