"""Hands out a fast path, or says why it must not be used."""

import logging
import pkgutil
from functools import cache
from typing import Any, NamedTuple

from gatcore.devices import device_name
from gatcore.selfcheck import isolation, verdicts
from gatcore.selfcheck.usage import current_usage

log = logging.getLogger("gatcore.selfcheck")

failed_checks: set[str] = set()
"""The address of each fast path that this process has had to pass over."""


class FastPath(NamedTuple):
    """Code is given by its address, since importing it may fail, and a check may import torch."""

    name: str
    address: str
    check: str
    """A function of the code at `address` and the device. It returns what differs, or None."""
    fallback: str
    """The name of the next slower path, for the warning."""


def load_checked(path: FastPath, device: str) -> Any | None:
    """What `path.address` names. If it fails its check: None, and a warning in the log and in the usage."""
    code, warning = _load(path, device)
    if warning:
        current_usage().warnings.add(warning)
    return code


@cache
def _load(path: FastPath, device: str) -> tuple[Any | None, str | None]:
    try:
        mismatch = _mismatch(path, device)
        if mismatch is None:
            # Only now, because importing a kernel may compile it, and a compiler may abort its process.
            return pkgutil.resolve_name(path.address), None
        fault = f"gave wrong numbers ({mismatch})"
    except Exception as error:
        # This is not stored, because the cause may pass: a full card, or a compiler not yet installed.
        fault = f"could not run ({isolation.describe(error)})"
    warning = (
        f"Self-check on {device_name(device)}: {path.name} {fault}. Using {path.fallback}, which is slower."
    )
    log.warning("%s", warning)
    failed_checks.add(path.address)
    return None, warning


def _mismatch(path: FastPath, device: str) -> str | None:
    key = verdicts.key(path.address, device)
    verdict = verdicts.read(key)
    if verdict is None:
        log.info("checking %s, once for this build and device", path.name)
        verdict = verdicts.Verdict(isolation.run_check(path.check, path.address, device))
        verdicts.write(key, verdict)
    return verdict.mismatch
