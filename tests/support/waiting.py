"""Waiting on a condition, so that tests are quick on a fast machine and still pass on a loaded one."""

import time

PATIENCE = 150
"""Seconds. The first trial of a fresh checkout compiles its kernels."""


def wait_for(condition, what="a condition", timeout=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        # Polling takes the processor from the very thing that is waited for.
        time.sleep(pause := min(1.1 * pause, 0.12))
    return value
