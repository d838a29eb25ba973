"""Richer block models: what is drawn against the law that the spec states."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import gatcore
from benchmarks.known_answers import World
from gatcore.ansatz.draws import Draw
from gatcore.experiments.plan import make_plan
from gatcore.graphs import CsrGraph, to_csr
from gatcore.graphs.power_law import blocks_for, densities_of, theta_at
from gatcore.sources.dataset import DatasetSource
from tests.support.training import draw_of, spec, trial_of

BLOCKS = np.array([[0.9, 0.1, 0.0], [0.1, 0.2, 0.6], [0.0, 0.6, 0.4]])
STANDARD_ERRORS = 4
PLAIN = {"n": 100, "p": 0.5, "q": 0.2, "kappa": 1}


def world(scale, **fields):
    return {"n": 1500, "blocks": (scale * BLOCKS).tolist(), "proportions": [3, 2, 1], "kappa": 1, **fields}


@pytest.mark.parametrize("exponent", [None, 2.2, 3.5])
@pytest.mark.parametrize(("scale", "is_stored"), [(1, False), (0.01, True)])
def test_block_densities_and_degrees_follow_each_pairs_chance(scale, is_stored, exponent):
    scene = draw_of({"data": world(scale, degree_exponent=exponent)}).scene
    theta = np.ones(1500) if exponent is None else scene.theta
    chances = np.minimum(np.outer(theta, theta) * (scale * BLOCKS)[scene.labels][:, scene.labels], 1)
    np.fill_diagonal(chances, 0)
    joined, members = to_csr(scene.graph).adjacency().toarray(), np.eye(3)[scene.labels]
    assert isinstance(scene.graph, CsrGraph) == is_stored
    assert members.sum(axis=0).tolist() == [750, 500, 250]
    assert (joined == joined.T).all()
    assert not joined[chances == 0].any()
    assert joined[chances == 1].all()

    excess, variances = joined - chances, chances * (1 - chances)
    # A block on the diagonal counts each of its pairs twice.
    spreads = np.sqrt(members.T @ variances @ members * (1 + np.eye(3)))
    assert (abs(members.T @ excess @ members) <= STANDARD_ERRORS * spreads).all()
    varying = variances.sum(axis=1) > 1
    surprises = excess.sum(axis=1)[varying] / np.sqrt(variances.sum(axis=1)[varying])
    assert np.mean(surprises**2) == pytest.approx(1, abs=STANDARD_ERRORS * np.sqrt(3 / varying.sum()))


@pytest.mark.parametrize("exponent", [2.2, 3.5])
def test_theta_is_a_power_law_with_mean_one(exponent):
    theta = draw_of({"data": world(0.01, n=20_000, degree_exponent=exponent)}).scene.theta
    law = stats.pareto(exponent - 1, scale=(exponent - 2) / (exponent - 1))
    assert law.mean() == pytest.approx(1)
    assert stats.kstest(theta, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("exponent", [2.1, 3, 8])
def test_the_cap_on_a_chance_is_allowed_for_in_both_directions(exponent):
    # Fourth powers crowd the grid into the tail, where the largest θ lie.
    roots = (np.arange(1000) + 0.5) / 1000
    blocks, theta, weights = np.array([0, 0.02, 0.3, 0.9]), theta_at(roots**4, exponent), 4 * roots**3 / 1000
    capped = [weights @ np.minimum(np.outer(theta, theta) * it, 1) @ weights for it in blocks]
    assert densities_of(blocks, exponent) == pytest.approx(capped, rel=1e-4)
    assert blocks_for(densities_of(blocks, exponent), exponent) == pytest.approx(blocks, rel=1e-5)


def test_edge_features_are_independent_normals_around_their_kinds_mean():
    trial = trial_of(spec({"n": 500, "p": 0.5, "q": 0.5, "kappa": 1, "edge_kappa": 2, "edge_sigma": 3}))
    graph, labels = trial.sample.stored_graph, trial.sample.labels
    targets, sources = graph.targets(), graph.indices
    features = trial.sample.edge_features[:, 0]
    noise = (features - np.where(labels[targets] == labels[sources], 6, -6)) / 3
    assert stats.kstest(noise, "norm").pvalue > 1e-4
    for other in (noise[graph.places_of(sources, targets)], np.roll(noise, 1)):
        assert abs(np.mean(noise * other)) < STANDARD_ERRORS * np.sqrt(2 / len(noise))
    for ends in (targets, sources):
        assert stats.kstest(np.bincount(ends, noise) / np.sqrt(np.bincount(ends)), "norm").pvalue > 1e-4
    np.testing.assert_allclose(Draw.of(trial).scene.edge_features.at(targets, sources), features, rtol=1e-6)


@pytest.mark.parametrize("scale", [1, 0.01])
def test_fixed_and_trained_models_get_the_same_draw(scale):
    data = world(scale, n=300, degree_exponent=2.5, d=7, labels="bernoulli")
    fixed, trained = draw_of({"data": data}), trial_of(spec(data)).sample
    assert (to_csr(fixed.scene.graph).adjacency() != trained.stored_graph.adjacency()).nnz == 0
    # With next to no noise, a node's features are its class's mean.
    clean = trial_of(spec(data | {"kappa": 1e6, "sigma": 1e-6})).sample
    directions = np.array([clean.features[clean.labels == it].mean(axis=0) for it in range(3)])
    np.testing.assert_allclose(directions @ directions.T, 1.5 * np.eye(3) - 0.5, atol=1e-5)
    np.testing.assert_allclose(fixed.z, trained.features @ directions.T, atol=1e-5)


def test_blocks_that_spell_out_p_and_q_give_their_numbers_and_theory():
    short, long = PLAIN, {"n": 100, "blocks": [[0.5, 0.2], [0.2, 0.5]], "kappa": 1}
    first, second = (gatcore.run({"data": it, "trials": 2}).results for it in (short, long))
    assert first == second


def test_replicates_differ_in_every_random_number():
    first, second = (draw_of({"data": PLAIN | {"replicate": it}}) for it in (1, 2))
    assert not np.isin(first.z, second.z).any()
    assert (to_csr(first.scene.graph).adjacency() != to_csr(second.scene.graph).adjacency()).nnz > 1000


@pytest.mark.parametrize(
    ("fields", "pointer", "cause"),
    [
        ({"blocks": [[0.5, 0.1], [0.2, 0.5]]}, "/data/blocks", "[0][1] is 0.1 and [1][0] is 0.2"),
        ({"blocks": [[0.5, 0.1], [0.1]]}, "/data/blocks", "must be square"),
        ({"blocks": [[0.5, 1.5], [1.5, 0.5]]}, "/data/blocks/0/1", "less than or equal to 1"),
        ({"blocks": [[0.5, 0.1], [0.1, 0.5]], "p": 0.5}, "/data/p", "not both"),
        ({"blocks": [[0.5, 0.1], [0.1, 0.5]], "classes": 3}, "/data/blocks", "classes is 3"),
        (PLAIN | {"proportions": [1, 2, 3]}, "/data/proportions", "classes is 2"),
        (PLAIN | {"proportions": [1, 1000]}, "/data/n", "every class to get a node"),
        (PLAIN | {"degree_exponent": 2}, "/data/degree_exponent", "2"),
        (PLAIN | {"classes": 5, "d": 3}, "/data/d", "need 4 dimensions"),
    ],
)
def test_an_impossible_world_is_refused_at_its_field(fields, pointer, cause):
    with pytest.raises(gatcore.SpecError) as caught:
        make_plan({"data": {"n": 100, "kappa": 1} | fields})
    assert str(caught.value).startswith(f"{pointer}: ")
    assert cause in str(caught.value)


def test_feature_noise_is_in_units_of_each_columns_deviation_and_new_in_each_trial():
    features = (np.random.default_rng(0).standard_normal((4000, 3)) * [1, 50, 0]).astype(np.float32)
    dataset = replace(World("unrelated", 4000).draw(0), features=features)
    source = DatasetSource(source="dataset", name="graph", scaling="none", feature_noise=0.5)
    first, second = (source.draw(0, trial, lambda name: dataset).features - features for trial in range(2))
    assert first.std(axis=0) == pytest.approx(0.5 * features.std(axis=0), rel=0.05)
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < STANDARD_ERRORS / 4000**0.5
