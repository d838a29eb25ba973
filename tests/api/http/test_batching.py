"""Lookups that share a query."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatlab_api.http.batching import Batched
from tests.support.service import parked_spec, small_spec


def test_a_lookup_never_joins_a_query_that_began_before_it():
    queries = []

    def find(keys):
        queries.append(sorted(keys))
        if "bad" in keys:
            raise OSError("down")
        return {key: len(queries) for key in keys if key != "absent"}

    async def ask():
        batched = Batched(find)
        early = asyncio.gather(*map(batched.get, ["a", "a", "absent"]))
        while not queries:
            await asyncio.sleep(0)
        assert await asyncio.gather(early, batched.get("a")) == [[1, 1, None], 2]
        with pytest.raises(OSError, match="down"):
            await batched.get("bad")
        assert await batched.get("a") == 4

    with ThreadPoolExecutor(1) as apart:  # The browser's tests leave an event loop in this thread.
        apart.submit(asyncio.run, ask()).result()
    assert queries[0] == ["a", "absent"]


def test_simultaneous_polls_each_get_their_own_job_and_rows(service):
    sweeps = [{"data.q": [0.1, 0.2]}, {"data.q": {"start": 0.1, "stop": 0.4, "steps": 20}}, {}]
    ids = [service.run(small_spec(sweep=sweep))["id"] for sweep in sweeps]
    waiting = service.submit(parked_spec())
    asked = [*ids, waiting, "nothing"] * 8
    with ThreadPoolExecutor(len(asked)) as pool:
        answers = list(pool.map(lambda job_id: service.http.get(f"/jobs/{job_id}").json(), asked))
    service.http.post(f"/jobs/{waiting}/cancel").raise_for_status()
    pages = {job_id: service.get(f"/jobs/{job_id}/results") for job_id in ids}
    assert [answer.get("results") for answer in answers] == [pages.get(job_id) for job_id in asked]
    assert [answer.get("id", "nothing") for answer in answers] == asked
