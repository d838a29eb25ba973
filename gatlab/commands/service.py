"""The commands that run and administer a server. They work on the database, not through the API."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from gatlab.commands.options import AsJson
from gatlab.display.terminal import note, print_json, print_table, say
from gatlab.errors import GatlabError, UsageError

if TYPE_CHECKING:
    from gatlab_store.database import Database
    from gatlab_store.settings import Settings

Device = Annotated[str, typer.Option(help="cpu, or cuda:N for a GPU.")]
Slots = Annotated[
    int | None, typer.Option(min=1, help="How many shards run at once. Default: from the cores.")
]
Threads = Annotated[int | None, typer.Option(min=1, help="Threads for each slot. Default: from the cores.")]
Person = Annotated[str, typer.Argument(metavar="NAME", help="The person, who owns the jobs sent with it.")]

_LONGEST_NAME = 100


def register(app: typer.Typer) -> None:
    for command in (serve, worker, migrate):
        app.command()(command)
    token = typer.Typer(help="Create, list and revoke tokens.", no_args_is_help=True, rich_markup_mode=None)
    token.command("create")(create_token)
    token.command("list")(list_tokens)
    token.command("revoke")(revoke_token)
    app.add_typer(token, name="token")


def serve(
    host: Annotated[str, typer.Option(help="Beyond loopback, callers need tokens.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    device: Device = "cpu",
    slots: Slots = None,
    threads: Threads = None,
) -> None:
    """Run the API and the web page; without GATLAB_BROKER_URL, a worker too."""
    from gatlab_api.hosting import server

    with _settings() as settings:
        if (device != "cpu" or slots or threads) and not settings.embedded:
            raise UsageError(
                "with GATLAB_BROKER_URL set, --device, --slots and --threads belong to `gatlab worker`"
            )
        server.serve(settings, host, port, device=device, slots=slots, threads=threads)


def worker(
    device: Device = "cpu",
    slots: Slots = None,
    threads: Threads = None,
    check: Annotated[
        bool, typer.Option("--check", help="Start nothing; fail unless a worker on this host is live.")
    ] = False,
) -> None:
    """Run a worker for the service at GATLAB_DATABASE_URL and GATLAB_BROKER_URL."""
    if check:
        _check_worker()
        return
    from gatlab_worker.worker import run_worker

    with _settings() as settings:
        run_worker(settings, device, slots, threads)


def _check_worker() -> None:
    from gatlab_store.queries import live_workers

    with _database() as database:
        if socket.gethostname() not in (found.host for found in live_workers(database)):
            raise GatlabError("no worker on this host is live")


def migrate() -> None:
    """Upgrade the database's schema to this release."""
    from gatlab_store.database import Database
    from gatlab_store.schema import upgrade

    with _settings() as settings, closing(Database(settings)) as database:
        upgrade(database)
    note("The schema is up to date.")


def create_token(
    name: Person,
    admin: Annotated[bool, typer.Option("--admin", help="May cancel and delete anyone's work.")] = False,
) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    from gatlab_store.data import tokens

    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise UsageError(f"a name has 1 to {_LONGEST_NAME} printable characters, and no space at either end")
    with _database() as database:
        say(tokens.create_token(database, name, admin=admin))


def list_tokens(as_json: AsJson = False) -> None:
    """List who holds tokens."""
    from gatlab_store.data import tokens

    with _database() as database:
        records = tokens.list_tokens(database)
    rows = [
        asdict(record)
        | {
            "created_at": record.created_at.isoformat(timespec="seconds"),
            "revoked_at": record.revoked_at and record.revoked_at.isoformat(timespec="seconds"),
        }
        for record in records
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(["id", "name", "admin", "created", "revoked"], [list(row.values()) for row in rows])


def revoke_token(
    name: Person,
    token_id: Annotated[
        int | None,
        typer.Option("--id", min=1, max=2**31 - 1, help="Only this one, from `gatlab token list`."),
    ] = None,
) -> None:
    """Revoke a person's tokens, with immediate effect. Their jobs go on."""
    from gatlab_store.data import tokens

    with _database() as database:
        revoked = tokens.revoke_tokens(database, name, token_id)
    if not revoked:
        which = f" with the id {token_id}" if token_id else ""
        raise UsageError(f"{name!r} holds no active token{which}; see `gatlab token list`")
    note(f"Revoked {revoked} of {name}'s tokens.")


@contextmanager
def _settings() -> Iterator["Settings"]:
    """The settings, for a block whose expected failures become one-line errors."""
    from gatlab_api.hosting.local import StartError, read_settings
    from gatlab_store.errors import StoreError
    from gatlab_worker.worker import WorkerError

    try:
        yield read_settings()
    except (StartError, StoreError, WorkerError) as error:
        raise GatlabError(str(error)) from None


@contextmanager
def _database() -> Iterator["Database"]:
    from gatlab_store.database import Database
    from gatlab_store.schema import prepare_schema

    with _settings() as settings, closing(Database(settings)) as database:
        prepare_schema(database)
        yield database
