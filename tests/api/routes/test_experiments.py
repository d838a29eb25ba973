import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.service import parked_spec, problem, small_spec

DATA = small_spec()["data"]
SLOW_MODELS = [{"type": "cat", "name": f"cat{index}"} for index in range(10)]


def newest_job(api):
    return [job["id"] for job in api.get("/jobs?limit=1")["rows"]]


def test_a_submission_is_accepted_with_its_job(api):
    response = api.http.post("/experiments", json=parked_spec(name="first", tags=["a"]))
    job = response.json()
    assert response.status_code == 202
    assert response.headers["location"] == f"/jobs/{job['id']}" == job["links"]["self"]
    assert (job["status"], job["name"], job["tags"], job["owner"]) == ("queued", "first", ["a"], "local")
    assert job["progress"] == {
        "done": 0,
        "total": 2,
        "fraction": 0,
        "seconds_left": None,
        "reused": 0,
        "runs": 4,
        "reused_runs": 0,
    }
    assert job["spec"]["data"]["sigma"] == 0.1
    assert job["results"] is job["started_at"] is job["finished_at"] is job["error"] is None


def test_the_order_of_sweep_axes_survives_storage(api):
    spec = parked_spec(sweep={"data.sigma": [1], "data.q": [0.1], "data.kappa": [1]})
    assert list(api.job(api.submit(spec))["spec"]["sweep"]) == ["data.sigma", "data.q", "data.kappa"]


@pytest.mark.parametrize(
    ("fields", "pointer", "cause"),
    [
        ({"trails": 3}, "/trails", "did you mean 'trials'"),
        ({"data": DATA | {"sigma": float("nan")}}, "/data/sigma", "NaN"),
        ({"data": DATA | {"kappa": float("inf")}}, "/data/kappa", "infinity"),
        ({"sweep": {"data.q": [0.1, 1.5]}}, "/sweep/data.q", "1.5"),
        ({"data": DATA | {"distance": 1}}, "/data/distance", "kappa"),
        ({"trials": 1_000_001}, "/trials", "GATLAB_MAX_TRIALS"),
        ({"sweep": {"data.q": {"start": 0, "stop": 1, "steps": 10**12}}}, "/sweep", "GATLAB_MAX_POINTS"),
        ({"data": DATA | {"n": 10_000_001}}, "/data/n", "GATLAB_MAX_NODES"),
        ({"data": DATA | {"n": 5_000}, "keep": ["edges"]}, "/keep", "GATLAB_MAX_KEPT_EDGES"),
        ({"data": DATA | {"n": 10_000_000}, "models": SLOW_MODELS}, "/data", "GATLAB_MAX_TRIAL_SECONDS"),
        ({"name": "a\0b"}, "/name", "NUL"),
        ({"tags": ["\ud800"]}, "/tags/0", "surrogate"),
    ],
)
def test_a_bad_spec_is_refused_at_its_field_and_not_stored(api, fields, pointer, cause):
    before = newest_job(api)
    # Validation comes first, so that a huge job accepted by mistake never holds the shared server's slot.
    for route in ("/experiments/validate", "/experiments"):
        [error] = problem(api.http.post(route, content=json.dumps(small_spec(**fields))), 422)["errors"]
        assert error["pointer"] == pointer
        assert cause in error["detail"]
    assert newest_job(api) == before


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b'{"data": {\n"n": 5,}}', "line 2, column 8"),
        (b"[1]", "must be an object"),
        (b'{"name": "\xff"}', "not UTF-8"),
        (b'{"data": {"n": 5, "n": 6}}', "/data/n: is given twice"),
        (b'{"\\ud800": 1, "\\ud800": 2}', "is given twice"),
        (b'{"seed": ' + b"9" * 5000 + b"}", "too many digits"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"a":' * 400 + b"1" + b"}" * 400, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_is_no_spec_says_why(service, body, cause):
    assert cause in problem(service.http.post("/experiments", content=body), 422)["detail"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_sent_by_plain_curl_is_understood(service, encoding):
    response = service.http.post(
        "/experiments/validate",
        content=json.dumps(small_spec(name="κ"), ensure_ascii=False).encode(encoding),
        headers={"Content-Type": "application/x-www-form-urlencoded"},
    )
    assert response.json()["spec"]["name"] == "κ"


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit_is_refused(service, declared):
    body = b" " * 1_000_001
    response = service.http.post("/experiments", content=body if declared else iter([body]))
    assert "1,000,000 (GATLAB_MAX_SPEC_BYTES)" in problem(response, 413)["detail"]


def test_validation_estimates_and_stores_nothing(api):
    before = newest_job(api)
    spec = small_spec(sweep={"data.n": [100, 2000, 500]})
    checked = api.http.post("/experiments/validate", json=spec).json()
    assert (checked["points"], checked["trials"]) == (3, 6)
    assert newest_job(api) == before

    doubled = api.http.post("/experiments/validate", json=checked["spec"] | {"trials": 4}).json()
    assert doubled["spec"] == checked["spec"] | {"trials": 4}
    # The service's own share grows more slowly than the trials do.
    assert checked["estimated_seconds"] < doubled["estimated_seconds"] < 2 * checked["estimated_seconds"]
    assert doubled["estimated_memory_bytes"] == checked["estimated_memory_bytes"] > 0


def test_concurrent_repeats_of_a_key_give_one_job(api):
    key = secrets.token_hex()
    spec, headers = parked_spec(tags=[key]), {"Idempotency-Key": key}
    with ThreadPoolExecutor(12) as pool:
        ids = set(pool.map(lambda _: api.submit(spec, headers=headers), range(12)))
    assert [job["id"] for job in api.get(f"/jobs?tag={key}")["rows"]] == list(ids)

    changed = api.http.post("/experiments", json=spec | {"seed": 1}, headers=headers)
    assert "another body" in problem(changed, 422)["detail"]


def test_an_overlong_key_is_refused(api):
    response = api.http.post("/experiments", json=parked_spec(), headers={"Idempotency-Key": "k" * 5000})
    assert problem(response, 422)["errors"][0]["pointer"] == "/Idempotency-Key"


def test_a_preset_is_a_spec_ready_to_submit(service):
    names = [row["name"] for row in service.get("/presets")["rows"]]
    assert {"easy-regime", "hard-regime", "distance-wide-gap", "distance-narrow-gap"} <= set(names)
    checked = service.http.post("/experiments/validate", json=service.get("/presets/hard-regime")).json()
    assert (checked["points"], checked["trials"]) == (30, 300)
    assert "did you mean 'hard-regime'" in problem(service.http.get("/presets/hard_regime"), 404)["detail"]
