"""`gatlab rerun`, and the commands for a paper."""

import json
import zipfile

import pytest

from tests.support.commands import QUICK, gatlab


@pytest.fixture(scope="module")
def job(service):
    return service.run(
        {"data": QUICK["data"], "models": ["linear"], "trials": 3, "seed": 91, "reuse": False}
    )["id"]


def test_more_trials_and_a_model_are_added_and_the_output_says_what_was_reused(service, job, tmp_path):
    words = "--trials", 4, "--add-model", "{type: gcn, name: 2024}", "--set", "baseline=2024"
    result = gatlab(service.url, "rerun", job, *words, "--no-figures", "--out", tmp_path)
    assert "4/4 trials, succeeded, 3 of 8 runs reused" in result.stderr
    saved = json.loads((tmp_path / "job.json").read_text())
    assert saved["submitted_spec"]["models"] == ["linear", {"type": "gcn", "name": "2024"}]
    assert f"gatlab rerun {saved['id']} --trials N, or --add-model TYPE" in result.stderr
    assert "4 of 4 trials" in gatlab(service.url, "validate", tmp_path / "job-spec.json").stdout


def test_a_table_a_figure_and_a_bundle_are_saved(service, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = gatlab(service.url, "table", job, "--format", "md", "--metric", "perfect").stdout
    assert table == service.http.get(f"/jobs/{job}/table.md?metric=perfect").text
    assert gatlab(service.url, "bundle", job).exit_code == gatlab(service.url, "figure", job).exit_code == 0
    assert (tmp_path / "node-accuracy.pdf").read_bytes() == zipfile.ZipFile("bundle.zip").read(
        "figure-column.pdf"
    )
    refused = gatlab(service.url, "figure", job, "--model", "lineal")
    assert refused.exit_code == 2
    assert "did you mean 'linear'" in refused.stderr
