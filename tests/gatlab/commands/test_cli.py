import csv
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.commands import NEVER_STARTS, QUICK, dead_url, gatlab
from tests.support.service import Service

HOSTILE = ["<script>alert(1)</script>", "=1+1", "$\\frac{$", "[/red] :smile:", "../../up", "\x1b[2J\r\u202e"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def spec_file(spec):
    Path("spec.json").write_text(json.dumps(spec, indent=2))
    return "spec.json"


def output(result):
    assert result.exit_code == 0, result.output
    return result.stdout


def error(result, code):
    assert (result.exit_code, result.stdout) == (code, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    return line


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gatlab", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    heavy = {"torch", "numba", "numpy", "pandas", "matplotlib", "pydantic", "fastapi", "sqlalchemy", "celery"}
    assert "typer" in loaded
    assert not loaded & heavy
    assert all(f"  {name} " in result.stdout for name in ("run", "serve", "jobs", "dataset"))


def test_version():
    assert output(gatlab(None, "--version")) == f"gatlab {version('gatlab')}\n"


def test_run_prints_theory_beside_the_measurement_and_saves_everything(service):
    settings = ["data.n=100", "sweep.data.q.steps=2", "trials=3", "models=[linear, gcn]"]
    printed = output(gatlab(service.url, "run", "--preset", "hard-regime", *(f"--set={s}" for s in settings)))
    (folder,) = Path("gatlab-results").iterdir()
    job_id = folder.name.removeprefix("hard-regime-")
    rows = service.rows(job_id)

    lines = [line.split() for line in printed.splitlines()]
    assert ["data.q", "linear", "theory", "gcn", "theory"] in lines
    (last,) = (line for line in lines if line[:1] == ["0.5"])
    assert (last[1], last[3]) == (f"{rows[2]['metrics']['node_accuracy']['mean']:.3f}", "0.691")
    assert printed.endswith(f"Results and figures are in {folder}\n")

    assert json.loads((folder / "results.json").read_text()) == rows
    assert json.loads((folder / "attention.json").read_text()) == service.rows(job_id, "attention")
    for table in ("results.csv", "trials.csv"):
        assert (folder / table).read_bytes() == service.http.get(f"/jobs/{job_id}/{table}").content
    figures = {f"{row['name']}.png" for row in service.get(f"/jobs/{job_id}/figures")["rows"]}
    assert {file.name for file in (folder / "figures").iterdir()} == figures

    again = json.loads(output(gatlab(service.url, "run", folder / "job-spec.json", "--json", "--no-figures")))
    assert again["results"]["rows"] == rows
    assert (Path(again["folder"]) / "results.csv").exists()


def test_set_reaches_a_model_that_the_spec_left_to_the_default(service):
    text = "data: {n: 60, p: 0.5, q: 0.1, kappa: 1}"
    words = ["validate", "-", "--set", "models.mlp_gat.R=1e1", "--set", "name=1: [", "--json"]
    spec = json.loads(output(gatlab(service.url, *words, input=text)))["spec"]
    models = {model["name"]: model for model in spec["models"]}
    assert (list(models), models["mlp_gat"]["R"]) == (["linear", "gcn", "gat", "mlp_gat"], 10)
    assert spec["name"] == "1: ["


def test_a_printed_preset_is_a_valid_spec(service):
    assert "hard-regime" in output(gatlab(service.url, "presets"))
    spec = output(gatlab(service.url, "presets", "hard-regime"))
    lines = [line.split() for line in output(gatlab(service.url, "validate", "-", input=spec)).splitlines()]
    assert ["points", "30"] in lines
    assert ["trials", "300"] in lines


def test_a_job_from_detached_to_deleted(service):
    def cli(*words):
        return gatlab(service.url, *words)

    job_id = output(cli("run", spec_file(NEVER_STARTS | {"tags": ["by hand"]}), "--detach")).strip()
    assert "no live GPU worker" in output(cli("show", job_id))
    error(cli("delete", job_id), 2)
    assert "is cancelled" in output(cli("cancel", job_id))

    waited = cli("wait", job_id, "--json")
    assert (waited.exit_code, json.loads(waited.stdout)["status"]) == (5, "cancelled")
    assert "partial" in cli("fetch", job_id, "--out", "here").stderr
    assert json.loads(Path("here/job.json").read_text())["id"] == job_id

    again = json.loads(output(cli("retry", job_id, "--detach", "--json")))
    assert again["retry_of"] == job_id
    output(cli("cancel", again["id"]))
    listed = cli("jobs", "--tag", "by hand", "--limit", 1)
    assert (again["id"] in listed.stdout, job_id in listed.stdout) == (True, False)
    assert "raise --limit" in listed.stderr
    output(cli("delete", job_id))
    assert [job["id"] for job in json.loads(output(cli("jobs", "--tag", "by hand", "--json")))] == [
        again["id"]
    ]


def test_fetch_saves_the_formats_asked_for(service):
    job = service.run(QUICK | {"models": ["linear"]})
    output(gatlab(service.url, "fetch", job["id"], "--out", "a/b", "--format", "svg", "--format", "pdf"))
    assert sorted(file.name for file in Path("a/b/figures").glob("node-accuracy.*")) == [
        "node-accuracy.pdf",
        "node-accuracy.svg",
    ]


def test_workers_lists_the_embedded_one(service):
    service.run(QUICK)
    assert output(gatlab(service.url, "workers")).splitlines()[2].split()[1] == "cpu"


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_stays_text_in_the_terminal_in_paths_and_in_spreadsheets(service, tmp_path, name):
    spec = QUICK | {"name": name, "tags": [name], "models": [{"type": "linear", "name": name}]}
    ran = gatlab(service.url, "run", spec_file(spec), "--no-figures", columns=120)
    (folder,) = Path("gatlab-results").iterdir()
    job_id = folder.name.rpartition("-")[2]
    shown = gatlab(service.url, "show", job_id, columns=120)
    listed = gatlab(service.url, "jobs", "--tag", name, columns=120)
    refused = gatlab(service.url, "run", spec_file(QUICK | {"baseline": "gcn", name: 1}))

    visible = name.replace("\x1b", r"\x1b").replace("\r", r"\r").replace("\u202e", r"\u202e")
    for text in (output(ran), ran.stderr, output(shown), output(listed), error(refused, 2)):
        assert visible in text
        assert text.replace("\n", "").isprintable()
    assert folder.name.replace("-", "").isalnum()
    assert [each.name for each in tmp_path.iterdir()] == ["work"]
    with (folder / "results.csv").open(newline="") as table:
        assert next(csv.DictReader(table))["model"] == ("'=1+1" if name == "=1+1" else name)


def test_a_dead_server_is_one_line():
    with dead_url() as url:
        assert f"cannot reach the server at {url}" in error(gatlab(url, "run", "--preset", "hard-regime"), 3)


def test_a_bad_token_is_one_line(tmp_path):
    with Service(tmp_path / "home", auth="on") as server:
        for token in (None, "wrong"):
            assert "token" in error(gatlab(server.url, "run", spec_file(QUICK), token=token), 4)
        assert "token" in error(gatlab(server.url, "jobs", token="sécret"), 2)
        # The refusal comes while the upload is still being sent.
        Path("large.csv").write_bytes(b"0,1\n" * 10_000_000)
        assert "token" in error(gatlab(server.url, "dataset", "add", "large", "large.csv", token="wrong"), 4)
        assert output(gatlab(server.url, "jobs", token=server.token("ada") + "\r\n")) == "No jobs.\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "bad.yaml"], "bad.yaml: line 4: /data/q: must be less than or equal to 1"),
        (["validate", "bad.yaml", "--set", "data.q=2"], "--set data.q: must be less than or equal to 1"),
        (["run", "--preset", "hard-regime", "--set", "data.sgima=1"], "did you mean 'sigma'?"),
        (["run", "--preset", "hard-regim"], "did you mean 'hard-regime'?"),
        (["run", "--preset", "hard-regime", "--set", "trials"], "--set takes PATH=VALUE"),
        (["run", "--preset", "hard-regime", "--set", "models=[gcn"], "cannot read the value '[gcn'"),
        (["run", "--preset", "hard-regime", "--out", "bad.yaml"], "bad.yaml: File exists"),
        (["run", "missing.yaml"], "missing.yaml: No such file"),
        (["run", "."], "Is a directory"),
        (["run"], "either a spec file or --preset"),
        (["run", "bad.yaml", "--preset", "hard-regime"], "either a spec file or --preset"),
        (["show", "nothing"], "nothing"),
        (["show", "caf\udce9"], "UTF-8"),
        (["jobs", "--search", "caf\udce9"], "UTF-8"),
        (["jobs", "--status", "done"], "succeeded"),
        (["jobs", "--url", "lab:8000"], "not a server address"),
        (["jobs", "--url", "http://lab:port"], "not a server address"),
    ],
)
def test_bad_input_is_one_line_and_makes_no_job(service, words, message):
    Path("bad.yaml").write_text("data:\n  n: 60\n  p: 0.5\n  q: 1.5\n  kappa: 1\n")
    before = [job["id"] for job in service.get("/jobs")["rows"]]
    assert message in error(gatlab(service.url, *words), 2)
    assert [job["id"] for job in service.get("/jobs")["rows"]] == before
    assert not Path("gatlab-results").exists()


def test_a_failed_job_gives_its_cause(tmp_path):
    with Service(tmp_path / "home", max_shard_seconds=0.01) as server:
        result = gatlab(server.url, "run", spec_file(QUICK), "--set", "data.n=1000000", "--json")
    job = json.loads(result.stdout)
    assert (result.exit_code, job["status"]) == (1, "failed")
    assert result.stderr.endswith(f"error: job {job['id']} failed: {job['error']}\n")
