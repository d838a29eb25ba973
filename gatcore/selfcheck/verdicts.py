"""Keeps each verdict on disk, under a digest of everything that decides the machine code."""

import hashlib
import json
import os
import secrets
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from gatcore.devices import compile_target, device_name
from gatcore.simd.caching import source_digest

_SOURCES = ("kernels/**/*.py", "graphs/*.py", "selfcheck/*.py", "activation.py", "results/attention.py")
_LIBRARIES = ("llvmlite", "numba", "numpy", "torch", "triton")
# Any other variable of these two compilers may change the code that they emit.
_COMPILER_VARIABLES = ("NUMBA_", "TRITON_")
_HARMLESS_VARIABLES = ("_CACHE_DIR", "_NUM_THREADS")


class Verdict(NamedTuple):
    mismatch: str | None


def variables_that_matter(*prefixes: str) -> list[tuple[str, str]]:
    """The environment variables that steer the compilers, and those that begin with one of `prefixes`."""
    return sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.startswith(prefixes)
        or (name.startswith(_COMPILER_VARIABLES) and not name.endswith(_HARMLESS_VARIABLES))
    )


def key(address: str, device: str) -> str:
    build = source_digest(*_SOURCES), sys.version, list(map(_version, _LIBRARIES)), variables_that_matter()
    facts = address, build, device_name(device), compile_target(device)
    return hashlib.blake2b(json.dumps(facts).encode(), digest_size=16).hexdigest()


def read(key: str) -> Verdict | None:
    """A damaged file counts as none."""
    for file in _files(key):
        with suppress(OSError, ValueError, TypeError):
            return Verdict(**json.loads(file.read_text()))
    return None


def write(key: str, verdict: Verdict) -> None:
    """Where no folder can be written, every process checks for itself."""
    for file in _files(key):
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            # Renaming is atomic, so no other process reads half a file.
            draft = file.with_suffix(f".{secrets.token_hex(8)}")
            draft.write_text(json.dumps(verdict._asdict()))
            draft.replace(file)
            return


def _files(key: str) -> list[Path]:
    """Beside the compiled kernels, so that whatever keeps or clears those does the same to verdicts."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders = [Path(chosen)]
    else:
        folders = [Path(__file__).parent / "__pycache__"]
        with suppress(RuntimeError):  # The user may have no home.
            folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "numba")
    return [folder / "gatlab-verdicts" / f"{key}.json" for folder in folders]


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None
