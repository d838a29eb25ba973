import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit, types

from gatcore.simd import caching, lanes
from gatcore.simd.instructions import MASK, floats, instruction
from gatcore.simd.lanes import (
    LANES,
    exp,
    first,
    load_padded,
    load_where,
    log,
    store_compressed,
    store_first,
    store_padded,
)


@njit
def exponentials(x):
    result = np.empty_like(x)
    for at in range(0, len(x), LANES):
        store_first(result, (at,), exp(load_where(x, (at,), first(len(x) - at))), len(x) - at)
    return result


def test_exp_is_accurate_and_flushes_what_is_negligible():
    x = np.linspace(-60, 80, 100_001, dtype=np.float32)
    # Without a fused multiply-add, reducing the argument costs half a unit in its last place.
    assert (np.abs(exponentials(x) / np.exp(x.astype(float)) - 1) <= 3e-7 + 6e-8 * np.abs(x)).all()
    special = np.array([0, -61, -1e38, -np.inf, np.nan], np.float32)
    np.testing.assert_array_equal(exponentials(special), [1, 0, 0, 0, np.nan])


def test_log_is_accurate():
    @njit
    def logarithms(x, result):
        for at in range(0, len(x), LANES):
            store_padded(result, (at,), log(load_padded(x, (at,))))

    x = np.append(np.geomspace(1e-30, 1e30, 1 << 16), np.linspace(0.5, 2, 1 << 16)).astype(np.float32)
    logarithms(x, found := np.empty_like(x))
    np.testing.assert_allclose(found, np.log(x.astype(float)), rtol=3e-7)


@pytest.mark.parametrize("is_portable", [False, True])
def test_compressing_packs_every_choice_of_lanes(is_portable):
    @instruction(floats, floats, types.uint16)
    def by_lane(builder, x, bits):
        return lanes._compress_by_lane(builder, x, builder.bitcast(bits, MASK))

    @njit
    def compress_each(x, choices, packed):
        for row, bits in enumerate(choices):
            if is_portable:
                store_padded(packed, (row, 0), by_lane(load_padded(x, (0,)), bits))
            else:
                packed[row, store_compressed(packed, (row, 0), load_padded(x, (0,)), bits) :] = 0

    x, choices = np.arange(1, LANES + 1, dtype=np.float32), np.arange(1 << LANES, dtype=np.uint16)
    packed = np.empty((len(choices), LANES), np.float32)
    compress_each(x, choices, packed)
    chosen = choices[:, None] >> np.arange(LANES) & 1
    np.testing.assert_array_equal(packed, np.take_along_axis(x * chosen, (-chosen).argsort(stable=True), 1))


def test_a_changed_helper_gives_a_kernel_a_new_cache_name(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "_PACKAGE", tmp_path)
    (tmp_path / "simd").mkdir()
    (tmp_path / "simd" / "lanes.py").touch()

    def name_with(helper):
        (tmp_path / "helper.py").write_text(helper)
        return caching.compiled_from("helper.py")(lambda: None).__qualname__

    assert name_with("A = 1") == name_with("A = 1") != name_with("A = 2")
    with pytest.raises(FileNotFoundError, match="moved"):
        caching.compiled_from("gone.py")


@pytest.mark.long
def test_the_kernels_run_on_a_processor_without_wide_vectors(pytestconfig):
    program = """
from gatcore.kernels.cpu.backend import CpuBackend
from tests.gatcore.kernels import suite
problem = suite.hashed_problem(300, 0.6, 0.3, R=100)
suite.assert_correct(problem, CpuBackend().attend([problem])[0])
print("correct")
"""
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, env=generic, cwd=pytestconfig.rootpath).strip() == b"correct"
