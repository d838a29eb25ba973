"""Waiting on a condition, so that tests are quick on a fast machine and still pass on a loaded one."""

import time

PATIENCE = 150
"""Seconds. The first trial of a fresh checkout compiles its kernels."""


def wait_for(condition, what="a condition", timeout=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.03)
    return value
