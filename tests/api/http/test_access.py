import json
import re
import subprocess
from http.client import HTTPConnection

import httpx
import pytest

from gatlab_api.service import Service as ServiceState
from gatlab_store.settings import Settings
from tests.support.cluster import GATLAB
from tests.support.service import Service, parked_spec, problem


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    settings = {"auth": "on", "max_unfinished_jobs": 3, "max_upload_bytes": 2_000_000, "log_level": "debug"}
    with Service(tmp_path_factory.mktemp("guarded"), **settings) as running:
        yield running


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def token_command(service, *arguments):
    return subprocess.run([*GATLAB, "token", *arguments], env=service.env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("auth", "host", "needed"),
    [
        ("auto", "127.0.0.1", False),
        ("auto", "::1", False),
        ("auto", "0.0.0.0", True),
        ("auto", "::", True),
        ("auto", "192.0.2.7", True),
        ("on", "127.0.0.1", True),
        ("off", "0.0.0.0", False),
    ],
)
def test_tokens_are_needed_beyond_loopback(tmp_path, auth, host, needed):
    assert ServiceState(Settings(home=tmp_path, auth=auth), host).needs_tokens is needed


def test_only_health_and_docs_are_open(guarded):
    answers = {
        path: guarded.http.request(method, re.sub(r"{\w+}", "x", path))
        for path, operations in guarded.get("/openapi.json")["paths"].items()
        for method in operations
    }
    assert {path for path, answer in answers.items() if answer.status_code != 401} == {"/healthz", "/readyz"}
    assert answers["/metrics"].headers["www-authenticate"] == "Bearer"
    assert "gatlab token create" in problem(answers["/metrics"], 401)["detail"]
    assert guarded.http.get("/docs").status_code == 200


@pytest.mark.parametrize("header", [b"Bearer gatlab_0123", b"Bearer \xff\xfe", b"Bearer", b"Basic YTpi"])
def test_a_bad_token_is_refused(guarded, header):
    problem(guarded.http.get("/jobs", headers={"Authorization": header}), 401)


def test_everyone_reads_but_only_the_owner_or_an_admin_changes(guarded):
    ada, bob, root = (bearer(guarded.token(name, admin=name == "root")) for name in ("ada", "bob", "root"))
    for allowed in (ada, root):
        here = f"/jobs/{guarded.submit(parked_spec(), headers=ada)}"
        assert guarded.http.get(here, headers=bob).json()["owner"] == "ada"
        assert "ada" in problem(guarded.http.post(f"{here}/cancel", headers=bob), 403)["detail"]
        assert guarded.http.post(f"{here}/cancel", headers=allowed).json()["status"] == "cancelled"
        problem(guarded.http.delete(here, headers=bob), 403)
        assert guarded.http.post(f"{here}/retry", headers=bob).json()["owner"] == "bob"
        assert guarded.http.delete(here, headers=allowed).status_code == 204


def test_each_owner_has_their_own_keys_and_limit(guarded):
    eve, joe = (bearer(guarded.token(name)) | {"Idempotency-Key": "0"} for name in ("eve", "joe"))
    ids = [guarded.submit(parked_spec(), headers=eve | {"Idempotency-Key": key}) for key in "012"]
    refused = guarded.http.post("/experiments", json=parked_spec(), headers=eve | {"Idempotency-Key": "3"})
    assert "3 (GATLAB_MAX_UNFINISHED_JOBS)" in problem(refused, 429)["detail"]
    assert guarded.submit(parked_spec(), headers=eve) == ids[0]
    assert guarded.submit(parked_spec(), headers=joe) not in ids


def test_a_token_lives_from_creation_to_revocation_and_is_never_shown_again(guarded):
    printed = token_command(guarded, "create", "kim", "--admin").stdout
    assert re.fullmatch(r"gatlab_\w+\n", printed)
    token = printed.strip()
    assert guarded.http.get("/me", headers=bearer(token)).json() == {"name": "kim", "admin": True}
    assert guarded.http.get("/me", headers={"Cookie": f"gatlab_token={token}"}).json()["name"] == "kim"

    assert token_command(guarded, "revoke", "kim").returncode == 0
    refusal = guarded.http.get("/me", headers=bearer(token))
    assert "revoked" in problem(refusal, 401)["detail"]
    listing = token_command(guarded, "list", "--json").stdout
    assert [bool(row["revoked_at"]) for row in json.loads(listing) if row["name"] == "kim"] == [True]

    stored = b"".join(path.read_bytes() for path in guarded.home.glob("gatlab.db*"))
    assert token not in listing + refusal.text + guarded.log
    assert token.encode() not in stored


def announce_upload(service, size, headers):
    """The answer to an upload of which only the headers are sent."""
    connection = HTTPConnection("127.0.0.1", httpx.URL(service.url).port, timeout=30)
    try:
        content = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": str(size)}
        connection.request("POST", "/datasets", headers=content | headers)
        return json.load(connection.getresponse())
    finally:
        connection.close()


def test_an_upload_is_refused_before_it_is_read(guarded):
    assert announce_upload(guarded, 1000, {})["status"] == 401
    refusal = announce_upload(guarded, 2_000_001, bearer(guarded.token("lee")))
    assert (refusal["status"], "GATLAB_MAX_UPLOAD_BYTES" in refusal["detail"]) == (413, True)


@pytest.mark.parametrize("host", ["lab.example", "127.0.0.1.example:8000", "localhost@lab.example", ""])
def test_without_tokens_a_foreign_host_is_refused(service, host):
    assert "GATLAB_AUTH=on" in problem(service.http.get("/jobs", headers={"Host": host}), 403)["detail"]


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST", "[::1]:8000", "[::1]", "127.0.0.1"])
def test_any_name_of_loopback_is_accepted(service, host):
    assert service.http.get("/me", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_with_tokens_any_host_is_accepted(guarded):
    assert guarded.http.get("/healthz", headers={"Host": "lab.example"}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_can_neither_submit_nor_cancel(service, guarded, headers):
    for server, cookie in ((service, {}), (guarded, {"Cookie": f"gatlab_token={guarded.token('sam')}"})):
        here = f"/jobs/{server.submit(parked_spec(), headers=cookie)}"
        problem(server.http.post("/experiments", json=parked_spec(), headers=cookie | headers), 403)
        problem(server.http.post(f"{here}/cancel", headers=cookie | headers), 403)
        assert server.http.post(f"{here}/cancel", headers=cookie | {"Origin": server.url}).status_code == 200


def test_another_site_may_link_to_the_server_but_not_read_or_frame_it(service):
    followed = service.http.get("/me", headers={"Sec-Fetch-Site": "cross-site"})
    assert (followed.status_code, followed.headers["x-frame-options"]) == (200, "DENY")
    problem(service.http.get("/me", headers={"Origin": "https://other.example"}), 403)
