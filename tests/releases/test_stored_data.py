"""On every release's databases, the server serves each job and dataset whole, and finishes the work."""

from itertools import product
from types import SimpleNamespace

import pytest

from gatcore.experiments.aggregate import OLD_INTERVALS
from tests.releases import answers
from tests.releases.compare import assert_nothing_lost, losses
from tests.releases.release import RELEASES
from tests.releases.stored.deployments import Distributed, Embedded
from tests.releases.stored.networks import logits
from tests.releases.stored.record import SIZES, answers_file, read_dump

# Drawing is slow and is the same on both engines, so each draws other jobs. Every kind is among them.
DRAWN_JOBS = {
    "sqlite": ("threshold", "ansatz on splits", "censored threshold"),
    "postgres": ("threshold", "dictionary lookup"),
}


@pytest.fixture(
    scope="module",
    params=list(product(RELEASES, SIZES, ("sqlite", "postgres"))),
    ids=lambda case: f"{case[0].version}-{case[1]}-{case[2]}",
)
def upgraded(request, tmp_path_factory):
    release, size, engine = request.param
    folder = tmp_path_factory.mktemp("upgraded")
    if engine == "sqlite":
        deployment = Embedded(folder)
    else:
        deployment = Distributed(folder, *map(request.getfixturevalue, ["postgres", "redis"]))
    recorded = release.read_json(answers_file(size, engine))
    with deployment:
        deployment.restore(read_dump(release, size, engine))
        api = deployment.start_api()
        # Read before the worker starts, which changes the unfinished jobs.
        listed = answers.jobs_by_id(api)
        jobs = {
            each: answers.stored_job(api, job) for each, job in listed.items() if each in recorded["jobs"]
        }
        deployment.start_worker()
        yield SimpleNamespace(api=api, engine=engine, recorded=recorded, listed=listed, jobs=jobs)


def by_name(upgraded, jobs):
    """Ids mean nothing to the reader of a failure. A retry has its original's name, so the id stays too."""
    return {f"{upgraded.recorded['names'][job_id]} ({job_id})": job for job_id, job in jobs.items()}


def test_every_dataset_is_served_whole(upgraded):
    assert_nothing_lost(losses(upgraded.recorded["datasets"], answers.stored_datasets(upgraded.api)))


def test_every_job_is_served_whole(upgraded):
    assert list(upgraded.listed) == list(upgraded.recorded["names"])
    assert_nothing_lost(
        losses(by_name(upgraded, upgraded.recorded["jobs"]), by_name(upgraded, upgraded.jobs))
    )


def test_the_page_of_every_job_and_dataset_opens(upgraded):
    pages = [(f"/ui/jobs/{job_id}", {}, name) for job_id, name in upgraded.recorded["names"].items()]
    pages += [("/ui/datasets/report", {"name": name}, name) for name in upgraded.recorded["datasets"]]
    for path, query, name in pages:
        page = upgraded.api.http.get(path, params=query)
        assert page.status_code == 200, name
        assert name in page.text


def test_figures_are_drawn(upgraded):
    paths = [
        f"/jobs/{job_id}/figures/{figure}.svg"
        for job_id, job in upgraded.jobs.items()
        if job["job"]["name"] in DRAWN_JOBS[upgraded.engine]
        for figure in job["figures"]
    ]
    assert paths
    for path in paths:
        assert b"</svg>" in answers.download(upgraded.api, path)


def test_kept_networks_give_the_recorded_logits(upgraded):
    networks = upgraded.recorded["networks"]
    assert networks
    recorded = {url: network["logits"] for url, network in networks.items()}
    current = {
        url: logits(answers.download(upgraded.api, url), network["in_features"])
        for url, network in networks.items()
    }
    assert_nothing_lost(losses(recorded, current, recomputed=True))


def test_queued_and_half_finished_jobs_reach_the_recorded_numbers(upgraded):
    recorded = upgraded.recorded["finished"]
    assert recorded
    current = {job_id: answers.computed_numbers(upgraded.api, job_id) for job_id in recorded}
    assert_nothing_lost(losses(by_name(upgraded, recorded), by_name(upgraded, current), recomputed=True))


def test_failed_and_cancelled_jobs_reach_the_recorded_numbers_when_retried(upgraded):
    recorded = upgraded.recorded["retried"]
    assert recorded
    retries = {job_id: answers.retry(upgraded.api, job_id) for job_id in recorded}
    current = {job_id: answers.computed_numbers(upgraded.api, retry) for job_id, retry in retries.items()}
    assert_nothing_lost(losses(by_name(upgraded, recorded), by_name(upgraded, current), recomputed=True))


def test_rows_that_the_first_release_computed_on_datasets_say_so(upgraded):
    """Its intervals there were too narrow."""
    noted = 0
    for job_id in upgraded.listed:
        job = upgraded.api.job(job_id)
        name = job["spec"]["data"].get("name")
        if name and job["progress"]["done"]:
            assert job["provenance"]["datasets"] == {name: upgraded.api.get(f"/datasets/{name}")["digest"]}
        for row in upgraded.api.get(job["links"]["results"])["rows"]:
            has_new_intervals = any(it and "covers" in it for it in row["metrics"].values())
            if job["status"] == "succeeded":
                assert (OLD_INTERVALS in row["notes"]) == bool(name and not has_new_intervals), job["name"]
            noted += OLD_INTERVALS in row["notes"]
    assert noted
