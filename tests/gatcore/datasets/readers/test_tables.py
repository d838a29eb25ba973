"""What the columns of node and edge tables mean."""

import duckdb
import numpy as np
import pytest
from scipy import sparse

from gatcore.datasets import read
from tests.support.datasets import arrows, dense, digest, label_names

ABC = "id\na\nb\nc\n"
AB = "source,target\na,b\n"


def test_the_report_says_what_was_used_and_done(imports):
    dataset, report = imports(
        nodes="ID,Name,Class,city,age,Split\na,Ann,x,Oslo,31,train\nb,Bo,x,Rome,45,TEST\n"
        "c,Cy,y,Oslo,27,validation\nd,Di,,Bern,52,train\ne,Ed,y,Bern,60,\n",
        edges="From,To,weight\na,b,1\na,b,2\nb,a,1\nb,c,1\nc,c,1\nc,d,1\n",
    )
    assert arrows(dataset) == {("a", "b"), ("b", "a"), ("b", "c"), ("c", "b"), ("c", "d"), ("d", "c")}
    assert report.columns == {
        "id": "ID",
        "label": "Class",
        "split": "Split",
        "source": "From",
        "target": "To",
    }
    assert (report.feature_columns, report.ignored_columns) == (["age"], ["Name", "city", "weight"])
    assert (report.duplicates_merged, report.loops_dropped) == (1, 1)
    assert (report.isolated_nodes, report.unlabelled_nodes) == (1, 1)
    assert (report.class_sizes, report.homophily) == ({"x": 2, "y": 2}, 0.5)
    assert [np.flatnonzero(mask).tolist() for mask in dataset.split(0, 0)] == [[0], [2], [1]]


def test_a_directed_edge_lets_its_target_attend_to_its_source(imports):
    dataset, report = imports(nodes=ABC, edges="target,source\na,b\n", directed=True)
    assert arrows(dataset) == {("b", "a")}
    assert (dataset.facts.edges, report.isolated_nodes) == (1, 1)


def test_options_name_the_columns(imports):
    dataset, report = imports(
        nodes="label,paper,Topic,u,v,w,fold\n1,p,ml,1,2,3,train\n1,q,db,4,5,6,test\n",
        edges="year,cited,citing\n2001,p,q\n",
        id_column="paper",
        label_column="topic",
        split_column="fold",
        feature_columns=["w, u"],
        source_column="citing",
        target_column="cited",
        directed=True,
    )
    assert (arrows(dataset), label_names(dataset)) == ({("q", "p")}, ["ml", "db"])
    assert (dense(dataset), dataset.splits.tolist()) == ([[3, 1], [6, 4]], [[0, 2]])
    assert report.ignored_columns == ["label", "v", "year"]


def test_none_turns_a_guess_off(imports):
    nodes = "id,Label,age\na,Ann,1\nb,Bo,2\nc,Cy,3\n"
    dataset, _ = imports(nodes=nodes, edges=AB, label_column="none", feature_columns=["none"])
    assert (dataset.class_names, dataset.facts.features) == ([], 0)


def test_masks_are_a_split_and_never_features(imports):
    dataset, _ = imports(nodes="id,train_mask,test_mask,f\na,True,False,1\nb,0,1,2\nc,0,0,3\n", edges=AB)
    assert (dataset.splits.tolist(), dense(dataset)) == ([[0, 2, -1]], [[1], [2], [3]])


@pytest.mark.parametrize(
    ("written", "read_as", "classes"),
    [
        ("10 9 2 9", ["10", "9", "2", "9"], ["2", "9", "10"]),
        ("1.0 0.0 NaN 1", ["1", "0", None, "1"], ["0", "1"]),
        ("-1 1 +1 -1", ["-1", "1", "1", "-1"], ["-1", "1"]),
        ("EU NA NA EU", ["EU", "NA", "NA", "EU"], ["EU", "NA"]),
        ("caf\u00e9 cafe\u0301 a\u00a0b x", ["café", "café", "a b", "x"], ["a b", "café", "x"]),
    ],
)
def test_labels(imports, written, read_as, classes):
    rows = "".join(f"{node},{label}\n" for node, label in zip("abcd", written.split(" "), strict=True))
    dataset, _ = imports(nodes="id,topic\n" + rows, edges=AB, label_column="topic")
    assert (label_names(dataset), dataset.class_names) == (read_as, classes)


def test_mostly_zero_features_are_sparse(imports):
    dataset, _ = imports(nodes="id,f,g,h\na,0,0,1\nb,0,2,0\n", edges=AB)
    assert sparse.issparse(dataset.features)
    assert (dataset.facts.feature_values, dense(dataset)) == (2, [[0, 0, 1], [0, 2, 0]])


@pytest.mark.parametrize("role", ["file", "edges"])
def test_an_edge_table_alone_gives_the_nodes_it_names_in_any_row_order(imports, role):
    dataset, _ = imports(**{role: "source,target\n12,NA\n3,007\n7,3\n"})
    assert dataset.node_ids.tolist() == ["3", "007", "7", "12", "NA"]
    assert digest(imports(**{role: "3 7\n007 3\nNA 12\n"}).dataset) == digest(dataset)


def test_a_fault_far_down_a_long_table_has_its_own_line(imports):
    rows = "".join(f"{node},{node / 8}\n" for node in range(60_000))
    message = imports.refusal(nodes=f"id,f\n\n{rows}last,oops\n", edges="0,1\n")
    assert "my-nodes, line 60003" in message
    assert "'oops'" in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"edges": "source,target\na,b\n\nb,zed\n"}, ["my-edges, line 4", "'zed'", "my-nodes"]),
        ({"edges": "x,y\na,b\n"}, ["my-edges, line 1", "'x'", "source_column"]),
        ({"edges": "source,target\na,b\nc\n"}, ["my-edges, line 3", "'c'", "1 value"]),
        ({"edges": "source,target\na,\n"}, ["my-edges, line 2", "target is empty"]),
        ({"edges": "p,q,r,weight\na,b,c,1\n"}, ["not clear", "source_column"]),
        ({"nodes": "id,f\na,1\nb,tall\n"}, ["my-nodes, line 3", "'f'", "'tall'"]),
        ({"nodes": "id,f\na,tall\nb,1\n"}, ["my-nodes, line 2", "'tall'"]),
        ({"nodes": "id,f\na,NaN\nb,NaN\n"}, ["my-nodes, line 2", "'NaN'"]),
        ({"nodes": "id,f\na,1\nb,\n"}, ["my-nodes, line 3", "is empty"]),
        ({"nodes": "id,f\na,1\nb,1_0\n"}, ["line 3", "'1_0'"]),
        ({"nodes": "id,f\na,1\nb,1e39\n"}, ["line 3", "too large"]),
        ({"nodes": "id,f\na,12%\nb,15%\n"}, ["line 2", "'12%'"]),
        ({"nodes": "id,f\na,u\nb,v\n", "feature_columns": ["f"]}, ["line 2", "'u'"]),
        ({"nodes": "id\na\nb\na\n"}, ["my-nodes, line 4", "'a'", "line 2"]),
        ({"nodes": "id,f\na,1\n,2\n"}, ["line 3", "is empty"]),
        ({"nodes": "id,f\na,1\nb,2,3\n"}, ["my-nodes, line 3", "'b,2,3'", "3 values"]),
        ({"nodes": 'id,note\na,"two\nlines"\nb,"open\nc,x\n'}, ["line 4", "quotation mark"]),
        ({"nodes": "id,split\na,train\nb,tset\n"}, ["line 3", "'tset'"]),
        ({"nodes": "id,label,Label\na,1,2\nb,1,2\n"}, ["columns 2 and 3"]),
        ({"nodes": "id,f\n"}, ["no nodes"]),
        ({"nodes": "label,f\nx,1\ny,2\n"}, ["id_column"]),
        ({"nodes": "id,Label,team\na,Ann,x\nb,Bo,y\nc,Cy,x\n"}, ["'Label'", "label_column", "'team'"]),
        ({"nodes": "id,x,y\na,1,0.5\nb,2,0.5\n"}, ["'y'", "'0.5'", "label_column"]),
        ({"label_column": "kind"}, ["label_column", "'kind'", "'id'"]),
        ({"limits": {"max_nodes": 2}}, ["GATLAB_MAX_NODES"]),
        ({"nodes": None, "limits": {"max_nodes": 1}}, ["GATLAB_MAX_NODES"]),
        ({"nodes": None, "label_column": "kind"}, ["needs a node table"]),
        ({"edges": None}, ["`nodes` and `edges`"]),
    ],
)
def test_refusals_name_the_file_line_and_value(imports, arguments, words):
    message = imports.refusal(**{"nodes": ABC, "edges": AB} | arguments)
    assert [word for word in words if word not in message] == [], message


def parquet(path, query):
    duckdb.execute(f"COPY ({query}) TO '{path}' (FORMAT parquet)")
    return path


@pytest.mark.parametrize("number", ["DOUBLE", "DECIMAL(4,2)"])
def test_parquet_gives_what_csv_gives(imports, tmp_path, number):
    folder = tmp_path / "year=2024 [all]"
    folder.mkdir()
    nodes = parquet(
        folder / "n.parquet",
        f"FROM (VALUES ('007', 1, 0.1::FLOAT, [1.5, 2]::{number}[], {{'k': 1}}), "
        "('7', NULL, 3, [4, 5], {'k': 2})) AS t(id, label, f, embedding, extra)",
    )
    edges = parquet(folder / "e.parquet", "SELECT '007' AS src, 7 AS dst")
    from_csv, _ = imports(nodes="id,label,f,g,h\n007,1,0.1,1.5,2\n7,,3,4,5\n", edges="src,dst\n007,7\n")
    assert digest(read(nodes=nodes, edges=edges)) == digest(from_csv)


def test_parquet_faults_name_the_row(imports, tmp_path):
    nodes = parquet(tmp_path / "n.parquet", "FROM (VALUES ('a', 1.0), ('b', 'nan'::DOUBLE)) AS t(id, f)")
    assert "my-nodes, row 2" in imports.refusal(nodes=nodes.read_bytes(), edges=AB)
    assert "my-nodes: the Parquet file cannot be read" in imports.refusal(
        nodes=nodes.read_bytes()[:-9], edges=AB
    )
