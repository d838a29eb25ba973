import sys

import numpy as np
import pytest

import gatlab
from tests.support.commands import NEVER_STARTS, QUICK

SWEEP = QUICK | {"sweep": {"data.q": [0.1, 0.3]}}


@pytest.fixture(scope="module")
def lab(service):
    with gatlab.Client(service.url) as client:
        yield client


@pytest.fixture(scope="module")
def job(lab):
    return lab.run(SWEEP, progress=False)


def test_records_are_the_servers_rows(service, job):
    assert job.status == "succeeded"
    assert job.results() == service.rows(job.id)
    assert job.attention() == service.rows(job.id, "attention")
    assert len(job.results()) == 4


def test_every_page_is_followed(lab):
    models = [{"type": "linear", "name": f"copy {index}"} for index in range(26)]
    sweep = {"data.kappa": {"start": 0, "stop": 39, "steps": 40}}
    rows = lab.run(QUICK | {"models": models, "sweep": sweep, "trials": 1}, progress=False).results()
    expected = [(kappa, model["name"]) for kappa in range(40) for model in models]
    assert [(row["point"]["data.kappa"], row["model"]) for row in rows] == expected


def test_a_frame_holds_the_records_exact_numbers(job):
    accuracy = job.frame().query("metric == 'node_accuracy'")
    assert accuracy[["data.q", "model", "mean"]].to_numpy().tolist() == [
        [row["point"]["data.q"], row["model"], row["metrics"]["node_accuracy"]["mean"]]
        for row in job.results()
    ]
    assert len(job.frame("trials").query("metric == 'node_accuracy'")) == 12


def test_a_frame_without_pandas_says_what_to_install(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(gatlab.GatlabError, match="pip install pandas"):
        job.frame()


def test_the_main_figure_shows_inline_and_saves_by_suffix(job, tmp_path):
    figure = job.figure()
    assert figure.name == next(iter(job.figures())) == "node-accuracy"
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.save(tmp_path / "a.PDF")
    assert (tmp_path / "a.PDF").read_bytes().startswith(b"%PDF")
    with pytest.raises(gatlab.UsageError, match="must end in"):
        figure.save(tmp_path / "a.jpg")


def test_a_notebook_gets_one_line_that_is_redrawn(lab, monkeypatch, capsys):
    monkeypatch.setattr("builtins.get_ipython", type("ZMQInteractiveShell", (), {}), raising=False)
    lab.run(QUICK | {"reuse": False})
    printed = capsys.readouterr().out
    assert printed.count("\n") == 1
    assert printed.rpartition("\r")[2].strip() == "█" * 20 + " 3/3 trials, succeeded"


def test_a_spec_may_hold_numpy_values(lab):
    sweep = {"data.q": np.linspace(0, 0.5, 3), "data.n": range(50, 52)}
    answer = lab.validate(QUICK | {"sweep": sweep, "trials": np.int64(2)})
    assert (answer["points"], answer["trials"]) == (6, 12)


@pytest.mark.parametrize(("q", "cause"), [(1.5, "less than or equal to 1"), (float("nan"), "NaN")])
def test_a_refusal_carries_the_servers_explanation(lab, q, cause):
    with pytest.raises(gatlab.ApiError, match=f"/data/q: .*{cause}") as caught:
        lab.submit(lab.override(QUICK, {"data.q": q}))
    assert (caught.value.status, [fault.pointer for fault in caught.value.faults]) == (422, ["/data/q"])


@pytest.mark.parametrize("name", ["missing", "..", "../workers", "a?b#c", ""])
def test_a_name_never_leads_to_another_route(lab, name):
    with pytest.raises(gatlab.GatlabError):
        lab.job(name)
    with pytest.raises(gatlab.GatlabError):
        lab.dataset(name)


def test_a_key_gives_the_same_job_and_no_key_a_new_one(lab):
    jobs = [lab.submit(QUICK, idempotency_key=key) for key in ("mine", "mine", None, None)]
    assert jobs[0].id == jobs[1].id
    assert len({job.id for job in jobs}) == 3


def test_a_job_from_waiting_to_deleted(lab, capsys):
    job = lab.submit(NEVER_STARTS | {"tags": ["lifecycle"]})
    with pytest.raises(TimeoutError, match="still queued"):
        job.wait(timeout=0.1)
    assert "0/3 trials, queued: no live GPU worker" in capsys.readouterr().err
    with pytest.raises(gatlab.GatlabError, match="no figure yet"):
        job.figure()

    with pytest.raises(gatlab.JobError, match="was cancelled") as caught:
        job.cancel().wait()
    assert caught.value.job_id == job.id
    again = job.retry().cancel()
    assert [each.id for each in lab.jobs(tag="lifecycle")] == [again.id, job.id]
    assert [each.id for each in lab.jobs(tag="lifecycle", limit=1)] == [again.id]
    job.delete()
    assert [each.id for each in lab.jobs(tag="lifecycle")] == [again.id]
