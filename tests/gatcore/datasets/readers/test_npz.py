import io
import zipfile

import numpy as np
import pytest
from scipy import sparse

from gatcore.datasets import read
from gatcore.errors import DatasetError
from tests.support.datasets import arrows, dense, digest, label_names, npz

X = np.array([[1, 0, 0], [0, 2, 0], [0, 0, 3], [0, 0, 0]])
EDGES = np.array([[0, 1, 1], [1, 2, 0]])
Y = np.array([0, 1, 1, 0])
GRAPH = {"x": X, "edge_index": EDGES, "y": Y}


def csr(prefix, matrix):
    matrix = sparse.csr_array(matrix)
    return {prefix + part: getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


ADJACENCY = sparse.coo_array((np.ones(3), tuple(EDGES)), shape=(4, 4))
LAYOUTS = {
    "pyg": GRAPH,
    "sparse pyg": {**csr("x_", X), "edge_index": EDGES, "y": Y[:, None]},
    "gnn-benchmark": {**csr("adj_", ADJACENCY), **csr("attr_", X), "labels": Y},
    "dotted keys": {**csr("adj_matrix.", ADJACENCY), **csr("attr_matrix.", X), "labels": np.eye(2)[Y]},
    "heterophilous": {
        "node_features": np.asfortranarray(X),
        "edges": EDGES.T,
        "node_labels": Y.astype(">f8"),
    },
}


@pytest.mark.parametrize("arrays", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_content_of_the_same_tables(imports, arrays):
    dataset, _ = imports(file=npz(**arrays), directed=True)
    assert (arrows(dataset), dense(dataset)) == ({("0", "1"), ("1", "2"), ("1", "0")}, X.tolist())
    nodes = "id,label,f,g,h\n0,0,1,0,0\n1,1,0,2,0\n2,1,0,0,3\n3,0,0,0,0\n"
    assert digest(dataset) == digest(imports(nodes=nodes, edges="1,0\n0,1\n1,2\n", directed=True).dataset)


def test_ids_and_labels_may_be_text(imports):
    dataset, _ = imports(file=npz(edge_index=[[0], [2]], node_ids=["é", "007", "7"], y=["cat", "", "ant"]))
    assert (arrows(dataset), label_names(dataset)) == ({("é", "7"), ("7", "é")}, ["cat", None, "ant"])


@pytest.mark.parametrize(
    ("y", "expected"),
    [([0, -1, 2], ["0", None, "2"]), ([1, np.nan, 0], ["1", None, "0"]), ([1, -1, 1], ["1", "-1", "1"])],
)
def test_negative_and_nan_labels(imports, y, expected):
    assert label_names(imports(file=npz(edge_index=[[0], [1]], y=y)).dataset) == expected


def test_the_name_says_which_way_round_a_square_edge_array_is(imports):
    square = np.array([[0, 1], [2, 3]])
    assert arrows(imports(file=npz(edge_index=square), directed=True).dataset) == {("0", "2"), ("1", "3")}
    assert arrows(imports(file=npz(edges=square), directed=True).dataset) == {("0", "1"), ("2", "3")}


def test_num_nodes_keeps_isolated_nodes(imports):
    assert imports(file=npz(edge_index=np.empty((2, 0)), num_nodes=3)).report.isolated_nodes == 3


def test_several_splits_are_used_in_turn(imports):
    train, test = np.array([[1, 0, 0, 0], [0, 1, 0, 0]], dtype=bool), np.array([0, 0, 0, 1], dtype=bool)
    for masks in ({"train_mask": train.T, "test_mask": test}, {"train_masks": train, "test_mask": test}):
        dataset, _ = imports(file=npz(**GRAPH, **masks))
        assert [dataset.split(0, trial).train.argmax() for trial in range(3)] == [0, 1, 0]
        assert dataset.split(0, 1).test.tolist() == test.tolist()


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_pickles_are_never_loaded(imports, tmp_path):
    trap = np.array([Touch(tmp_path / "unpickled")] * 4)
    assert imports(file=npz(**GRAPH, metadata=trap)).report.ignored_columns == ["metadata"]
    assert "'y' holds pickled objects" in imports.refusal(file=npz(**GRAPH | {"y": trap}))
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (GRAPH | {"edge_index": [[0, 1], [1, 4]]}, "joins 1 and 4 in edge 1"),
        (GRAPH | {"edge_index": [[-1], [1]]}, "joins -1 and 1 in edge 0"),
        (GRAPH | {"edge_index": [[0.5], [1]]}, "joins 0.5 and 1.0"),
        (GRAPH | {"edge_index": np.zeros((3, 3), int)}, "its shape is (3, 3)"),
        (GRAPH | {"x": np.where(X == 3, np.nan, X)}, "'x' has nan in row 2"),
        ({**csr("x_", np.where(X == 2, np.inf, X)), "edge_index": EDGES}, "'x_data' has inf in row 1"),
        (GRAPH | {"x": X.astype(complex)}, "cannot be of type complex128"),
        (GRAPH | {"y": [0, 1]}, "'y' has 2 nodes, but 'x' has 4"),
        (GRAPH | {"y": [0, 1, 0.5, 1]}, "has the label 0.5"),
        (GRAPH | {"y": np.ones((4, 3))}, "one class for each node"),
        (GRAPH | {"node_ids": list("abca")}, "row 3: 'a'"),
        (GRAPH | {"train_mask": [0, 2, 3, 1]}, "true or false"),
        (GRAPH | {"train_mask": [1, 1, 0, 0], "val_mask": [0, 1, 1, 0]}, "'val_mask' has node 1"),
        ({**csr("adj_", ADJACENCY), "adj_indices": [0, 1, 9]}, "not a valid CSR matrix"),
        ({"adj_data": [1.0]}, "'adj_indices' is missing"),
        ({"arr_0": EDGES}, "only 'arr_0'"),
    ],
)
def test_refusals_name_the_array(imports, arrays, cause):
    assert cause in imports.refusal(file=npz(**arrays))


def test_other_zip_files_and_damage_are_explained(imports):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    assert "save a spreadsheet as CSV" in imports.refusal(file=workbook.getvalue())
    assert "Save a spreadsheet as CSV" in imports.refusal(edges=workbook.getvalue())
    assert "damaged or cut short" in imports.refusal(file=npz(**GRAPH)[:-30])
    assert "column options do not apply" in imports.refusal(file=npz(**GRAPH), label_column="y")


def test_text_under_the_name_of_another_format_is_no_edge_list(tmp_path):
    (tmp_path / "graph.NPZ").write_text("404 Not Found")
    with pytest.raises(DatasetError, match="not a valid npz"):
        read(tmp_path / "graph.NPZ")
