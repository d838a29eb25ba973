"""The editor's form: a field for everything that a spec says or could say.

The spec may be half written or wrong, so nothing here trusts its shape. The API judges it.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from gatcore.errors import pointer
from gatcore.kinds import KINDS
from gatcore.specs.point import Kind
from gatcore.specs.section import Section
from gatcore.specs.spec import MAX_MODELS, Spec
from gatcore.specs.sweep import Range

Path = tuple[str | int, ...]
Syntax = Literal["text", "words", "value", "values"]
"""How the page reads what is typed: as it stands or as JSON, and as one item or a comma-separated list."""

TOP_FIELDS = ["name", "tags", "kind", "trials", "seed", "baseline", "device", "keep"]


@dataclass(frozen=True)
class Field:
    path: Path
    label: str
    text: str
    syntax: Syntax
    hint: str = ""
    choices: list[str] = field(default_factory=list)
    swept: bool = False

    @property
    def pointer(self) -> str:
        return pointer(*self.path)


@dataclass(frozen=True)
class Group:
    path: Path
    title: str
    fields: list[Field]

    @property
    def pointer(self) -> str:
        return pointer(*self.path)


class Form:
    def __init__(self, spec: Mapping[str, Any]) -> None:
        kind = KINDS.get(str(spec.get("kind")), KINDS["ansatz"])
        self._sweep = _mapping(spec.get("sweep"))
        self._sweepable: list[str] = []
        self.top = [_field((name,), spec.get(name), _properties(Spec)[name]) for name in TOP_FIELDS]
        self.data = self._data(_mapping(spec.get("data")), kind)
        models = spec["models"][:MAX_MODELS] if isinstance(spec.get("models"), list) else []
        self.models = [self._model(index, entry, kind) for index, entry in enumerate(models)]
        self.model_types = list(kind.models)
        self.settings = None
        if kind.settings:
            name, section = kind.settings
            fields = self._fields((name,), name, _mapping(spec.get(name)), _properties(section))
            self.settings = Group((name,), name.capitalize(), list(fields))
        self.axes = [_axis(path, definition) for path, definition in self._sweep.items()]
        self.unswept = [path for path in self._sweepable if path not in self._sweep]

    def _data(self, raw: dict[str, Any], kind: Kind) -> Group:
        section = kind.sources.get(str(raw.get("source", "csbm")))
        properties = {**_properties(section), "source": {"type": "string", "enum": list(kind.sources)}}
        return Group(("data",), "Data", list(self._fields(("data",), "data", raw, properties, ("source",))))

    def _model(self, index: int, entry: object, kind: Kind) -> Group:
        raw = {"type": entry} if isinstance(entry, str) else dict(_mapping(entry))
        model_type = str(raw.pop("type", ""))
        properties = dict(_properties(kind.models.get(model_type)))
        properties.pop("type", None)
        prefix = f"models.{raw.get('name', model_type)}"
        fields = self._fields(("models", index), prefix, raw, properties, ("name",))
        return Group(("models", index), model_type, list(fields))

    def _fields(
        self,
        at: Path,
        prefix: str,
        raw: dict[str, Any],
        properties: dict[str, Any],
        fixed: tuple[str, ...] = (),
    ) -> Iterator[Field]:
        """Unknown names get fields too, so that their errors have a place and they can be emptied."""
        self._sweepable += [f"{prefix}.{name}" for name in properties if name not in fixed]
        for name in {**properties, **raw}:
            yield _field(
                (*at, name), raw.get(name), properties.get(name, {}), f"{prefix}.{name}" in self._sweep
            )


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


@cache
def _properties(section: type[Section] | None) -> dict[str, Any]:
    return section.model_json_schema()["properties"] if section else {}


def _field(path: Path, value: object, schema: dict[str, Any], swept: bool = False) -> Field:
    options = [option for option in schema.get("anyOf", [schema]) if option.get("type") != "null"]
    only = options[0] if len(options) == 1 else {}
    syntax: Syntax = "text" if only.get("type") == "string" else "value"
    text = _text(value)
    if only.get("items", {}).get("type") == "string" and isinstance(value, list | None):
        syntax, text = "words", ", ".join(map(_text, value or []))
    choices = [_text(choice) for choice in only.get("enum", [True, False] * (only.get("type") == "boolean"))]
    return Field(path, str(path[-1]), text, syntax, schema.get("description", ""), choices, swept)


def _axis(path: str, definition: object) -> Group:
    at = ("sweep", path)
    if isinstance(definition, dict):
        properties = _properties(Range)
        return Group(
            at, path, [_field((*at, name), definition.get(name), it) for name, it in properties.items()]
        )
    text = json.dumps(definition, ensure_ascii=False).removeprefix("[").removesuffix("]")
    return Group(at, path, [Field(at, "values", text, "values", "Separated by commas")])


def _text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
