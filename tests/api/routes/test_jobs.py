import secrets

import pytest

from tests.support.service import parked_spec, problem, small_spec
from tests.support.waiting import wait_for


def listed(api, **filters):
    return [job["id"] for job in api.http.get("/jobs", params=filters).raise_for_status().json()["rows"]]


@pytest.mark.parametrize(
    ("method", "suffix"),
    [
        ("GET", ""),
        ("DELETE", ""),
        ("POST", "/cancel"),
        ("POST", "/retry"),
        ("GET", "/results"),
        ("GET", "/trials.csv"),
    ],
)
def test_an_unknown_job_is_not_found(api, method, suffix):
    assert "'nothing'" in problem(api.http.request(method, f"/jobs/nothing{suffix}"), 404)["detail"]


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/jobs/a%00b", 400),
        ("/jobs?q=%00", 400),
        ("/jobs?owner=a%00", 400),
        ("/jobs/%ED%A0%80", 404),
        ("/jobs/%FF", 404),
        ("/jobs?status=done", 422),
        ("/jobs?limit=1001", 422),
        ("/jobs?cursor=" + "9" * 30, 422),
        ("/nowhere", 404),
        ("/experiments", 405),
    ],
)
def test_a_bad_address_gets_a_clean_refusal(api, address, status):
    problem(api.http.get(address), status)


def test_a_search_for_bytes_that_are_no_text_finds_nothing(api):
    assert api.get("/jobs?q=%ED%A0%80&tag=%FF&owner=%C0")["rows"] == []


def test_lists_are_newest_first_and_pages_keep_their_filters(api):
    tag = f"a&b={secrets.token_hex(4)} /?"
    ids = []
    for _ in range(5):
        ids.insert(0, api.submit(parked_spec(tags=[tag, "other"])))
        api.submit(parked_spec())
    pages = [api.http.get("/jobs", params={"tag": tag, "limit": 2}).json()]
    api.submit(parked_spec(tags=[tag]))
    while pages[-1]["next"]:
        pages.append(api.get(pages[-1]["next"]))
    assert [[job["id"] for job in page["rows"]] for page in pages] == [ids[:2], ids[2:4], ids[4:]]


def test_filters_combine_and_a_search_is_plain_text(api):
    word = secrets.token_hex(4)
    sure = api.submit(parked_spec(name=f"{word} 100% Sure", tags=[word]))
    unsure = api.submit(parked_spec(name=f"{word} 1000 sure", tags=[word, f"Tag-{word}"]))
    api.http.post(f"/jobs/{sure}/cancel")
    assert listed(api, q=f"{word} 100% sURE") == [sure]
    assert listed(api, q=f"{word} 100_") == listed(api, q="' OR 1=1 --") == []
    assert listed(api, q=f"tag-{word}") == listed(api, q=unsure[:12]) == [unsure]
    assert listed(api, tag=word, status="cancelled") == [sure]
    assert listed(api, tag=word, owner="local") == [unsure, sure]
    assert listed(api, tag=word, owner="ada") == []


def test_a_gpu_job_says_why_it_waits(api):
    response = api.http.get(f"/jobs/{api.submit(parked_spec())}")
    assert response.headers["retry-after"] == "1"
    assert "no live GPU worker" in response.json()["waiting"]


def test_cancel_retry_and_delete_follow_the_status(api):
    here = f"/jobs/{api.submit(parked_spec())}"
    assert "cancel it" in problem(api.http.delete(here), 409)["detail"]
    problem(api.http.post(f"{here}/retry"), 409)

    cancelled = api.http.post(f"{here}/cancel").json()
    assert (cancelled["status"], cancelled["waiting"]) == ("cancelled", None)
    assert api.http.post(f"{here}/cancel").json() == cancelled
    assert "retry-after" not in api.http.get(here).headers

    key = {"Idempotency-Key": secrets.token_hex()}
    retried = api.http.post(cancelled["links"]["retry"], headers=key)
    assert retried.status_code == 202
    assert api.get(retried.headers["location"])["retry_of"] == cancelled["id"]
    assert api.http.post(f"{here}/retry", headers=key).json()["id"] == retried.json()["id"]

    assert api.http.delete(here).status_code == 204
    problem(api.http.get(here), 404)


def test_a_running_job_shows_on_its_worker_and_keeps_its_trials_when_cancelled(service):
    job_id = service.submit(small_spec(data={"n": 2000, "p": 0.5, "q": 0.1, "kappa": 1}, trials=500_000))
    try:
        wait_for(lambda: service.job(job_id)["progress"]["done"])
        [shard] = wait_for(lambda: service.get("/workers")["rows"][0]["running"])
        [worker] = service.get("/workers")["rows"]
        partial = service.get(f"/jobs/{job_id}/results")
    finally:
        cancelled = service.http.post(f"/jobs/{job_id}/cancel").json()
    assert (worker["device"], worker["slots"], shard["job"], shard["owner"]) == ("cpu", 1, job_id, "local")
    assert not partial["complete"]
    assert partial["rows"][0]["metrics"]["node_accuracy"]["median"] is None

    done = cancelled["progress"]["done"]
    assert cancelled["results"] is None
    wait_for(lambda: not service.job(job_id)["waiting"], "the final rows")
    assert service.rows(job_id)[0]["metrics"]["node_accuracy"]["median"] > 0
    assert [row["trials"] for row in service.rows(job_id)] == [done, done]
    assert service.http.get(f"/jobs/{job_id}/trials.csv").text.count("linear,node_accuracy") == done
