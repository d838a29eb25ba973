"""Every model against its definition, written out on a dense matrix."""

import json

import numpy as np
import pytest
from scipy.special import softmax

import gatcore
from gatcore.experiments.plan import make_plan
from gatcore.graphs import to_csr
from gatcore.results.kept import edge_batches
from tests.support.training import draw_of

KAPPA, SIGMA = 0.7, 0.5
CONSTRUCTION = "2 * 0.8 * sign(zi * zj) * min(abs(zi), abs(zj))"


def leaky(x):
    return np.maximum(x, 0.2 * x)


class Dense:
    def __init__(self, data):
        draw = draw_of({"data": data})
        graph, n = to_csr(draw.scene.graph), data["n"]
        self.p, self.q, self.z, self.y = data["p"], data["q"], draw.z, draw.y
        self.means = draw.neighbourhood_means
        self.s = 1 if self.p >= self.q else -1
        self.edges = np.zeros((n, n), bool)
        self.edges[np.repeat(np.arange(n), np.diff(graph.indptr)), graph.indices] = True
        self.around = self.edges | np.eye(n, dtype=bool)
        self.same = np.outer(self.y, self.y) > 0

    def gamma(self, score):
        return softmax(np.where(self.around, score, -np.inf), axis=1)

    def accuracy(self, output):
        return np.mean((output > 0) == (self.y > 0))

    def edge_accuracies(self, called_intra):
        return called_intra[self.edges & self.same].mean(), 1 - called_intra[self.edges & ~self.same].mean()


def construction(z, gain):
    return 1.6 * gain * np.sign(np.outer(z, z)) * np.minimum.outer(abs(z), abs(z))


def gat_scores(g, offset):
    inner = (np.add.outer(g.z, g.z) - offset * KAPPA * SIGMA) / np.sqrt(2)
    return [leaky(inner), leaky(-inner)]


def table_score(g):
    zi, zj = g.z[:, None], g.z[None, :]
    return 2 * leaky(zi - 3 * zj + 0.5) - leaky(0.5 * zi + zj - 0.25)


EDGE_CALLERS = {
    "mlp_gat": ({"R": 3}, lambda g: construction(g.z, 3)),
    "gatv2": ({"S": [[1, -3], [0.5, 1]], "b": [0.5, -0.25], "r": [2, -1]}, table_score),
    "oracle": ({"t": 2}, lambda g: 2 * np.outer(g.y, g.y)),
    "sign": ({"t": 0.5}, lambda g: 0.5 * np.sign(np.outer(g.z, g.z))),
    "cat": ({"R": 9}, lambda g: construction(g.means, 9)),
    "custom": ({"score": "kappa * tanh(zi) * zj"}, lambda g: KAPPA * np.outer(np.tanh(g.z), g.z)),
}


@pytest.fixture(params=[(0.6, 0.3), (0.2, 0.5), (0.012, 0.004)], ids=["homophily", "heterophily", "sparse"])
def data(request):
    p, q = request.param
    return {
        "n": 101 if p > 0.1 else 400,
        "p": p,
        "q": q,
        "kappa": KAPPA,
        "sigma": SIGMA,
        "labels": "bernoulli",
    }


def run_one(data, **model):
    outcome = gatcore.run({"data": data, "models": [model], "trials": 1, "keep": ["edges"]})
    gammas = np.zeros((len(outcome.attention), data["n"], data["n"]))
    for kept in outcome.kept:
        for batch in edge_batches(kept.data):
            for _, head, source, target, gamma in batch:
                gammas[head, int(target), int(source)] = gamma
    return outcome.trials[0]["models"][model["type"]]["metrics"], gammas


def assert_attention(g, metrics, gammas, expected):
    np.testing.assert_allclose(gammas, expected, atol=1e-9)
    assert metrics["node_accuracy"] == g.accuracy(g.s * np.mean(expected, axis=0) @ g.z)
    for group, members in {"intra": g.edges & g.same, "inter": g.edges & ~g.same}.items():
        for name, reduce in {"mean": np.mean, "std": np.std}.items():
            by_head = [reduce(gamma[members]) for gamma in expected]
            assert metrics[f"gamma_{group}_{name}"] == pytest.approx(np.mean(by_head), rel=1e-4)
    assert metrics["gamma_self_mean"] == pytest.approx(
        np.mean([np.diag(head) for head in expected]), rel=1e-4
    )


@pytest.mark.parametrize("name", EDGE_CALLERS)
def test_models_that_call_edges(data, name):
    g, (options, score) = Dense(data), EDGE_CALLERS[name]
    metrics, gammas = run_one(data, type=name, **options)
    assert_attention(g, metrics, gammas, [g.gamma(g.s * score(g))])
    measured = metrics["edge_accuracy_intra"], metrics["edge_accuracy_inter"]
    assert measured == pytest.approx(g.edge_accuracies(score(g) > 0))


def test_neighbourhood_means_are_right_to_float32s_precision(data):
    g = Dense(data)
    np.testing.assert_allclose(g.means, g.around @ g.z / g.around.sum(1), atol=np.finfo(np.float32).eps)


@pytest.mark.parametrize("offset", [1, 2])
def test_gat(data, offset):
    g = Dense(data)
    metrics, gammas = run_one(data, type="gat", offset=offset)
    assert_attention(g, metrics, gammas, [g.gamma(score) for score in gat_scores(g, offset)])
    assert "edge_accuracy_intra" not in metrics


def test_gcn(data):
    g = Dense(data)
    metrics, gammas = run_one(data, type="gcn")
    assert_attention(g, metrics, gammas, [g.gamma(0.0)])
    assert (metrics["entropy"], metrics["uniform_share"]) == (pytest.approx(1), 1)


def test_symmetric_gcn(data):
    g = Dense(data)
    metrics, gammas = run_one(data, type="gcn", normalization="symmetric")
    sizes = g.around.sum(1)
    assert_attention(g, metrics, gammas, [g.around / np.sqrt(np.outer(sizes, sizes))])
    assert metrics["entropy"] is None


def test_models_without_attention(data):
    g = Dense(data)
    odds, bias = 2 * KAPPA * g.z / SIGMA, (g.p - g.q) / (g.p + g.q)
    told = g.edges * np.log(g.p / g.q) + ~g.around * np.log((1 - g.p) / (1 - g.q))
    outputs = {
        "linear": g.z,
        "local_bayes": odds + g.edges @ (2 * np.arctanh(bias * np.tanh(odds / 2))),
        "genie": odds + told @ g.y,
    }
    for name, output in outputs.items():
        accuracy = g.accuracy(output)
        assert run_one(data, type=name)[0] == {"node_accuracy": accuracy, "perfect": accuracy == 1}


def test_bayes_edge_is_the_likelihood_ratio_and_classifies_only_edges(data):
    g = Dense(data)
    a = KAPPA * g.z / SIGMA
    called_intra = g.p * np.cosh(np.add.outer(a, a)) > g.q * np.cosh(np.subtract.outer(a, a))
    metrics, gammas = run_one(data, type="bayes_edge")
    measured = metrics["edge_accuracy_intra"], metrics["edge_accuracy_inter"]
    assert measured == pytest.approx(g.edge_accuracies(called_intra))
    assert "node_accuracy" not in metrics
    assert not len(gammas)


@pytest.mark.parametrize("twin", [{"type": "gatv2"}, {"type": "custom", "score": CONSTRUCTION}])
def test_other_spellings_of_the_construction_give_its_numbers(data, twin):
    assert run_one(data, **twin)[0] == pytest.approx(run_one(data, type="mlp_gat")[0], rel=1e-4)


def test_a_huge_gain_follows_each_nodes_own_feature():
    data = {"n": 1000, "p": 0.5, "q": 0.3, "kappa": 0.5}
    point = make_plan({"data": data, "models": [{"type": "mlp_gat", "R": 1e6, "sign": 1}]})[0].point(0)
    draw = draw_of({"data": data})
    margins = point.models[0].prepare(draw).margins(draw, np.arange(1000))
    clear = 1e6 * abs(draw.z) >= 20
    assert np.isfinite(margins).all()
    assert clear.sum() > 990
    np.testing.assert_array_equal((margins > 0)[clear], (draw.y * draw.z > 0)[clear])


@pytest.mark.parametrize(("n", "p", "q"), [(2, 0, 0), (2, 1, 1), (3, 0, 1), (7, 1, 0)])
@pytest.mark.parametrize(("kappa", "sigma"), [(0, 1e-6), (1e6, 1e6)])
def test_every_model_gives_finite_numbers_at_the_corners(n, p, q, kappa, sigma):
    models = ["linear", "gcn", "gat", "gatv2", "bayes_edge", "cat", "sign", "local_bayes", "genie"]
    models += ["tuned_mlp_gat", {"type": "mlp_gat", "R": 1e12}, {"type": "oracle", "t": 1e12}]
    data = {"n": n, "p": p, "q": q, "kappa": kappa, "sigma": sigma}
    outcome = gatcore.run({"data": data, "models": models, "trials": 2})
    json.dumps([outcome.results, outcome.attention, outcome.trials], allow_nan=False)
    assert (outcome.results[1]["metrics"]["gamma_inter_mean"] is None) == (q == 0)


def test_a_custom_score_that_overflows_on_the_data_names_its_model():
    data = {"n": 50, "p": 0.5, "q": 0.5, "kappa": 1, "sigma": 100}
    with pytest.raises(ValueError, match="'steep': the score is not finite"):
        gatcore.run({"data": data, "models": [{"type": "custom", "name": "steep", "score": "exp(zi*zj)"}]})
