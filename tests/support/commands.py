"""Running `gatlab` commands in this process, and small specs to give them."""

import socket
from contextlib import contextmanager

from typer.testing import CliRunner

from gatlab.cli import app

QUICK = {"data": {"n": 60, "p": 0.5, "q": 0.2, "kappa": 1}, "models": ["linear", "gcn"], "trials": 3}
NEVER_STARTS = QUICK | {"device": "cuda"}
"""It stays queued on a server without a GPU worker."""


def gatlab(url, *words, columns=80, token=None, **options):
    """The command's result. An exception that would have been a traceback is raised."""
    env = {"GATLAB_URL": url, "GATLAB_TOKEN": token, "COLUMNS": str(columns), "TTY_COMPATIBLE": "0"}
    return CliRunner().invoke(app, [str(word) for word in words], env=env, catch_exceptions=False, **options)


@contextmanager
def dead_url():
    """A port that is ours, and refuses every connection."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unheard.getsockname()[1]}"
