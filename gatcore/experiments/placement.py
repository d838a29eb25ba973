"""Names that are right, but in the wrong place: calling them unknown would send the reader astray."""

from collections.abc import Callable, Container
from typing import Any

from gatcore.errors import pointer, spec_error
from gatcore.experiments.kinds import KINDS, Kind
from gatcore.specs.validation import fields_of


def check_placement(spec: dict[str, Any]) -> None:
    """Refuses a name that belongs in another section or kind. Any other fault is left to validation."""
    for section, settings in (kind.settings for kind in KINDS.values() if kind.settings):
        for name in spec:
            if name in fields_of(settings):
                raise spec_error(pointer(name), f"belongs in the section {section!r}")
    own, data, models = spec.get("kind", "ansatz"), spec.get("data"), spec.get("models")
    if own not in list(KINDS) or not isinstance(data, dict):
        return

    def check(name: object, at: str, names_of: Callable[[Kind], Container[str]]) -> None:
        homes = [home for home, kind in KINDS.items() if isinstance(name, str) and name in names_of(kind)]
        if homes and own not in homes:
            raise spec_error(at, f"{name!r} applies to kind {' or '.join(map(repr, homes))}, not {own!r}")

    source = data.get("source", "csbm")
    check(source, "/data/source", lambda kind: kind.sources)
    for field in data if source in list(KINDS[own].sources) else ():
        check(
            field,
            pointer("data", field),
            lambda kind: fields_of(kind.sources[source]) if source in kind.sources else (),
        )
    for index, model in enumerate(models if isinstance(models, list) else ()):
        model_type = model.get("type") if isinstance(model, dict) else model
        check(model_type, pointer("models", index), lambda kind: kind.models)
