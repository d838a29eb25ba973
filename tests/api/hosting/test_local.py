import os
import subprocess
import sys
from contextlib import ExitStack

import httpx
import psutil
import pytest

from gatlab_api.hosting.local import LocalService, StartError, local_service
from tests.support.process import is_gone
from tests.support.waiting import wait_for

HOLD_SERVICE = """
import sys
from gatlab_api.hosting.local import local_service
with local_service() as service:
    print(service.url, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GATLAB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GATLAB_HOME", str(tmp_path))
    return tmp_path


def answers(url):
    return httpx.get(f"{url}/readyz", trust_env=False, timeout=60).is_success


def test_a_command_finds_the_server_that_holds_the_home(service, monkeypatch):
    monkeypatch.setenv("GATLAB_HOME", str(service.home))
    with local_service() as found:
        assert found == LocalService(service.url, temporary=False)
    assert answers(service.url)


def test_a_temporary_service_is_silent_and_ends_with_its_command(home, capfd):
    (home / "service.lock").write_text("the address that a killed server left behind 0\n")
    before = set(psutil.Process().children())
    with local_service() as found:
        assert found.temporary
        assert answers(found.url)
        # The servers of other tests may start processes meanwhile, so only new children count.
        new = set(psutil.Process().children()) - before
        started = new.union(*(child.children(recursive=True) for child in new))
    assert started
    wait_for(lambda: all(map(is_gone, started)), timeout=10)
    assert capfd.readouterr() == ("", "")


def test_commands_share_a_service_that_outlives_the_first_of_them():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        # Both start at once, so they race to be the one that starts the service.
        commands = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", HOLD_SERVICE], **pipes)) for _ in "ab"
        ]
        [url] = {command.stdout.readline().strip() for command in commands}
        started = [
            child for command in commands for child in psutil.Process(command.pid).children(recursive=True)
        ]
        with local_service() as found:
            commands[0].communicate()
            commands[1].kill()
            commands[1].wait()
            assert found.url == url
            assert answers(url)
    wait_for(lambda: all(map(is_gone, started)), "the service to stop", timeout=30)


def test_a_service_that_cannot_start_gives_its_cause(home):
    (home / "gatlab.db").write_text("This is no database. " * 100)
    with pytest.raises(StartError, match="is damaged"), local_service():
        pass


def test_no_temporary_service_opens_a_shared_database(monkeypatch):
    monkeypatch.setenv("GATLAB_DATABASE_URL", "postgresql://gatlab@127.0.0.1/gatlab")
    monkeypatch.setenv("GATLAB_BROKER_URL", "redis://127.0.0.1/0")
    with pytest.raises(StartError, match="GATLAB_URL"), local_service():
        pass
