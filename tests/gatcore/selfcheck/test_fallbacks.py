"""`gatcore.run` and the layers, each in a fresh process with a fault planted."""

import json
import os
import subprocess
import sys

import pytest

import gatcore
from tests.support.planting import WRONG_BANDS, WRONG_GRADIENT, plant

DENSE = {"data": {"n": 300, "p": 0.5, "q": 0.3, "kappa": 1}, "models": ["gcn", "mlp_gat"], "trials": 1}
SPARSE = DENSE | {"data": {"n": 900, "p": 0.008, "q": 0.002, "kappa": 1}}


@pytest.fixture
def python_with(tmp_path):
    """Runs a program that leaves its answer in `result`. Returns that, and the log."""

    def run(faults, program):
        command = [sys.executable, "-c", f"import json, sys\n{program}\nprint(json.dumps(result))"]
        done = subprocess.run(
            command, env=os.environ | plant(tmp_path, faults), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr

    return run


def running(spec):
    return f"""
import gatcore
outcome = gatcore.run({spec})
result = outcome.provenance | {{"models": outcome.trials[0]["models"], "modules": list(sys.modules)}}
"""


def assert_right(result, spec, backend, *phrases):
    for name, model in gatcore.run(spec, backend="reference").trials[0]["models"].items():
        assert result["models"][name]["metrics"] == pytest.approx(model["metrics"], rel=1e-4, abs=1e-6)
    assert (result["backend"], result["backends"]) == (backend, [backend])
    for phrase in phrases:
        assert phrase in " ".join(result["warnings"])


def test_a_wrong_band_kernel_leaves_the_row_kernel_and_is_checked_once(python_with):
    result, log = python_with(WRONG_BANDS, running(DENSE))
    assert_right(result, DENSE, "cpu", "gave wrong numbers (outputs of head 0", "Using the row kernel alone")
    assert result["warnings"] == log.splitlines()
    assert not {"torch", "gatcore.kernels.cpu.operator_kernels"} & set(result["modules"])

    again, log = python_with(WRONG_BANDS | {"gatcore.selfcheck.isolation": "del run_check"}, running(DENSE))
    assert again["models"] == result["models"]
    assert again["warnings"] == result["warnings"] == log.splitlines()


@pytest.mark.long
def test_a_kernel_that_aborts_its_process_is_passed_over_but_tried_again(python_with):
    aborting = {"gatcore.kernels.cpu.blocks": "import os; attend_bands = lambda *_: os.abort()"}
    result, _ = python_with(aborting, running(DENSE))
    assert_right(result, DENSE, "cpu", "could not run (its check died of signal 6")
    assert python_with({}, running(DENSE))[0]["warnings"] == []


@pytest.mark.long
def test_without_numba_even_a_sparse_graph_is_the_same(python_with):
    result, _ = python_with({}, "sys.modules['numba'] = None" + running(SPARSE))
    assert_right(result, SPARSE, "reference", "row kernel could not run (Module", "sampler could not run")


@pytest.mark.long
def test_a_wrong_sampler_is_replaced(python_with):
    wrong = {
        "gatcore.graphs.skips": "draw_csr = lambda y, p, q, *rest, right=draw_csr: right(y, q, p, *rest)"
    }
    result, _ = python_with(wrong, running(SPARSE))
    assert_right(result, SPARSE, "cpu", "sparse sampler gave wrong numbers")


def test_a_layer_used_directly_is_checked_and_no_random_state_moves(python_with):
    program = """
import random, numpy, torch
from gatcore.nn import GATv2
layer, x, edges = GATv2(4, 4), torch.randn(9, 4), torch.randint(9, (2, 30))
states = lambda: (random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist())
before, result = states(), []
for layer.backend in (None, "reference"):
    result.append(torch.autograd.grad(layer(x, edges).square().sum(), layer.source.weight)[0].tolist())
assert states() == before
"""
    (found, expected), log = python_with(WRONG_GRADIENT, program)
    assert found == expected
    assert "training kernels gave wrong numbers (gradient of v" in log
