"""Live API servers. Imports are lazy, so that gatcore's tests run without the service's libraries."""

import pytest


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """Embedded, without tokens, and shared by the session: leave no long job running on it."""
    from tests.support.service import Service

    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def api(request, tmp_path_factory):
    """A server on each engine in turn. The one on Postgres has no worker, and an empty mirror."""
    from tests.support.cluster import Cluster

    if request.param == "sqlite":
        yield request.getfixturevalue("service")
        return
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster(folder, *map(request.getfixturevalue, ["postgres", "redis"])) as cluster:
        yield cluster.start_api(dataset_mirror=folder)
