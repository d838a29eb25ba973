"""The client on a bad network: a real server behind a relay that misbehaves on request."""

import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import gatlab
from tests.support.commands import NEVER_STARTS, QUICK, dead_url
from tests.support.service import Service


class Relay(BaseHTTPRequestHandler):
    """Serves under /lab. Each request takes the next of the server's `mishaps`, if any is left."""

    def relay(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        mishap = self.server.mishaps.pop(0) if self.server.mishaps else None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if isinstance(mishap, tuple):
            return self.answer(*mishap)
        path = self.path.removeprefix("/lab")
        headers = {
            name: value for name, value in self.headers.items() if name not in ("Host", "Authorization")
        }
        answer = self.server.service.http.request(self.command, path, content=body, headers=headers)
        if mishap == "lose the answer":
            return None
        kind = {"Content-Type": answer.headers.get("Content-Type", "")}
        return self.answer(answer.status_code, answer.content, kind, whole=mishap != "cut the answer")

    do_GET = do_POST = do_DELETE = relay

    def answer(self, status, body=b"", headers=None, whole=True):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if whole else body[: len(body) // 2])

    def log_message(self, *details):
        pass


@pytest.fixture
def relay(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.service, server.mishaps, server.seen = service, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/lab"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def lab(relay):
    with gatlab.Client(relay.url, "secret") as client:
        client.workers()
        relay.seen.clear()
        yield client


def test_lost_answers_repeat_no_submission_retry_or_deletion(relay, lab):
    relay.mishaps += ["lose the answer", (503,), (502,)]
    job = lab.submit(NEVER_STARTS | {"tags": ["lost answers"]}).cancel()
    relay.mishaps += ["lose the answer"]
    again = job.retry().cancel()
    assert [each.id for each in lab.jobs(tag="lost answers")] == [again.id, job.id]
    relay.mishaps += ["lose the answer"]
    job.delete()
    assert [each.id for each in lab.jobs(tag="lost answers")] == [again.id]


def test_an_upload_is_sent_whole_the_second_time(relay, lab):
    relay.mishaps += [(503,)]
    assert lab.upload_arrays("sent twice", [[0, 1], [1, 2]])["edges"] == 2


def test_a_cut_download_starts_again(service, relay, lab, tmp_path):
    figure = lab.run(QUICK, progress=False).figure()
    relay.mishaps += ["cut the answer"]
    figure.save(tmp_path / "figure.png")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [figure.png]


def test_patience_ends(relay):
    relay.mishaps += [(503,)] * 100
    with gatlab.Client(relay.url, patience=0.5) as lab, pytest.raises(gatlab.ApiError, match="503"):
        lab.workers()
    assert 1 < len(relay.seen) < 10


def test_the_token_goes_to_no_other_address(relay, lab, monkeypatch):
    with dead_url() as elsewhere:
        for link in (f"{elsewhere}/presets", elsewhere.removeprefix("http:") + "/presets"):
            relay.mishaps += [(200, json.dumps({"rows": [], "next": link}).encode())]
            assert "hard-regime" in [row["name"] for row in lab.presets()]
        assert relay.seen == [("/lab/presets", "Bearer secret")] * 4

        relay.mishaps += [(307, b"", {"Location": elsewhere})]
        with pytest.raises(gatlab.ApiError, match=f"307 .*pointing to {elsewhere}"):
            lab.presets()

        monkeypatch.setenv("http_proxy", elsewhere)
        monkeypatch.setenv("no_proxy", "")
        with gatlab.Client(relay.url, "secret") as proxied:
            assert proxied.presets()


@pytest.mark.parametrize("body", [b"<html>Welcome</html>", b"[1]"])
def test_another_kind_of_server_is_named_as_such(relay, lab, body):
    for call in (lab.workers, lambda: lab.job("a")):
        relay.mishaps += [(200, body)]
        with pytest.raises(gatlab.UnreachableError, match="not as a gatlab server"):
            call()


def test_a_server_that_was_never_there_gets_little_patience(monkeypatch):
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: (pauses.append(seconds), sleep(seconds)))
    with dead_url() as url, pytest.raises(gatlab.UnreachableError, match=url):
        gatlab.Client(url).workers()
    assert sum(pauses) <= 1.5


def test_a_proxy_with_nothing_behind_it_gets_little_patience(relay):
    relay.mishaps += [(502,)] * 100
    with gatlab.Client(relay.url) as lab, pytest.raises(gatlab.ApiError, match="502"):
        lab.submit(QUICK)
    assert len(relay.seen) <= 5


def test_a_hung_server_is_not_given_the_time_of_an_import(monkeypatch):
    monkeypatch.setattr("gatlab.transport._TIMEOUT", httpx.Timeout(0.1))
    with socket.create_server(("127.0.0.1", 0)) as hung:
        lab = gatlab.Client(f"http://127.0.0.1:{hung.getsockname()[1]}", patience=0)
        with lab, pytest.raises(gatlab.UnreachableError, match="timed out"):
            lab.submit(QUICK)


def test_a_wait_rides_out_a_killed_server(tmp_path, caplog):
    with Service(tmp_path, lease_seconds=1) as server, gatlab.Client(server.url) as lab:
        job = lab.submit(QUICK)
        server.kill()
        server.launch()
        assert [row["trials"] for row in job.wait(progress=False).results()] == [3, 3]
    assert "is unavailable; trying again" in caplog.text
