"""The JSON schema of a spec, for the API's documentation. Validation is stricter: it knows the points."""

from typing import Any

from gatcore.experiments.kinds import KINDS
from gatcore.experiments.spec import MAX_MODELS, Spec
from gatcore.specs.section import Section
from gatcore.specs.sweep import Range, SampledRange
from gatcore.specs.template import numeric_fields

_FORMULA = {"type": "string", "title": "Formula"}


def spec_schema() -> dict[str, Any]:
    sources = {(name, source): None for kind in KINDS.values() for name, source in kind.sources.items()}
    models = {(name, model): None for kind in KINDS.values() for name, model in kind.models.items()}
    model_names = {"type": "string", "enum": sorted({name for name, _ in models})}
    model_objects = [_section_schema(model, type=name) for name, model in models]
    schema = Spec.model_json_schema()
    fields = schema["properties"]
    fields["data"] = {"anyOf": [_section_schema(source, source=name) for name, source in sources]}
    fields["models"] = {
        "type": "array",
        "minItems": 1,
        "maxItems": MAX_MODELS,
        "items": {"anyOf": [model_names, *model_objects]},
    }
    for group, ranges in (("sweep", SampledRange), ("tune", Range)):
        listed = {"type": "array", "minItems": 1, "items": {}}
        fields[group]["additionalProperties"] = {"anyOf": [listed, _range_schema(ranges)]}
    for name, section in (kind.settings for kind in KINDS.values() if kind.settings):
        fields[name] = _section_schema(section)
    return schema


def _range_schema(section: type[Range]) -> dict[str, Any]:
    schema = section.model_json_schema()
    for end in ("start", "stop"):
        schema["properties"][end] = {"anyOf": [schema["properties"][end], _FORMULA]}
    return schema


def _section_schema(section: type[Section], **fixed: str) -> dict[str, Any]:
    schema = section.model_json_schema()
    # Any field may come from the sweep instead.
    schema.pop("required", None)
    fields = schema["properties"]
    for name in numeric_fields(section):
        fields[name] = {"anyOf": [fields[name], _FORMULA]}
    fields.update({name: {"type": "string", "const": value} for name, value in fixed.items()})
    return schema
