"""`progress.seconds_left`."""

from dataclasses import fields
from datetime import UTC, datetime, timedelta

import pytest

from gatlab_api.routes.presenting import present_job
from gatlab_store.queries import JobRecord


def seconds_left(elapsed, **state):
    started = datetime.now(UTC) - timedelta(seconds=elapsed)
    record = dict.fromkeys(field.name for field in fields(JobRecord)) | {
        **{"id": "a", "owner": "local", "kind": "ansatz", "spec": {"tags": [], "keep": []}},
        **{"status": "running", "has_worker": True, "done": 0, "total": 100, "estimated_seconds": 400},
        **{"reused": 0, "reused_runs": 0, "candidates": 1, "created_at": started, "started_at": started},
        "provenance": {"versions": {}, "devices": [], "backends": [], "threads": []},
    }
    return present_job(JobRecord(**record | state)).progress.seconds_left


@pytest.mark.parametrize(
    ("elapsed", "state", "expected"),
    [
        (0, {}, 400),
        (1000, {"done": 50}, 1000),
        (1000, {"done": 49, "under_way": 1}, 1000),
        (1000, {"done": 75, "reused": 50}, 1000),
    ],
    ids=["the estimate at first", "then the pace", "with work under way", "without a retry's head start"],
)
def test_the_time_left_follows(elapsed, state, expected):
    assert seconds_left(elapsed, **state) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("state", [{"status": "queued"}, {"status": "cancelled"}, {"has_worker": False}])
def test_a_job_that_nothing_works_on_has_none(state):
    assert seconds_left(10, **state) is None
