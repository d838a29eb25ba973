"""Every command, pointed at a server that is not gatlab."""

import socketserver
import threading

import pytest
import typer

import gatlab as client
from gatlab.cli import app
from tests.support.commands import gatlab


def http(status, body=b"", *headers):
    return "\r\n".join([f"HTTP/1.0 {status}", *headers, "", ""]).encode() + body


PROBLEM = "Content-Type: application/problem+json"
ANSWERS = {
    "a page": (http("200 OK", b"<html>Welcome</html>"), 3),
    "other JSON": (http("200 OK", b'{"status": "ok", "version": "1", "name": "x", "rows": [1]}'), 3),
    "deep JSON": (http("200 OK", b"[" * 100_000), 3),
    "a redirect": (http("302 Found", b"", "Location: /login"), 3),
    "no such page": (http("404 Not Found", b'{"detail": []}', PROBLEM), 3),
    "a password": (http("401 Unauthorized", b"<html>", PROBLEM), 4),
    "a crash": (http("500 Oops", b'{"title": "Oops", "status": 500, "errors": [1]}', PROBLEM), 1),
    "an outage": (http("503 Service Unavailable"), 1),
    "bad gzip": (http("200 OK", b"plain", "Content-Encoding: gzip"), 3),
    "not HTTP": (b"SSH-2.0-OpenSSH_9.2\r\n", 3),
    "no answer": (b"", 3),
}


class Stranger(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.requests.append(self.request.recv(65536).partition(b" HTTP/")[0])
        self.request.sendall(self.server.answer)


@pytest.fixture
def stranger(monkeypatch):
    monkeypatch.setattr("gatlab.transport._FIRST_CONTACT_SECONDS", 0)
    with socketserver.TCPServer(("127.0.0.1", 0), Stranger) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def commands_with_a_url(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_with_a_url(command, (*path, name))
        elif any("--url" in parameter.opts for parameter in command.params):
            yield (*path, name), sum(parameter.required for parameter in command.params)


def test_every_command_says_so_in_one_line_and_sends_nothing(stranger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text("{}")
    stranger.answer, _ = ANSWERS["other JSON"]
    commands = dict(commands_with_a_url(typer.main.get_command(app)))
    assert len(commands) > 15
    error = f"error: {stranger.url} answers, but not as a gatlab server (200 OK)"
    for words, required in commands.items():
        needs_a_file = words[-1] in ("run", "validate", "diagnose", "preview")
        result = gatlab(stranger.url, *words, *"a" * (required or needs_a_file))
        assert (result.exit_code, result.stderr.splitlines()[-1]) == (3, error), words
    assert set(stranger.requests) == {b"GET /me"}


@pytest.mark.parametrize("kind", ANSWERS)
def test_every_kind_of_answer_gives_one_line(stranger, kind):
    stranger.answer, code = ANSWERS[kind]
    result = gatlab(stranger.url, "jobs")
    [line] = result.stderr.splitlines()
    assert (result.exit_code, result.stdout, stranger.url in line) == (code, "", True)
    with client.Client(stranger.url) as lab, pytest.raises(client.GatlabError):
        lab.delete_dataset("a")
