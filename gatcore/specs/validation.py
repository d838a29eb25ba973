"""Turns whatever is wrong with a spec into faults that point at a field."""

import difflib
import math
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from gatcore.errors import Fault, SpecError, pointer, spec_error
from gatcore.specs.section import FieldError

Model = TypeVar("Model", bound=BaseModel)

_MAX_DEPTH = 8
_MAX_FAULTS = 20
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def plain_json(value: object, path: tuple[str | int, ...] = ()) -> Any:
    """A copy made of JSON's own types, refusing what JSON or a database cannot hold."""
    if len(path) > _MAX_DEPTH:
        raise spec_error(pointer(*path), "is nested too deeply")
    match value:
        case np.ndarray() | np.generic():
            return plain_json(value.tolist(), path)
        case Mapping():
            if not all(isinstance(key, str) and not _UNSTORABLE.search(key) for key in value):
                raise spec_error(pointer(*path), "field names must be text, without NUL or lone surrogates")
            return {key: plain_json(item, (*path, key)) for key, item in value.items()}
        case list() | tuple() | range():
            return [plain_json(item, (*path, index)) for index, item in enumerate(value)]
        case str() if _UNSTORABLE.search(value):
            raise spec_error(pointer(*path), "text may not hold NUL or a lone surrogate")
        case float() if not math.isfinite(value):
            raise spec_error(pointer(*path), "must be a finite number, not NaN or infinity")
        case int() if value.bit_length() > 1000:
            raise spec_error(pointer(*path), "is too large a number")
        case str() | int() | float() | None:
            return value
        case _:
            raise spec_error(pointer(*path), f"a {type(value).__name__} is not a JSON value")


def unknown(what: str, name: object, choices: Collection[str]) -> str:
    """The message for a name that is not among the choices."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(name)[:100].lower(), by_lower_case, n=1)
    advice = f"did you mean {by_lower_case[close[0]]!r}?" if close else f"choose from {', '.join(choices)}"
    return f"unknown {what} {name!r:.100}; {advice if choices else 'there is none to choose here'}"


@cache
def fields_of(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """By the names that a spec uses."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def validate(model: type[Model], values: object, at: str = "") -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise SpecError(_faults(model, values, error, at)) from None


def _faults(model: type[BaseModel], values: object, error: ValidationError, at: str) -> list[Fault]:
    details: dict[str, list[str]] = {}
    for problem in error.errors(include_url=False)[:_MAX_FAULTS]:
        path, detail = _path_within(values, problem["loc"]), problem["msg"]
        cause = problem.get("ctx", {}).get("error")
        match problem["type"]:
            case "default_factory_not_called":
                continue
            case "extra_forbidden":
                detail = unknown("field", path[-1], fields_of(model))
            case "missing":
                path, detail = list(problem["loc"]), "is required"
            case "model_type" | "dict_type":
                detail = "must be an object"
            case "value_error":
                path, detail = [*path, cause.field] if isinstance(cause, FieldError) else path, str(cause)
            case _:
                detail = detail.replace("Input should", "must")
        details.setdefault(at + pointer(*path), []).append(detail)
    # A field that may take several types gets one complaint from each.
    return [Fault(where, ", or ".join(dict.fromkeys(texts))) for where, texts in details.items()]


def _path_within(values: Any, location: tuple[str | int, ...]) -> list[str | int]:
    """The location without the steps by which pydantic names a member of a union."""
    path = []
    for step in location:
        children = dict(enumerate(values)) if isinstance(values, list) else values
        if isinstance(children, dict) and step in children:
            path.append(step)
            values = children[step]
    return path
