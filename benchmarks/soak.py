"""A seeded soak: random faults on a real deployment, after which every job must have exact numbers.

Each round starts jobs, breaks one to three processes, links or disks at once, submits again during the
damage, mends it, and compares every trial and row with a run in this process. A round strikes each worker at
most once. Between rounds come the hardships, each once. The seed fixes the faults and their durations; where
they land in a shard is up to the machine. The disks need root.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import psutil
from sqlalchemy import func, select

import gatcore
from benchmarks.hardships import DISK_MEGABYTES, HARDSHIPS, LEASE_SECONDS, SETTINGS, SharedLab, shared_lab
from benchmarks.harness import print_table
from gatlab_store import queries
from gatlab_store.database import Database
from gatlab_store.settings import Settings
from gatlab_store.tables import jobs, shards
from tests.support.cluster import ApiProcess, environment
from tests.support.disk import Disk
from tests.support.faults import AFRESH, assert_all_end, revive
from tests.support.process import Process
from tests.support.servers import PASSWORD, Postgres
from tests.support.store import numbers_of, stored_numbers
from tests.support.waiting import wait_for

_EXPERIMENTS: list[dict[str, Any]] = [
    {"data": {"n": 3000, "p": 0.5, "kappa": 1}, "sweep": {"data.q": [0.1, 0.3]}, "trials": 25},
    {"data": {"n": 20_000, "p": 0.001, "q": 0.0002}, "sweep": {"data.kappa": [0.5, 2]}, "trials": 12},
    {"data": {"n": 100, "p": 0.5, "q": 0.2, "kappa": 0.5}, "baseline": "gcn", "trials": 300},
    {
        "kind": "train",
        "data": {"n": 500, "p": 0.04, "q": 0.01, "kappa": 0.3},
        "models": ["gat"],
        "training": {"epochs": 250, "patience": 250},
        "trials": 1,
    },
]
SPECS = [AFRESH | spec for spec in _EXPERIMENTS]


def kill(process: Process) -> None:
    children = process.children()
    process.kill()
    if children:
        assert_all_end(children)


def kill_compute(process: Process) -> None:
    for child in process.children():
        with suppress(psutil.NoSuchProcess):
            child.kill()


def stop(process: Process) -> None:
    assert process.stop() == 0, process.log


def freeze(process: Process) -> None:
    process.freeze()


def freeze_supervisor(process: Process) -> None:
    process.popen.send_signal(signal.SIGSTOP)


Fault = Callable[[Process], None]
FAULTS: dict[str, dict[str, Fault]] = {
    "worker": {
        "kill -9": kill,
        "kill -9 of its compute process": kill_compute,
        "SIGTERM": stop,
        "frozen": freeze,
        "frozen while its compute process runs on": freeze_supervisor,
    },
    "API": {"kill -9": kill, "frozen": freeze},
    "Redis": {"kill -9, restarted empty": kill, "frozen": freeze},
    "Postgres": {"crash": Postgres.kill, "shutdown": stop, "frozen": freeze},
    "embedded server": {"kill -9": kill, "kill -9 of its compute process": kill_compute},
}


class Soak:
    def __init__(self, lab: SharedLab, embedded: ApiProcess, home: Disk, seed: int) -> None:
        self.lab, self.embedded, self.disks = lab, embedded, (lab.disk, home)
        self.databases = {lab.api: lab.database, embedded: Database(Settings(home=home.path))}
        self.targets = [
            *(
                self._target("worker", it, links)
                for it, links in zip(lab.workers, lab.links[1:], strict=True)
            ),
            self._target("API", lab.api, lab.links[0]),
            self._target("Redis", lab.redis),
            self._target("Postgres", lab.postgres, disk=lab.disk),
            self._target("embedded server", embedded, disk=home),
        ]
        self.random = random.Random(seed)
        self.expected = [numbers_of(gatcore.run(spec)) for spec in SPECS]
        self.faults: Counter[tuple[str, str]] = Counter()
        self.totals: Counter[str] = Counter()

    @staticmethod
    def _target(role: str, process: Process, links: Any = (), disk: Disk | None = None) -> tuple[str, Any]:
        faults = {name: partial(fault, process) for name, fault in FAULTS[role].items()}
        if links:
            faults["cut off from Postgres"], faults["cut off from Redis"] = (link.cut for link in links)
            faults["cut off from both"] = lambda: [link.cut() for link in links]
        return role, faults | ({"its disk full": disk.fill} if disk else {})

    def run_round(self, number: int) -> None:
        struck = self.random.sample(self.targets, self.random.randint(1, 3))
        apis = {self.embedded if role == "embedded server" else self.lab.api for role, _ in struck}
        before, during = self.random.choices(range(len(SPECS)), k=2)
        accepted = [(api, self.submit(api, before, f"{number} before"), before) for api in apis]
        for api, job_id, _ in accepted:
            # A training run is struck once it is under way, and not while it loads its libraries.
            begun = "fraction" if SPECS[before].get("kind") == "train" else "started_at"
            wait_for(partial(self.has, api, job_id, begun), "the job to start")
        time.sleep(self.random.uniform(0, 0.5 if begun == "fraction" else 0.1))
        self.totals["rounds"] += 1
        self.totals["rounds that struck while a shard ran"] += any(
            queries.backlog(self.databases[api]).running_shards for api in apis
        )

        for role, faults in struck:
            name, fault = self.random.choice(list(faults.items()))
            fault()
            self.faults[role, name] += 1
        mend_at = time.monotonic() + LEASE_SECONDS * self.random.choice([0.1, 0.1, 0.5, 2])
        with suppress(httpx.HTTPError):
            self.lab.api.submit(SPECS[during], headers={"Idempotency-Key": f"{number} during"}, timeout=0.2)
        time.sleep(max(mend_at - time.monotonic(), 0))
        self.mend()

        # Whether or not the first request was stored, its repeat must leave exactly one job.
        accepted.append((self.lab.api, self.submit(self.lab.api, during, f"{number} during"), during))
        for job in accepted:
            self.check(*job)

    def run_hardship(self, name: str) -> None:
        """Beside it, another person's job must get its exact numbers."""
        job_id = self.submit(self.lab.api, 0, name, self.lab.second)
        print(f"After {self.faults.total()} faults. {name}: {HARDSHIPS[name](self.lab)}", flush=True)
        self.check(self.lab.api, job_id, 0)
        self.totals["hardships"] += 1

    def mend(self) -> None:
        for disk in self.disks:
            disk.clear()
        for link in (link for links in self.lab.links for link in links):
            link.mend(losing_connections=self.random.random() < 0.5 and link.is_cut)
        revive(self.embedded)
        self.lab.mend()
        self.embedded.wait_until_ready()

    def check(self, api: ApiProcess, job_id: str, spec: int) -> None:
        wait_for(partial(self.has, api, job_id, "finished_at"), f"job {job_id} to end")
        job = queries.get_job(self.databases[api], job_id)
        assert job.status == "succeeded", job
        assert stored_numbers(self.databases[api], job_id) == self.expected[spec], job
        self.totals["jobs with exact numbers"] += 1
        self.totals["training jobs among them"] += job.kind == "train"
        self.totals["trials"] += job.done

    def has(self, api: ApiProcess, job_id: str, field: str) -> Any:
        job = answered(partial(api.http.get, f"/jobs/{job_id}"))
        return (job | job["progress"])[field]

    def submit(self, api: ApiProcess, spec: int, key: str, caller: Any = ()) -> str:
        headers = {"Idempotency-Key": key, **dict(caller)}
        return str(answered(partial(api.http.post, "/experiments", json=SPECS[spec], headers=headers))["id"])

    def count_stored(self) -> None:
        counts = {
            "jobs stored": select(func.count()).where(jobs.c.idempotency_key.is_not(None)),
            "shards": select(func.count()).select_from(shards),
            "shards run more than once": select(func.count()).where(shards.c.attempt > 1),
        }
        for database in self.databases.values():
            assert not queries.backlog(database).trials_left
            with database.read() as connection:
                self.totals.update({name: connection.scalar(query) for name, query in counts.items()})
        assert self.totals["jobs stored"] == self.totals["jobs with exact numbers"]
        logs = "".join(process.log for process in (*self.lab.cluster.processes, self.embedded))
        assert PASSWORD not in logs
        self.totals["runs resumed from a checkpoint"] = logs.count("resumes from a checkpoint")
        self.totals["pauses for a full disk"] = logs.count("work resumes")


def answered(request: Callable[[], httpx.Response]) -> Any:
    """As a client would, it tries again after a 503, or when the server has closed an idle connection."""

    def attempt() -> Any:
        with suppress(httpx.RemoteProtocolError, httpx.ReadError):
            response = request()
            return response.status_code != 503 and response.raise_for_status().json()

    return wait_for(attempt, "the API to be ready")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="gatlab-soak-"))
    print(f"The logs are in {folder}\n", flush=True)
    started = time.monotonic()
    with (
        shared_lab(folder, with_links=True) as lab,
        Disk(DISK_MEGABYTES) as home,
        ApiProcess(
            folder / "embedded.log", environment(home=home.path, **SETTINGS), "--slots", 1, "--threads", 1
        ) as embedded,
    ):
        soak = Soak(lab, embedded, home, arguments.seed)
        hardships = soak.random.sample(list(HARDSHIPS), len(HARDSHIPS))
        for done, hardship in enumerate(hardships, start=1):
            while soak.faults.total() < arguments.faults * done / len(hardships):
                soak.run_round(soak.totals["rounds"])
            soak.run_hardship(hardship)
        soak.count_stored()
    print_table(
        ["Process", "Fault", "Times"], [(*fault, times) for fault, times in sorted(soak.faults.items())]
    )
    minutes = round((time.monotonic() - started) / 60)
    print_table(["Total", ""], [("faults", soak.faults.total()), *soak.totals.items(), ("minutes", minutes)])


if __name__ == "__main__":
    main()
