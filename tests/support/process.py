"""A program that a test can start, stop, kill, freeze and start again."""

import random
import signal
import socket
import subprocess
from contextlib import suppress

import psutil

from tests.support.waiting import wait_for


def free_port():
    """A port below the range of outgoing connections, one of which could take it during a restart."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def is_gone(process):
    """Whether a psutil process has ended. An orphan stays a zombie until the system collects it."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    """Subclasses say when it is ready. As a context manager it starts, and leaves nothing running."""

    def __init__(self, command, log_path, **options):
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.options = options
        self.popen = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def is_ready(self):
        return True

    def launch(self):
        """Starts it without waiting."""
        assert not self.running
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )
        return self

    def wait_until_ready(self):
        def ready():
            assert self.running, f"{' '.join(self.command)} exited:\n{self.log}"
            return self.is_ready()

        wait_for(ready, f"{' '.join(self.command)} to be ready")
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def stop(self, how=signal.SIGTERM):
        """Signals the process alone, waits for it, and returns its exit status."""
        self.popen.send_signal(how)
        return self.popen.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def children(self):
        if not self.running:
            return []
        return [
            child for child in psutil.Process(self.popen.pid).children(recursive=True) if not is_gone(child)
        ]

    def freeze(self):
        """Stops it with all its children, as when their machine hangs."""
        self._signal_all(signal.SIGSTOP)

    def thaw(self):
        self._signal_all(signal.SIGCONT)

    def close(self):
        if self.running:
            self.freeze()
            self._signal_all(signal.SIGKILL)
            self.popen.wait()

    def _signal_all(self, how):
        children = self.children()
        self.popen.send_signal(how)
        for child in {*children, *self.children()}:
            with suppress(psutil.NoSuchProcess):
                child.send_signal(how)
