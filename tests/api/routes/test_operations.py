import json
import subprocess
import sys

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cluster import GATLAB, environment
from tests.support.servers import PASSWORD
from tests.support.service import parked_spec, problem, small_spec
from tests.support.waiting import wait_for


def samples(api):
    families = text_string_to_metric_families(api.http.get("/metrics").raise_for_status().text)
    found = (sample for family in families for sample in family.samples)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for sample in found
    }


def test_an_outage_is_named_counted_and_survived(cluster):
    api = cluster.start_api(log_format="json")
    job_id = api.submit(small_spec())
    assert "no live worker" in api.job(job_id)["waiting"]
    api.http.get("/no/such/route")
    metrics = samples(api)
    assert metrics["gatlab_jobs", "queued"] == 1
    assert metrics["gatlab_trials_left",] == 2
    assert metrics["gatlab_oldest_queued_seconds",] > 0
    assert metrics["gatlab_worker_slots", "cpu"] == 0
    assert metrics["gatlab_http_requests_total", "GET", "/jobs/{job_id}", "200"] == 1
    assert metrics["gatlab_http_requests_total", "GET", "other", "404"] == 1

    cluster.redis.stop()
    assert problem(api.http.get("/readyz"), 503)["detail"] == "the broker is down"
    assert api.http.post("/experiments", json=parked_spec()).status_code == 202
    cluster.redis.start()

    cluster.postgres.stop()
    try:
        refusals = [api.http.get(path) for path in ("/readyz", "/jobs", f"/jobs/{job_id}/trials.csv")]
        refusals.append(api.http.post("/experiments", json=small_spec()))
        assert api.http.get("/healthz").status_code == 200
        assert samples(api)["gatlab_up", "database"] == 0
    finally:
        cluster.postgres.start()
    for refusal in refusals:
        assert "the database is" in problem(refusal, 503)["detail"]
        assert int(refusal.headers["retry-after"]) > 0

    wait_for(lambda: api.http.get("/readyz").is_success)
    assert api.job(job_id)["status"] == "queued"
    events = [json.loads(line) for line in api.log.splitlines()]
    assert {"job submitted", "request"} <= {
        event["message"] for event in events if event.get("job") == job_id
    }
    assert PASSWORD not in api.log + "".join(refusal.text for refusal in refusals)


def test_a_frozen_database_is_named_and_holds_up_no_shutdown(cluster):
    api = cluster.start_api()
    api.get("/readyz")
    cluster.postgres.freeze()
    try:
        assert problem(api.http.get("/readyz"), 503)["detail"] == "the database is down"
        assert api.stop() == 0
    finally:
        cluster.postgres.thaw()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory maps")
def test_the_api_process_never_loads_torch_or_numba(service):
    job = service.run(small_spec(keep=["edges"]))
    for link in job["links"].values():
        service.http.get(link)
    for spec in (
        small_spec(kind="train", models=None),
        small_spec(models=[{"type": "custom", "score": "zi"}]),
    ):
        service.http.post("/experiments/validate", json=spec).raise_for_status()
    service.get("/openapi.json")

    def heavy_libraries(process):
        paths = " ".join(mapping.path for mapping in process.memory_maps())
        return {name for name in ("libtorch", "llvmlite") if name in paths}

    assert heavy_libraries(psutil.Process(service.popen.pid)) == set()
    assert "llvmlite" in set().union(*map(heavy_libraries, service.children()))


def refusal(*arguments, **settings):
    """The one line with which a command fails."""
    done = subprocess.run([*GATLAB, *arguments], env=environment(**settings), capture_output=True, text=True)
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    assert PASSWORD not in line
    return line


def test_a_schema_that_is_behind_names_the_command(postgres, redis, tmp_path):
    urls = {"database_url": postgres.create_database(), "broker_url": redis.url, "home": tmp_path}
    assert "gatlab migrate" in refusal("serve", "--port", "0", **urls)


def test_a_home_in_use_names_its_server(service):
    assert service.url in refusal("serve", "--port", "0", home=service.home)


def test_a_port_in_use_is_named(service, tmp_path):
    port = service.url.rpartition(":")[2]
    assert f"port {port}" in refusal("serve", "--port", port, home=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["migrate"], {"max_points": "many"}, "GATLAB_MAX_POINTS"),
        (["migrate"], {"database_url": f"postgresql://a:{PASSWORD}@127.0.0.1/b"}, "GATLAB_BROKER_URL"),
        (["token", "create", " "], {}, "printable"),
        (["token", "revoke", "nobody"], {}, "no active token"),
    ],
)
def test_a_command_that_cannot_work_says_why(tmp_path, arguments, settings, cause):
    assert cause in refusal(*arguments, home=tmp_path, **settings)
