import pytest

from gatlab_store import queries
from tests.support.cluster import Cluster
from tests.support.faults import LEASE_SECONDS, Lab
from tests.support.servers import PASSWORD


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory, postgres, redis):
    settings = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.1, "log_level": "debug"}
    with Cluster(tmp_path_factory.mktemp("lab"), postgres, redis, **settings) as cluster:
        yield Lab(cluster)


@pytest.fixture
def lab(shared_lab):
    """An API and two single-slot workers with short leases. Whatever the last test broke is mended first."""
    shared_lab.mend()
    assert not queries.backlog(shared_lab.database).trials_left, "an earlier test left a job unfinished"
    yield shared_lab
    for process in shared_lab.cluster.processes:
        assert PASSWORD not in process.log
