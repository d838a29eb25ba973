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


def compiled_from(*patterns: str) -> Callable[[Function], Function]:
    """A decorator to put under `njit(cache=True)`. Patterns name files in `gatcore`, beside `simd`'s."""
    files = sorted(path for pattern in ("simd/*.py", *patterns) for path in _PACKAGE.glob(pattern))
    digest = hashlib.blake2b(b"".join(map(Path.read_bytes, files)), digest_size=4).hexdigest()

    def rename(function: Function) -> Function:
        # Numba names its cache files after the function.
        function.__qualname__ += f"_{digest}"
        return function

    return rename
