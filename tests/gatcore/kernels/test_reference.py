from dataclasses import replace

import numpy as np
import pytest
import torch

from gatcore.graphs import tiles
from gatcore.kernels.reference.backend import ReferenceBackend, coefficients
from gatcore.kernels.scores import Head, PairScore
from tests.gatcore.kernels import suite


class TestReference(suite.BackendSuite):
    examples = 10

    @pytest.fixture(params=[torch.float64, torch.float32], ids=str)
    def backend(self, request):
        return ReferenceBackend("cpu", request.param)


@suite.both_graphs
def test_small_tiles_give_the_same_answer(problem, monkeypatch):
    monkeypatch.setattr(tiles, "TILE_ENTRIES", 150)
    suite.assert_correct(problem, ReferenceBackend().attend([problem])[0])


def test_coefficients_list_every_edge_and_loop_once():
    problem = suite.stored_problem(30, 0.2, R=5)
    joined = suite.adjacency(problem.graph)
    for head in problem.heads:
        sources, targets, gamma = coefficients(problem.graph, head)
        assert len(set(zip(sources, targets, strict=True))) == len(gamma) == joined.sum() + 30
        expected = suite.dense_gamma(joined, suite.dense_scores(head.score)[0], head.softmax)
        np.testing.assert_allclose(gamma, expected[targets, sources], rtol=1e-12)


def test_an_undefined_score_is_an_error():
    problem = suite.hashed_problem(9, 1, 1)
    z = problem.values[:, None]
    head = Head(PairScore(z, z, lambda u, v: (u - v).log().sum(-1)))
    with pytest.raises(ValueError, match="infinite or not a number"):
        ReferenceBackend().attend([replace(problem, heads=[head])])
