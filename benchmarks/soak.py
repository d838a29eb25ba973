"""A seeded soak: random faults on a real deployment, after which every job must have exact numbers.

Each round starts jobs, breaks one to three processes at once, submits again during the damage, mends
it, and compares every trial and row with a run in this process. A round strikes each worker at most
once, so no shard's process is killed more than twice. The seed fixes the faults and their durations;
where they land in a shard is up to the machine.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import psutil
from sqlalchemy import func, select

import gatcore
from benchmarks.harness import print_table
from gatlab_store import queries
from gatlab_store.database import Database
from gatlab_store.settings import Settings
from gatlab_store.tables import jobs, shards
from tests.support.cluster import ApiProcess, Cluster
from tests.support.faults import Lab, assert_all_end, revive
from tests.support.process import Process
from tests.support.servers import PASSWORD, Postgres, Redis
from tests.support.service import Service
from tests.support.store import numbers_of, stored_numbers
from tests.support.waiting import wait_for

LEASE_SECONDS = 2
SPECS: list[dict[str, Any]] = [
    {"data": {"n": 3000, "p": 0.5, "kappa": 1}, "sweep": {"data.q": [0.1, 0.3]}, "trials": 25},
    {"data": {"n": 20_000, "p": 0.001, "q": 0.0002}, "sweep": {"data.kappa": [0.5, 2]}, "trials": 12},
    {"data": {"n": 100, "p": 0.5, "q": 0.2, "kappa": 0.5}, "baseline": "gcn", "trials": 300},
]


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
    def __init__(self, lab: Lab, embedded: Service, seed: int) -> None:
        self.lab, self.embedded = lab, embedded
        self.databases = {lab.api: lab.database, embedded: Database(Settings(home=embedded.home))}
        self.targets = [
            *(("worker", worker) for worker in lab.workers),
            ("API", lab.api),
            ("Redis", lab.redis),
            ("Postgres", lab.postgres),
            ("embedded server", embedded),
        ]
        self.random = random.Random(seed)
        self.expected = [numbers_of(gatcore.run(spec)) for spec in SPECS]
        self.faults: Counter[tuple[str, str]] = Counter()
        self.totals: Counter[str] = Counter()

    def run_round(self, number: int) -> None:
        struck = self.random.sample(self.targets, self.random.randint(1, 3))
        apis = {self.embedded if process is self.embedded else self.lab.api for _, process in struck}
        before, during = self.random.choices(range(len(SPECS)), k=2)
        accepted = [(api, self.submit(api, before, f"{number} before"), before) for api in apis]
        for api, job_id, _ in accepted:
            wait_for(lambda api=api, job_id=job_id: api.job(job_id)["started_at"], "the job to start")
        time.sleep(self.random.uniform(0, 0.1))
        self.totals["rounds"] += 1
        self.totals["rounds that struck while a shard ran"] += any(
            queries.backlog(self.databases[api]).running_shards for api in apis
        )

        for role, process in struck:
            name, fault = self.random.choice(list(FAULTS[role].items()))
            fault(process)
            self.faults[role, name] += 1
        mend_at = time.monotonic() + LEASE_SECONDS * self.random.choice([0.1, 0.1, 0.5, 1.6])
        with suppress(httpx.HTTPError):
            self.submit(self.lab.api, during, f"{number} during", timeout=0.2)
        time.sleep(max(mend_at - time.monotonic(), 0))
        revive(self.embedded)
        self.lab.mend()
        self.embedded.wait_until_ready()

        # Whether or not the first request was stored, its repeat must leave exactly one job.
        wait_for(lambda: self.lab.api.http.get("/readyz").is_success, "the API to be ready")
        accepted.append((self.lab.api, self.submit(self.lab.api, during, f"{number} during"), during))
        for api, job_id, spec in accepted:
            job = api.wait(job_id)
            assert job["status"] == "succeeded", job
            assert stored_numbers(self.databases[api], job_id) == self.expected[spec], job
            self.totals["jobs with exact numbers"] += 1
            self.totals["trials"] += job["progress"]["done"]

    def submit(self, api: ApiProcess, spec: int, key: str, **options: Any) -> str:
        return api.submit(SPECS[spec], headers={"Idempotency-Key": key}, **options)

    def count_stored(self) -> None:
        counts = {
            "jobs stored": select(func.count()).select_from(jobs),
            "shards": select(func.count()).select_from(shards),
            "shards run more than once": select(func.count()).where(shards.c.attempt > 1),
        }
        for database in self.databases.values():
            with database.read() as connection:
                self.totals.update({name: connection.scalar(query) for name, query in counts.items()})
        assert self.totals["jobs stored"] == self.totals["jobs with exact numbers"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="gatlab-soak-"))
    print(f"The logs are in {folder}\n", flush=True)
    started = time.monotonic()
    with (
        Postgres() as postgres,
        Redis() as redis,
        Cluster(folder, postgres, redis, lease_seconds=LEASE_SECONDS) as cluster,
        Service(folder / "embedded", lease_seconds=LEASE_SECONDS) as embedded,
    ):
        soak = Soak(Lab(cluster), embedded, arguments.seed)
        soak.lab.mend()
        while soak.faults.total() < arguments.faults:
            soak.run_round(soak.totals["rounds"])
        soak.count_stored()
        assert not any(PASSWORD in process.log for process in cluster.processes)
    print_table(
        ["Process", "Fault", "Times"], [(*fault, times) for fault, times in sorted(soak.faults.items())]
    )
    minutes = round((time.monotonic() - started) / 60)
    print_table(["Total", ""], [("faults", soak.faults.total()), *soak.totals.items(), ("minutes", minutes)])


if __name__ == "__main__":
    main()
