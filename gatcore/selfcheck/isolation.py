"""Runs a check in a process of its own.

A faulty compiler may abort its process, and a faulty kernel spoils its CUDA context. The caller also stays
free of torch, and keeps its random state. What the check compiles, the caller loads from the disk.
"""

import json
import os
import pkgutil
import signal
import subprocess
import sys
import threading

_LONGEST_CAUSE = 300


class CheckFailed(Exception):
    """The check reached no verdict. The message says why."""


def run_check(check: str, address: str, device: str) -> str | None:
    """What the function at `check` returns for the code at `address`."""
    command = [sys.executable, "-P", "-c", f"from {__name__} import _main; _main()", check, address, device]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    # On a busy machine, threads that spin while they wait for each other make a check ten times as slow.
    environment.setdefault("OMP_WAIT_POLICY", "passive")
    # Standard input is never written: its closing tells the process that we have gone.
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output, status = process.stdout.read(), process.wait()
    if status < 0:
        raise CheckFailed(f"its check died of signal {-status}: {signal.strsignal(-status)}")
    if status:
        raise CheckFailed(f"its check exited with status {status}")
    answer: dict[str, str | None] = json.loads(output.splitlines()[-1])
    if "error" in answer:
        raise CheckFailed(answer["error"])
    return answer["mismatch"]


def describe(error: Exception) -> str:
    """One short line, though a compiler's message may fill pages."""
    text = str(error) if isinstance(error, CheckFailed) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:_LONGEST_CAUSE]


def _main() -> None:
    threading.Thread(target=_exit_with_caller, daemon=True).start()
    check, address, device = sys.argv[1:]
    try:
        answer = {"mismatch": pkgutil.resolve_name(check)(pkgutil.resolve_name(address), device)}
    except Exception as error:
        answer = {"error": describe(error)}
    print(f"\n{json.dumps(answer)}", flush=True)
    # Unloading torch would keep the caller waiting, and might print after the answer.
    os._exit(0)


def _exit_with_caller() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
