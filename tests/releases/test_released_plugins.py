"""Plug-ins written against any release still load, and give that release's numbers."""

import pytest

from tests.releases.compare import assert_nothing_lost, losses
from tests.releases.graphs import upload_graphs
from tests.releases.plugins.frozen import ANSWERS_FILE, faults, run, serving_plugins
from tests.releases.release import RELEASES


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.version)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def server(release, tmp_path_factory):
    with serving_plugins(release, tmp_path_factory.mktemp("plugins")) as api:
        # A plug-in that fails to load is only logged, so show the cause before every spec is refused.
        api.get("/openapi.json")
        assert "is left out" not in api.log, api.log
        upload_graphs(api)
        yield api


def test_they_give_the_recorded_numbers(release, server):
    jobs = release.read_json(ANSWERS_FILE)["jobs"]
    recorded = {name: job["numbers"] for name, job in jobs.items()}
    current = {name: run(server, job["spec"]) for name, job in jobs.items()}
    assert_nothing_lost(losses(recorded, current, recomputed=True))


def test_what_they_cannot_run_is_refused_at_the_same_field(release, server):
    refused = release.read_json(ANSWERS_FILE)["refused"]
    recorded = {name: refusal["at"] for name, refusal in refused.items()}
    assert {name: faults(server, refusal["spec"]) for name, refusal in refused.items()} == recorded


@pytest.mark.parametrize(
    ("option", "estimate"), [("passes", "estimated_seconds"), ("columns", "estimated_memory_bytes")]
)
def test_the_costs_that_they_declare_enter_the_estimates(server, option, estimate):
    def estimated(value):
        model = {"type": "three_heads", option: value}
        spec = {"data": {"n": 2000, "p": 0.5, "q": 0.1, "kappa": 1}, "models": [model]}
        return server.http.post("/experiments/validate", json=spec).raise_for_status().json()[estimate]

    assert estimated(30) > estimated(3)
