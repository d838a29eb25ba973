"""Each edge keeps its own features, in every format and through every step of the clean-up."""

import json

import duckdb
import networkx as nx
import numpy as np
import openpyxl
import pytest
from scipy import sparse
from scipy.io import mmwrite, savemat

from gatcore.datasets.readers.tables import ends
from tests.support.datasets import digest, npz, written, zipped

# Out of order, with a loop, and with one edge in both directions.
ROWS = [(3, 1, 0.5), (2, 2, 9.0), (0, 1, 2.0), (1, 0, -3.0), (2, 0, 4.25)]
SOURCES, TARGETS, WEIGHTS = map(list, zip(*ROWS, strict=True))
MATRIX = sparse.coo_array((WEIGHTS, (SOURCES, TARGETS)), shape=(4, 4))
GRAPH = nx.empty_graph(4, nx.DiGraph)
GRAPH.add_weighted_edges_from(ROWS, "km")


def text(rows, header="source,target,km\n"):
    return header + "".join(",".join(map(str, row)) + "\n" for row in rows)


def by_edge(dataset):
    ids, graph = dataset.node_ids, dataset.graph
    edges = zip(ids[graph.indices], ids[graph.targets()], dataset.edge_features.tolist(), strict=True)
    return {source + target: row for source, target, row in edges}


def workbook(_):
    book = openpyxl.Workbook()
    for row in [("source", "target", "km"), *ROWS]:
        book.active.append(row)
    return written(book.save)


def parquet(folder):
    """With a list in each cell."""
    rows = f"SELECT s AS source, t AS target, [w] AS km FROM (VALUES {str(ROWS)[1:-1]}) AS v(s, t, w)"
    duckdb.sql(rows).write_parquet(str(folder / "edges.parquet"))
    return (folder / "edges.parquet").read_bytes()


def mat(**variables):
    return written(lambda file: savemat(file, variables))


OGB = {
    "raw/edge.csv": text(zip(SOURCES, TARGETS, strict=True), ""),
    "raw/edge-feat.csv": text(zip(WEIGHTS), ""),
    "raw/num-node-list.csv": "4\n",
}
FORMATS = {
    "text": ("km", lambda _: text(ROWS)),
    "no header": ("3", lambda _: text(ROWS, "").replace(",", " ")),
    "decimal commas": ("km", lambda _: text(ROWS).replace(",", ";").replace(".", ",")),
    "workbook": ("km", workbook),
    "Parquet": ("km[0]", parquet),
    "GraphML": ("km", lambda _: "\n".join(nx.generate_graphml(GRAPH))),
    "GML": ("km", lambda _: "\n".join(nx.generate_gml(GRAPH))),
    "GEXF": ("km", lambda _: "\n".join(nx.generate_gexf(GRAPH))),
    "JSON": ("km", lambda _: json.dumps(nx.node_link_data(GRAPH, edges="edges"))),
    "npz": ("km", lambda _: npz(edge_index=[SOURCES, TARGETS], km=WEIGHTS)),
    "OGB": ("edge-feat", lambda _: zipped(OGB)),
    "MATLAB list": ("km", lambda _: mat(edge_index=np.add([SOURCES, TARGETS], 1), km=WEIGHTS)),
    "MATLAB second matrix": ("km", lambda _: mat(A=MATRIX != 0, km=MATRIX)),
    "dense matrix": ("adj", lambda _: npz(adj=MATRIX.toarray())),
    "sparse matrix": ("matrix", lambda _: written(lambda file: sparse.save_npz(file, MATRIX))),
    "Matrix Market": ("matrix", lambda _: written(lambda file: mmwrite(file, MATRIX))),
}


@pytest.mark.parametrize(("name", "write"), FORMATS.values(), ids=FORMATS)
def test_every_format_gives_them_only_when_asked(imports, tmp_path, name, write):
    file = write(tmp_path)
    dataset, report = imports(file=file, edge_feature_columns=name.removesuffix("[0]"))
    assert dataset.graph.indices.tolist() == [1, 2, 0, 3, 0, 1]
    assert dataset.edge_features.tolist() == [[-3], [4.25], [2], [0.5], [4.25], [0.5]]
    assert (dataset.edge_features.dtype, report.edge_feature_columns) == (np.float32, [name])
    assert name not in report.ignored_columns and "edge_feature_columns" not in " ".join(report.notes)
    assert "two directions of 1 undirected edge" in report.notes[-1]

    dataset, report = imports(file=file)
    assert dataset.edge_features is None
    assert any(f"'{name}'" in note and "edge_feature_columns" in note for note in report.notes)


def test_a_large_table_is_read_in_bulk_only_if_its_numbers_are_plain(imports, monkeypatch):
    random = np.random.default_rng(0)
    rows = list(zip(*random.integers(0, 40, (2, 3000)), random.normal(size=3000), strict=True))
    expected = digest(imports(edges=text(rows[::-1]), edge_feature_columns="km").dataset)
    monkeypatch.setattr(ends, "BULK_BYTES", 0)
    for cell in ("", "1_0", "1e39"):
        assert "line 3002" in imports.refusal(edges=text([*rows, (1, 2, cell)]), edge_feature_columns="km")
    assert "thousands" in imports.refusal(edges="source;target;km\na;b;1.200\n", edge_feature_columns="km")
    monkeypatch.delattr(ends, "_row_by_row")
    assert digest(imports(edges=text(rows), edge_feature_columns="km").dataset) == expected


def test_repeats_get_their_mean_with_a_warning_if_they_differ(imports):
    rows = ["ab1", "bc7", "ab2", "bc7", "ab6", "ca0"]
    dataset, report = imports(edges=text(rows, "from,to,n\n"), edge_feature_columns="n", directed=True)
    assert by_edge(dataset) == {"ab": [3], "bc": [7], "ca": [0]}
    assert "repeats of 1 edge, such as the one from 'a' to 'b'" in report.warnings[-1]


def test_a_matrix_adds_up_its_repeated_entries(imports):
    counts = sparse.coo_array((np.int8([100, 100, 1]), ([0, 0, 1], [1, 1, 0])))
    file = written(lambda file: sparse.save_npz(file, counts))
    assert by_edge(imports(file=file, edge_feature_columns="weight").dataset) == {"01": [200], "10": [1]}


@pytest.mark.parametrize(
    "files",
    [
        {"nodes": "id\n0\n1\n2\n", "edges": text(["071", "212", "103"])},
        {"file": npz(num_nodes=3, edge_index=[[0, 2, 1], [7, 1, 0]], km=[1, 2, 3])},
    ],
)
def test_dropped_edges_take_their_rows_with_them(imports, files):
    dataset, _ = imports(**files, edge_feature_columns="km", unknown_edges="drop", directed=True)
    assert by_edge(dataset) == {"21": [2], "10": [3]}


def test_columns_come_in_the_order_named_and_are_not_taken_for_the_ends(imports):
    edges = 'payer,"sum, net",payee,late,w\na,1.5,b,true,"[7, 8.5]"\n'
    dataset, _ = imports(edges=edges, edge_feature_columns=["W, late", "sum, net"])
    assert by_edge(dataset) == {"ab": [7, 8.5, 1, 1.5], "ba": [7, 8.5, 1, 1.5]}


GRAPHML = (
    '<graphml><key id="k" for="edge" attr.name="weight"><default>1</default></key>'
    '<graph edgedefault="directed">{}<edge source="a" target="b"/>'
    '<edge source="b" target="c" directed="false"><data key="k">5</data></edge></graph></graphml>'
)
GEXF = (
    '<gexf><graph defaultedgetype="directed">{}<nodes>{}</nodes><edges><edge source="a" target="b"/>'
    '<edge source="b" target="c" type="undirected" {}</edge></edges></graph></gexf>'
)
DECLARED = (
    '<attributes class="edge"><attribute id="0" title="weight"><default>1</default></attribute></attributes>'
)
ABC = '<node id="a"/><node id="b"/><node id="c"/>'


@pytest.mark.parametrize(
    "file",
    [
        GRAPHML.format(ABC),
        GEXF.format("", ABC, 'weight="5">'),
        GEXF.format(DECLARED, ABC, '><attvalues><attvalue for="0" value="5"/></attvalues>'),
    ],
)
def test_defaults_apply_and_an_undirected_edge_has_its_row_both_ways(imports, file):
    dataset, _ = imports(file=file, edge_feature_columns="weight", directed=True)
    assert by_edge(dataset) == {"ab": [1], "bc": [5], "cb": [5]}


def test_a_gml_list_is_imported_whole(imports):
    file = "graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 v 3 v 4 ] ]"
    assert by_edge(imports(file=file, edge_feature_columns="v", directed=True).dataset) == {"01": [3, 4]}


def test_a_matrix_without_values_gets_a_warning(imports):
    file = "%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n2 3\n"
    assert "the same features" in imports(file=file, edge_feature_columns="weight").report.warnings[-1]


def test_none_asks_for_none_and_a_graph_may_have_no_edge(imports):
    assert digest(imports(edges=text(ROWS), edge_feature_columns="none").dataset) == digest(
        imports(edges=text(row[:2] for row in ROWS).replace(",km", "")).dataset
    )
    for files in ({"nodes": "id\na\n", "edges": text([])}, {"file": mat(A=sparse.csc_array((2, 2)))}):
        dataset, _ = imports(**files, edge_feature_columns="km" if "edges" in files else "A")
        assert dataset.edge_features.shape == (0, 1)


PAIRS = [[0, 1, 2], [1, 2, 0]]


@pytest.mark.parametrize(
    ("file", "name", "cause"),
    [
        (text(["ab1", ("b", "c", "")]), "km", "line 3: the feature in column 'km' is empty"),
        (text([("a", "b", "NaN")]), "km", "line 2: the feature in column 'km' is not a finite number: 'NaN'"),
        (text([("a", "b", "1e39")]), "km", "too large for float32: '1e39'"),
        (text(["abx"]), "km", "'x'. Correct it, or choose the features with edge_feature_columns"),
        (text([("a", "b", "[]")]), "km", "only empty lists"),
        ("source;target;km\na;b;1.200,5\nb;c;7,5\n", "km", "not a finite number: '1.200,5'"),
        ("target,km,kind\na,1,x\nb,2,y\n", "km", "not clear which"),
        (text(ROWS), "kms", "Did you mean 'km'?"),
        (text(ROWS), "source", "is an end of the edges"),
        ("source,target\na,b\n", "weight", "'weight', which is no column"),
        ("1 2 {'weight': 4}\n", "weight", "data=['weight']"),
        ("graph [ node [ id 0 ]\nedge [ source 0 target 0 ] ]", "km", "'km', which is no column"),
        (npz(edge_index=PAIRS, edge_attr=[1, 2, 3]), "edge_atr", "Did you mean 'edge_attr'?"),
        (npz(edge_index=PAIRS, km=[[1, 2, 3]]), "km", "shape (1, 3), not a row for each of the 3 edges"),
        (npz(edge_index=PAIRS, km=[1, np.inf, 3]), "km", "has inf in row 1"),
        (npz(edge_index=PAIRS, km=list("abc")), "km", "cannot be of type"),
        (npz(edge_index=PAIRS), "edge_index", "is the edges already"),
        (npz(adj=[[0, 1e39], [1, 0]]), "adj", "has 1e+39 in row 0, column 1"),
        (npz(adj=[[0, 1], [1, 0]], km=[1, 2]), "km", "must have its shape, (2, 2)"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_refusals_name_the_cause(imports, file, name, cause):
    assert cause in imports.refusal(file=file, edge_feature_columns=name)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("[" + "1 " * 20 + "]", "20 features for each of 4 directed edges"), ("[99]", "100 features for each")],
)
def test_their_dense_size_is_limited(imports, cell, cause):
    options = {"number_lists": "indices"} if cell == "[99]" else {}
    edges, limits = text([("a", "b", cell), ("b", "c", cell)]), {"max_unpacked_bytes": 200}
    assert cause in imports.refusal(edges=edges, edge_feature_columns="km", limits=limits, **options)
