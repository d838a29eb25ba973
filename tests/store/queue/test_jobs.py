import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

import gatcore
from gatcore.results.rows import PointRows
from gatlab_store import queries, tables
from gatlab_store.data import chunks
from gatlab_store.data.results import replace_rows
from gatlab_store.errors import IdempotencyKeyReused, JobConflict, JobNotFound, LeaseLost, TooManyJobs
from gatlab_store.queries import get_job
from gatlab_store.queue import jobs, leases
from gatlab_store.queue.claims import claim_next
from gatlab_store.queue.jobs import Idempotency
from tests.support.service import small_spec
from tests.support.store import CPU, complete, drain, numbers_of, stored_numbers, submit

SPEC = {
    "data": {"n": 30, "p": 0.5, "kappa": 1},
    "sweep": {"data.sigma": [1, 0.1], "data.q": [0.3, 0.1]},
    "models": ["linear", "gcn", "mlp_gat"],
    "baseline": "gcn",
    "keep": ["edges"],
    "tags": ["β", "β", "two words"],
    "trials": 5,
}


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def at_once(action, times=8):
    def attempt(index):
        try:
            return action(index)
        except TooManyJobs as error:
            return error

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(attempt, range(times)))


@pytest.mark.parametrize("trial_seconds", [1e-4, 0.2, 5])
def test_however_a_job_is_cut_its_numbers_are_those_of_a_run_in_process(database, trial_seconds):
    job_id = submit(database, SPEC, trial_seconds=trial_seconds)
    claims = list(iter(lambda: claim_next(database, CPU), None))
    for claim in reversed(claims):
        complete(database, claim)
    drain(database)
    job = get_job(database, job_id)
    assert (job.status, job.done, job.total) == ("succeeded", 20, 20)
    assert job.created_at <= job.started_at <= job.finished_at
    assert list(job.spec["sweep"]) == ["data.sigma", "data.q"]
    assert (job.provenance["backends"], job.provenance["threads"]) == (["cpu"], [1])
    assert stored_numbers(database, job_id) == numbers_of(gatcore.run(SPEC))


def test_rows_appear_while_a_job_runs_with_means_but_no_medians(database):
    job_id = submit(database, SPEC, trial_seconds=0.2)
    for claim in list(iter(lambda: claim_next(database, CPU), None)):
        complete(database, claim)
    assert get_job(database, job_id).status == "running"
    running = stored_numbers(database, job_id)["results"]
    for row, final in zip(running, gatcore.run(SPEC).results, strict=True):
        assert row["trials"] == 5
        assert row["metrics"]["node_accuracy"]["median"] is None
        assert row["metrics"]["node_accuracy"]["mean"] == pytest.approx(
            final["metrics"]["node_accuracy"]["mean"]
        )


def test_a_kept_output_comes_back_whole_from_many_chunks(database, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    job_id = submit(database, SPEC)
    drain(database)
    kept = gatcore.run(SPEC).kept
    assert count(database, tables.kept_chunks) > 2 * len(kept) > 0
    for each in kept:
        assert (
            queries.kept_data(database, job_id, "edges", queries.KeptKey(each.point, each.model)) == each.data
        )


def test_concurrent_repeats_of_a_key_make_one_job(database):
    ids = at_once(lambda _: submit(database, SPEC, idempotency=Idempotency("key", "body")))
    assert len(set(ids)) == count(database, tables.jobs) == 1


def test_a_key_belongs_to_one_owner_and_one_body(database):
    first = submit(database, SPEC, "ada", Idempotency("key", "body"))
    assert submit(database, SPEC, "bob", Idempotency("key", "body")) != first
    with pytest.raises(IdempotencyKeyReused, match=first):
        submit(database, SPEC, "ada", Idempotency("key", "another body"))


def test_the_limit_of_unfinished_jobs_holds_under_concurrent_submissions(database):
    database.settings.max_unfinished_jobs = 3
    outcomes = at_once(lambda index: submit(database, SPEC, idempotency=Idempotency(str(index), "body")))
    accepted = {index: each for index, each in enumerate(outcomes) if isinstance(each, str)}
    assert len(accepted) == count(database, tables.jobs) == 3
    with pytest.raises(TooManyJobs, match="GATLAB_MAX_UNFINISHED_JOBS"):
        submit(database, SPEC)
    index, job_id = accepted.popitem()
    assert submit(database, SPEC, idempotency=Idempotency(str(index), "body")) == job_id
    submit(database, SPEC, owner="bob")
    jobs.cancel(database, job_id)
    submit(database, SPEC)
    with pytest.raises(TooManyJobs):
        jobs.retry(database, job_id, "ada")


def test_cancelling_keeps_finished_trials_and_refuses_running_ones(database):
    job_id = submit(database, SPEC, trial_seconds=5)
    complete(database, claim_next(database, CPU))
    running = claim_next(database, CPU)
    jobs.cancel(database, job_id)
    cancelled = get_job(database, job_id)
    with pytest.raises(LeaseLost):
        complete(database, running)
    jobs.cancel(database, job_id)
    assert get_job(database, job_id) == cancelled
    assert (cancelled.status, cancelled.done) == ("cancelled", 1)
    assert len(stored_numbers(database, job_id)["trials"]) == 1
    assert [claim.stage for claim in drain(database)] == ["summary"]


@pytest.mark.parametrize("status", ["cancelled", "failed"])
def test_a_job_that_stops_early_gets_the_final_rows_of_its_finished_trials(database, status):
    spec = {"kind": "threshold", "data": {"n": 40, "p": 0.5, "q": 0.1}, "models": ["gcn"]}
    job_id = submit(database, spec | {"trials": 9}, trial_seconds=5)
    for _ in range(3):
        complete(database, claim_next(database, CPU))
    if status == "failed":
        leases.fail(database, claim_next(database, CPU), "it raised")
    jobs.cancel(database, job_id)
    assert get_job(database, job_id).summarising
    drain(database)
    job = get_job(database, job_id)
    assert (job.status, job.summarising) == (status, False)
    assert stored_numbers(database, job_id) == numbers_of(gatcore.run(spec | {"trials": 3}))


def test_a_summary_that_fails_leaves_a_cancelled_job_as_it_is(database):
    job_id = submit(database, SPEC, trial_seconds=5)
    complete(database, claim_next(database, CPU))
    jobs.cancel(database, job_id)
    leases.fail(database, claim_next(database, CPU), "it raised")
    job = get_job(database, job_id)
    assert (job.status, job.error, job.summarising) == ("cancelled", None, False)
    assert claim_next(database, CPU) is None


@pytest.mark.parametrize("limit", [5, 1000])
def test_pages_of_rows_are_bounded_in_bytes_and_lose_no_row(database, monkeypatch, limit):
    job_id = submit(database, SPEC)
    rows = [{"filling": "x" * (at % 7) * 50, "at": at} for at in range(300)]
    with database.write() as connection:
        replace_rows(connection, job_id, {0: PointRows(rows[:150], []), 3: PointRows(rows[150:], [])})
    monkeypatch.setattr(queries, "PAGE_BYTES", 9_000)
    pages = [queries.text_page(database, job_id, "results", limit=limit)]
    while pages[-1].next:
        pages.append(queries.text_page(database, job_id, "results", pages[-1].next, limit))
    assert [json.loads(row) for page in pages for row in page.rows] == rows
    for page in pages[:-1]:
        assert len(page.rows) == limit or len("".join(page.rows[:-1])) < 9_000 <= len("".join(page.rows))


def test_a_succeeded_job_is_neither_cancelled_nor_retried(database):
    job_id = submit(database, SPEC)
    drain(database)
    jobs.cancel(database, job_id)
    assert get_job(database, job_id).status == "succeeded"
    with pytest.raises(JobConflict, match="succeeded"):
        jobs.retry(database, job_id, "ada")


@pytest.mark.parametrize("finished", [0, 7, 20])
def test_a_retry_runs_only_the_missing_trials_and_outlives_the_original(database, finished):
    old = submit(database, SPEC, trial_seconds=5)
    for _ in range(finished):
        complete(database, claim_next(database, CPU))
    leases.fail(database, claim_next(database, CPU), "the disk was full")
    new = jobs.retry(database, old, "bob", Idempotency("again", "retry"))
    assert jobs.retry(database, old, "bob", Idempotency("again", "retry")) == new
    jobs.delete_final(database, old)
    job = get_job(database, new)
    assert (job.status, job.done, job.owner, job.retry_of, job.error) == (
        "queued",
        finished,
        "bob",
        old,
        None,
    )
    assert job.device_class == ("cpu" if finished else None)
    assert sum(claim.stage == "trials" for claim in drain(database)) == 20 - finished
    expected = gatcore.run(SPEC)
    assert stored_numbers(database, new) == numbers_of(expected)
    assert len(queries.kept_keys(database, new, "edges")) == len(expected.kept)


def test_only_a_final_job_is_deleted_and_nothing_of_it_stays(database):
    job_id = submit(database, SPEC, trial_seconds=5)
    complete(database, claim_next(database, CPU))
    late = claim_next(database, CPU)
    with pytest.raises(JobConflict, match="cancel it"):
        jobs.delete_final(database, job_id)
    jobs.cancel(database, job_id)
    jobs.delete_final(database, job_id)
    assert [table.name for table in tables.metadata.sorted_tables if count(database, table)] == [
        "disk",
        "owners",
    ]
    with pytest.raises(LeaseLost):
        complete(database, late)
    with pytest.raises(JobNotFound):
        jobs.cancel(database, job_id)


def test_a_search_ignores_the_order_and_the_case_of_its_words_in_any_script(database):
    fields = [{"name": "Ωμέγα Straße 50%", "tags": ["ＧＮＮ-Été"]}, {"name": "straße 500"}]
    first, second = (submit(database, small_spec(**it)) for it in fields)
    searches = {
        "ÉTÉ STRASSE ωμΈΓΑ gnn": [first],
        "50%": [first],
        "_": [],
        f"500 {second[:6].upper()}": [second],
    }
    for words, found in searches.items():
        assert [job.id for job in queries.list_jobs(database, search=words).rows] == found, words
