"""Several workers, owners and devices at once."""

import re
import subprocess

import pytest

import gatcore
from gatlab_store.queue import jobs
from tests.support.cluster import GATLAB, environment
from tests.support.faults import AFRESH, DATA, SWEEP, TINY, compute_process
from tests.support.service import Service
from tests.support.store import numbers_of, shards_of, stored_numbers, submit
from tests.support.waiting import wait_for

TRAINING = {
    "kind": "train",
    "data": DATA | {"n": 200},
    "models": ["gcn", "gat", "gatv2"],
    "training": {"epochs": 15},
    "trials": 4,
}


def test_a_sweep_spreads_over_both_workers_which_show_what_they_run(lab):
    job_id = lab.stall()
    listed = lab.api.get("/workers")["rows"]
    assert [(row["device"], [each["job"] for each in row["running"]]) for row in listed] == [
        ("cpu", [job_id])
    ] * 2
    assert all(row["speeds"]["fixed"] > 0 for row in listed)
    lab.resume()
    lab.assert_exact(job_id)
    provenance = lab.api.job(job_id)["provenance"]
    assert (provenance["devices"], provenance["backends"]) == ([listed[0]["device_name"]], ["cpu"])


def test_no_service_process_but_the_compute_one_loads_torch_or_numba(lab, tmp_path):
    def loads_them(process):
        libraries = " ".join(mapping.path for mapping in process.memory_maps())
        return "libtorch" in libraries or "llvmlite" in libraries

    lab.assert_exact(lab.api.submit(SWEEP))
    with Service(tmp_path) as embedded:
        embedded.run(SWEEP)
        for server in (embedded, *lab.workers):
            assert loads_them(compute_process(server))
            assert not loads_them(compute_process(server).parent())


@pytest.mark.long
def test_a_small_job_starts_with_the_next_claim_behind_a_sweep_of_10000_points(lab):
    grid = {"data.kappa": {"start": 0.1, "stop": 2, "steps": 10_000}}
    for worker in lab.workers:
        compute_process(worker).suspend()
    large = submit(lab.database, {"data": DATA | {"n": 1000}, "sweep": grid, "trials": 10}, owner="ada")
    wait_for(
        lambda: len(shards_of(lab.database, large, status="running")) == 2, "the sweep to fill both slots"
    )
    small = lab.api.submit(TINY)
    first = lab.shard_of(lab.workers[0], large)
    # Only one slot moves, so its log holds the order of claims.
    compute_process(lab.workers[0]).resume()
    assert lab.api.wait(small)["status"] == "succeeded"
    jobs.cancel(lab.database, large)
    claims = re.findall(r"shard started job=(\w+) shard=(\d+)", lab.workers[0].log)
    assert claims[claims.index((large, str(first.id))) + 1][0] == small


def test_a_cuda_job_waits_for_a_gpu_worker_and_says_so(lab):
    waiting = lab.api.submit(TINY | {"device": "cuda"})
    lab.assert_exact(lab.api.submit(SWEEP))
    job = lab.api.job(waiting)
    assert job["status"] == "queued"
    assert "GPU" in job["waiting"]
    jobs.cancel(lab.database, waiting)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--device", "cuda:0"], "cannot compute on cuda:0"),
        (["--device", "cuda:0", "--slots", "2"], "one slot"),
        (["--device", "gpu"], "cpu or cuda:N"),
    ],
)
def test_a_worker_that_cannot_use_its_device_refuses_to_start(lab, arguments, cause):
    env = lab.cluster.env | {"CUDA_VISIBLE_DEVICES": ""}
    refusal = subprocess.run([*GATLAB, "worker", *arguments], env=env, capture_output=True, text=True)
    assert refusal.returncode != 0
    assert cause in refusal.stderr
    assert "Traceback" not in refusal.stderr
    assert len(lab.api.get("/workers")["rows"]) == 2


def test_a_worker_names_the_upgrade_command_when_the_schema_is_behind(postgres, redis):
    env = environment(database_url=postgres.create_database(), broker_url=redis.url)
    refusal = subprocess.run([*GATLAB, "worker", "--slots", "1"], env=env, capture_output=True, text=True)
    assert refusal.returncode != 0
    assert "gatlab migrate" in refusal.stderr


@pytest.mark.parametrize("spec", [SWEEP, TRAINING | AFRESH], ids=["ansatz", "train"])
def test_numbers_are_identical_in_process_embedded_and_on_two_workers_or_one(lab, service, spec):
    expected = numbers_of(gatcore.run(spec, threads=1))
    embedded = service.run(spec)["id"]
    assert {
        kind: service.rows(embedded, kind) for kind in ("results", "attention")
    }.items() <= expected.items()
    for count in (2, 1):
        for worker in lab.workers[count:]:
            worker.stop()
        for worker in lab.workers[:count]:
            compute_process(worker).suspend()
        # The estimate only decides the cut: this one makes a shard of each trial.
        job_id = submit(lab.database, spec, trial_seconds=5 if count == 2 else None)
        wait_for(lambda id=job_id, n=count: len(shards_of(lab.database, id, status="running")) == n)
        lab.resume()
        assert lab.api.wait(job_id)["status"] == "succeeded"
        assert stored_numbers(lab.database, job_id) == expected


def test_two_workers_reuse_each_others_trials_as_the_estimate_says(lab):
    first = SWEEP | {"reuse": True, "seed": 19, "trials": 10, "models": ["gcn", "linear"]}
    lab.api.wait(lab.api.submit(first))
    more = first | {"trials": 20, "models": ["gcn", "linear", "mlp_gat"]}
    estimate = lab.api.http.post("/experiments/validate", json=more).json()
    reusing, afresh = (lab.api.wait(lab.api.submit(it)) for it in (more, more | AFRESH))
    assert [it["reused_runs"] for it in (estimate, reusing["progress"], afresh["progress"])] == [60, 60, 0]
    assert stored_numbers(lab.database, reusing["id"]) == stored_numbers(lab.database, afresh["id"])
