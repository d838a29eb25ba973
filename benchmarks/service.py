"""What the service adds to the computation, and how it behaves when it is full.

python -m benchmarks.service presets|estimates|load|million
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import Text, cast, func, insert, select, text, true

import gatcore
from benchmarks.harness import format_bytes, format_seconds, in_fresh_process, print_table, timed
from gatcore.experiments.presets import preset
from gatlab_store.data.tokens import create_token
from gatlab_store.database import Database
from gatlab_store.tables import job_tags, jobs, metadata
from tests.support.cluster import ApiProcess, Cluster, environment
from tests.support.faults import AFRESH
from tests.support.servers import Postgres, Redis
from tests.support.service import Service
from tests.support.waiting import wait_for

PRESETS = ("easy-regime", "hard-regime", "distance-wide-gap", "distance-narrow-gap")
SMALL = AFRESH | {"data": {"n": 40, "p": 0.5, "q": 0.1, "kappa": 1}, "models": ["linear", "gcn"], "trials": 2}
ENDLESS = AFRESH | {"data": {"n": 4000, "p": 0.5, "q": 0.3, "kappa": 1}, "trials": 1_000_000}
CLIENTS = 50
ROUNDS = 3
ROUND_SECONDS = 6
CROWD_COLUMNS = ["Requests/s", "5xx", "Poll, median", "Poll, p99", "List, median", "Submit, median"]


@contextmanager
def deployment(workers: int, **settings: Any) -> Iterator[tuple[Cluster, ApiProcess]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) as postgres,
        Redis() as redis,
        Cluster(Path(folder), postgres, redis, **settings) as cluster,
    ):
        started = [cluster.start_worker(wait=False) for _ in range(workers)]
        api = cluster.start_api()
        for worker in started:
            worker.wait_until_ready()
        yield cluster, api


def finish(api: ApiProcess, spec: dict[str, Any]) -> str:
    """Runs a job as a script would, up to holding its results. It reuses nothing unless the spec says so."""
    waiting = {"Prefer": "wait=60"}
    job = api.http.post("/experiments", json=AFRESH | spec, headers=waiting).raise_for_status().json()
    while not job["finished_at"]:
        job = api.http.get(f"/jobs/{job['id']}", headers=waiting).raise_for_status().json()
    assert job["status"] == "succeeded", job["error"]
    return str(job["id"])


def presets() -> None:
    """The four presets, one after another, with every process held to the same cores."""
    available = sorted(os.sched_getaffinity(0))
    header = ["Cores", "In-process", "Allowed: 1.5x + 1 s", "Embedded", "Postgres and Redis"]
    print_table(header, (in_fresh_process(_time_presets, available[:count]) for count in (1, 2)))


def _time_presets(cores: list[int]) -> list[object]:
    # Threads and child processes inherit this, so it must come before any of them starts.
    os.sched_setaffinity(0, cores)
    with (
        tempfile.TemporaryDirectory() as home,
        ApiProcess(Path(home, "log"), environment(home=home)) as embedded,
        deployment(workers=len(cores)) as (_, shared),
    ):
        ways = [partial(gatcore.run, threads=len(cores)), partial(finish, embedded), partial(finish, shared)]
        for way in ways:
            way(preset(PRESETS[0]))
        rounds = [
            [sum(timed(partial(way, preset(name))) for name in PRESETS) for way in ways]
            for _ in range(ROUNDS)
        ]
    local, *served = map(statistics.median, zip(*rounds, strict=True))
    return [len(cores), *map(format_seconds, [local, 1.5 * local + 1, *served])]


def grid(steps: int) -> dict[str, Any]:
    q, kappa = {"start": 0.01, "stop": 0.4, "steps": steps}, {"start": 0.1, "stop": 2, "steps": steps}
    return {"data": {"n": 100, "p": 0.5}, "sweep": {"data.q": q, "data.kappa": kappa}, "trials": 1}


def estimates() -> None:
    """On one slot with one thread, which is what an estimate is for."""
    dense = {"p": 0.5, "q": 0.1, "kappa": 1}
    training = {"kind": "train", "data": {"n": 1000, "p": 0.02, "q": 0.005, "kappa": 1}, "trials": 2}
    specs = {
        "40 x 40 grid, n = 100, 1 trial": grid(40),
        "12 x 12 grid, n = 100, 20 trials": grid(12) | {"trials": 20},
        "n = 40, 5,000 trials, 2 models": SMALL | {"trials": 5_000},
        "`hard-regime`": preset("hard-regime"),
        "n = 20,000, 20 trials": {"data": dense | {"n": 20_000}, "trials": 20},
        "n = 300,000, sparse, 3 trials": {
            "data": {"n": 300_000, "p": 5e-5, "q": 1e-5, "kappa": 1},
            "trials": 3,
        },
        "Training 4 models, n = 1,000": training | {"training": {"epochs": 100, "patience": 100}},
        "Tuning 40 small networks": training
        | {"models": ["mlp"], "training": {"epochs": 10}, "tune": {"models.mlp.width": list(range(4, 44))}},
    }
    with (
        tempfile.TemporaryDirectory() as home,
        Service(Path(home)) as embedded,
        deployment(workers=1) as (_, shared),
    ):
        for api in (embedded, shared):
            for warm_up in (grid(10), specs["n = 300,000, sparse, 3 trials"], training):
                finish(api, warm_up | {"trials": 1})
            speeds = wait_for(lambda api=api: _speeds_once_both_are_known(api))
            print(f"Measured speeds: {speeds}\n")
        print_table(
            ["Job", "Estimated", "Embedded", "Estimated", "Postgres"],
            (
                [name, *_estimated_and_taken(embedded, it), *_estimated_and_taken(shared, it)]
                for name, it in specs.items()
            ),
        )


def _speeds_once_both_are_known(api: ApiProcess) -> dict[str, float] | None:
    speeds = api.get("/workers")["rows"][0]["speeds"]
    return speeds if len(speeds) == 2 else None


def _estimated_and_taken(api: ApiProcess, spec: dict[str, Any]) -> list[str]:
    estimate = (
        api.http.post("/experiments/validate", json=AFRESH | spec)
        .raise_for_status()
        .json()["estimated_seconds"]
    )
    return [format_seconds(estimate), format_seconds(timed(partial(finish, api, spec)))]


def load() -> None:
    """Rounds alternate between two deployments, so that drift in the machine's speed affects both."""
    with ExitStack() as stack:
        crowds = {
            size: Crowd(*stack.enter_context(deployment(2, auth="on")), size) for size in (1_000, 100_000)
        }
        for _ in range(ROUNDS):
            for crowd in crowds.values():
                crowd.run_round()
    print_table(
        ["Stored jobs", *CROWD_COLUMNS], ([f"{size:,}", *it.summary()] for size, it in crowds.items())
    )
    few, many = (statistics.median(crowd.seconds["poll"]) for crowd in crowds.values())
    print(f"Polling takes {many / few:.2f}x as long with 100,000 jobs.")


class Crowd:
    """Clients that never pause, each with its own token, while a long job keeps both workers busy."""

    def __init__(self, cluster: Cluster, api: ApiProcess, stored: int) -> None:
        self._api = api
        self._tokens = [create_token(cluster.database, f"person {index}") for index in range(CLIENTS)]
        api.http.headers["Authorization"] = f"Bearer {create_token(cluster.database, 'root', admin=True)}"
        self._ids = _copy_job(cluster.database, finish(api, SMALL | {"tags": ["stored"]}), stored)
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self._statuses: list[int] = []

    def run_round(self) -> None:
        self._api.submit(ENDLESS)
        while sum(bool(worker["running"]) for worker in self._api.get("/workers")["rows"]) < 2:
            time.sleep(0.05)
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(partial(self._client, time.monotonic() + ROUND_SECONDS), self._tokens))
        for status in ("queued", "running"):
            for job in self._api.get(f"/jobs?status={status}")["rows"]:
                self._api.http.post(f"/jobs/{job['id']}/cancel")

    def _client(self, deadline: float, token: str) -> None:
        chance = random.Random(len(self._statuses) + self._tokens.index(token))
        # httpx would take as much of the two cores as the server does.
        with closing(HTTPConnection("127.0.0.1", self._api.http.base_url.port)) as connection:
            while time.monotonic() < deadline:
                requests = {
                    "poll": ("GET", f"/jobs/{chance.choice(self._ids)}"),
                    "list": ("GET", "/jobs?limit=20"),
                    "submit": ("POST", "/experiments", json.dumps(SMALL).encode()),
                }
                [kind] = chance.choices(list(requests), weights=[18, 1, 1])
                began = time.perf_counter()
                connection.request(*requests[kind], headers={"Authorization": f"Bearer {token}"})
                response = connection.getresponse()
                response.read()
                self.seconds[kind].append(time.perf_counter() - began)
                self._statuses.append(response.status)

    def summary(self) -> list[object]:
        classes = Counter(status // 100 for status in self._statuses)
        assert classes.keys() <= {2, 5}, classes
        poll, listing, submit = (statistics.median(self.seconds[kind]) for kind in ("poll", "list", "submit"))
        slowest = statistics.quantiles(self.seconds["poll"], n=100)[-1]
        rate = round(len(self._statuses) / (ROUNDS * ROUND_SECONDS))
        return [rate, classes[5], *map(format_seconds, [poll, slowest, listing, submit])]


def _copy_job(database: Database, job_id: str, count: int) -> list[str]:
    """Fills the database with copies of a finished job, with its rows in every table."""
    series = func.generate_series(1, count - 1).table_valued("n").render_derived()
    copy_id = func.left(func.md5(cast(series.c.n, Text)), 16)
    with database.write() as connection:
        for table in metadata.sorted_tables:
            if (key := jobs.c.id if table is jobs else table.c.get("job_id")) is None:
                continue
            columns = [column for column in table.c if column is not table.autoincrement_column]
            values = select(*(copy_id if column is key else column for column in columns))
            copies = values.select_from(table.join(series, true())).where(key == job_id)
            connection.execute(insert(table).from_select(columns, copies))
        tags = select(text("'stored'"), jobs.c.number).where(jobs.c.id != job_id)
        connection.execute(insert(job_tags).from_select(["tag", "job_number"], tags))
        connection.execute(text("ANALYZE"))
        return list(connection.scalars(select(jobs.c.id)))


def million() -> None:
    """Two jobs that differ only in their number of trials."""
    spec = SMALL | {"models": ["gcn"], "sweep": {"data.kappa": {"start": 0.1, "stop": 2, "steps": 10}}}
    with deployment(workers=2) as (_, api):
        ids = [finish(api, spec | {"trials": 10})]
        took = timed(lambda: ids.append(finish(api, spec | {"trials": 100_000})))
        print(f"1,000,000 trials took {format_seconds(took)}.\n")
        routes = ["", "/results", "/results?limit=5&cursor=5-0", "/attention", "/results.csv"]
        print_table(
            ["GET", "100 trials", "1,000,000 trials", "Ratio"],
            (_compare(api, ids, route) for route in routes),
        )
        print_table(["trials.csv", "Time", "Server's growth"], (_download(api, job_id) for job_id in ids))


def _compare(api: ApiProcess, ids: list[str], route: str) -> list[object]:
    pairs = [[timed(partial(api.http.get, f"/jobs/{job_id}{route}")) for job_id in ids] for _ in range(200)]
    small, large = map(statistics.median, zip(*pairs, strict=True))
    return [f"`/jobs/{{id}}{route}`", format_seconds(small), format_seconds(large), f"{large / small:.2f}"]


def _download(api: ApiProcess, job_id: str) -> list[object]:
    server = psutil.Process(api.popen.pid)
    before = peak = server.memory_info().rss
    size, began = 0, time.perf_counter()
    with api.http.stream("GET", f"/jobs/{job_id}/trials.csv") as response:
        for chunk in response.iter_bytes():
            size += len(chunk)
            peak = max(peak, server.memory_info().rss)
    return [format_bytes(size), format_seconds(time.perf_counter() - began), format_bytes(peak - before)]


if __name__ == "__main__":
    parts = {"presets": presets, "estimates": estimates, "load": load, "million": million}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
