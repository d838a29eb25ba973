"""Workers that differ in their plug-ins, behind one real broker."""

import os
from unittest.mock import patch

import pytest

from tests.releases.plugins.frozen import install_plugins
from tests.releases.release import RELEASES
from tests.support.cluster import Cluster
from tests.support.service import small_spec


@pytest.mark.long
def test_a_job_waits_for_the_worker_that_has_its_plugin_and_opens_without_it(tmp_path, postgres, redis):
    with_plugins = patch.dict(os.environ, PYTHONPATH=str(install_plugins(RELEASES[0], tmp_path)))
    with Cluster(tmp_path, postgres, redis) as cluster:
        with with_plugins:
            api = cluster.start_api()
        cluster.start_worker()
        job_id = api.submit(small_spec(models=["three_heads"]))
        assert api.wait(api.submit(small_spec()))["status"] == "succeeded"
        job = api.job(job_id)
        assert job["status"] == "queued"
        assert "the plug-in 'three_heads'" in job["waiting"]
        with with_plugins:
            cluster.start_worker()
        assert api.wait(job_id)["provenance"]["plugins"] == {"three_heads": "1.0"}

        routes = ["results.csv", "trials.csv", "figures", "figures/node-accuracy.svg"]
        before = [api.http.get(f"/jobs/{job_id}/{route}").raise_for_status().content for route in routes]
        without = cluster.start_api()
        assert [without.http.get(f"/jobs/{job_id}/{route}").content for route in routes] == before
        assert "three_heads" in without.http.get(f"/ui/jobs/{job_id}").raise_for_status().text
