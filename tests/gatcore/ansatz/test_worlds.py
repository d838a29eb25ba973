"""More classes, edge features and depth, against their definitions written out on a dense matrix."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import softmax

import gatcore
from benchmarks.known_answers import World
from gatcore.ansatz import theory
from gatcore.datasets import load_named
from gatcore.experiments.plan import make_plan
from gatcore.graphs import to_csr
from tests.support.training import draw_of

STANDARD_ERRORS = 4
SIGNAL = {"kappa": 0.7, "sigma": 0.5, "edge_kappa": 1, "edge_sigma": 0.8, "labels": "bernoulli"}
WORLDS = {
    "two": {"n": 101, "p": 0.5, "q": 0.2},
    "two-heterophilous": {"n": 101, "p": 0.1, "q": 0.4, "proportions": [1, 2]},
    "two-sparse-hubs": {"n": 400, "p": 0.014, "q": 0.003, "degree_exponent": 2.5},
    "three-blocks": {"n": 120, "blocks": [[0.5, 0.1, 0], [0.1, 0.3, 0.2], [0, 0.2, 0.6]]},
    "four-hubs": {"n": 150, "p": 0.1, "q": 0.2, "classes": 4, "degree_exponent": 2.5},
    "five-sparse": {"n": 400, "p": 0.02, "q": 0.003, "classes": 5, "proportions": [5, 4, 3, 2, 1]},
}
DEPTHS = [{}, {"layers": 3}, {"layers": 3, "corrected": True}, {"layers": 2, "self_loops": False}]


class Dense:
    def __init__(self, name):
        self.data = WORLDS[name] | SIGNAL
        draw = draw_of({"data": self.data})
        self.law, self.labels, self.z, n = draw.law, draw.scene.labels, draw.z, self.data["n"]
        self.s, self.theta = 1 if draw.law.p >= draw.law.q else -1, draw.scene.theta
        self.edges = to_csr(draw.scene.graph).adjacency().toarray() > 0
        self.e = draw.scene.edge_features.at(*np.indices((n, n)).reshape(2, -1)).reshape(n, n)
        self.same = self.labels[:, None] == self.labels
        columns = np.stack([-self.z, self.z], axis=1) if self.z.ndim == 1 else self.z
        self.logs = 0.7 / 0.5 * columns + np.log(self.law.shares)

    def layers(self, score, layers=1, corrected=False, self_loops=True):
        """`score` is given the last output, at the size of z."""
        around, h = self.edges | self_loops * np.eye(len(self.z), dtype=bool), self.z
        for _ in range(layers):
            weights = around * np.exp(self.s * score(h * np.sqrt(np.mean(self.z**2) / np.mean(h**2))))
            h = self.s * (weights / weights.sum(1, keepdims=True).clip(1e-300)) @ h
            h = h - corrected * np.average(h, axis=0, weights=around.sum(1))
            yield h

    def accuracy(self, h):
        return np.mean((h > 0 if h.ndim == 1 else h.argmax(1)) == self.labels)

    def separation(self, h):
        means = self.same / self.same.sum(1, keepdims=True) @ h
        return np.sqrt(np.sum((means - h.mean(0)) ** 2) / np.sum(h**2))

    def spectral_signs(self):
        d = self.edges.sum(1)
        matrix = (self.edges - np.outer(d, d) / d.sum()) / np.sqrt(np.outer(d + d.mean(), d + d.mean()))
        values, vectors = np.linalg.eigh(matrix)
        return np.sign(vectors[:, abs(values).argmax()])

    def run(self, *models):
        named = [{"name": str(index), **model} for index, model in enumerate(models)]
        return list(
            gatcore.run({"data": self.data, "models": named, "trials": 1}).trials[0]["models"].values()
        )

    def check(self, model, score):
        for depth, record in zip(DEPTHS, self.run(*(model | it for it in DEPTHS)), strict=True):
            outputs = list(self.layers(score, **depth))
            assert record["metrics"]["node_accuracy"] == self.accuracy(outputs[-1])
            assert [head["layer"] for head in record["heads"]] == list(range(len(outputs)))
            if depth:
                expected = [(self.accuracy(h), self.separation(h)) for h in (self.z, *outputs)]
                found = [(it["accuracy"], it["class_separation"]) for it in record["by_layer"]]
                np.testing.assert_allclose(found, expected, rtol=1e-4)


SCORES = {
    "gcn": ({}, lambda g: 0),
    "oracle": ({"t": 0.5}, lambda g: 0.5 * (2 * g.same - 1)),
    "posterior_gat": ({"R": 3}, lambda g: 3 * softmax(g.logs, axis=1) @ softmax(g.logs, axis=1).T),
    "edge_gat": ({"R": 2}, lambda g: 2 * g.e),
}


@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.parametrize("model", SCORES)
def test_models_for_any_number_of_classes_keep_their_first_scores(name, model):
    g, (options, score) = Dense(name), SCORES[model]
    g.check({"type": model, **options}, lambda h: score(g))


@pytest.mark.parametrize("name", [it for it in WORLDS if it.startswith("two")])
def test_a_score_on_the_features_sees_each_layers_output(name):
    def construction(h):
        return 1.6 * np.sign(np.outer(h, h)) * np.minimum.outer(abs(h), abs(h))

    Dense(name).check({"type": "mlp_gat"}, construction)


@pytest.mark.parametrize("name", ["two", "two-heterophilous"])
def test_spectral_gat_is_the_oracle_on_the_leading_eigenvector(name):
    g = Dense(name)
    signs = g.spectral_signs()
    g.check({"type": "spectral_gat"}, lambda h: np.outer(signs, signs))
    (record,) = g.run({"type": "spectral_gat"})
    assert record["metrics"]["graph_accuracy"] == max(g.accuracy(signs), g.accuracy(-signs))


@pytest.mark.parametrize("name", WORLDS)
def test_the_genie_takes_the_likeliest_class(name):
    g = Dense(name)
    theta, logs = np.ones(len(g.z)) if g.theta is None else g.theta, g.logs.copy()
    for label, row in enumerate(g.law.chances):
        chances = (np.outer(theta, theta) * row[g.labels]).clip(1e-12, 1 - 1e-12)
        likelihoods = np.where(g.edges, chances, 1 - chances)
        logs[:, label] += np.log(likelihoods).sum(1) - np.log(likelihoods.diagonal())
    assert g.run({"type": "genie"})[0]["metrics"]["node_accuracy"] == g.accuracy(logs)


@pytest.mark.parametrize(("classes", "kappa"), [(2, 1), (3, 0), (4, 1.5), (10, 3), (1000, 4)])
def test_the_formula_for_linear_is_its_integral_and_can_be_inverted(classes, kappa):
    lead = kappa * np.sqrt(classes / (classes - 1))
    exact = integrate.quad(lambda t: stats.norm.pdf(t) * stats.norm.cdf(t + lead) ** (classes - 1), -12, 12)[
        0
    ]
    if classes == 2:
        # The two classes' scores are opposite, which the integral allows for.
        assert exact == pytest.approx(stats.norm.cdf(kappa))
    assert 1 - theory.linear_error(kappa, classes) == pytest.approx(exact, abs=1e-9)
    assert theory.linear_signal(1 - exact, classes) == pytest.approx(kappa, abs=1e-6)


def accuracies(data, models, trials):
    rows = gatcore.run({"data": data, "models": models, "trials": trials}).results
    return rows, [row["metrics"]["node_accuracy"] for row in rows]


@pytest.mark.parametrize(
    "fields", [{"classes": 3}, {"classes": 12}, {"classes": 3, "proportions": [1, 2, 7]}]
)
def test_linear_matches_the_formula(fields):
    (row,), (found,) = accuracies({"n": 500, "p": 0, "q": 0, "kappa": 1.5, **fields}, ["linear"], 200)
    expected = row["theory"]["node_accuracy"]
    assert expected["kind"] == "exact"
    assert found["mean"] == pytest.approx(expected["value"], abs=STANDARD_ERRORS * found["std"] / 200**0.5)


def assert_near(found, independent, digits):
    """The independent figures are rounded means over an unknown number of trials, so they count as one."""
    for ours, theirs in zip(found, independent, strict=True):
        assert ours["mean"] == pytest.approx(theirs, abs=ours["std"] + 0.5 * 10**-digits)


def test_four_classes_give_the_figures_of_an_independent_implementation():
    data = {"n": 1000, "p": 0.1, "q": 0.07, "kappa": 1.5, "classes": 4}
    _, found = accuracies(data, ["linear", "gcn", {"type": "posterior_gat", "R": 4}], 40)
    assert_near(found, [0.762, 0.635, 0.793], digits=3)


def test_depth_gives_the_figures_of_an_independent_implementation():
    models = [
        {"type": "gcn", "name": name, "layers": 16, "corrected": name == "fixed"} for name in ("gcn", "fixed")
    ]
    rows, found = accuracies({"n": 2000, "p": 0.03, "q": 0.01, "kappa": 0.3}, models, 20)
    assert_near(
        [rows[0]["by_layer"][layers]["accuracy"] for layers in (1, 2, 16)], [0.83, 0.97, 0.50], digits=2
    )
    assert_near(found[1:], [0.999], digits=3)


def test_sixty_layers_of_smoothing_keep_their_precision():
    g = Dense("two")
    (record,) = g.run({"type": "gcn", "layers": 64})
    separations = np.array([layer["class_separation"] for layer in record["by_layer"]])
    around = g.edges + np.eye(101)
    second = np.sort(abs(np.linalg.eigvals(around / around.sum(1, keepdims=True))))[-2]
    assert separations[-1] / separations[-2] == pytest.approx(second, rel=1e-3)


@pytest.mark.parametrize(
    ("data", "model"),
    [
        ({"classes": 3}, "gcn"),
        ({"proportions": [1, 2]}, "gcn"),
        ({"proportions": [1, 2]}, "posterior_gat"),
        ({"degree_exponent": 3}, "gcn"),
        ({"degree_exponent": 3}, "spectral_gat"),
        ({"degree_exponent": 3}, "genie"),
        ({"p": None, "q": None, "blocks": [[0.6, 0.1], [0.1, 0.4]]}, "gcn"),
        ({}, {"type": "gcn", "layers": 2}),
        ({}, {"type": "mlp_gat", "layers": 2}),
    ],
)
def test_theory_is_silent_where_its_assumptions_fail(data, model):
    def predictions(data, model):
        point = make_plan({"data": {"n": 400, "p": 0.5, "q": 0.1, "kappa": 1} | data, "models": [model]})[
            0
        ].point(0)
        return point.models[0].predict_metrics(point)

    assert predictions({}, model if isinstance(model, str) else model["type"])
    assert predictions(data, model) == {}


@pytest.mark.parametrize("model", ["gat", "gatv2", "mlp_gat", "cat", "sign", "spectral_gat", "local_bayes"])
def test_a_model_that_needs_two_classes_says_so(model):
    with pytest.raises(gatcore.SpecError, match=rf"{model}.* needs two classes, not 3"):
        make_plan({"data": WORLDS["three-blocks"] | SIGNAL, "models": [model]})


def test_edge_gat_says_when_there_are_no_edge_features():
    with pytest.raises(gatcore.SpecError, match="edge_kappa is required"):
        make_plan({"data": WORLDS["two"] | {"kappa": 1}, "models": ["edge_gat"]})


@pytest.mark.parametrize(("n", "p", "q"), [(3, 0, 0), (3, 1, 1), (7, 0, 1)])
@pytest.mark.parametrize(("kappa", "sigma"), [(0, 1e-6), (1e6, 1e6)])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_corners_give_finite_numbers(n, p, q, kappa, sigma, classes):
    data = {"n": n, "p": p, "q": q, "classes": classes, "degree_exponent": 2.0001}
    data |= {"kappa": kappa, "sigma": sigma, "edge_kappa": kappa, "edge_sigma": sigma}
    deep = {"layers": 3, "corrected": True, "self_loops": False}
    models = [
        "genie",
        {"type": "gcn", **deep},
        {"type": "edge_gat", "R": 1e12},
        {"type": "posterior_gat", **deep},
    ]
    outcome = gatcore.run({"data": data, "models": models + ["spectral_gat"] * (classes == 2), "trials": 2})
    assert json.dumps([outcome.results, outcome.attention, outcome.trials], allow_nan=False)


def on_dataset(dataset, models):
    spec = {"data": {"source": "dataset", "name": "mine"}, "models": models, "trials": 1}
    return [
        it["metrics"]["node_accuracy"]["mean"] for it in gatcore.run(spec, datasets={"mine": dataset}).results
    ]


def test_on_a_datasets_own_classes_linear_takes_the_nearest_training_mean(shared_data):
    cora = load_named("cora")
    x, split, around = (
        cora.features.toarray(),
        cora.split(0, 0),
        cora.graph.adjacency().toarray() + np.eye(2708),
    )
    means = np.array([x[split.train & (cora.labels == it)].mean(axis=0) for it in range(7)])
    nearness = x @ means.T - np.square(means).sum(axis=1) / 2
    expected = [np.mean((h.argmax(1) == cora.labels)[split.test]) for h in (nearness, around @ nearness)]
    assert on_dataset(cora, ["linear", "gcn"]) == pytest.approx(expected, abs=0.0011)


def test_edge_gat_reads_a_datasets_edge_feature():
    plain = World("unrelated", 600).draw(0)
    agrees = plain.labels[plain.graph.targets()] == plain.labels[plain.graph.indices]
    marked = replace(plain, edge_features=agrees.astype(np.float32)[:, None])
    gcn, edge_gat = on_dataset(marked, ["gcn", {"type": "edge_gat", "R": 10}])
    assert edge_gat > gcn + 0.1
    with pytest.raises(gatcore.SpecError, match="needs one number on each edge"):
        on_dataset(plain, ["edge_gat"])


@pytest.mark.parametrize(("q", "is_noted"), [(0.006, True), (0.3, False), (0.001, False)])
def test_a_note_warns_where_the_negative_sign_drowns_the_neighbours(q, is_noted):
    data = {"n": 500, "classes": 5, "p": 0.005, "q": q, "kappa": 3}
    models = ["gcn", {"type": "gcn", "name": "plus", "sign": 1}, "linear"]
    natural, *others = gatcore.run({"data": data, "models": models, "trials": 2}).results
    assert any("Try `sign: 1`" in it for it in natural["notes"]) == is_noted
    assert (natural["metrics"]["node_accuracy"]["mean"] < 0.2) == is_noted
    assert not any("sign" in note for row in others for note in row["notes"])
