"""Heavy requests: they hold up nobody else, are bounded, and end with their caller."""

import json
import select
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from gatlab_api.http.errands import MOST_WAITING
from tests.support.process import is_gone
from tests.support.service import Service, problem, small_spec
from tests.support.waiting import PATIENCE, wait_for

GRID = {
    "data.q": {"start": 0.01, "stop": 0.4, "steps": 100},
    "data.kappa": {"start": 0.1, "stop": 2, "steps": 100},
}
HUGE = small_spec(
    sweep=GRID,
    models=[{"type": "mlp_gat", "name": f"m{at}", "R": "+".join(["q*kappa"] * 30)} for at in range(32)],
)
"""Minutes of planning, since every formula has another value at every point."""
LARGE = small_spec(sweep={"data.kappa": {"start": 0.1, "stop": 2, "steps": 200}})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"auth": "on", "max_errand_seconds": 3, "request_timeout_seconds": 1}
    with Service(tmp_path_factory.mktemp("errands"), **settings) as running:
        running.people = {name: {"Authorization": f"Bearer {running.token(name)}"} for name in ("ada", "bob")}
        yield running


def ask_to_validate(server, spec):
    connection = HTTPConnection("127.0.0.1", server.http.base_url.port)
    connection.request("POST", "/experiments/validate", json.dumps(spec), server.people["ada"])
    return closing(connection)


def errand_processes(server):
    return [child for child in server.children() if "anyio.to_process" in child.cmdline()]


def test_a_flood_of_large_specs_holds_up_nobody_else_and_ends_with_its_callers(server):
    def validate(spec, name):
        return server.http.post("/experiments/validate", json=spec, headers=server.people[name])

    with ExitStack() as callers:
        flood = [callers.enter_context(ask_to_validate(server, HUGE)).sock for _ in range(MOST_WAITING + 1)]
        assert select.select(flood, [], [], PATIENCE)[0]
        assert "requests waiting for planning" in problem(validate(LARGE, "ada"), 429)["detail"]
        assert validate(small_spec(), "ada").is_success
        assert server.http.get("/readyz").is_success
        (busy,) = wait_for(lambda: errand_processes(server))
        assert validate(LARGE, "bob").json()["points"] == 200
    wait_for(lambda: validate(LARGE, "ada").is_success, "the flood to be dropped", timeout=30)
    assert is_gone(busy)
    assert "Traceback" not in server.log


def test_a_spec_that_takes_too_long_to_check_is_refused(server):
    refusal = server.http.post("/experiments", json=HUGE, headers=server.people["ada"])
    assert "limit of 3 (GATLAB_MAX_ERRAND_SECONDS)" in problem(refusal, 422)["detail"]


def test_a_large_spec_is_refused_or_stored_as_a_small_one_is(server):
    ada = server.people["ada"]
    refusal = problem(server.http.post("/experiments", json=LARGE | {"baseline": "x"}, headers=ada), 422)
    assert refusal["errors"][0]["pointer"] == "/baseline"
    job = server.http.post("/experiments", json=LARGE | {"device": "cuda"}, headers=ada).json()
    assert (job["owner"], job["progress"]["total"]) == ("ada", 400)


def test_half_sent_requests_time_out(server):
    start = (
        f"POST /experiments HTTP/1.1\r\nHost: x\r\nAuthorization: {server.people['ada']['Authorization']}\r\n"
    )
    halves = [
        "",
        start,
        f"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n{start}",
        f"{start}Content-Length: 9\r\n\r\n{{",
    ]
    with ExitStack() as stack:
        address = ("127.0.0.1", server.http.base_url.port)
        links = [stack.enter_context(socket.create_connection(address, timeout=20)) for _ in halves]
        for link, half in zip(links, halves, strict=True):
            link.sendall(half.encode())
        answers = [b"".join(iter(lambda link=link: link.recv(4096), b"")) for link in links]
    assert [answer[9:12] for answer in answers] == [b"", b"", b"200", b"408"]
    assert b"GATLAB_REQUEST_TIMEOUT_SECONDS" in answers[-1]


def test_an_endless_header_is_cut_off(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=20) as link:
        link.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\nCookie: " + b"x" * 70_000)
        assert link.recv(4096).startswith(b"HTTP/1.1 400")


def test_a_wait_may_be_longer_than_the_time_for_sending(server):
    headers = server.people["bob"] | {"Prefer": "wait=3"}
    assert (
        server.http.post("/experiments", json=small_spec(device="cuda"), headers=headers).status_code == 202
    )
