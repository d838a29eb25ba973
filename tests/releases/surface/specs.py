"""What a spec may say, and the defaults that it gets, as the API shows them."""

import json
from itertools import product

from tests.releases.surface.schemas import field_promises

_CSBM = {"n": 100, "p": 0.5, "q": 0.1}
# The least that each source must be told, by a name for the case. Add a new source here.
LEAST_DATA = {
    "csbm": _CSBM,
    "csbm with kappa": _CSBM | {"kappa": 1},
    "csbm with distance": _CSBM | {"distance": 1},
    "dataset": {"source": "dataset", "name": "splits"},
    "dataset with one_vs_all": {"source": "dataset", "name": "splits", "one_vs_all": 1},
    "dataset without features": {"source": "dataset", "name": "featureless"},
    "dictionary_lookup": {"source": "dictionary_lookup", "k": 4},
    "contextual": {"source": "contextual", "n": 100, "features": 50, "phi": 0.5},
    "contextual with lambda": {"source": "contextual", "n": 100, "features": 50, "lambda": 1, "mu": 1},
}
_LEAST_OPTIONS = {"custom": {"score": "zi * zj"}}


def spec_promises(api):
    document = api.get("/openapi.json")
    body = document["paths"]["/experiments"]["post"]["requestBody"]["content"]["application/json"]
    fields = set(field_promises(body["schema"], document, "spec"))
    # A section's defaults may depend on the kind and the source, so they are taken from resolved specs.
    yield from (
        (path, promise)
        for path, promise in fields
        if path.startswith("spec.sweep") or not promise.startswith("defaults")
    )
    kinds, models = _listed_values(fields, "spec.kind"), _listed_values(fields, "spec.models[]")
    for kind, (case, data) in product(kinds, LEAST_DATA.items()):
        yield from _defaults(api, f"defaults of {kind} on {case}", {"kind": kind, "data": data}, models)
    yield from (("presets", f"include {row['name']}") for row in api.get("/presets")["rows"])
    yield from (("public graphs", f"include {name}") for name in api.get("/datasets")["catalogue"])


def _listed_values(fields, path):
    quoted = (promise.removeprefix("may be ") for at, promise in fields if at == path)
    return [json.loads(value) for value in quoted if value.startswith('"')]


def _defaults(api, subject, spec, models):
    usual = _resolved(api, spec)
    if usual and "models" not in usual:
        yield from ((subject, line) for line in _assignments(usual))
        return
    if usual:
        yield subject, f"models = {json.dumps([model['type'] for model in usual['models']])}"
    for model in models:
        if resolved := _resolved(api, spec | {"models": [{"type": model, **_LEAST_OPTIONS.get(model, {})}]}):
            (options,) = resolved.pop("models")
            yield from ((subject, line) for line in _assignments(resolved | {f"models.{model}": options}))


def _resolved(api, spec):
    """The spec with its defaults, or None for a combination that is refused."""
    response = api.http.post("/experiments/validate", json=spec)
    return None if response.status_code == 422 else response.raise_for_status().json()["spec"]


def _assignments(section, prefix=""):
    for name, value in section.items():
        if value and isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{name}.")
        else:
            # JSON has one type of number, so 1.0 and 1 are the same default.
            whole = isinstance(value, float) and value.is_integer()
            yield f"{prefix}{name} = {json.dumps(int(value) if whole else value)}"
