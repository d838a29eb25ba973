"""`gatlab run` as a real process, with a real Ctrl-C typed into a pseudo-terminal."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support.cluster import GATLAB, environment
from tests.support.commands import NEVER_STARTS, QUICK
from tests.support.process import is_gone
from tests.support.waiting import wait_for

CTRL_C = "\x03"


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self.process = descriptor, process
        self._received = b""

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def screen(self):
        # Reading fails once the command has closed its end.
        with suppress(OSError):
            while select.select([self._descriptor], [], [], 0)[0] and (
                chunk := os.read(self._descriptor, 4096)
            ):
                self._received += chunk
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self._received.decode(errors="replace"))

    def expect(self, pattern):
        return wait_for(lambda: re.search(pattern, self.screen()), pattern)

    def exit_code(self):
        wait_for(lambda: self.screen() and self.process.poll() is not None, "the command to end")
        assert "Traceback" not in self.screen()
        return self.process.returncode


def take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    # Tests that run as a shell's background job inherit an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def in_terminal(folder, *words, **settings):
    ours, theirs = pty.openpty()
    env = environment(home=folder / "home", **settings) | {"TERM": "xterm", "COLUMNS": "80"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        [*GATLAB, *words], cwd=folder, env=env, start_new_session=True, preexec_fn=take_terminal, **streams
    ) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.parametrize(("keys", "status"), [("y\n", "cancelled"), ("\n", "queued"), (CTRL_C, "queued")])
def test_ctrl_c_offers_to_cancel(service, tmp_path, keys, status):
    (tmp_path / "spec.json").write_text(json.dumps(NEVER_STARTS))
    with in_terminal(tmp_path, "run", "spec.json", url=service.url) as terminal:
        job_id = terminal.expect(r"(?s)Job (\w+).*0/3 trials.*no live GPU worker")[1]
        terminal.type(CTRL_C)
        terminal.expect(r"Cancel the job\? \[y/N\]")
        terminal.type(keys)
        assert terminal.exit_code() == 130
        assert f"gatlab {'retry' if status == 'cancelled' else 'wait'} {job_id}" in terminal.screen()
    assert service.job(job_id)["status"] == status
    service.http.post(f"/jobs/{job_id}/cancel")


def test_an_interrupt_without_a_terminal_asks_nothing_and_leaves_the_job(service):
    job_id = service.submit(NEVER_STARTS)
    with subprocess.Popen(
        [*GATLAB, "wait", job_id],
        env=environment(url=service.url),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith(f"To follow it: gatlab wait {job_id}\n")
    assert (process.returncode, service.job(job_id)["status"]) == (130, "queued")
    service.http.post(f"/jobs/{job_id}/cancel")


@pytest.mark.long
def test_without_a_server_an_interrupted_job_pauses_and_then_goes_on(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(QUICK))
    with in_terminal(tmp_path, "run", "spec.json", "--no-figures") as terminal:
        job_id = terminal.expect(r"(?s)Job (\w+).*0/3 trials")[1]
        started = psutil.Process(terminal.process.pid).children(recursive=True)
        terminal.type(CTRL_C)
        terminal.expect("Cancel the job")
        terminal.type("n\n")
        assert terminal.exit_code() == 130
        assert "The job pauses" in terminal.screen()
    assert started
    wait_for(lambda: all(map(is_gone, started)), "the embedded service to stop")

    with in_terminal(tmp_path, "wait", job_id, "--no-figures") as terminal:
        assert terminal.exit_code() == 0
        assert re.search(r"(?s)━+ 3/3 trials.*linear +node_accuracy", terminal.screen())
    assert (tmp_path / f"gatlab-results/ansatz-{job_id}/results.csv").exists()
