"""How commands share the one service that may run on a GATLAB_HOME.

The service holds `service.lock` and writes its address there. A command that finds no service starts a
temporary one, which lives for as long as any command holds a shared lock on `commands.lock`. The kernel
drops the locks of a dead process, so nothing goes stale after a crash.
"""

import fcntl
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from pydantic import ValidationError

from gatcore.limits import setting
from gatlab_store.settings import Settings

_SERVICE_LOCK = "service.lock"
_COMMANDS_LOCK = "commands.lock"
_LOG = "service.log"
_POLL_SECONDS = 0.02
_HANDOVER_SECONDS = 1.0
_START_SECONDS = 120.0


class StartError(RuntimeError):
    """The service cannot start. The message is one line that names the cause."""


@dataclass(frozen=True)
class LocalService:
    url: str
    temporary: bool
    """Whether it stops, and its jobs pause, when the last command ends."""


class Home:
    """The service's hold on its folder."""

    def __init__(self, lock: TextIO) -> None:
        self._lock = lock

    def announce(self, url: str, *, temporary: bool) -> None:
        print(url, int(temporary), file=self._lock, flush=True)

    def withdraw(self) -> None:
        self._lock.truncate(0)


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        causes = (
            ": ".join(
                [*(setting(str(name)) for name in fault["loc"]), fault["msg"].removeprefix("Value error, ")]
            )
            for fault in error.errors()
        )
        raise StartError("; ".join(causes)) from None


@contextmanager
def hold_home(home: Path) -> Iterator[Home]:
    with _open(home, _SERVICE_LOCK) as lock:
        # A command that looks for the service holds the lock for an instant.
        deadline = time.monotonic() + _HANDOVER_SECONDS
        while not _try_lock(lock, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                holder = _announced(lock)
                where = f" at {holder.url}" if holder else ""
                raise StartError(
                    f"{home} is in use by the service{where}: stop it, or set another GATLAB_HOME"
                )
            time.sleep(_POLL_SECONDS)
        held = Home(lock)
        held.withdraw()
        yield held


def wait_for_last_command(home: Path) -> TextIO:
    """Blocks while any command uses the service. New ones then wait until the file is closed."""
    lock = _open(home, _COMMANDS_LOCK)
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


@contextmanager
def local_service() -> Iterator[LocalService]:
    """The service that holds GATLAB_HOME, or else one that runs for the duration of the block."""
    settings = read_settings()
    if not settings.embedded:
        # A temporary server would open the shared database, without tokens, to every user of this machine.
        raise StartError("GATLAB_DATABASE_URL is set, so there is no embedded service: set GATLAB_URL too")
    home = settings.home
    with _open(home, _COMMANDS_LOCK) as commands:
        fcntl.flock(commands, fcntl.LOCK_SH)
        started: subprocess.Popen[bytes] | None = None
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not isinstance(found := _look_for_service(home), LocalService):
                if time.monotonic() > deadline:
                    raise StartError(f"the service on {home} did not start in time: see {home / _LOG}")
                if not found and started is None:
                    started = _start_temporary(home)
                elif not found and started and started.poll() is not None:
                    raise StartError(_last_log_line(home))
                time.sleep(_POLL_SECONDS)
            yield found
        finally:
            if started and _try_lock(commands, fcntl.LOCK_EX):
                started.terminate()
                started.wait()


def _look_for_service(home: Path) -> LocalService | bool:
    """The service, or else whether one holds the folder while it starts or stops."""
    with _open(home, _SERVICE_LOCK) as lock:
        return not _try_lock(lock, fcntl.LOCK_SH) and (_announced(lock) or True)


def _announced(lock: TextIO) -> LocalService | None:
    lock.seek(0)
    url, _, temporary = lock.read().strip().partition(" ")
    return LocalService(url, temporary == "1") if url else None


def _start_temporary(home: Path) -> subprocess.Popen[bytes]:
    with (home / _LOG).open("wb") as log:
        # In a session of its own, Ctrl-C leaves it running, so the command can still cancel the job.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "gatlab_api.hosting.temporary"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _last_log_line(home: Path) -> str:
    cause = (home / _LOG).read_text(errors="replace").strip().rpartition("\n")[2]
    return f"the service did not start: {cause} (see {home / _LOG})"


def _open(home: Path, name: str) -> TextIO:
    home.mkdir(parents=True, exist_ok=True)
    return (home / name).open("a+")


def _try_lock(file: TextIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
