"""What a diagnosis measures beside the test scores."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gatcore.experiments.plan import make_plan
from gatcore.experiments.trials import draw_trials
from gatcore.runtime import Runtime, ignore_progress
from gatcore.training.batches import edge_index
from gatcore.training.probes import feature_edge_auc
from gatcore.training.runner import build_network


def first_trial(**data):
    """A trial of a diagnosis, and the last candidate of each model."""
    plan, _ = make_plan(
        {"kind": "diagnose", "effort": "quick", "data": {"p": 0.1, "q": 0.1, "kappa": 1} | data}
    )
    point = plan.point(0)
    point = replace(point, settings=point.settings.model_copy(update={"epochs": 5}))
    models = {it.model.name: it.model for it in plan.candidates(point)}
    return next(draw_trials([point], range(1), Runtime())), models


@pytest.mark.parametrize(("kappa", "expected"), [(0.5, 0.61), (1, 0.82), (2, 0.99)])
def test_the_best_probabilities_give_the_csbms_feature_edge_auc(kappa, expected):
    trial, _ = first_trial(n=40_000, p=0.001, q=0.001, kappa=kappa, d=1, sigma=1)
    z = trial.sample.features[:, 0]
    logits = np.column_stack([-kappa * z, kappa * z])
    logits[trial.sample.split.train] = np.nan
    assert feature_edge_auc(logits, trial) == pytest.approx(expected, abs=0.01)


def test_the_ceiling_scores_edges_by_their_labels():
    trial, models = first_trial(n=60, classes=3)
    labels, model = trial.sample.labels, models["ceiling"].model_copy(update={"t": -1.0})
    labels[np.flatnonzero(trial.sample.split.test)] = -1
    x, graph = torch.tensor(trial.sample.features), edge_index(trial.sample.stored_graph)
    with torch.no_grad():
        sources, targets, gamma = (
            it.numpy() for it in build_network(model, trial).layers[0].coefficients(x, graph)
        )
    known = (labels[sources] >= 0) & (labels[targets] >= 0)
    weights = np.exp(np.where(labels[sources] == labels[targets], -1, 1) * known)
    np.testing.assert_allclose(gamma[:, 0], weights / np.bincount(targets, weights)[targets], rtol=1e-5)


def test_flattening_changes_attention_and_leaves_the_uniform_control_alone():
    trial, models = first_trial(n=60, p=0.3, kappa=2)
    uniform, attending = (models[name].answer_trial(trial, ignore_progress) for name in ("uniform", "gatv2"))
    np.testing.assert_array_equal(uniform.flattened, uniform.scores)
    assert np.abs(attending.flattened - attending.scores).max() > 0.01
    assert attending.record["metrics"]["entropy"] < 1
