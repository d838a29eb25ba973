"""Compiles the kernels as a launch on a card would, with the same arguments, but runs nothing."""

import pkgutil
import re
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import gatcore
from gatcore.kernels import operator
from gatcore.kernels.checks.fixed import check_cuda
from gatcore.kernels.operands import NO_DROPOUT, Dropout
from gatcore.kernels.scores import AdditiveScore, Head
from tests.gatcore.kernels import suite
from tests.gatcore.kernels.operator_suite import output_and_gradients, random_tensors, with_edge_parts

triton = pytest.importorskip("triton", reason="Triton runs only on Linux")

from triton.backends.compiler import GPUTarget  # noqa: E402

from gatcore.kernels.cuda.backend import CudaBackend  # noqa: E402

STATIC_SHARED_MEMORY = 48 * 1024


@pytest.fixture
def compiled(monkeypatch, tmp_path_factory, request):
    """The kernels that a test would have launched, on a stand-in for the card `request.param`."""
    card = SimpleNamespace(
        get_current_device=lambda: f"sm_{request.param}",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", request.param, 32),
    )
    kernels, run = [], triton.JITFunction.run

    def compile_only(kernel, *arguments, **options):
        kernels.append(run(kernel, *arguments, **options | {"warmup": True}))

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
    monkeypatch.setattr(triton.runtime.jit, "driver", SimpleNamespace(active=card))
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    monkeypatch.setattr(operator, "load_checked", lambda path, device: pkgutil.resolve_name(path.address))
    return kernels


both_cards = pytest.mark.parametrize(
    "compiled", [pytest.param(80, marks=pytest.mark.long), 90], indirect=True, ids="sm_{}".format
)


def spilled_bytes(kernel, folder):
    binary = folder / "kernel.cubin"
    binary.write_bytes(kernel.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", binary], text=True)
    return int(re.search(r"STACK:(\d+)", usage)[1])


def assert_fit_to_run(kernel):
    assert kernel.metadata.shared <= STATIC_SHARED_MEMORY
    assert not re.search(r"\b(atom|red)\.\S*\.f\d", kernel.asm["ptx"]), "a float atomic"


@both_cards
@pytest.mark.parametrize(
    ("kind", "columns", "name"),
    [
        ("planted", 0, "gcn"),
        ("planted", 0, "mlp_gat"),
        ("stored", 0, "symmetric gcn"),
        ("stored", 3, "listed features"),
        ("uneven", 0, "hashed features"),
        ("uneven", 3, "wide"),
    ],
)
def test_fixed_weight_kernels_compile(compiled, kind, columns, name, tmp_path):
    """Between them, the cases take every branch that is chosen as the kernel is compiled."""
    problem = suite.richer_problem(kind, 9, 3, columns)
    heads = suite.every_head(problem.graph, problem.labels, np.ones(9))
    heads["listed features"], heads["hashed features"] = problem.heads[-2:]
    CudaBackend("cpu").attend([replace(problem, heads=[heads[name]])])
    (kernel,) = compiled
    assert_fit_to_run(kernel)
    assert spilled_bytes(kernel, tmp_path) == 0


@pytest.mark.parametrize("compiled", [90], indirect=True)
def test_no_number_of_classes_or_columns_compiles_a_kernel_again(compiled):
    for classes in (5, 16, 70):
        problem, ones = suite.richer_problem("uneven", 9, classes, classes), np.ones((9, classes))
        head = Head(AdditiveScore(ones, ones, ones[0]), self_loops=classes == 5)
        CudaBackend("cpu").attend([replace(problem, heads=[head])])
    assert len({kernel.hash for kernel in compiled}) == 1


@both_cards
@pytest.mark.parametrize(
    ("shape", "dropout"),
    [
        (("additive", 8, 8, 8), Dropout(0.6, 1)),
        (("dot", 1, 1, 7), NO_DROPOUT),
        (("gated", 2, 8, 8), NO_DROPOUT),
    ],
    ids=str,
)
def test_the_operators_kernels_compile(compiled, shape, dropout, tmp_path):
    output_and_gradients(random_tensors(*shape), "cuda", dropout=dropout)
    assert [kernel.name for kernel in compiled] == ["forward", "backward", "backward"]
    for kernel in compiled:
        assert_fit_to_run(kernel)
        assert spilled_bytes(kernel, tmp_path) == 0


@pytest.mark.parametrize(
    ("compiled", "shape", "others"),
    [(90, ("edge", 8, 8, 8), ["edge_gradients"]), (80, ("weighted", 1, 1, 16), [])],
    indirect=["compiled"],
    ids=["edge", "weighted"],
)
def test_the_kernels_for_edge_features_compile(compiled, shape, others, tmp_path):
    output_and_gradients(with_edge_parts(*shape), "cuda", dropout=Dropout(0.6, 1))
    assert [kernel.name for kernel in compiled] == ["forward", "backward", "backward", *others]
    for kernel in compiled:
        assert_fit_to_run(kernel)
        assert spilled_bytes(kernel, tmp_path) == 0


@pytest.mark.parametrize("compiled", [90], indirect=True)
def test_no_size_or_seed_compiles_a_kernel_again(compiled):
    for nodes, seed in [(70, 1), (80, 16), (81, 2**31 - 1)]:
        output_and_gradients(random_tensors("additive", 8, 8, 8, nodes), "cuda", dropout=Dropout(0.6, seed))
    assert len({kernel.hash for kernel in compiled}) == 3


def test_triton_fails_its_check_on_the_processor_and_the_reference_runs():
    spec = {"data": {"n": 40, "p": 0.5, "q": 0.2, "kappa": 1}, "trials": 1}
    for kind in ({}, {"kind": "train", "models": ["gat"], "training": {"epochs": 2}}):
        found, expected = (gatcore.run(spec | kind, backend=name) for name in ("cuda", "reference"))
        assert found.trials == expected.trials
        assert (found.provenance["backend"], found.provenance["backends"]) == ("reference", ["reference"])
        (warning,) = found.provenance["warnings"]
        assert re.search("Triton.* could not run", warning)


def test_the_check_notices_a_kernel_that_writes_nothing(monkeypatch):
    monkeypatch.setattr(triton.JITFunction, "run", lambda *arguments, **options: None)
    assert check_cuda(CudaBackend, "cpu").startswith("outputs of head 0")
