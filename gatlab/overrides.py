"""Changing a spec by dotted paths, as `--set data.n=4000` does."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from gatlab.errors import UsageError
from gatlab.transport import Record

_RANGE_FIELDS = ("start", "stop", "steps", "scale")


def override(spec: Record, changes: Mapping[str, Any], usual_models: Callable[[Record], list[str]]) -> Record:
    """A changed copy. None removes a field, and a value for a swept field replaces its axis.

    `usual_models` names the models of a spec that lists none.
    """
    spec = copy.deepcopy(spec)
    # Models' options come last, since other changes may decide which models there are.
    for path, value in sorted(changes.items(), key=lambda change: change[0].startswith("models.")):
        if isinstance(sweep := spec.get("sweep"), dict) and path in sweep:
            # The axis stands in for the field, so that either can then be replaced or removed.
            _set(spec, path, sweep.pop(path), usual_models)
        _set(spec, path, value, usual_models)
    return spec


def _set(spec: Record, path: str, value: Any, usual_models: Callable[[Record], list[str]]) -> None:
    if path.startswith("models."):
        spec["models"] = spec.get("models") or usual_models(spec)
        name, _, option = path.removeprefix("models.").rpartition(".")
        _assign(_model(spec["models"], name, path), [option], value, path)
    else:
        _assign(spec, steps_of(path), value, path)


def steps_of(path: str) -> list[str]:
    """The keys that lead to a field. The name of a sweep's axis is one key, dots and all."""
    steps = path.split(".")
    if steps[0] != "sweep" or len(steps) == 1:
        return steps
    end = -1 if steps[-1] in _RANGE_FIELDS and len(steps) > (4 if steps[1] == "models" else 3) else len(steps)
    return ["sweep", ".".join(steps[1:end]), *steps[end:]]


def _model(models: Any, name: str, path: str) -> Record:
    """The model of that name, turned into an object where the spec gave only its type."""
    names = []
    for index, entry in enumerate(models if isinstance(models, list) else []):
        model = entry if isinstance(entry, dict) else {"type": entry}
        names.append(str(model.get("name") or model.get("type")))
        if names[-1] == name:
            models[index] = model
            return model
    raise UsageError(f"cannot set {path}: write models.NAME.OPTION, where NAME is one of: {', '.join(names)}")


def _assign(section: Any, steps: list[str], value: Any, path: str) -> None:
    for step in steps[:-1]:
        if section.get(step) is None:
            section[step] = {}
        section = section[step]
        if not isinstance(section, dict):
            raise UsageError(f"cannot set {path}: {step} has no fields")
    if value is not None:
        section[steps[-1]] = value
    elif steps[-1] in section:
        del section[steps[-1]]
    else:
        raise UsageError(f"cannot remove {path}: the spec does not give it")
