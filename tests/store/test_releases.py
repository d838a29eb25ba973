"""The database of every release must upgrade, read whole, and finish its jobs."""

import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import psycopg
import pytest
from sqlalchemy import update

from gatcore.experiments.aggregate import final_rows
from gatcore.experiments.plan import Plan
from gatcore.results.kept import edge_batches
from gatlab_api.routes.schemas import Provenance
from gatlab_api.routes.spec_body import plan_request
from gatlab_store import queries, schema, tables
from gatlab_store.data import dataset_cache, datasets, tokens
from gatlab_store.errors import IdempotencyKeyReused
from gatlab_store.queue import jobs, leases
from gatlab_store.queue.jobs import Idempotency
from tests.releases.release import RELEASES as PINNED_RELEASES
from tests.support.store import drain, stored_numbers, submit

FOLDER = Path(__file__).parent / "releases"
RELEASES = sorted(path.name.removesuffix(".sqlite.sql") for path in FOLDER.glob("*.sqlite.sql"))


def restore(database, release, change=str):
    settings = database.settings
    if settings.embedded:
        with closing(sqlite3.connect(settings.engine_url.database)) as connection:
            connection.executescript(change((FOLDER / f"{release}.sqlite.sql").read_text()))
    else:
        with psycopg.connect(settings.database_url.get_secret_value()) as connection:
            connection.execute(change((FOLDER / f"{release}.postgres.sql").read_text()))
    schema.upgrade(database)
    return database


@pytest.fixture(params=RELEASES)
def upgraded(request, empty_database):
    return restore(empty_database, request.param)


def jobs_by_name(database):
    return {job.name: job for job in queries.list_jobs(database).rows}


def accuracies(rows):
    return [(row["trials"], round(row["metrics"]["node_accuracy"]["mean"], 9)) for row in rows]


def test_every_pinned_release_has_its_databases():
    assert [release.version for release in PINNED_RELEASES] == RELEASES


def test_everything_stored_can_be_read(upgraded):
    assert [it.name for it in tokens.find_tokens(upgraded, ["gatlab_" + "0" * 48]).values()] == ["ada"]
    dataset = dataset_cache.load_dataset(upgraded, datasets.get_dataset(upgraded, "small").digest)
    assert dataset.facts.nodes == 12

    named = jobs_by_name(upgraded)
    for status in ("queued", "running", "succeeded", "failed", "cancelled"):
        assert named[status].status == status
    assert named["failed"].error == "out of memory"
    assert len(queries.list_jobs(upgraded, tag="old").rows) == 5
    assert [it.id for it in queries.list_jobs(upgraded, search="OLD Succ").rows] == [named["succeeded"].id]
    assert (
        submit(upgraded, named["succeeded"].spec, idempotency=Idempotency("key", "hash"))
        == named["succeeded"].id
    )

    for job in (named["train"], named["threshold"]):
        stored = stored_numbers(upgraded, job.id)
        (recomputed,) = final_rows(Plan.load(job.spec), 0, stored["trials"]).results
        for name, statistic in stored["results"][0]["metrics"].items():
            assert (statistic and statistic["median"]) == pytest.approx(
                recomputed["metrics"][name] and recomputed["metrics"][name]["median"]
            )

    edges, weights = (
        queries.kept_data(upgraded, named["train"].id, kind, queries.KeptKey(0, "gat"))
        for kind in ("edges", "weights")
    )
    assert {source for batch in edge_batches(edges) for _, _, source, _, _ in batch} == set(dataset.node_ids)
    assert any(array.size for array in np.load(io.BytesIO(weights)).values())


def test_unfinished_and_retried_jobs_reach_the_numbers_of_the_finished_one(upgraded):
    named = jobs_by_name(upgraded)
    leases.requeue_all(upgraded)
    retried = [jobs.retry(upgraded, named[status].id, "ada") for status in ("failed", "cancelled")]
    drain(upgraded)
    expected = accuracies(stored_numbers(upgraded, named["succeeded"].id)["results"])
    for job_id in (named["queued"].id, named["running"].id, *retried):
        assert queries.get_job(upgraded, job_id).status == "succeeded"
        assert accuracies(stored_numbers(upgraded, job_id)["results"]) == expected


@pytest.mark.parametrize("name", ["failed", "threshold", "train"])
def test_a_submission_repeated_across_the_upgrade_gets_its_job(upgraded, name):
    job = jobs_by_name(upgraded)[name]
    with upgraded.write() as connection:
        keyed = update(tables.jobs).values(idempotency_key="again", body_hash="as the release made it")
        connection.execute(keyed.where(tables.jobs.c.id == job.id))

    def repeat(spec):
        plan, costs, request, _ = plan_request(json.dumps(spec).encode(), job.owner, False, upgraded)
        return jobs.submit(upgraded, plan, costs, job.owner, Idempotency("again", jobs.hash_body(request)))

    assert repeat(job.spec) == job.id
    with pytest.raises(IdempotencyKeyReused):
        repeat(job.spec | {"seed": 99})


def test_an_old_job_on_an_upload_with_a_public_name_says_so(empty_database):
    named = jobs_by_name(restore(empty_database, "0.1.0", lambda dump: dump.replace("'small'", "'cora'")))
    assert named["train"].provenance["warnings"] == [
        "The dataset 'cora' is an upload by ada, and not the public graph of that name."
    ]
    assert "warnings" not in named["succeeded"].provenance


def test_an_old_provenance_is_served_with_no_warning(upgraded):
    provenance = Provenance(**jobs_by_name(upgraded)["succeeded"].provenance)
    assert (provenance.backends, provenance.warnings) == (["cpu"], [])
