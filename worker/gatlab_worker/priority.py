"""Keeping the API and the database responsive on a machine that they share with heavy work."""

import os
from contextlib import suppress
from pathlib import Path

_NICENESS = 5
"""About a third of an ordinary process's share of a busy processor, and all of an idle one."""


def give_way() -> None:
    """Makes this process come second for the processor, and first to be killed if memory runs out."""
    os.nice(_NICENESS)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    if os.getsid(0) == os.getpid():
        with suppress(OSError):  # Linux may share processors between sessions first.
            Path("/proc/self/autogroup").write_text(str(_NICENESS))
