"""What an operator types: commands with their flags, and settings."""

from enum import Enum
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer

from gatlab.cli import app
from gatlab_store.settings import Settings


def command_promises():
    return _command("command gatlab", typer.main.get_command(app))


def _command(subject, command):
    yield subject, "exists"
    annotations = get_type_hints(command.callback) if command.callback else {}
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        # A user types an argument's place, and never its name.
        names = [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts
        for name in (*names, *parameter.secondary_opts):
            yield subject, f"takes {name}" + (" as a switch" if getattr(parameter, "is_flag", False) else "")
            yield from (
                (subject, f"{name} may be {each}") for each in _choices(annotations.get(parameter.name))
            )
            if parameter.required:
                yield subject, f"requires {name}"
            elif parameter.default is not None:
                yield subject, f"{name} defaults to {parameter.default}"
            if parameter.multiple or parameter.nargs == -1:
                yield subject, f"{name} may be repeated"
            if parameter.envvar:
                yield subject, f"{name} is read from {parameter.envvar}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{subject} {name}", subcommand)


def setting_promises():
    for name, field in Settings.model_fields.items():
        subject = f"setting {Settings.model_config['env_prefix']}{name.upper()}"
        default = field.get_default(call_default_factory=True)
        if isinstance(default, Path):
            default = "~" / default.relative_to(Path.home())
        yield subject, "requires a value" if field.is_required() else f"defaults to {default}"
        yield from ((subject, f"may be {choice}") for choice in _choices(field.annotation))


def _choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [member.value for member in annotation]
    return [choice for part in get_args(annotation) for choice in _choices(part)]
