"""What each self-check adds to a process: with nothing compiled, with no verdict, and warm.

python -m benchmarks.selfcheck
"""

import os
import pkgutil
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import format_seconds, in_fresh_process, print_table, timed
from gatcore.selfcheck import FastPath, load_checked

WARM_STARTS = 5


def _seconds(path: FastPath) -> float:
    # A process imports the kernels with or without a check.
    pkgutil.resolve_name(path.address)
    seconds = timed(lambda: load_checked(path, "cpu"))
    assert load_checked(path, "cpu"), "the check failed"
    return seconds


def _rows() -> Iterator[list[str]]:
    from gatcore.graphs.block_model import COMPILED_SAMPLER
    from gatcore.kernels import BANDS_AND_ROWS
    from gatcore.kernels.operator import BLOCK_END, FUSED

    for path in (BANDS_AND_ROWS, COMPILED_SAMPLER, FUSED["cpu"], BLOCK_END):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = folder
            cold = in_fresh_process(_seconds, path)
            shutil.rmtree(Path(folder, "gatlab-verdicts"))
            compiled = in_fresh_process(_seconds, path)
            warm = statistics.median(in_fresh_process(_seconds, path) for _ in range(WARM_STARTS))
        yield [path.name, *map(format_seconds, (cold, compiled, warm))]


if __name__ == "__main__":
    print_table(["Check of", "With compiling", "Already compiled", "Warm"], _rows())
