import subprocess
import sys

import pytest

# Importing a dataclass or a named tuple runs `exec`, so a signal at start-up can land inside one.
PROGRAM = """
import signal, sys
from gatlab_store.settings import Settings
from gatlab_worker import worker

worker.Worker.__enter__ = lambda self: exec(f"signal.raise_signal(signal.{sys.argv[1]})")
worker.run_worker(Settings(database_url="postgresql://127.0.0.1/unused", broker_url="redis://127.0.0.1"))
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_during_an_import_is_a_clean_exit(name):
    ended = subprocess.run([sys.executable, "-c", PROGRAM, name], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")
