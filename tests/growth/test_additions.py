"""A source, a fixed model, a trained layer and a metric each take one file and one line."""

import re
import shutil
from pathlib import Path

import pytest

import gatcore
from tests.support.figures import svg_texts
from tests.support.service import Service

# The new file, its folder, the table that it joins, the line after which it does, and its own line.
ADDITIONS = [
    ("ring.py", "sources", "sources/__init__.py", "_ADDRESSES = {", '"ring": "ring:Ring",'),
    (
        "contrary.py",
        "ansatz/models",
        "ansatz/models/__init__.py",
        "_ADDRESSES = {",
        '"contrary": "contrary:Contrary",',
    ),
    ("cosine.py", "nn/layers", "training/models.py", "type[Model]] = {", '"cosine": AttentionModel,'),
    (
        "error_rate.py",
        "results/metrics",
        "results/metrics/__init__.py",
        "_TABLE = [",
        '_from_file("error_rate:ERROR_RATE"),',
    ),
]
SPEC = {
    "kind": "train",
    "data": {"source": "ring", "length": 200},
    "models": ["linear", "contrary", {"type": "cosine", "dropout": 0, "attention_dropout": 0}],
    "training": {"epochs": 60, "lr": 0.03},
    "sweep": {"data.spread": [0.1, 1.0]},
    "metric": "error_rate",
    "keep": ["weights"],
    "trials": 2,
}


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A server that runs a copy of gatcore with the four additions."""
    folder = tmp_path_factory.mktemp("grown")
    package = shutil.copytree(Path(gatcore.__file__).parent, folder / "gatcore")
    for file, home, table, anchor, line in ADDITIONS:
        shutil.copy(Path(__file__).parent / "additions" / file, package / home)
        text = (package / table).read_text()
        assert text.count(anchor) == 1
        (package / table).write_text(text.replace(anchor, f"{anchor}\n    {line}"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        with Service(folder / "home") as service:
            yield service


@pytest.fixture(scope="module")
def job(grown):
    return grown.run(SPEC)


def test_the_api_documents_and_runs_them(grown, job):
    documented = grown.http.get("/openapi.json").text
    assert all(f'"{name}"' in documented for name in ("ring", "spread", "contrary", "boldness", "cosine"))
    errors = {
        (row["point"]["data.spread"], row["model"]): row["metrics"]["error_rate"]["mean"]
        for row in job["results"]["rows"]
    }
    assert (errors[0.1, "linear"], errors[0.1, "contrary"]) == (0, 1)
    assert errors[1.0, "linear"] == pytest.approx(1 - errors[1.0, "contrary"])
    assert errors[1.0, "cosine"] < errors[1.0, "linear"]
    assert {row["model"] for row in grown.get(job["links"]["attention"])["rows"]} == {"cosine"}


def test_the_source_and_the_metric_also_serve_fixed_weights_alone(grown):
    spec = {"data": {"source": "ring", "length": 200}, "models": ["contrary", "gcn"], "trials": 2}
    for row in grown.run(spec)["results"]["rows"]:
        assert row["metrics"]["error_rate"]["mean"] == pytest.approx(
            1 - row["metrics"]["node_accuracy"]["mean"]
        )


def test_the_form_offers_them(grown):
    blank = grown.http.post("/ui/fields", json={"kind": "train"}).text
    assert all(
        re.search(f">{name}( – .*)?</option>", blank) for name in ("ring", "contrary", "cosine", "error_rate")
    )
    filled = grown.http.post("/ui/fields", json=SPEC).text
    assert all(f'id="{at}"' in filled for at in ("/data/length", "/models/1/boldness", "/models/2/heads"))


def test_the_first_figure_shows_them(grown, job):
    figures = [figure["name"] for figure in grown.get(job["links"]["figures"])["rows"]]
    assert figures[0] == "metric-error_rate"
    assert "gamma-cosine" in figures
    texts = svg_texts(grown.http.get(f"{job['links']['figures']}/{figures[0]}.svg").content)
    assert {"Share of test nodes wrong", "contrary", "cosine", "spread"} <= set(texts)
    assert any("length = 200" in text for text in texts)
