"""Changing a spec by dotted paths, as `--set data.n=4000` does."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gatlab.errors import UsageError
from gatlab.transport import Record

ModelsOf = Callable[[Record], list[Record]]

_AXIS_GROUPS = ("sweep", "tune")
_RANGE_FIELDS = ("start", "stop", "steps", "scale")
_MODELS_SECTIONS = ("training", "arguments")


def override(spec: Record, changes: Mapping[str, Any], models_of: ModelsOf) -> Record:
    """A changed copy. None removes a field, and a value for a swept or tuned field replaces its axis.

    `models_of` gives a spec's models with their defaults filled in, even if it lists none.
    """
    spec = copy.deepcopy(spec)
    # Models' options come last, since other changes may decide which models there are.
    for path, value in sorted(changes.items(), key=lambda change: change[0].startswith("models.")):
        groups = [axes for name in _AXIS_GROUPS if isinstance(axes := spec.get(name), dict) and path in axes]
        for axes in groups:
            del axes[path]
        if value is None and groups:
            with suppress(UsageError):  # The spec need not give the field beside its axis.
                _set(spec, path, None, models_of)
        else:
            _set(spec, path, value, models_of)
    return spec


def extended(submitted: Record, resolved: Record, trials: int | None, models: Sequence[Any]) -> Record:
    """A job's spec with more trials or models. It may reuse runs, even if the job itself did not."""
    spec = {name: value for name, value in submitted.items() if name != "reuse"}
    if trials is not None:
        spec["trials"] = trials
    if models and "models" not in resolved:
        raise UsageError("cannot add a model: a diagnosis chooses its own")
    if models:
        usual = [model["type"] for model in resolved["models"]]
        spec["models"] = [*(spec.get("models") or usual), *([models] if isinstance(models, str) else models)]
    return spec


def _set(spec: Record, path: str, value: Any, models_of: ModelsOf) -> None:
    if not path.startswith("models."):
        _assign(spec, steps_of(path), value, path)
        return
    if spec.get("kind") == "diagnose":
        raise UsageError(f"cannot set {path}: a diagnosis chooses its own models")
    spec["models"] = spec.get("models") or [model["type"] for model in models_of(spec)]
    models = spec["models"] if isinstance(spec["models"], list) else []
    entries = [entry if isinstance(entry, dict) else {"type": entry} for entry in models]
    names = [str(entry.get("name") or entry.get("type")) for entry in entries]
    name, *steps = path.removeprefix("models.").rsplit(".", 1)
    if name not in names and name.rpartition(".")[2] in _MODELS_SECTIONS:
        name, *steps = path.removeprefix("models.").rsplit(".", 2)
    chosen = [index for index, it in enumerate(names) if it == name and steps][:1]
    if name == "*" and steps and not chosen:
        chosen = [index for index, model in enumerate(models_of(spec)) if steps[0] in model]
    if not chosen:
        known = ", ".join(names)
        raise UsageError(f"cannot set {path}: write models.NAME.OPTION, where NAME is one of: {known}")
    for index in chosen:
        models[index] = entries[index]
        _assign(models[index], steps, value, path)


def steps_of(path: str) -> list[str]:
    """The keys that lead to a field. The name of an axis is one key, dots and all."""
    group, *steps = path.split(".")
    if group not in _AXIS_GROUPS or not steps:
        return [group, *steps]
    shortest = 2 if steps[0] != "models" else 4 if steps[-2:-1] and steps[-2] in _MODELS_SECTIONS else 3
    end = -1 if steps[-1] in _RANGE_FIELDS and len(steps) > shortest else len(steps)
    return [group, ".".join(steps[:end]), *steps[end:]]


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
