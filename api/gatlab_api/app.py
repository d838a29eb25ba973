"""The application: its routes, and what wraps them."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from gatlab_api import web
from gatlab_api.bundle import route as bundle
from gatlab_api.http.dependencies import authenticate
from gatlab_api.http.documentation import DESCRIPTION, document_schemas
from gatlab_api.http.guard import Guard
from gatlab_api.http.monitoring import Metrics, Observer
from gatlab_api.http.problems import add_error_handlers, problems
from gatlab_api.routes import datasets, experiments, figures, jobs, operations, reports, results, table
from gatlab_api.service import Service
from gatlab_store.settings import Settings


def create_app(settings: Settings, listening_on: str = "127.0.0.1") -> FastAPI:
    """The HTTP side alone. `server.serve` runs the reconciler and the embedded worker beside it."""
    app = FastAPIOffline(
        title="gatlab",
        version=version("gatlab"),
        description=DESCRIPTION,
        redoc_url=None,
        # The redirect would be absolute, and so wrong behind a proxy.
        redirect_slashes=False,
        responses=problems(400, 403, 408, 413),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = Service(settings, listening_on)
    app.state.error_page = web.error_page
    app.state.metrics = Metrics(app.state.service)

    for module in (
        experiments,
        jobs,
        results,
        table,
        bundle,
        reports,
        web.report,
        figures,
        datasets,
        operations,
    ):
        app.include_router(
            module.router, dependencies=[Depends(authenticate)], responses=problems(401, 422, 503)
        )
    app.include_router(operations.health_router)
    app.include_router(web.router)

    app.add_middleware(Guard)
    app.add_middleware(Observer, metrics=app.state.metrics)
    add_error_handlers(app)
    document_schemas(app)
    return app
