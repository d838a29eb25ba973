"""Making a release's databases, and recording what it answers for them."""

from contextlib import closing

from gatlab_store.database import Database
from tests.releases import answers
from tests.releases.graphs import upload_graphs
from tests.releases.stored import networks
from tests.releases.stored.jobs import add_jobs
from tests.store.releases.dumps import dump_path

SIZES = ("small", "full")
"""The small databases are those of the store's own tests. The full ones hold the jobs of `jobs.py`."""

# An embedded worker may end a job before its status is read, so the name says how the job was stored.
_UNFINISHED_NAMES = ("queued", "running", "half-finished")


def read_dump(release, size, engine):
    if size == "small":
        return dump_path(release.version, engine).read_text()
    return release.read(f"full.{engine}.sql.gz")


def answers_file(size, engine):
    return f"{size}.{engine}.answers.json.gz"


def write_full_dump(release, deployment):
    # The server must be gone before there are jobs, or it would run them.
    with deployment:
        upload_graphs(deployment.start_api())
    with closing(Database(deployment.settings)) as database:
        add_jobs(database)
    release.write(f"full.{deployment.engine}.sql.gz", deployment.dump())


def write_answers(release, size, deployment):
    with deployment:
        deployment.restore(read_dump(release, size, deployment.engine))
        api = deployment.start_api()
        release.write_json(answers_file(size, deployment.engine), _answers(api, deployment))


def _answers(api, deployment):
    jobs = answers.jobs_by_id(api)
    unfinished = [job_id for job_id, job in jobs.items() if job["name"].startswith(_UNFINISHED_NAMES)]
    readable = jobs.keys() - set(unfinished if deployment.works_at_once else ())
    stored = {job_id: answers.stored_job(api, job) for job_id, job in jobs.items() if job_id in readable}
    recorded = {
        "names": {job_id: job["name"] for job_id, job in jobs.items()},
        "datasets": answers.stored_datasets(api),
        "jobs": stored,
        "networks": {
            row["url"]: _network(api, row["url"]) for job in stored.values() for row in job["weights"]
        },
    }
    deployment.start_worker()
    recorded["finished"] = {job_id: answers.computed_numbers(api, job_id) for job_id in unfinished}
    recorded["retried"] = {
        job_id: answers.computed_numbers(api, answers.retry(api, job_id))
        for job_id, job in jobs.items()
        if job["status"] in ("failed", "cancelled")
    }
    for job in (*recorded["finished"].values(), *recorded["retried"].values()):
        assert job["status"] == "succeeded", job["error"]
    return recorded


def _network(api, url):
    weights = answers.download(api, url)
    in_features = networks.input_width(weights)
    return {"in_features": in_features, "logits": networks.logits(weights, in_features)}
