"""The state of the service itself."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gatlab_api.http.dependencies import CallerDep, DatabaseDep, ServiceDep
from gatlab_api.http.monitoring import components
from gatlab_api.http.problems import RETRY_SOON, Problem, problems
from gatlab_api.routes.schemas import Health, Identity, WorkersPage
from gatlab_store.errors import DiskFull
from gatlab_store.queries import live_workers

router = APIRouter(tags=["service"])
health_router = APIRouter(tags=["service"])
"""Open to callers without a token."""


@health_router.get("/healthz")
async def get_liveness(request: Request) -> Health:
    """Answers for as long as the process does, whatever else is down."""
    return Health(version=request.app.version)


@health_router.get("/readyz", responses=problems(503))
async def get_readiness(request: Request, service: ServiceDep) -> Health:
    """503, naming what is down, unless the database and the broker answer, and the disk has room."""
    if down := [name for name, up in (await components(service)).items() if not up]:
        raise Problem(
            503,
            "; ".join(str(DiskFull()) if it == "disk" else f"the {it} is down" for it in down),
            RETRY_SOON,
        )
    return Health(version=request.app.version)


@router.get("/workers")
def list_workers(database: DatabaseDep) -> WorkersPage:
    """The live workers, their devices, the shards that each is running, and any failed self-check."""
    return WorkersPage(rows=live_workers(database))


@router.get("/me")
async def get_caller(caller: CallerDep) -> Identity:
    """Whom the server takes you for: `local`, where it needs no tokens."""
    return Identity(name=caller.name, admin=caller.admin)


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(await request.app.state.metrics.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
