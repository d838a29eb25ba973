"""The compose file and the deployment page, run as processes: no Docker engine is needed."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg

from gatlab_store.settings import Settings
from tests.support.cluster import ApiProcess, environment
from tests.support.fixtures import installed
from tests.support.process import Process, free_port
from tests.support.servers import PASSWORD, find_program
from tests.support.service import Service, parked_spec, small_spec
from tests.support.waiting import wait_for

ROOT = Path(__file__).resolve().parents[2]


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


def documented(words):
    """The one command of the deployment page that holds the words."""
    [line] = [line for line in (ROOT / "docs/deployment.md").read_text().splitlines() if words in line]
    return line


class Stack:
    """Runs what the compose file names. Only host names and ports change, to free ones on loopback."""

    def __init__(self, services, folder, postgres, cleanup):
        self._services, self._folder, self._cleanup = services, folder, cleanup
        self._ports = {"postgres": postgres.port, "redis": free_port(), "api": free_port()}
        programs = [Path(sys.executable).parent, Path(find_program("pg_dump")).parent, os.environ["PATH"]]
        self._env = environment(home=folder) | {
            "PATH": os.pathsep.join(map(str, programs)),
            "PGHOST": "127.0.0.1",
            "PGPORT": str(postgres.port),
        }
        self.api = ApiProcess(folder / "api.log", None)
        self.api.http.base_url = f"http://127.0.0.1:{self._ports['api']}"
        cleanup.callback(self.api.close)

    def _local(self, text):
        ports = self._ports
        text = text.replace("@postgres:5432", f"@127.0.0.1:{ports['postgres']}")
        return text.replace("@redis:6379", f"@127.0.0.1:{ports['redis']}")

    def _options(self, name):
        variables = {key: self._local(value) for key, value in self._services[name]["environment"].items()}
        return {"env": self._env | variables, "cwd": self._folder}

    def _command(self, words):
        words = [word.replace("8000", str(self._ports["api"])) for word in words]
        if words[0] == "redis-server":
            return [*words, "--bind", "127.0.0.1", "--port", str(self._ports["redis"])]
        return [words[0], "-p", str(self._ports["redis"]), *words[1:]] if words[0] == "redis-cli" else words

    def is_healthy(self, name):
        command = self._command(self._services[name]["healthcheck"]["test"][1:])
        return subprocess.run(command, capture_output=True, **self._options(name)).returncode == 0

    def up(self, name):
        command = self._command(self._services[name]["command"])
        process = Process(command, self._folder / f"{name}.log", **self._options(name))
        return self._cleanup.enter_context(process)

    def execute(self, line):
        """Runs `docker compose exec -T SERVICE ...`, and returns its output."""
        name, command = line.partition("docker compose exec -T ")[2].rstrip(")").split(" ", 1)
        return subprocess.check_output(["bash", "-c", command], text=True, **self._options(name))

    def start_gatlab(self):
        migrate = self.up("migrate")
        assert migrate.popen.wait() == 0, migrate.log
        processes = [self.up("api"), self.up("worker")]
        wait_for(self.api.is_ready, "the API")
        return processes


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
    assert (gpu["profiles"], gpu["command"]) == (["gpu"], ["gatlab", "worker", "--device", "cuda:0"])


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


def test_the_stack_runs_and_comes_back_from_a_backup(tmp_path, postgres):
    services = compose_services(tmp_path, GATLAB_LEASE_SECONDS=2)
    database = services["postgres"]["environment"]["POSTGRES_DB"]

    def empty_the_volume():
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {database}")

    empty_the_volume()
    with ExitStack() as cleanup:
        stack = Stack(services, tmp_path, postgres, cleanup)
        api = stack.api
        stack.up("redis")
        wait_for(lambda: stack.is_healthy("redis") and stack.is_healthy("postgres"))
        server, worker = stack.start_gatlab()
        assert api.http.get("/jobs").status_code == 401
        api.http.headers["Authorization"] = f"Bearer {stack.execute(documented('exec -T api')).strip()}"

        spec = small_spec(sweep={"data.kappa": [0.5, 1]}, keep=["edges"])
        finished = api.wait(api.submit(spec))
        edges = api.http.get(finished["links"]["edges_csv"]).text
        assert (finished["status"], finished["owner"]) == ("succeeded", "ada")
        assert stack.is_healthy("api")
        assert stack.is_healthy("worker")
        assert worker.stop() == 0
        assert not stack.is_healthy("worker")

        unfinished = api.submit(spec)
        stack.execute(documented("pg_dump"))
        later = api.submit(spec)
        assert server.stop() == 0
        stack.execute(documented("pg_restore"))
        empty_the_volume()
        stack.execute(documented("pg_restore"))

        stack.start_gatlab()
        assert api.job(finished["id"]) == finished
        assert api.http.get(finished["links"]["edges_csv"]).text == edges
        assert api.wait(unfinished)["results"] == finished["results"]
        assert api.http.get(f"/jobs/{later}").status_code == 404
        assert api.wait(api.submit(spec))["status"] == "succeeded"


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
