"""The self-check's cases reach every kernel, and notice a fault in any number that it writes."""

from types import SimpleNamespace

import numpy as np
import pytest

from gatcore.kernels import totals as at
from gatcore.kernels.checks.block_end import check_block_end
from gatcore.kernels.checks.fixed import check_cpu
from gatcore.kernels.checks.trained import check_operator
from gatcore.kernels.cpu import backend, blocks, operator
from gatcore.kernels.cpu.backend import CpuBackend, RowBackend
from gatcore.kernels.cpu.block_end import BlockEnd
from gatcore.kernels.cpu.gather import HashedSources, StoredSources
from gatcore.kernels.operands import NO_DROPOUT

ROW_KERNELS = [("attend_rows", HashedSources), ("attend_rows", StoredSources)]
LANE_KERNELS = [("attend_bands", HashedSources), ("attend_short_rows", StoredSources)]


def spoil(monkeypatch, module, name, kind, change):
    right = getattr(module, name)

    def wrong(*arguments):
        right(*arguments)
        if isinstance(arguments[0], kind):
            change(*(it for it in arguments if isinstance(it, np.ndarray) and it.dtype == float))

    monkeypatch.setattr(module, name, wrong)


def test_sound_kernels_pass():
    assert (
        check_cpu(CpuBackend, "cpu")
        is check_cpu(RowBackend, "cpu")
        is check_operator(operator, "cpu")
        is None
    )


@pytest.mark.parametrize(("name", "kind"), [*ROW_KERNELS, *LANE_KERNELS])
@pytest.mark.parametrize(
    ("place", "phrase"),
    [
        (at.LOOPS + 2, "sums over loops"),
        (at.PAIRS + 3, "edge counts"),
        (at.PAIRS + 11, "sums by class"),
        (at.RELATIVE + 2, "relative sums"),
        (at.ENTROPY, "entropy"),
        (at.UNIFORM, "uniform share"),
        (at.CALLED + 1, "called edges"),
        (at.HISTOGRAM + 8, "histogram"),
    ],
)
def test_a_total_that_is_slightly_off_is_noticed(monkeypatch, name, kind, place, phrase):
    def change(outputs, totals):
        totals[:, place : place + 1] *= 0.98

    spoil(monkeypatch, blocks, name, kind, change)
    assert check_cpu(CpuBackend, "cpu").startswith(phrase)


@pytest.mark.parametrize(("name", "kind"), [*ROW_KERNELS, *LANE_KERNELS])
def test_one_wrong_output_among_the_chosen_rows_is_noticed(monkeypatch, name, kind):
    def change(outputs, totals):
        outputs[0, -1] += 0 if totals.size else 0.001

    spoil(monkeypatch, blocks, name, kind, change)
    assert check_cpu(CpuBackend, "cpu").startswith("chosen outputs")


@pytest.mark.parametrize(("name", "kind"), [("sum_pairs", HashedSources), ("sum_rows", StoredSources)])
def test_a_neighbour_sum_that_is_not_a_number_is_noticed(monkeypatch, name, kind):
    spoil(monkeypatch, backend, name, kind, lambda sums: sums.put(7, np.nan))
    assert check_cpu(CpuBackend, "cpu").startswith("neighbour sums")


def test_a_block_end_that_drops_other_values_is_noticed():
    class Reseeded(BlockEnd):
        def forward(self, t, norm, dropout, output):
            super().forward(t, norm, dropout._replace(seed=0), output)

    assert check_block_end(BlockEnd, "cpu") is None
    assert check_block_end(Reseeded, "cpu").startswith("output")


def test_a_backward_pass_that_forgets_the_loops_is_noticed():
    def backward(*arguments):
        scores, values = operator.backward(*arguments)
        return (*scores[:3], *(0 * loops for loops in scores[3:])), values

    fault = check_operator(SimpleNamespace(forward=operator.forward, backward=backward), "cpu")
    assert fault.startswith("gradient of loops")


def test_a_backward_pass_that_forgets_dropout_is_noticed():
    def backward(operands, *rest):
        return operator.backward(operands._replace(dropout=NO_DROPOUT), *rest)

    assert check_operator(SimpleNamespace(forward=operator.forward, backward=backward), "cpu").startswith(
        "gradient"
    )
