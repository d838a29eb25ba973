"""A whole deployment as separate processes, started with the commands that an operator would type."""

import os
import sys
from contextlib import ExitStack

import httpx

from gatlab_store import queries, schema
from gatlab_store.database import Database
from gatlab_store.settings import Settings
from tests.support.process import Process, free_port
from tests.support.waiting import PATIENCE, wait_for

GATLAB = [sys.executable, "-m", "gatlab"]


def environment(**settings):
    """This process's environment, with the given GATLAB_* settings and none of the developer's own."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GATLAB_") or name == "GATLAB_DATASET_MIRROR"
    }
    settings = {"disk_reserve_bytes": 1 << 20} | settings
    return inherited | {f"GATLAB_{name.upper()}": str(value) for name, value in settings.items()}


class ApiProcess(Process):
    """`gatlab serve`. With no URLs in its environment, it is the embedded server."""

    def __init__(self, log_path, env, *arguments):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)
        super().__init__([*GATLAB, "serve", "--port", port, *arguments], log_path, env=env)

    def is_ready(self):
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def close(self):
        super().close()
        self.http.close()

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def submit(self, spec, **options):
        return self.http.post("/experiments", json=spec, **options).raise_for_status().json()["id"]

    def job(self, job_id):
        return self.get(f"/jobs/{job_id}")

    def wait(self, job_id):
        """The job, once it is final."""
        wait_for(lambda: self.job(job_id)["finished_at"], f"job {job_id} to end")
        return self.job(job_id)

    def rows(self, job_id, kind="results"):
        page = {"rows": [], "next": f"/jobs/{job_id}/{kind}"}
        rows = []
        while page["next"]:
            page = self.get(page["next"])
            rows += page["rows"]
        return rows


class WorkerProcess(Process):
    """`gatlab worker`. It is ready once a compute process has loaded its libraries."""

    def __init__(self, log_path, env, database, *arguments):
        self._database = database
        super().__init__([*GATLAB, "worker", *arguments], log_path, env=env)

    def record(self):
        """Its entry among the live workers, or None."""
        return next((each for each in queries.live_workers(self._database) if self._has_id(each.id)), None)

    def ran(self, shard):
        return self._has_id(shard.worker_id)

    def _has_id(self, worker_id):
        return f"-{self.popen.pid}-" in worker_id

    def is_ready(self):
        record = self.record()
        return bool(record and record.device_name)


class Cluster:
    """A migrated database of its own on the given servers. Keywords are settings, such as `lease_seconds`.

    Leaving its `with` block ends every process that it started.
    """

    def __init__(self, folder, postgres, redis, **settings):
        self.postgres, self.redis = postgres, redis
        self._folder = folder
        self._settings = {
            "database_url": postgres.create_database(),
            "broker_url": redis.url,
            "home": folder,
        } | settings
        self.settings = Settings(**self._settings)
        self.env = environment(**self._settings)
        self.database = Database(self.settings)
        schema.upgrade(self.database)
        self.processes = []
        self._cleanup = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._cleanup.close()
        self.database.close()

    def start_api(self, *arguments, wait=True, **settings):
        env = environment(**self._settings | settings)
        return self._start(ApiProcess(self._log_path("api"), env, *arguments), wait)

    def start_worker(self, slots=1, threads=1, wait=True, **settings):
        env = environment(**self._settings | settings)
        arguments = ("--slots", slots, "--threads", threads)
        return self._start(WorkerProcess(self._log_path("worker"), env, self.database, *arguments), wait)

    def _log_path(self, role):
        return self._folder / f"{role}-{len(self.processes)}.log"

    def _start(self, process, wait):
        self.processes.append(process)
        self._cleanup.callback(process.close)
        return process.start() if wait else process.launch()
