"""Ways in which one person or one job could hurt a server. Each checks its outcome, and describes it."""

import json
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gatcore
from benchmarks.harness import format_bytes, format_seconds, timed
from benchmarks.service import finish, grid
from gatlab_store.data.tokens import create_token
from gatlab_store.queries import get_job
from gatlab_worker.process import held_bytes
from tests.releases.plugins.frozen import install_plugins
from tests.releases.release import RELEASES
from tests.support.cluster import Cluster
from tests.support.disk import Disk
from tests.support.faults import AFRESH, DATA, SWEEP, TINY, Lab, running_shard
from tests.support.network import Link
from tests.support.servers import Postgres, Redis
from tests.support.store import numbers_of, shards_of, stored_numbers
from tests.support.waiting import wait_for

LEASE_SECONDS = 2
SETTINGS = {
    "lease_seconds": LEASE_SECONDS,
    "checkpoint_seconds": 0.3,
    "request_timeout_seconds": 5,
    "disk_reserve_bytes": 64 << 20,
}
DISK_MEGABYTES = 600
FLOOD, FLOOD_SECONDS = 45, 8


class SharedLab(Lab):
    """With tokens, a small disk under Postgres, and links that can be cut. Only the workers have plug-ins."""

    def __init__(self, cluster: Cluster, disk: Disk, folder: Path, with_links: bool) -> None:
        self.disk, self.plugins = disk, str(install_plugins(RELEASES[0], folder))
        self.links = [(Link(cluster.postgres), Link(cluster.redis)) for _ in range(3 * with_links)]
        urls = {
            name: getattr(cluster.settings, name).get_secret_value()
            for name in ("database_url", "broker_url")
        }
        routes = [
            {name: it.route(urls[name]) for name, it in zip(urls, pair, strict=True)} for pair in self.links
        ]
        super().__init__(cluster, routes or [{}] * 3)
        for worker in self.workers:
            worker.close()
            worker.options["env"]["PYTHONPATH"] = self.plugins
        self.first, self.second = (
            {"Authorization": f"Bearer {create_token(self.database, name)}"} for name in ("first", "second")
        )
        self.api.http.headers.update(self.first)
        self.mend()

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.api.http.base_url.port)

    def cancel(self, job_id: str) -> None:
        self.api.http.post(f"/jobs/{job_id}/cancel").raise_for_status()


@contextmanager
def shared_lab(folder: Path, with_links: bool = False) -> Iterator[SharedLab]:
    with (
        Disk(DISK_MEGABYTES) as disk,
        Postgres(data_in=disk.path) as postgres,
        Redis() as redis,
        Cluster(folder, postgres, redis, auth="on", **SETTINGS) as cluster,
    ):
        yield SharedLab(cluster, disk, folder, with_links)


def _flood(lab: SharedLab, requests: list[tuple[Any, ...]]) -> str:
    with ExitStack() as callers:
        for request in requests:
            callers.enter_context(closing(lab.connect())).request(*request, headers=lab.first)
        time.sleep(FLOOD_SECONDS)
        assert lab.api.http.get("/readyz").is_success

    def is_idle() -> bool:
        before = sum(it.cpu_times().user for it in lab.api.children())
        time.sleep(0.2)
        return sum(it.cpu_times().user for it in lab.api.children()) <= before

    return f"Idle {format_seconds(timed(lambda: wait_for(is_idle, timeout=20)))} after the callers left"


def large_validations(lab: SharedLab) -> str:
    formulas = [{"type": "mlp_gat", "name": f"m{at}", "R": f"{at + 1} * q * kappa"} for at in range(32)]
    specs = [grid(100), grid(100) | {"models": formulas}]
    return _flood(lab, [("POST", "/experiments/validate", json.dumps(specs[at % 2])) for at in range(FLOOD)])


def large_figures(lab: SharedLab) -> str:
    job_id = finish(lab.api, grid(25) | {"trials": 2})
    routes = [f"/jobs/{job_id}/figures/winner.png", f"/ui/jobs/{job_id}"]
    return _flood(lab, [("GET", routes[at % 2]) for at in range(FLOOD)])


def large_tables(lab: SharedLab) -> str:
    job_id = finish(lab.api, TINY | {"trials": 4000})
    return _flood(lab, [("GET", f"/jobs/{job_id}/trials.csv")] * FLOOD)


def wide_attention(lab: SharedLab) -> str:
    spec = AFRESH | {"kind": "train", "data": DATA | {"n": 3000}, "training": {"epochs": 1}, "trials": 1}
    spec["models"] = [{"type": "gatv2", "heads": 8, "width": 64}]
    estimate = lab.api.http.post("/experiments/validate", json=spec).json()["estimated_memory_bytes"]
    job_id, peak = lab.api.submit(spec), 0
    processes = [child.pid for worker in lab.workers for child in worker.children()]
    while not (job := get_job(lab.database, job_id)).is_final:
        peak = max(peak, *map(held_bytes, processes))
        time.sleep(0.05)
    assert job.status == "succeeded", job.error
    assert peak < estimate
    return f"{format_bytes(peak)} with the libraries, for an estimate of {format_bytes(estimate)}"


def many_classes(lab: SharedLab) -> str:
    data = {"n": 3490, "classes": 349, "d": 349, "p": 0.5, "q": 0.02, "kappa": 1}
    spec = {"kind": "train", "data": data, "models": [{"type": "gat", "heads": 8}], "training": {"epochs": 2}}
    job_id = finish(lab.api, spec | {"trials": 2})
    sizes = [len(lab.api.http.get(f"/jobs/{job_id}/attention").content) for _ in range(20)]
    return f"A page of {format_bytes(max(sizes))}"


def worker_killer(lab: SharedLab) -> str:
    killer = lab.api.submit({"data": DATA | {"n": 1_000_000}, "trials": 1})
    innocent, kills = lab.api.submit(SWEEP, headers=lab.second), 0
    while not get_job(lab.database, killer).is_final:
        for shard in shards_of(lab.database, killer, status="running"):
            for worker in (it for it in lab.workers if it.ran(shard)):
                worker.kill()
                worker.launch()
                kills += 1
        time.sleep(0.1)
    assert "whole worker died" in get_job(lab.database, killer).error
    lab.assert_exact(innocent)
    lab.mend()
    return f"Failed after {kills} tries; the job beside it was exact"


def full_disk(lab: SharedLab) -> str:
    spec = AFRESH | {
        "data": DATA | {"n": 400},
        "keep": ["edges"],
        "sweep": {"data.q": [0.1, 0.2]},
        "trials": 200,
    }
    unwanted, job_id = lab.api.submit(TINY | {"device": "cuda"}), lab.api.submit(spec)
    lab.disk.fill()
    wait_for(lambda: "disk is full" in lab.api.http.get("/readyz").text, "the pause")
    time.sleep(3 * LEASE_SECONDS)
    assert "disk is full" in lab.api.job(job_id)["waiting"]
    lab.cancel(unwanted)
    lab.api.http.delete(f"/jobs/{unwanted}").raise_for_status()
    lab.disk.clear()
    assert lab.api.wait(job_id)["status"] == "succeeded"
    return f"Paused, and resumed; no shard ran more than {max(lab.attempts(job_id))} time(s)"


def frozen_database(lab: SharedLab) -> str:
    lab.postgres.freeze()
    answers = []
    seconds = timed(lambda: answers.append(lab.api.http.get("/jobs")))
    lab.postgres.thaw()
    wait_for(lambda: lab.api.http.get("/readyz").is_success, "the API to be ready")
    assert answers[0].status_code == 503
    return f"503 after {format_seconds(seconds)}"


def long_trials(lab: SharedLab) -> str:
    lab.workers[1].stop()
    short = AFRESH | {"data": DATA | {"n": 4000}, "sweep": {"data.q": [0.1, 0.2, 0.3, 0.4]}, "trials": 60}

    def run_short() -> None:
        assert lab.api.wait(lab.api.submit(short, headers=lab.second))["status"] == "succeeded"

    alone = timed(run_short)
    long = AFRESH | {"data": DATA | {"n": 110_000}, "trials": 1}
    trial = timed(partial(finish, lab.api, long))
    job_id = lab.api.submit(long | {"trials": 1000})
    running_shard(lab.database, job_id)
    beside = timed(run_short)
    lab.cancel(job_id)
    lab.mend()
    return "A job of {} took {} beside trials of {}".format(*map(format_seconds, (alone, beside, trial)))


def removed_plugin(lab: SharedLab) -> str:
    with patch.dict("os.environ", PYTHONPATH=lab.plugins):
        earlier = lab.cluster.start_api()
    earlier.http.headers.update(lab.first)
    job_id = finish(earlier, TINY | {"models": ["three_heads", "gcn"]})
    for route in ("/trials.csv", "/figures", "/figures/node-accuracy.svg"):
        with_it, without = (api.http.get(f"/jobs/{job_id}{route}") for api in (earlier, lab.api))
        assert without.raise_for_status().content == with_it.content
    earlier.close()
    lab.api.http.get(f"/ui/jobs/{job_id}").raise_for_status()
    return "The same tables and figures"


LONG_TRAINING = AFRESH | {
    "kind": "train",
    "data": {"n": 1000, "p": 0.02, "q": 0.005, "kappa": 0.3},
    "models": ["gatv2"],
    "training": {"epochs": 800, "patience": 800},
    "trials": 1,
}


@cache
def undisturbed_training() -> dict[str, Any]:
    return numbers_of(gatcore.run(LONG_TRAINING))


def killed_training(lab: SharedLab) -> str:
    job_id = lab.api.submit(LONG_TRAINING)
    wait_for(lambda: lab.api.job(job_id)["progress"]["fraction"] > 0.5, "half of the epochs")
    lab.worker_of(running_shard(lab.database, job_id)).kill()
    assert lab.api.wait(job_id)["status"] == "succeeded"
    assert any(f"resumes from a checkpoint job={job_id}" in worker.log for worker in lab.workers)
    assert stored_numbers(lab.database, job_id) == undisturbed_training()
    lab.mend()
    return "Resumed, to the same numbers"


def half_sent_requests(lab: SharedLab) -> str:
    began = time.monotonic()
    with ExitStack() as stack:
        address = ("127.0.0.1", lab.api.http.base_url.port)
        links = [stack.enter_context(socket.create_connection(address, timeout=30)) for _ in range(300)]
        for link in links:
            link.sendall(b"POST /experiments HTTP/1.1\r\nHost: ")
        assert not any(link.recv(1) for link in links)
    limit = SETTINGS["request_timeout_seconds"]
    return f"All closed after {format_seconds(time.monotonic() - began)}, with a limit of {limit} s"


def cancelled_search(lab: SharedLab) -> str:
    job_id = lab.api.submit({"kind": "threshold", "data": {"n": 2000, "p": 0.5, "q": 0.1}, "trials": 100_000})
    wait_for(lambda: lab.api.job(job_id)["progress"]["done"], "a trial")
    began = time.monotonic()
    lab.cancel(job_id)
    wait_for(lambda: not lab.api.job(job_id)["waiting"], "the final rows")
    assert all(row["metrics"]["kappa_star"]["median"] for row in lab.api.rows(job_id))
    return f"Medians after {format_seconds(time.monotonic() - began)}"


HARDSHIPS: dict[str, Callable[[SharedLab], str]] = {
    "45 validations of a 100 x 100 grid": large_validations,
    "45 figures and pages of a 25 x 25 grid": large_figures,
    "45 downloads of `trials.csv`": large_tables,
    "`gatv2` with 8 heads of 64, on a dense graph": wide_attention,
    "`gat` with 8 heads, on 349 classes": many_classes,
    "A shard that kills its worker": worker_killer,
    "A full disk": full_disk,
    "Postgres frozen": frozen_database,
    "Trials at n = 110,000, on one slot": long_trials,
    "A plug-in removed from the API": removed_plugin,
    "A worker killed during training": killed_training,
    "300 half-sent requests": half_sent_requests,
    "Cancelling a threshold job": cancelled_search,
}
