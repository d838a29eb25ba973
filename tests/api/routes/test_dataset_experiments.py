"""Experiments on real graphs, from the upload to every attention coefficient."""

import csv
import io

import pytest

import gatcore
from tests.support.datasets import upload

THIRD = pytest.approx(1 / 3)


def test_citeseer_gives_the_accuracies_of_the_papers_code(service, shared_reference):
    with (shared_reference / "citeseer-class0.csv").open() as file:
        reference = [[float(value) for value in row] for row in list(csv.reader(file))[1:]]
    job = service.run(service.get("/presets/citeseer-shift"))
    rows = [row for row in job["results"]["rows"] if row["model"] in ("linear", "gcn", "gat")]
    assert len(rows) == 90
    shifts = [row["point"]["data.shift"] for row in rows[::3]]
    assert shifts == pytest.approx([shift for shift, *_ in reference], rel=1e-5)
    accuracies = [row["metrics"]["node_accuracy"]["mean"] for row in rows]
    assert accuracies == pytest.approx([value for _, *values in reference for value in values], abs=0.002)


def test_a_job_on_a_dataset_gives_what_a_local_run_gives_and_names_its_digest(service, shared_data):
    data = {"source": "dataset", "name": "cora", "one_vs_all": 3}
    spec = {"data": data, "models": ["gcn", "mlp_gat"], "baseline": "gcn"}
    job, local = service.run(spec), gatcore.run(spec)
    assert job["results"]["rows"] == local.results
    low, high = job["results"]["rows"][1]["difference"]["metrics"]["node_accuracy"]["ci95"]
    assert low < 0 < 0.006 < high
    digests = {"cora": service.get("/datasets/cora")["digest"]}
    assert job["provenance"]["datasets"] == local.provenance["datasets"] == digests
    assert job["provenance"]["plugins"] == {}


def test_a_public_graph_is_imported_when_a_spec_first_names_it(service, shared_data):
    assert service.http.get("/datasets/cornell").status_code == 404
    service.run({"data": {"source": "dataset", "name": "cornell", "one_vs_all": 3}, "trials": 1})
    assert service.get("/datasets/cornell")["splits"] == 10


def test_an_unknown_dataset_is_refused_at_submission(service):
    response = service.http.post("/experiments", json={"data": {"source": "dataset", "name": "../cora"}})
    assert (response.status_code, response.json()["errors"][0]["pointer"]) == (422, "/data/name")


@pytest.fixture
def attend(service, request):
    """Uploads a graph, and returns its report and `gcn`'s sorted (source, target, weight) rows."""

    def run(ids, edges, **fields):
        name = request.node.name
        nodes, edges = "\n".join(["id", *ids.split()]), "\n".join(["source,target", *edges.split()])
        report = upload(service, name, nodes=nodes, edges=edges, **fields).raise_for_status().json()["report"]
        spec = {
            "data": {"source": "dataset", "name": name},
            "models": ["gcn"],
            "keep": ["edges"],
            "trials": 1,
        }
        table = service.http.get(f"/jobs/{service.run(spec)['id']}/edges.csv").raise_for_status().text
        rows = csv.DictReader(io.StringIO(table))
        return report, sorted((row["source"], row["target"], float(row["gamma"])) for row in rows)

    return run


def test_one_directed_edge(attend):
    _, weights = attend("a b", "b,a", directed="true")
    assert weights == [("a", "a", 0.5), ("b", "a", 0.5), ("b", "b", 1)]


def test_a_listed_loop_is_not_a_second_loop(attend):
    report, weights = attend("a b", "a,a a,b")
    assert weights == [("a", "a", 0.5), ("a", "b", 0.5), ("b", "a", 0.5), ("b", "b", 0.5)]
    assert report["loops_dropped"] == 1


def test_an_isolated_node_is_kept(attend):
    report, weights = attend("a b c", "a,b")
    assert [row for row in weights if "c" in row] == [("c", "c", 1)]
    assert report["isolated_nodes"] == 1


def test_a_duplicate_edge_counts_once(attend):
    report, weights = attend("a b c", "b,a b,a c,a")
    assert [row for row in weights if row[1] == "a"] == [
        ("a", "a", THIRD),
        ("b", "a", THIRD),
        ("c", "a", THIRD),
    ]
    assert report["duplicates_merged"] == 1


def test_the_reverse_of_an_undirected_edge_is_no_duplicate(attend):
    report, weights = attend("a b", "a,b b,a")
    assert (report["duplicates_merged"], len(weights)) == (0, 4)


def test_ids_come_back_unchanged(attend):
    _, weights = attend("3 7 12 007 NA", "3,7 007,NA", directed="true")
    loops = [(node, node) for node in ("3", "7", "12", "007", "NA")]
    assert [row[:2] for row in weights] == sorted([*loops, ("3", "7"), ("007", "NA")])


def test_a_separate_worker_gets_the_dataset_from_the_database(cluster):
    api = cluster.start_api()
    upload(api, "pair", edges="source,target\n007,é\n", directed="true").raise_for_status()
    cluster.start_worker()
    spec = {"data": {"source": "dataset", "name": "pair"}, "models": ["gcn"], "keep": ["edges"], "trials": 1}
    job = api.wait(api.submit(spec))
    assert job["status"] == "succeeded", job["error"]
    assert "007,é,0.5" in api.http.get(f"/jobs/{job['id']}/edges.csv").text
    assert api.http.delete("/datasets/pair").status_code == 409
