"""The worker's handle on one compute process."""

import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil

from gatcore.snapshots import Snapshot
from gatlab_store.queue.claims import Claim
from gatlab_worker.messages import Died, Message, Setup


class ComputeProcess:
    """Starts a fresh interpreter: forking after torch or numba has run is unsafe, and multiprocessing's
    spawn would run the main module of a user's script again.
    """

    def __init__(self, setup: Setup | Snapshot) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        threads = str(setup.threads if isinstance(setup, Setup) else 1)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "gatlab_worker.compute", str(theirs.fileno())],
                env=os.environ | {"OMP_NUM_THREADS": threads, "PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,  # Never written: its closing tells the process that we have died.
                stdout=2,  # A command's standard output is for its results.
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            )
        self.send(setup)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def has_message(self) -> bool:
        return self._connection.poll()

    def send(self, message: Setup | Snapshot | Claim) -> None:
        with suppress(OSError):  # `receive` will say how it died.
            self._connection.send(message)

    def receive(self, timeout: float) -> Message | None:
        try:
            message: Message | None = self._connection.recv() if self._connection.poll(timeout) else None
        except (EOFError, OSError):
            return Died(_cause_of_death(self._process.wait()))
        return message

    def kill(self) -> None:
        """Safe to call from any thread."""
        self._process.kill()

    def close(self) -> None:
        with self._process, self._connection:
            self.kill()


def held_bytes(pid: int) -> int:
    """A process's memory, without the libraries' code, which grows as more of it is run. 0 if it has died."""
    with suppress(psutil.Error):
        memory = psutil.Process(pid).memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
    return 0


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"the compute process exited with status {status}"
    if -status == signal.SIGKILL:
        return "the compute process was killed (SIGKILL), which usually means that it ran out of memory"
    return f"the compute process died of signal {-status} ({signal.strsignal(-status)})"
