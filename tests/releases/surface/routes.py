"""The HTTP routes, with their parameters and the fields of their answers."""

import re

from fastapi.routing import iter_route_contexts

from gatlab_api.app import create_app
from gatlab_store.settings import Settings
from tests.releases.surface.schemas import field_promises, resolve


def route_promises(api):
    document = api.get("/openapi.json")
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"http {method.upper()} {path}"
            yield from ((route, promise) for promise in _request(operation, document))
            yield from _responses(route, operation, document)
    yield from _pages(api.home)
    for metric, kind in re.findall(
        r"^# TYPE (gatlab_\S+) (\S+)", api.http.get("/metrics").text, re.MULTILINE
    ):
        # The Prometheus library adds these by itself.
        if not metric.endswith("_created"):
            yield "http GET /metrics", f"reports the {kind} {metric}"


def _request(operation, document):
    for parameter in operation.get("parameters", ()):
        name = f"{parameter['in']} {parameter['name']}"
        yield from _described(parameter["schema"], document, name)
        if parameter.get("required"):
            yield f"requires {name}"
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        yield f"takes {media_type}"
        schema = resolve(body["schema"], document)
        yield from (f"requires body.{name}" for name in schema.get("required", ()))
        # The only JSON body is a spec, whose fields `specs.py` lists once for all routes.
        if media_type != "application/json":
            yield from _described(schema, document, "body")


def _responses(route, operation, document):
    for status, response in operation["responses"].items():
        subject = route if status.startswith("2") else "http errors"
        yield subject, f"answers {status}"
        for media_type, body in response.get("content", {}).items():
            yield subject, f"answers {media_type}"
            for promise in _described(body.get("schema", {}), document, "answer"):
                # No caller breaks when a field stops being null.
                if " may be " in promise and not promise.endswith("may be null"):
                    yield subject, promise


def _described(schema, document, name):
    return (f"{path} {promise}" for path, promise in field_promises(schema, document, name))


def _pages(home):
    """What people bookmark, and the OpenAPI document leaves out."""
    app = create_app(Settings(home=home, database_url=None, broker_url=None))
    for route in iter_route_contexts(app.routes):
        if "GET" in (route.methods or ()) and not route.include_in_schema:
            page = f"page {route.path}"
            yield page, "exists"
            if dependant := getattr(route, "dependant", None):
                yield from ((page, f"takes query {parameter.alias}") for parameter in dependant.query_params)
