import networkx
import numpy as np
import pandas
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data

import gatlab
from gatcore.datasets import read, storage
from gatlab.uploads import write_files

EDGES = np.array([[0, 1, 2], [1, 2, 3]])
FEATURES = np.array([[1, 0], [0, 2], [0, 0], [3, 0], [0, 4]], dtype=np.float32)
LABELS = np.array([0, 0, 1, 1, 1])


@pytest.fixture(scope="module")
def lab(service):
    with gatlab.Client(service.url) as client:
        yield client


def counts(dataset):
    return [dataset[count] for count in ("nodes", "edges", "features", "classes")]


def attention(lab, name, model="gcn"):
    models = [{"type": "gcn", "name": model}]
    spec = {"data": {"source": "dataset", "name": name}, "models": models, "keep": ["edges"], "trials": 1}
    return lab.run(spec, progress=False)


def test_lists_arrays_and_tensors_give_one_dataset(lab):
    forms = {
        "lists": (EDGES.tolist(), FEATURES.tolist(), LABELS.tolist()),
        "arrays": (tuple(EDGES), FEATURES, LABELS),
        "tensors": (
            torch.tensor(EDGES),
            torch.tensor(FEATURES, requires_grad=True).bfloat16(),
            torch.tensor(LABELS),
        ),
        "pandas": (pandas.DataFrame(EDGES), pandas.DataFrame(FEATURES), pandas.Series(LABELS)),
        "adjacency": (sparse.coo_array((np.ones(3), EDGES), shape=(5, 5)), FEATURES, LABELS),
    }
    datasets = [lab.upload_arrays(name, a, features=x, labels=y) for name, (a, x, y) in forms.items()]
    assert counts(datasets[0]) == [5, 3, 2, 2]
    assert len({dataset["digest"] for dataset in datasets}) == 1


def test_sparse_features_are_never_made_dense(lab):
    wide = sparse.coo_array(([1.0, 2.0], ([0, 4], [7, 99_999])), shape=(5, 100_000))
    tensor = torch.sparse_coo_tensor(np.stack(wide.coords), wide.data, wide.shape, check_invariants=True)
    ours, theirs = (lab.upload_arrays(f"wide {i}", EDGES, features=x) for i, x in enumerate((wide, tensor)))
    assert counts(ours) == [5, 3, 100_000, 0]
    assert ours["digest"] == theirs["digest"]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("none among words", ["a", None, "b", "b", float("nan")]),
        ("missing in a series", pandas.Series(["a", None, "b", "b", None])),
        ("missing in a string series", pandas.Series(["a", None, "b", "b", None], dtype="string")),
        ("missing categories", pandas.Categorical(["a", None, "b", "b", None])),
        ("none among numbers", [0, None, 1, 1, -1]),
    ],
)
def test_a_missing_label_is_no_class(lab, name, labels):
    report = lab.upload_arrays(name, EDGES, labels=labels)["report"]
    assert (list(report["class_sizes"].values()), report["unlabelled_nodes"]) == ([1, 2], 2)


@pytest.mark.parametrize(
    ("edges", "message"),
    [(EDGES.T, "transpose"), (sparse.eye_array(2, 3), "square"), ([[0, 1], [1]], "two rows|rectangular")],
)
def test_edges_of_the_wrong_shape_are_refused(lab, edges, message):
    with pytest.raises(gatlab.UsageError, match=message):
        lab.upload_arrays("refused", edges)


def test_a_pyg_graph_keeps_its_isolated_nodes_labels_and_splits(lab):
    masks = {f"{part}_mask": torch.arange(5) % 3 == i for i, part in enumerate(("train", "val", "test"))}
    both_ways = torch.tensor(np.hstack([EDGES, EDGES[::-1]]))
    data = Data(torch.tensor(FEATURES), both_ways, y=torch.tensor(LABELS)[:, None], **masks)
    dataset = lab.upload_pyg("pyg", data)
    assert (counts(dataset), dataset["directed"], dataset["splits"]) == ([5, 3, 2, 2], False, 1)
    assert dataset["report"]["isolated_nodes"] == 1


def test_a_pyg_split_under_other_names_is_read_and_the_rest_is_named(lab):
    parts = {"train_idx": torch.tensor([0, 3]), "valid_mask": torch.arange(5) == 1, "test_idx": [2]}
    data = Data(
        None, torch.tensor(EDGES), torch.ones(3), torch.zeros(5), club=list("aabbb"), num_nodes=5, **parts
    )
    report = lab.upload_pyg("other names", data, label_column="club")["report"]
    assert report["columns"]["split"] == "train_idx, valid_mask, test_idx"
    assert (report["class_sizes"], report["ignored_columns"]) == ({"a": 2, "b": 3}, ["data.edge_attr", "y"])


def test_networkx_graphs_and_data_frames_give_the_dataset_of_their_arrays(lab):
    wide = np.hstack([FEATURES] * 600)
    nodes = pandas.DataFrame({"club": LABELS, "embedding": list(wide)})
    graph = networkx.DiGraph()
    graph.add_nodes_from(nodes.to_dict("index").items())
    graph.add_edges_from(EDGES.T, weight=2)
    tables = {"edges": pandas.DataFrame(EDGES.T), "directed": True}
    previews = [
        lab.preview_dataset(graph, label_column="club"),
        lab.preview_dataset(nodes=nodes, label_column="club", **tables),
        lab.preview_dataset(nodes=nodes, label_column="club", edges=EDGES.T, directed=True),
        lab.preview_dataset(nodes=nodes["club"].rename("label"), features=sparse.csr_array(wide), **tables),
    ]
    arrays = lab.upload_arrays("as arrays", EDGES, features=wide, labels=LABELS, directed=True)
    assert [preview["digest"] for preview in previews] == [arrays["digest"]] * 4
    assert previews[0]["report"]["ignored_columns"] == ["weight"]


def test_edge_features_in_memory_give_one_dataset(lab, tmp_path):
    weights = np.array([0.5, 2, 3])
    graph = networkx.DiGraph()
    graph.add_weighted_edges_from(zip(*EDGES, weights, strict=True))
    matrix = sparse.coo_array((weights, EDGES), shape=(4, 4))
    data = Data(None, torch.tensor(EDGES), torch.tensor(weights), num_nodes=4)
    frame = pandas.DataFrame({"source": EDGES[0], "target": EDGES[1], "weight": weights})

    def digest(value, column):
        options = {"edge_feature_columns": column, "directed": True}
        with pytest.warns(UserWarning, match="no labels"):
            return storage.digest_of(read(**write_files({"file": value}, options, tmp_path), **options))

    stored = lab.upload_arrays("weighted", EDGES, edge_features=weights, directed=True)
    assert (stored["edge_features"], stored["report"]["edge_feature_columns"]) == (1, ["edge_attr"])
    named = [(it, "weight") for it in (graph, frame, matrix, matrix.toarray())]
    named += [(data, "edge_attr"), (data, "data.edge_attr")]
    assert [digest(*it) for it in named] == [stored["digest"]] * len(named)
    with pytest.raises(gatlab.UsageError, match="gives its edges no order"):
        lab.upload_arrays("refused", matrix, edge_features=weights)


def test_a_graph_in_memory_can_be_diagnosed_and_its_warnings_are_logged(lab, caplog):
    spec = lab.diagnosis_spec(networkx.karate_club_graph())
    assert lab.dataset(spec["data"]["name"])["edges"] == 78
    assert "If they are in 'club'" in caplog.text


def test_a_one_way_pyg_edge_passes_messages_as_it_does_there(lab):
    lab.upload_pyg("one way", Data(edge_index=torch.tensor([[1], [0]]), num_nodes=3))
    gamma = {(edge["source"], edge["target"]): edge["gamma"] for edge in attention(lab, "one way").edges()}
    assert gamma == pytest.approx({("0", "0"): 0.5, ("1", "0"): 0.5, ("1", "1"): 1, ("2", "2"): 1})


def test_an_empty_path_is_no_file(lab, tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\na,b\n")
    assert lab.upload_dataset("no nodes", "", nodes="", edges=tmp_path / "edges.csv")["edges"] == 1


def test_what_is_not_one_graph_is_refused(lab):
    with pytest.raises(gatlab.UsageError, match=r"dataset\[0\]"):
        lab.upload_pyg("refused", [Data()])


def test_names_reach_python_unchanged_and_a_spreadsheet_guarded(lab, tmp_path):
    ids = ["007", "NA", "=1+1", 'a,"b"\r\nc', "<script>alert(1)</script>"]
    lab.upload_arrays("odd/names?", EDGES, node_ids=ids)
    job = attention(lab, "odd/names?", model="=2+2")
    frame = job.frame("edges")
    assert frame.to_dict("records") == job.edges()
    assert (set(frame["source"]), set(frame["model"])) == (set(ids), {"=2+2"})
    saved = pandas.read_csv(job.save(tmp_path, formats=()) / "edges.csv", dtype=str, keep_default_na=False)
    assert ("'=1+1" in set(saved["source"]), set(saved["model"])) == (True, {"'=2+2"})


def test_tables_upload_with_their_options_and_can_be_deleted(lab, tmp_path):
    (tmp_path / "nodes.csv").write_text("id,camp,age,height\na,x,1,2\nb,y,3,4\nc,y,5,6\n")
    (tmp_path / "edges.csv").write_text("source,target\na,b\n")
    tables = {"nodes": tmp_path / "nodes.csv", "edges": str(tmp_path / "edges.csv")}
    dataset = lab.upload_dataset("a/b", **tables, label_column="camp", feature_columns=["age"], directed=True)
    assert (counts(dataset), dataset["directed"]) == ([3, 1, 1, 2], True)
    assert lab.dataset("a/b") == dataset
    lab.delete_dataset("a/b")
    assert "a/b" not in [each["name"] for each in lab.datasets()]
