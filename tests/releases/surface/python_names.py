"""What the documented Python names promise: that they import, their members, and how they are called."""

import inspect
from importlib import import_module
from inspect import Parameter

from torch.nn import Module

from tests.releases.surface.documented import FORWARDED_KEYWORDS, NAMES

_MISSING = object()
_FOREIGN_BASES = {"ValueError": ValueError, "Exception": Exception, "tuple": tuple, "torch.nn.Module": Module}


def python_promises():
    found = {path: value for path in NAMES if (value := _import(path)) is not _MISSING}
    bases = _FOREIGN_BASES | {path: value for path, value in found.items() if inspect.isclass(value)}
    for path, value in found.items():
        yield f"python {path}", "exists"
        if inspect.isclass(value):
            yield from _class(path, value, bases)
        elif inspect.isfunction(value):
            yield from _call(path, value)


def _import(path):
    """As `from module import name` finds it."""
    module, _, name = path.rpartition(".")
    try:
        return getattr(import_module(module), name, _MISSING)
    except ModuleNotFoundError:
        return _MISSING


def _class(path, cls, bases):
    subject = f"python {path}"
    for name, base in bases.items():
        if name != path and base in cls.__mro__:
            yield subject, f"is a subclass of {name}"
    for name in getattr(cls, "__abstractmethods__", ()):
        yield subject, f"requires a subclass to write {name}"
    for name in NAMES[path].split():
        member = getattr(cls, name, _MISSING)
        if name == "__init__" or inspect.isfunction(member) or inspect.ismethod(member):
            yield subject, f"has the method {name}"
            yield from _call(f"{path}.{name}", cls if name == "__init__" else member)
        elif member is not _MISSING or _instances_have(cls, name):
            yield subject, f"has the attribute {name}"


def _instances_have(cls, name):
    """Whether it is a declared field, or one that a constructor names."""
    constructors = (vars(base).get("__init__") for base in cls.__mro__)
    return any(name in inspect.get_annotations(base) for base in cls.__mro__) or any(
        name in constructor.__code__.co_names
        for constructor in constructors
        if inspect.isfunction(constructor)
    )


def _call(path, function):
    subject = f"python {path}"
    yield subject, "can be called"
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, parameter in enumerate(parameters, start=1):
        name, kind, default = parameter.name, parameter.kind, parameter.default
        if kind is Parameter.VAR_KEYWORD:
            yield from (
                (subject, f"takes {each} by keyword") for each in FORWARDED_KEYWORDS.get(path, "").split()
            )
        if kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            yield subject, f"takes {name} in position {position}"
        if kind in (Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            yield subject, f"takes {name} by keyword"
        if default is Parameter.empty and kind not in (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL):
            yield subject, f"requires {name}"
        elif type(default) in (type(None), bool, int, float, str, tuple):
            yield subject, f"{name} defaults to {default!r}"
