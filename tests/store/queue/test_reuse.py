"""Jobs that take over other jobs' runs. Each must end with exactly what it would have computed itself."""

from dataclasses import replace

import pytest

import gatcore
import gatcore.nn
from gatcore.experiments.keys import environment
from gatcore.experiments.plan import make_plan
from gatlab_store import queries
from gatlab_store.queue import claims, jobs, workers
from gatlab_store.queue.forecast import forecast
from gatlab_store.queue.needs import Offer
from tests.support.store import (
    CPU,
    GPU,
    add_small_dataset,
    complete,
    numbers_of,
    shards_of,
    stored_numbers,
    submit,
)
from tests.support.training import spec

FIXED = {
    "data": {"n": 60, "p": 0.5, "q": 0.1},
    "sweep": {"data.kappa": [0.5, 2]},
    "models": ["linear", "gcn"],
    "baseline": "gcn",
    "trials": 10,
}
TRAINED = spec(models=["majority", "mlp"], training={"epochs": 2}, baseline="mlp", trials=10)
TUNED = spec(
    models=["mlp"], training={"epochs": 1}, tune={"models.*.width": [2, 4]}, baseline="mlp", trials=10
)


class Lab:
    """One worker, driven by hand."""

    def __init__(self, database):
        self.database, self.layers = database, {"mine": gatcore.nn.GCN}
        self.become()

    def become(self, threads=1, layer="v1"):
        offers = (Offer("layer", "mine", layer),)
        self.worker = replace(CPU, threads=threads, environment=environment("cpu", threads), offers=offers)
        workers.announce(self.database, self.worker)

    def finish(self, job_id):
        self.computed = self.claims = 0
        while claim := claims.claim_next(self.database, self.worker):
            self.computed += complete(self.database, claim, self.layers, threads=self.worker.threads)
            self.claims += claim.stage == "trials"
        job = queries.get_job(self.database, job_id)
        assert job.status == "succeeded"
        return job

    def run(self, spec):
        job = self.finish(submit(self.database, spec))
        assert job.reused_runs + self.computed == job.total * job.candidates
        return job

    def assert_as_computed(self, job, spec, **options):
        expected = gatcore.run(spec, layers=self.layers, threads=self.worker.threads, **options)
        assert stored_numbers(self.database, job.id) == numbers_of(expected)
        kept = {
            (kind, key): queries.kept_data(self.database, job.id, kind, key)
            for kind in ("edges", "weights", "predictions")
            for key in queries.kept_keys(self.database, job.id, kind)
        }
        assert kept == {(it.kind, (it.point, it.model, it.trial)): it.data for it in expected.kept}


@pytest.fixture
def lab(database):
    return Lab(database)


@pytest.mark.parametrize(("first", "old_runs"), [(FIXED, 40), (TRAINED, 20), (TUNED, 20)])
def test_more_trials_and_another_model_compute_only_what_is_new(lab, first, old_runs):
    assert lab.run(first).reused_runs == 0
    more = first | {"trials": 20, "models": ["gat", *first["models"]]}
    plan, costs = make_plan(more)
    stretches = forecast(lab.database, plan, costs).stretches
    assert sum(len(it.trials) * len(it.stored) for some in stretches for it in some) == old_runs
    assert stretches[0][0].cost.seconds < stretches[0][1].cost.seconds == costs[0].seconds

    job = lab.run(more)
    assert (job.reused, job.reused_runs) == (0, old_runs)
    lab.assert_as_computed(job, more)
    again = lab.run(more)
    assert (again.reused, lab.computed, again.provenance) == (job.total, 0, job.provenance)
    assert lab.claims == 1
    assert stored_numbers(lab.database, again.id) == stored_numbers(lab.database, job.id)


def test_points_and_names_do_not_count_and_reuse_can_be_refused(lab):
    lab.run(FIXED)
    models = [{"type": "gcn", "name": "renamed"}, "linear"]
    moved = FIXED | {
        "sweep": {"data.kappa": [2, 1, 0.5, 2]},
        "models": models,
        "baseline": "linear",
        "trials": 4,
    }
    job = lab.run(moved)
    assert (job.reused, lab.computed) == (12, 8)
    lab.assert_as_computed(job, moved)
    assert lab.run(FIXED | {"reuse": False}).reused_runs == 0


def test_deleting_a_job_damages_no_other_however_early(lab):
    kept = FIXED | {"keep": ["edges", "predictions"]}
    first, second = lab.run(kept), lab.run(kept)
    jobs.delete_final(lab.database, first.id)
    lab.assert_as_computed(second, kept)
    third = lab.run(kept)
    assert third.reused == 20

    waiting = submit(lab.database, kept)
    assert [it.stored for it in shards_of(lab.database, waiting)] == [2]
    for job in (second, third):
        jobs.delete_final(lab.database, job.id)
    last = lab.finish(waiting)
    assert (last.reused, lab.computed) == (0, 40)
    lab.assert_as_computed(last, kept)


@pytest.mark.parametrize("models", [["mlp"], ["mlp", "gat"]])
def test_a_job_that_counted_on_copying_is_cut_again_before_it_computes(lab, models):
    lab.run(TUNED | {"trials": 3})
    tuned = TUNED | {"trials": 3, "models": models}
    waiting = submit(lab.database, tuned)
    lab.become(threads=2)
    lab.assert_as_computed(lab.finish(waiting), tuned)
    assert lab.computed == len(shards_of(lab.database, waiting, stored=0)) == 3 * 2 * len(models)


def test_an_edited_layer_is_computed_again_beside_its_stored_rivals(lab):
    own = TUNED | {"models": ["mlp", {"type": "layer", "layer": "mine"}], "trials": 2}
    lab.run(own)
    assert lab.run(own).provenance["plugins"] == {"mine": "v1"}
    assert lab.computed == 0
    lab.become(layer="v2")
    lab.layers["mine"] = gatcore.nn.GAT
    job = lab.run(own)
    assert (lab.computed, lab.claims, job.provenance["plugins"]) == (4, 4 + 2, {"mine": "v2"})
    lab.assert_as_computed(job, own)


def test_trials_on_a_dataset_are_paired_node_by_node_with_those_of_a_later_model(lab, tmp_path):
    on_graph = spec({"source": "dataset", "name": "small"}, ["mlp"], training={"epochs": 2}, trials=2)
    dataset = add_small_dataset(lab.database, tmp_path)
    lab.run(on_graph)
    more = on_graph | {"trials": 3, "models": ["mlp", "gat"], "baseline": "gat"}
    job = lab.run(more)
    assert job.reused_runs == 2
    lab.assert_as_computed(job, more, datasets={"small": dataset})


@pytest.mark.parametrize(
    ("before", "after", "computed"),
    [([], ["edges"], 1), (["edges"], ["predictions"], 3), (["edges", "predictions"], ["predictions"], 0)],
)
def test_only_the_trials_whose_outputs_were_not_kept_are_computed_again(lab, before, after, computed):
    base = FIXED | {"sweep": {"data.kappa": [1]}, "models": ["gcn"], "trials": 3}
    lab.run(base | {"keep": before})
    job = lab.run(base | {"keep": after})
    assert lab.computed == computed
    lab.assert_as_computed(job, base | {"keep": after})


def test_a_candidate_that_lost_is_computed_again_only_if_it_now_wins(lab):
    def tuned(*rates):
        grid = {"training.lr": list(rates)}
        return spec(
            models=["mlp"], training={"epochs": 8}, tune=grid, trials=2, keep=["predictions", "weights"]
        )

    lab.run(tuned(1e-9, 1e-8, 0.1))
    for rates, computed in [((1e-9, 1e-8, 0.1), 0), ((1e-9, 1e-7, 0.1), 2), ((1e-8, 1e-9), 2), ((1e-7,), 2)]:
        job = lab.run(tuned(*rates))
        assert lab.computed == computed, rates
        lab.assert_as_computed(job, tuned(*rates))


def test_the_trials_of_a_cancelled_job_serve_too_and_a_retry_keeps_them_whatever_the_key(lab):
    job_id = submit(lab.database, FIXED | {"sweep": {"data.kappa": [1]}}, trial_seconds=1)
    claimed = [claims.claim_next(lab.database, lab.worker) for _ in range(3)]
    for claim in claimed[::2]:
        complete(lab.database, claim)
    jobs.cancel(lab.database, job_id)
    job = lab.run(FIXED | {"sweep": {"data.kappa": [1]}})
    assert (job.reused, lab.computed) == (4, 12)
    lab.become(threads=2)
    assert (lab.finish(jobs.retry(lab.database, job_id, "ada")).reused, lab.computed) == (4, 12)


def test_a_job_goes_to_the_class_of_device_that_has_its_trials(lab):
    lab.run(FIXED)
    workers.announce(lab.database, replace(GPU, environment={"machine": "a card", "plugins": {}}))
    repeated, new = submit(lab.database, FIXED), submit(lab.database, FIXED | {"seed": 1})
    assert [queries.get_job(lab.database, it).device_class for it in (repeated, new)] == ["cpu", None]
