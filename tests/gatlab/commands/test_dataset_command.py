import json

import pytest
from typer.testing import CliRunner

from gatlab.cli import app


@pytest.fixture
def dataset(service):
    return lambda *words: CliRunner().invoke(app, ["dataset", *map(str, words), "--url", service.url])


def test_add_list_show_and_remove(dataset, tmp_path):
    nodes, edges = tmp_path / "people.csv", tmp_path / "ties.csv"
    nodes.write_text("id,team,age,height\na,[red],1,2\nb,[red],3,4\nc,blue,5,6\n")
    edges.write_text("source,target,km\na,b,1\na,b,1\n")
    options = ["--label-column", "team", "--feature-columns", "height", "--directed"]
    options += ["--edge-feature-columns", "km"]
    added = dataset("add", "office", "--nodes", nodes, "--edges", edges, *options)
    lines = {" ".join(line.split()) for line in added.stdout.splitlines()}
    expected = {"class sizes [red]: 2, blue: 1", "duplicates merged 1", "ignored columns age", "directed yes"}
    assert expected | {"edge features 1", "edge feature columns km"} <= lines, added.output

    assert dataset("show", "office").stdout == added.stdout
    assert json.loads(dataset("show", "office", "--json").stdout)["features"] == 1
    assert ["office", "3", "1", "1", "2"] in [
        line.split()[:5] for line in dataset("list").stdout.splitlines()
    ]
    assert dataset("remove", "office").exit_code == 0
    assert "no dataset is called 'office'" in dataset("show", "office").stderr


def test_a_graph_without_labels_gets_a_warning_and_a_preview_stores_nothing(dataset, shared_data):
    tables = [
        it for part in ("nodes", "edges") for it in (f"--{part}", shared_data / f"tables/karate-{part}.csv")
    ]
    looked = dataset("add", "club", *tables, "--preview")
    assert "Warning: The graph has no labels" in looked.stderr and "'Club'" in looked.stderr
    assert ["Club", "ignored"] in [line.split()[:2] for line in looked.stdout.splitlines()]
    assert dataset("show", "club").exit_code == 2
    added = dataset("add", "club", *tables, "--label-column", "Club", "--unlabelled", "Officer", "--json")
    assert (json.loads(added.stdout)["report"]["unlabelled_nodes"], added.stderr) == (17, "")


def test_a_public_graph_is_added_by_name(dataset, shared_data):
    assert json.loads(dataset("add", "chameleon_filtered", "--json").stdout)["nodes"] == 890


def test_a_refusal_is_one_line_that_names_the_users_file(dataset, tmp_path):
    (tmp_path / "ties.csv").write_text("source,target\na,b\nc\n")
    refused = dataset("add", "ragged", tmp_path / "ties.csv")
    assert (refused.exit_code, refused.stderr.count("\n")) == (2, 1)
    assert "ties.csv, line 3" in refused.stderr
