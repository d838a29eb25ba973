"""Users' layers, through a live server whose worker reads them from a file that the tests edit."""

import csv
import os

import psutil
import pytest

import gatcore
from gatlab import Client
from tests.support.commands import gatlab
from tests.support.service import Service, small_spec
from tests.support.training import spec
from tests.support.waiting import wait_for

# A new process lists the file after every edit, and is spared loading torch.
LAYERS = """
import os, pathlib, time
import helper

def Mine(*sizes, **arguments):
    import torch

    class Layer(torch.nn.Linear):
        def __init__(self, inputs, outputs, does="nothing"):
            super().__init__(inputs, outputs)
            self.does = does

        def forward(self, x, edge_index):
            here = pathlib.Path(__file__).parent
            if self.does == "raise":
                helper.explode()
            elif self.does == "hang":
                time.sleep(1000)
            elif self.does == "hoard":
                hoard = [torch.ones(10_000_000) for _ in range(30)]
                time.sleep(1000)
            elif self.does == "pause":
                (here / "paused").write_text(str(os.getpid()))
                while not (here / "go").exists():
                    time.sleep(0.01)
            elif self.does == "meddle":
                torch.nn.functional.cross_entropy = torch.nn.functional.elu = None
                torch.Tensor.backward = lambda *_: None
                raise SystemExit(3)
            return super().forward(x) * helper.GAIN

    return Layer(*sizes, **arguments)

LAYERS = {name: Mine for name in ["mine"]}
"""
HELPER = """
GAIN = 1
def explode():
    raise ValueError("the shapes do not agree")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layers")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The folder of an installed package, which offers the same layer under another name."""
    site = tmp_path_factory.mktemp("site")
    (site / "pack").mkdir()
    (site / "pack/__init__.py").write_text("")
    (site / "pack/helper.py").write_text(HELPER)
    (site / "pack/layers.py").write_text(LAYERS.replace("import helper", "from . import helper"))
    about = site / "pack-1.2.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: pack\nVersion: 1.2\n")
    (about / "entry_points.txt").write_text("[gatlab.layers]\npacked = pack.layers:Mine\n")
    return site / "pack"


@pytest.fixture(scope="module")
def server(folder, package):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)
        service = Service(folder / "home", layers=folder / "layers.py", max_trial_bytes=600 << 20)
    with service as running:
        yield running


@pytest.fixture(autouse=True)
def files(folder):
    (folder / "layers.py").write_text(LAYERS)
    (folder / "helper.py").write_text(HELPER)
    for name in ("paused", "go"):
        (folder / name).unlink(missing_ok=True)


def own(does="nothing", layer="mine", **fields):
    mine = {"type": "layer", "name": "own", "layer": layer, "arguments": {"does": does}}
    return spec(models=["mlp", mine], **{"training": {"epochs": 5}, "trials": 2} | fields)


def scores(job):
    return [row["metrics"] for row in job["results"]["rows"]]


def test_a_tuned_job_gives_what_a_notebook_gives_and_its_tables(server, folder, monkeypatch, tmp_path):
    tuned = own(tune={"models.*.depth": [1, 2]}, keep=["predictions"], baseline="mlp")
    job = server.run(tuned)
    monkeypatch.setenv("GATLAB_LAYERS", str(folder / "layers.py"))
    local = gatcore.run(tuned)
    assert job["results"]["rows"] == local.results
    assert job["provenance"]["plugins"] == local.provenance["plugins"]

    printed = gatlab(server.url, "wait", job["id"], "--out", tmp_path, "--no-figures").stdout
    assert "chosen by val_accuracy" in printed
    assert "offers" in (listed := gatlab(server.url, "workers").stdout) and "mine" in listed
    with (tmp_path / "candidates.csv").open() as file:
        assert next(csv.reader(file)) == ["point", "trial", "model", "models.*.depth", "validation", "chosen"]
    with Client(server.url) as lab:
        candidates, predictions = lab.job(job["id"]).candidates(), lab.job(job["id"]).predictions()
    assert [it["chosen"] for it in candidates] == [
        it["chosen"]
        for trial in local.trials
        for model in trial["models"].values()
        for it in model["candidates"]
    ]
    assert len(predictions) == 2 * 2 * 120


def test_an_edit_reaches_the_next_job_but_not_one_that_has_begun(server, folder):
    before = server.run(own())
    begun = server.submit(own("pause"))
    wait_for((folder / "paused").exists, "the layer to run")
    (folder / "helper.py").write_text(HELPER.replace("1", "0"))
    # Its replacement must run the pinned source too, although the file has changed.
    psutil.Process(int(wait_for((folder / "paused").read_text))).kill()
    (folder / "go").touch()
    after, begun = server.run(own()), server.wait(begun)
    assert (scores(begun), begun["provenance"]) == (scores(before), before["provenance"])
    assert (scores(after)[0], after["progress"]["reused_runs"]) == (scores(before)[0], 2)
    assert scores(after)[1] != scores(before)[1]
    assert after["provenance"]["plugins"]["mine"] != before["provenance"]["plugins"]["mine"]


def test_a_job_without_reuse_reads_a_layers_data_file_afresh_and_later_jobs_take_its_runs(server, folder):
    (folder / "helper.py").write_text(f"GAIN = float(open({str(folder / 'gain')!r}).read())")
    (folder / "gain").write_text("1")
    before = server.run(own(trials=1))
    (folder / "gain").write_text("0")
    afresh, later = server.run(own(trials=1, reuse=False)), server.run(own(trials=1))
    assert scores(before)[1] != scores(afresh)[1] == scores(later)[1]


def test_an_exception_shows_the_users_own_traceback_and_a_retry_takes_the_mended_file(server, folder):
    job = server.wait(server.submit(own("raise")))
    summary, traceback = job["error"].split("\n\n")
    assert "the shapes do not agree" in summary
    assert [line.split('"')[1] for line in traceback.splitlines() if line.startswith("  File")] == [
        str(folder / "layers.py"),
        str(folder / "helper.py"),
    ]
    assert "\n    helper.explode()\n" in gatlab(server.url, "wait", job["id"]).stderr
    (folder / "helper.py").write_text("GAIN = 1\ndef explode(): pass")
    retried = server.http.post(job["links"]["retry"]).json()
    assert server.wait(retried["id"])["status"] == "succeeded"


def test_a_file_that_cannot_be_imported_fails_the_job_with_the_line(server, folder):
    (folder / "layers.py").write_text("class Fresh(:\n    pass\nLAYERS = {'fresh': Fresh}")
    job = server.wait(server.submit(own(layer="fresh")))
    assert "SyntaxError" in job["error"]
    assert "class Fresh(:" in job["error"]


def test_a_job_waits_for_its_layer_and_says_so_while_others_run(server, folder):
    job_id = server.submit(own(layer="os.system"))
    server.run(small_spec())
    job = server.job(job_id)
    assert (job["status"], "has the layer 'os.system'" in job["waiting"]) == ("queued", True)
    (folder / "layers.py").write_text(LAYERS + "LAYERS['os.system'] = Mine")
    assert server.wait(job_id)["status"] == "succeeded"


@pytest.mark.parametrize(("does", "cause"), [("hoard", "GATLAB_MAX_TRIAL_BYTES"), ("meddle", "SystemExit")])
def test_a_bad_layer_fails_only_its_own_job(server, does, cause):
    innocent = spec(models=["mlp"], training={"epochs": 5}, reuse=False)
    before = server.run(innocent)
    assert cause in server.wait(server.submit(own(does)))["error"]
    assert scores(server.run(innocent)) == scores(before)


@pytest.mark.long
def test_a_layer_that_hangs_is_stopped_at_the_time_limit(folder, tmp_path):
    with Service(tmp_path, layers=folder / "layers.py", max_trial_seconds=3) as server:
        job = spec(models=own("hang")["models"][1:], training={"epochs": 1})
        assert "GATLAB_MAX_TRIAL_SECONDS" in server.wait(server.submit(job))["error"]


@pytest.mark.long
def test_an_installed_package_offers_its_layers(server, package):
    first = server.run(own(layer="packed"))
    (package / "helper.py").write_text(HELPER.replace("1", "0"))
    second = server.run(own(layer="packed"))
    assert first["provenance"]["plugins"]["packed"].startswith("1.2+")
    assert scores(first)[1] != scores(second)[1]
