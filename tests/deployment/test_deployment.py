"""The quick checks of the deployment files. `make deployment-check` builds the images and runs the stack."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from gatlab_store.settings import Settings
from tests.deployment.manual import ROOT, documented
from tests.support.cluster import environment
from tests.support.fixtures import installed
from tests.support.servers import PASSWORD, find_program
from tests.support.service import Service, parked_spec, small_spec


def compose_config(folder, **dotenv):
    program = installed(lambda: find_program("docker-compose"))
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in dotenv.items()))
    command = [program, "--profile", "gpu", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True)


def compose_services(folder, **dotenv):
    done = compose_config(folder, GATLAB_STACK_PASSWORD=PASSWORD, **dotenv)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_only_the_api_is_published_and_everything_is_watched(tmp_path):
    services = compose_services(tmp_path)
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert {name: [port["host_ip"] for port in ports] for name, ports in published.items()} == {
        "api": ["127.0.0.1"]
    }
    assert services.pop("migrate")["restart"] == "no"
    assert all(each["restart"] == "unless-stopped" and each["healthcheck"] for each in services.values())
    assert services["postgres"]["volumes"][0]["type"] == "volume"
    for name in ("api", "worker", "gpu-worker"):
        assert services[name]["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
    gpu = services["gpu-worker"]
    assert (gpu["profiles"], gpu["deploy"]["replicas"]) == (["gpu"], 1)


def test_the_dotenv_file_sets_the_address_and_the_limits(tmp_path):
    api = compose_services(tmp_path, GATLAB_PUBLISH="0.0.0.0:80", GATLAB_MAX_POINTS=7)["api"]
    assert [(port["host_ip"], port["published"]) for port in api["ports"]] == [("0.0.0.0", "80")]
    assert api["environment"]["GATLAB_MAX_POINTS"] == "7"


def test_there_is_no_default_password(tmp_path):
    refused = compose_config(tmp_path)
    assert refused.returncode != 0
    assert "GATLAB_STACK_PASSWORD" in refused.stderr


def test_images_run_unprivileged_and_the_gpu_one_has_a_compiler():
    stages = {
        stage.split()[2]: stage.split()
        for stage in ("\n" + (ROOT / "Dockerfile").read_text()).split("\nFROM ")[1:]
    }
    assert stages["cpu"][-2:] == stages["gpu"][-2:] == ["USER", "gatlab"]
    assert "gcc" in stages["gpu"]


def test_each_gpu_worker_takes_a_card_of_its_own(tmp_path):
    service = compose_services(tmp_path, GATLAB_GPUS=3)["gpu-worker"]
    [cards] = service["deploy"]["resources"]["reservations"]["devices"]
    assert service["deploy"]["replicas"] == cards["count"] == 3
    # In place of the worker, a program that prints its device and lives until its input closes.
    (tmp_path / "gatlab").write_text('#!/bin/sh\necho "$3"\nexec cat')
    (tmp_path / "gatlab").chmod(0o755)
    installed(lambda: find_program("flock"))
    command = [word.replace("$$", "$") for word in service["command"]]
    options = {"cwd": tmp_path, "env": {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, "text": True}
    with ExitStack() as cleanup:

        def start():
            replica = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
            return cleanup.enter_context(replica)

        replicas = {replica.stdout.readline().strip(): replica for replica in [start(), start(), start()]}
        assert sorted(replicas) == ["cuda:0", "cuda:1", "cuda:2"]
        replicas["cuda:1"].kill()
        replicas["cuda:1"].wait()
        assert start().stdout.readline() == "cuda:1\n"


def test_a_live_embedded_service_can_be_backed_up(service, tmp_path):
    jobs = [service.run(small_spec()), service.job(service.submit(parked_spec()))]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        ["bash", "-c", documented("VACUUM INTO")], env=service.env | {"PATH": path}, cwd=tmp_path, check=True
    )
    (tmp_path / "backup.db").rename(tmp_path / "gatlab.db")
    with Service(tmp_path) as restored:
        assert [restored.job(job["id"]) for job in jobs] == jobs


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in Settings.model_fields if f"`GATLAB_{name.upper()}`" not in page] == []
