"""What the fault tests share: a deployment to break, jobs to run on it, and the numbers they must give."""

from contextlib import suppress
from functools import cache

import psutil

import gatcore
from tests.support.process import is_gone
from tests.support.store import numbers_of, shards_of, stored_numbers
from tests.support.waiting import wait_for

LEASE_SECONDS = 3

DATA = {"p": 0.5, "q": 0.1, "kappa": 1}
AFRESH = {"reuse": False}
"""A job that is only copied would neither meet the fault nor show that the numbers come out the same."""
TINY = AFRESH | {"data": DATA | {"n": 50}, "trials": 2}
SWEEP = AFRESH | {
    "data": DATA | {"n": 3000},
    "sweep": {"data.q": [0.1, 0.2, 0.3]},
    "baseline": "gcn",
    "trials": 20,
}
"""Under a second of work, in several shards."""
ENDLESS = AFRESH | {"data": DATA | {"n": 1_000_000}, "trials": 1}
"""One trial that spends many minutes inside a kernel."""


@cache
def undisturbed():
    return numbers_of(gatcore.run(SWEEP))


def assert_exact(api, database, job_id):
    """The job of SWEEP succeeds, and every trial and row is that of a run with no service at all."""
    job = api.wait(job_id)
    assert (job["status"], job["error"]) == ("succeeded", None)
    assert job["progress"]["done"] == job["progress"]["total"] == 60
    assert stored_numbers(database, job_id) == undisturbed()


def assert_all_end(processes):
    assert processes
    wait_for(lambda: all(map(is_gone, processes)), "the compute processes to end", timeout=10)


def running_shard(database, job_id):
    return wait_for(lambda: shards_of(database, job_id, status="running"), "a shard to start")[0]


def compute_process(server):
    """The compute process of a single-slot worker or embedded server, once it has loaded."""

    def loaded():
        return [
            child for child in server.children() if f"compute process ready pid={child.pid}\n" in server.log
        ]

    return wait_for(loaded, "a compute process")[0]


def revive(process):
    if process.running:
        process.thaw()
    else:
        process.launch()


class Lab:
    def __init__(self, cluster, settings=({}, {}, {})):
        """`settings` are those of the API, and then of each worker."""
        self.cluster, self.database = cluster, cluster.database
        self.postgres, self.redis = cluster.postgres, cluster.redis
        self.api = cluster.start_api(wait=False, **settings[0])
        self.workers = [cluster.start_worker(wait=False, **own) for own in settings[1:]]

    def mend(self):
        for group in ([self.postgres, self.redis], [self.api, *self.workers]):
            for process in group:
                revive(process)
            for process in group:
                process.wait_until_ready()

    def assert_exact(self, job_id):
        assert_exact(self.api, self.database, job_id)

    def attempts(self, job_id):
        return {shard.attempt for shard in shards_of(self.database, job_id)}

    def stall(self, spec=SWEEP):
        """Submits a spec, and holds each worker inside a shard of it by suspending its compute process.

        The workers keep their leases, so a fault is sure to meet running work on a machine of any speed.
        """
        for worker in self.workers:
            compute_process(worker).suspend()
        job_id = self.api.submit(spec)
        wait_for(
            lambda: len(shards_of(self.database, job_id, status="running")) == 2, "both workers to claim"
        )
        return job_id

    def resume(self):
        for worker in self.workers:
            for child in worker.children():
                with suppress(psutil.NoSuchProcess):
                    child.resume()

    def shard_of(self, worker, job_id):
        (shard,) = (each for each in shards_of(self.database, job_id, status="running") if worker.ran(each))
        return shard

    def reread(self, shard):
        return shards_of(self.database, shard.job_id, id=shard.id)[0]

    def worker_of(self, shard):
        return next(worker for worker in self.workers if worker.ran(shard))
