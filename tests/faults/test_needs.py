"""Workers that differ in their plug-ins, behind one real broker."""

import os
from unittest.mock import patch

from tests.releases.plugins.frozen import install_plugins
from tests.releases.release import RELEASES
from tests.support.cluster import Cluster
from tests.support.service import small_spec


def test_a_job_waits_for_the_worker_that_has_its_plugin(tmp_path, postgres, redis):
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
