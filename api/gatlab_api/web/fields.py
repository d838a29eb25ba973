"""The editor's form: a field for everything that a spec says or could say.

The spec may be half written or wrong, so nothing here trusts its shape. The API judges it.
"""

import inspect
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Literal

from gatcore.errors import pointer
from gatcore.experiments.kinds import KINDS, Kind
from gatcore.experiments.spec import MAX_MODELS, Spec
from gatcore.results.metrics import METRICS, Metric
from gatcore.specs.section import Section
from gatcore.specs.sweep import Range
from gatcore.specs.template import numeric_fields, sweepable_fields

Path = tuple[str | int, ...]
Syntax = Literal["text", "words", "value", "values"]
"""How the page reads what is typed: as it stands or as JSON, and as one item or a comma-separated list."""

TOP_FIELDS = [
    "name",
    "tags",
    "kind",
    "recipe",
    "effort",
    "sample",
    "trials",
    "seed",
    "baseline",
    "metric",
    "device",
    "keep",
    "reuse",
]
_SET_BY = {"sweep": "swept", "tune": "tuned"}


@dataclass(frozen=True)
class Field:
    path: Path
    label: str
    text: str
    syntax: Syntax
    hint: str = ""
    choices: list[str] = field(default_factory=list)
    set_by_axis: str = ""
    """`swept` or `tuned`, if it is."""

    @property
    def pointer(self) -> str:
        return pointer(*self.path)


@dataclass(frozen=True)
class FieldGroup:
    path: Path
    title: str
    fields: list[Field]
    about: str = ""

    @property
    def pointer(self) -> str:
        return pointer(*self.path)


@dataclass(frozen=True)
class Axes:
    """The spec's `sweep` or `tune`."""

    name: str
    given: list[FieldGroup]
    free: list[str]
    """The paths that could be added."""


class Form:
    new_recipe = "residual"
    """Where a new `train` spec starts. A spec that names no recipe keeps the released default."""
    foreign_fields: ClassVar = {name: sorted(kind.foreign_fields) for name, kind in KINDS.items()}

    def __init__(self, spec: Mapping[str, Any]) -> None:
        kind = KINDS.get(str(spec.get("kind")), KINDS["ansatz"])
        # What the kind does not take is shown only if the spec has it, so that it can be emptied.
        hidden = {name for name in kind.foreign_fields if not spec.get(name)}
        groups = [name for name in ("sweep", "tune") if name not in hidden]
        self._axes = {path: group for group in groups for path in _mapping(spec.get(group))}
        self._sweepable: list[str] = []
        self.whole_paths: set[str] = set()
        self._metrics: list[Metric] = list(METRICS.values())
        self.data = self._data(_mapping(spec.get("data")), kind)
        models = spec["models"][:MAX_MODELS] if isinstance(spec.get("models"), list) else []
        self.models = [self._model(index, entry, kind) for index, entry in enumerate(models)]
        ranking = {"type": "string", "enum": [metric.name for metric in self._metrics if metric.better]}
        top = {**_properties(Spec), "metric": _properties(Spec)["metric"] | {"anyOf": [ranking]}}
        placed = ["data", "models", "sweep", "tune", *(kind.settings or ())[:1]]
        names = dict.fromkeys([*(it for it in TOP_FIELDS if it not in hidden), *spec])
        self.top = [_field((it,), spec.get(it), top.get(it, {})) for it in names if it not in placed]
        self.shows_models = "models" not in hidden
        self.model_types = {name: _about(it).partition("\n\n")[0] for name, it in kind.models.items()}
        self.settings = None
        if kind.settings and kind.settings[0] not in hidden:
            name, section = kind.settings
            fields = self._fields((name,), name, _mapping(spec.get(name)), section)
            self.settings = FieldGroup((name,), name.capitalize(), list(fields))
        of_models = Counter(path.rpartition(".")[2] for path in self._sweepable if path.startswith("models."))
        shared = [f"models.*.{name}" for name, count in of_models.items() if count > 1]
        free = [path for path in (*self._sweepable, *shared) if path not in self._axes]
        tunable = sorted((it for it in free if not it.startswith("data.")), key=lambda it: "*" not in it)
        self.axes = [
            Axes(
                group,
                [_axis(group, path, definition) for path, definition in _mapping(spec.get(group)).items()],
                free if group == "sweep" else tunable,
            )
            for group in groups
        ]

    def _data(self, raw: dict[str, Any], kind: Kind) -> FieldGroup:
        section = kind.sources.get(str(raw.get("source", "csbm")))
        self._metrics += section.reported_metrics if section else ()
        source = {"source": {"type": "string", "enum": list(kind.sources)}}
        return FieldGroup(
            ("data",), "Data", list(self._fields(("data",), "data", raw, section, source)), _about(section)
        )

    def _model(self, index: int, entry: object, kind: Kind) -> FieldGroup:
        raw = {"type": entry} if isinstance(entry, str) else _mapping(entry)
        section, model_type = kind.model_class(raw), str(raw.get("type", ""))
        self._metrics += section.reported_metrics if section else ()
        fields = self._fields(("models", index), f"models.{raw.get('name', model_type)}", raw, section)
        return FieldGroup(
            ("models", index), model_type, [it for it in fields if it.label != "type"], _about(section)
        )

    def _fields(
        self,
        at: Path,
        prefix: str,
        raw: dict[str, Any],
        section: type[Section] | None,
        own: dict[str, Any] | None = None,
    ) -> Iterator[Field]:
        """Unknown names get fields too, so that their errors have a place and they can be emptied."""
        properties = _properties(section) | (own or {})
        self._sweepable += [f"{prefix}.{name}" for name in (sweepable_fields(section) if section else ())]
        for name in {**properties, **raw}:
            if properties.get(name, {}).get("readOnly"):
                continue
            paths = [f"{prefix}.{name}", *[f"models.*.{name}"] * (at[0] == "models")]
            if section and numeric_fields(section).get(name):
                self.whole_paths.update(paths)
            axis = next(filter(None, map(self._axes.get, paths)), "")
            yield _field((*at, name), raw.get(name), properties.get(name, {}), _SET_BY.get(axis, ""))


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _about(section: type[Section] | None) -> str:
    """Its own docstring. One that it inherits would describe something else."""
    return inspect.cleandoc(section.__doc__ or "").replace("`", "") if section else ""


@cache
def _properties(section: type[Section] | None) -> dict[str, Any]:
    return section.model_json_schema()["properties"] if section else {}


def _field(path: Path, value: object, schema: dict[str, Any], set_by_axis: str = "") -> Field:
    options = [option for option in schema.get("anyOf", [schema]) if option.get("type") != "null"]
    only = options[0] if len(options) == 1 else {}
    syntax: Syntax = "text" if only.get("type") == "string" else "value"
    text = _text(value)
    if only.get("items", {}).get("type") == "string" and isinstance(value, list | None):
        syntax, text = "words", ", ".join(map(_text, value or []))
    choices = [_text(choice) for choice in only.get("enum", [True, False] * (only.get("type") == "boolean"))]
    return Field(path, str(path[-1]), text, syntax, schema.get("description", ""), choices, set_by_axis)


def _axis(group: str, path: str, definition: object) -> FieldGroup:
    at = (group, path)
    if isinstance(definition, dict):
        properties = _properties(Range)
        return FieldGroup(
            at, path, [_field((*at, name), definition.get(name), it) for name, it in properties.items()]
        )
    text = _text(definition)[1:-1] if isinstance(definition, list) else _text(definition)
    return FieldGroup(at, path, [Field(at, "values", text, "values", "Separated by commas")])


def _text(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
