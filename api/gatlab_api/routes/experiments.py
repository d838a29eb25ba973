"""Submitting and checking specs, and the ready ones."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from gatcore.experiments.presets import PRESETS
from gatcore.results.wording import MOST_NOTES
from gatcore.specs.validation import unknown
from gatlab_api.http.dependencies import ApartDep, ServiceDep
from gatlab_api.http.documentation import SPEC_BODY
from gatlab_api.http.problems import Problem, problems
from gatlab_api.http.waiting import WaitSeconds
from gatlab_api.routes.jobs import IdempotencyKey, accept, idempotency
from gatlab_api.routes.schemas import Job, PresetsPage, PresetSummary, Validation
from gatlab_api.routes.spec_body import Planned, with_plan
from gatlab_store.database import Database
from gatlab_store.queue import jobs
from gatlab_store.queue.forecast import forecast
from gatlab_store.queue.sharding import lay_out

router = APIRouter(tags=["experiments"])


@router.post(
    "/experiments", status_code=202, openapi_extra=SPEC_BODY, responses=problems(429), response_model=Job
)
async def submit_experiment(
    apart: ApartDep, service: ServiceDep, wait: WaitSeconds, key: IdempotencyKey = None
) -> Response:
    """Checks the spec at every point, and queues a job for it."""
    job_id = await with_plan(apart, partial(_submit, apart.caller.name, key), may_download=True)
    return await accept(service, job_id, wait)


@router.post("/experiments/validate", openapi_extra=SPEC_BODY, responses=problems(429))
async def validate_experiment(apart: ApartDep) -> Validation:
    """Checks the spec as a submission would, and estimates its cost.

    Nothing is stored or downloaded, except a public graph that `like` names, since that must be fitted.
    """
    return await with_plan(apart, _estimate, may_download=False)


def _submit(owner: str, key: str | None, database: Database, planned: Planned) -> str:
    plan, costs, request, written = planned
    return jobs.submit(database, plan, costs, owner, idempotency(key, request), written)


def _estimate(database: Database, planned: Planned) -> Validation:
    plan, costs = planned.plan, planned.costs
    stretches = forecast(database, plan, costs).stretches
    stored = [(len(it.trials), len(it.stored)) for of_point in stretches for it in of_point]
    return Validation(
        spec=plan.spec,
        points=plan.size,
        trials=plan.size * plan.trials,
        reused=sum(trials for trials, candidates in stored if candidates == len(plan.entries)),
        runs=plan.size * plan.trials * len(plan.entries),
        reused_runs=sum(trials * candidates for trials, candidates in stored),
        estimated_seconds=lay_out(plan, costs, 1, stretches).seconds,
        estimated_memory_bytes=round(max(cost.memory_bytes for cost in costs)),
        notes=plan.repeat_notes()[:MOST_NOTES],
    )


@router.get("/presets")
async def list_presets() -> PresetsPage:
    return PresetsPage(
        rows=[
            PresetSummary(name=name, title=title, description=description, kind=spec.get("kind", "ansatz"))
            for name, title, description, spec in PRESETS.values()
        ]
    )


@router.get("/presets/{name}", responses=problems(404))
async def get_preset(name: str) -> dict[str, Any]:
    """A spec that is ready to submit, such as `hard-regime`."""
    if name not in PRESETS:
        raise Problem(404, unknown("preset", name, PRESETS))
    return PRESETS[name].spec
