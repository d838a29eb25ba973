"""`like`: a block model that is fitted to a dataset."""

from dataclasses import replace

import numpy as np
import pytest

import gatcore
from gatcore.datasets import load_named
from gatcore.experiments.plan import Plan, make_plan
from gatcore.experiments.twin_fit import fit_twin
from tests.support.worlds import BLOCKS, KNOWN, dataset_of


@pytest.fixture(scope="module")
def twin():
    return fit_twin(dataset_of(KNOWN))


def law(twin, **fields):
    plan, _ = make_plan({"data": {"like": "mine", **fields}}, twins=lambda name: twin)
    return Plan.load(plan.spec).point(0).data


@pytest.mark.parametrize("exponent", [None, 3.5])
def test_a_known_world_is_recovered(exponent):
    fitted = fit_twin(dataset_of(KNOWN | {"degree_exponent": exponent}))
    found = law(fitted)
    assert (found.n, found.shares) == (10_000, pytest.approx([0.5, 0.3, 0.2]))
    assert found.kappa == pytest.approx(KNOWN["kappa"], rel=0.1)
    assert found.chances == pytest.approx(BLOCKS, rel=0.1)
    assert found.degree_exponent == (exponent and pytest.approx(exponent, rel=0.1))
    assert fitted["twin"] == pytest.approx(fitted["dataset"], rel=0.1, abs=0.01)
    assert len(found.notes()) == 1


def test_minesweepers_own_features_say_nothing_and_its_twin_owns_up_to_a_poor_fit(shared_data):
    found = law(fit_twin(load_named("minesweeper")))
    assert found.kappa < 0.05
    assert "fits poorly" in found.notes()[-1]


def test_a_field_beside_like_wins_and_another_size_keeps_the_mean_degree(twin):
    degree = law(twin).world_statistics()["mean_degree"]
    assert degree == pytest.approx(twin["dataset"]["mean_degree"], rel=1e-3)
    for fields in ({"n": 500}, {"degree_exponent": 2.5}, {"kappa": 0.1}):
        changed = law(twin, **fields)
        assert {name: getattr(changed, name) for name in fields} == fields
        assert changed.world_statistics()["mean_degree"] == pytest.approx(degree, rel=1e-3)
    assert (law(twin, q=0.01).q, law(twin, q=0.01).blocks) == (0.01, None)
    with pytest.raises(gatcore.SpecError, match="too small to keep the degrees of 'mine'"):
        law(twin, n=20)


def test_a_spec_cannot_bring_its_own_fit(twin):
    assert law(twin, fits={"mine": twin | {"kappa": 9.0}}).kappa == twin["kappa"]


def test_a_dataset_with_one_class_has_no_twin():
    small = dataset_of(KNOWN | {"n": 100})
    with pytest.raises(gatcore.SpecError, match="a twin needs 2 to 200 classes"):
        gatcore.run(
            {"data": {"like": "mine"}}, datasets={"mine": replace(small, labels=np.zeros(100, np.int32))}
        )


def test_without_features_the_twin_has_no_signal():
    assert (
        fit_twin(replace(dataset_of(KNOWN | {"n": 500}), features=np.zeros((500, 0), np.float32)))["kappa"]
        == 0
    )


def test_a_note_says_where_the_world_is_no_longer_the_twin(twin):
    written_out = {"blocks": law(twin).blocks, "n": 40_000}
    assert [len(law(twin, **it).notes()) for it in ({}, {"n": 500, "kappa": 3})] == [1, 1]
    assert law(twin, **written_out).notes()[1].endswith("its own densities.")
    assert law(twin, degree_exponent=3).notes()[1].endswith("its own densities and degrees.")


def test_a_small_block_model_is_not_called_a_poor_fit_by_chance():
    small = {"n": 200, "p": 0.08, "q": 0.03, "kappa": 0.6, "d": 8}
    notes = [law(fit_twin(dataset_of(small | {"replicate": it}))).notes()[-1] for it in range(20)]
    assert sum("fits poorly" in it for it in notes) <= 2
    assert "With 200 labelled nodes, a poor fit of under 11 points goes unnoticed." in notes
