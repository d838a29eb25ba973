"""The `gatlab` command."""

import io
import logging
import sys
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from gatcore.errors import InputError
from gatlab.commands import dataset, diagnose, doctor, jobs, paper, run, service, specs, verify
from gatlab.display.terminal import note, say, warn
from gatlab.errors import ExitCode, GatlabError

COMMAND_MODULES = [diagnose, run, specs, jobs, paper, dataset, verify, service, doctor]


class _OneLineErrors(TyperGroup):
    """Reports what a user can mend as one line and an exit code. A bug keeps its traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except GatlabError as error:
            _fail(error, error.exit_code)
        except InputError as error:
            _fail(error, ExitCode.BAD_INPUT)
        except UnicodeEncodeError as error:
            _fail(f"{error.object} is not UTF-8 text", ExitCode.BAD_INPUT)
        except BrokenPipeError:
            # Typer ends quietly when the reader, such as `head`, has had enough.
            raise
        except OSError as error:
            if error.filename:
                _fail(f"{error.filename}: {error.strerror}", ExitCode.BAD_INPUT)
            _fail(error, ExitCode.FAILED)


class _LoggedWarnings(logging.Handler):
    """Prints what the client logs as text. A command prints an import's warnings itself, below its report."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "gatlab.imports":
            warn(record.getMessage())


def _fail(cause: object, code: ExitCode) -> NoReturn:
    # A failed job may carry the traceback of a user's layer, after an empty line.
    summary, _, traceback = str(cause).partition("\n\n")
    note(f"error: {' '.join(summary.splitlines())}", style="red")
    for line in traceback.splitlines():
        note(line)
    raise typer.Exit(code)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"gatlab {version('gatlab')}")
        raise typer.Exit


app = typer.Typer(
    cls=_OneLineErrors,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _gatlab(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """When does graph attention help? Try: gatlab run --preset hard-regime"""


for module in COMMAND_MODULES:
    module.register(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A Greek letter must not end a command whose output is not UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("gatlab").addHandler(_LoggedWarnings())
    app(prog_name="gatlab")
