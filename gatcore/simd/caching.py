"""Keeps numba's disk cache fresh.

Numba watches only the file that defines a cached function. After an upgrade that changed just a helper
or a constant in another file, it would go on running the old machine code.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]


def source_digest(*patterns: str) -> str:
    """Patterns name files in `gatcore`, beside `simd`'s."""
    found = {pattern: sorted(_PACKAGE.glob(pattern)) for pattern in ("simd/*.py", *patterns)}
    if missing := [pattern for pattern, paths in found.items() if not paths]:
        raise FileNotFoundError(f"a kernel's source has moved, so its cache would go stale: {missing}")
    files = [path for paths in found.values() for path in paths]
    return hashlib.blake2b(b"".join(map(Path.read_bytes, files)), digest_size=4).hexdigest()


def compiled_from(*patterns: str) -> Callable[[Function], Function]:
    """A decorator to put under `njit(cache=True)`, which takes the patterns of `source_digest`."""
    digest = source_digest(*patterns)

    def rename(function: Function) -> Function:
        # Numba names its cache files after the function.
        function.__qualname__ += f"_{digest}"
        return function

    return rename
