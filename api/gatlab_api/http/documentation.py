"""The parts of the OpenAPI document that FastAPI cannot derive from the routes."""

from typing import Any

from fastapi import FastAPI

from gatcore.experiments.schema import spec_schema
from gatlab_api.http.problems import ProblemDetails

DESCRIPTION = """
When does graph attention help? Send a spec to **POST /experiments**, poll the job that it returns, and read
the results. The examples there run as they are; add the header `Prefer: wait=30` to get the results at once.

If this server needs tokens, enter yours under **Authorize**. Errors are `application/problem+json`.
"""

_SCHEMAS = "#/components/schemas/"
_CSBM = {"source": "csbm", "n": 400, "p": 0.5, "q": 0.1, "sigma": 0.1}
_EXAMPLES = {
    "sweep": {
        "summary": "Four fixed-weight models, as the signal grows",
        "value": {
            "name": "first sweep",
            "data": _CSBM,
            "models": ["linear", "gcn", "gat", {"type": "mlp_gat", "R": 1}],
            "sweep": {"data.kappa": {"start": 0.1, "stop": 10, "steps": 5, "scale": "log"}},
            "trials": 5,
        },
    },
    "edges": {
        "summary": "Every attention coefficient of one small graph",
        "value": {
            "data": {**_CSBM, "n": 20, "kappa": 2},
            "models": ["mlp_gat"],
            "trials": 1,
            "keep": ["edges"],
        },
    },
    "threshold": {
        "summary": "The signal that each model needs to be perfect",
        "value": {"kind": "threshold", "data": _CSBM, "models": ["linear", "gcn"], "trials": 5},
    },
    "train": {
        "summary": "Trained GAT against GATv2",
        "value": {
            "kind": "train",
            "data": {**_CSBM, "n": 100, "kappa": 1},
            "models": ["gat", "gatv2"],
            "training": {"epochs": 20},
            "trials": 2,
        },
    },
}

SPEC_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Spec"}, "examples": _EXAMPLES}},
    }
}
"""The `openapi_extra` of a route that reads a spec."""


def document_schemas(app: FastAPI) -> None:
    """Adds the schemas of specs and problems, when the document is first asked for."""
    derived = app.openapi

    def openapi() -> dict[str, Any]:
        document = derived()
        schemas = document["components"]["schemas"]
        if "Spec" not in schemas:
            problem = ProblemDetails.model_json_schema(ref_template=_SCHEMAS + "{model}")
            schemas.update(problem.pop("$defs"), ProblemDetails=problem, Spec=spec_schema())
        return document

    app.openapi = openapi  # type: ignore[method-assign]
