"""`python -m benchmarks.gpu` runs `kernel_checks.py`, so these tests hold the kernels to both suites."""

import os
import subprocess
import sys

import pytest
import torch

from tests.support.planting import plant

pytest.importorskip("triton", reason="Triton runs only on Linux")


@pytest.fixture
def gpu_command(pytestconfig):
    def run(*parts, **variables):
        command, environment = [sys.executable, "-m", "benchmarks.gpu", *parts], os.environ | variables
        return subprocess.run(
            command, cwd=pytestconfig.rootpath, env=environment, capture_output=True, text=True
        )

    return run


@pytest.mark.timeout(600)  # The interpreter also runs both self-checks.
@pytest.mark.parametrize(
    ("part", "printed"),
    [
        ("tests", [" passed"]),
        pytest.param(
            "speed",
            ["Triton's interpreter", "| Four-model trial", "| Peer", "| GATv2 layer", "| A toy"],
            marks=pytest.mark.long,
        ),
    ],
)
def test_the_kernels_pass_and_the_benchmarks_run_under_the_interpreter(gpu_command, tmp_path, part, printed):
    # The self-checks and the benchmarks run in processes that no fixture reaches.
    hasten = "from tests.gatcore.kernels.cuda.interpreter import hasten; hasten()"
    done = gpu_command(part, TRITON_INTERPRET="1", **plant(tmp_path, {"triton.runtime.interpreter": hasten}))
    assert done.returncode == 0, done.stdout + done.stderr
    assert [it for it in printed if it not in done.stdout] == []


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.timeout(1200)
def test_the_kernels_pass_on_a_card(gpu_command):
    done = gpu_command("tests", TRITON_INTERPRET="0")
    assert done.returncode == 0, done.stdout + done.stderr


def test_without_a_card_the_command_says_why(gpu_command):
    done = gpu_command(TRITON_INTERPRET="0", CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1
    assert "cannot use cuda" in done.stderr
    assert "Traceback" not in done.stderr
