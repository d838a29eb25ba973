"""Tables as people save them give the clean result, or a message that names the cause."""

import gzip
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatcore.datasets.readers.tables import ends
from gatcore.errors import DatasetError
from tests.support.datasets import Importer, arrows, dense, digest

NODES = "id,label,size,score\n10,red,3,0.25\n20,blue,4,1.5\n30,red,5,-2.125\n40,blue,6,8\n"
EDGES = "source,target,weight\n10,20,0.5\n20,30,1.5\n40,10,2\n"


def body(table):
    return table.partition("\n")[2]


def each_line(table, change):
    return "".join(change(line) + "\n" for line in table.splitlines())


def with_index(table, title):
    return "".join(f"{row - 1 if row else title},{line}\n" for row, line in enumerate(table.splitlines()))


SAVED = {
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "semicolons": lambda t: t.replace(",", ";"),
    "tabs": lambda t: t.replace(",", "\t"),
    "tabs and decimal commas": lambda t: t.replace(",", "\t").replace(".", ","),
    "bars": lambda t: t.replace(",", " | "),
    "aligned with spaces": lambda t: each_line(t, lambda line: "".join(c.rjust(8) for c in line.split(","))),
    "spaces and decimal commas": lambda t: t.replace(",", " ").replace(".", ","),
    "quoted decimal commas": lambda t: re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', t),
    "byte-order mark": lambda t: "\ufeff" + t,
    "byte-order mark and no header": lambda t: "\ufeff" + body(t),
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "mixed line ends": lambda t: t.replace("\n", "\r\n", 2),
    "no last line end": str.rstrip,
    "blank rows": lambda t: "\n" + t.replace("\n", "\n  \n", 2) + "\n,,\n",
    "title": lambda t: "Node list\n\n" + t,
    "title with commas": lambda t: "Survey of 2024, wave 2, final, corrected\n" + t,
    "padded title": lambda t: "Survey,,\n,,\n" + t,
    "title above spaces": lambda t: "Node list\n" + t.replace(",", " "),
    "export details": lambda t: "Name,Survey\nSource,Lab\n\n" + t,
    "comments": lambda t: '# made by hand, "by us\n#second\n' + t + "# the end, really, yes\n",
    "comments and no header": lambda t: "% sym unweighted\n# 4 nodes\n" + body(t).replace(",", " "),
    "commented header": lambda t: "# A graph\n# " + t,
    "commented header and spaces": lambda t: "# " + t.replace(",", " "),
    "header after a bare mark": lambda t: "#" + t,
    "separator line": lambda t: "sep=;\n" + t.replace(",", ";"),
    "no header": body,
    "no header and semicolons": lambda t: body(t).replace(",", ";").replace(".", ","),
    "pandas index": lambda t: with_index(t, ""),
    "pandas index saved twice": lambda t: with_index(with_index(t, "Unnamed: 0"), ""),
    "capitals": lambda t: t.partition("\n")[0].upper() + "\n" + body(t),
    "all quoted": lambda t: each_line(t, lambda line: '"' + line.replace(",", '","') + '"'),
    "padded cells": lambda t: t.replace(",", " , "),
    "trailing separator": lambda t: t.replace("\n", ",\n"),
    "header repeated": lambda t: t + t.partition("\n")[0] + "\n",
    "minus signs and exponents": lambda t: t.replace("-2.125", "−2125E-3"),
    "gzip": lambda t: gzip.compress(t.encode()),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_gives_the_clean_result(imports, save):
    dataset, _ = imports(nodes=save(NODES), edges=save(EDGES), directed=True)
    assert arrows(dataset) == {("10", "20"), ("20", "30"), ("40", "10")}
    assert dense(dataset) == [[3, 0.25], [4, 1.5], [5, -2.125], [6, 8]]
    assert digest(dataset) == digest(imports(nodes=NODES, edges=EDGES, directed=True).dataset)
    assert arrows(imports(edges=save(EDGES), directed=True).dataset) == arrows(dataset)


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("# Directed graph\n# ToNodeId\tFromNodeId\n1\t2\n", {("2", "1")}),
        ("1 2 {'weight': 4, 'kind': 'x'}\n", {("1", "2")}),
        ("0 1 {}\n1 2 {}\n", {("0", "1"), ("1", "2")}),
        ("citing,cited\n1,2\n", {("1", "2")}),
        (",0,1\n0,5,6\n", {("5", "6")}),
        ("b,a\n", {("b", "a")}),
        ("u,v\nv,w\n", {("u", "v"), ("v", "w")}),
        ("u,v\na,b\n", {("a", "b")}),
        ("source,target\nsource,a\na,target\n", {("source", "a"), ("a", "target")}),
        ("#py,#js\n#js,#go\n", {("#py", "#js"), ("#js", "#go")}),
        ("New York,Los Angeles\nLos Angeles,Rio\n", {("New York", "Los Angeles"), ("Los Angeles", "Rio")}),
        ("NA,3\n3,7\n", {("NA", "3"), ("3", "7")}),
        ("1,2\n2,3\nfrom,to\n", {("1", "2"), ("2", "3"), ("from", "to")}),
    ],
)
def test_edge_lists_with_unusual_first_rows(imports, edges, expected):
    assert arrows(imports(edges=edges, directed=True).dataset) == expected


@pytest.mark.parametrize(
    ("nodes", "edges", "ids"),
    [
        ("id\nNew York\nLos Angeles\n", "source,target\nNew York,Los Angeles\n", ["New York", "Los Angeles"]),
        ("Cities\nid\na\nb\n", "a,b\n", ["a", "b"]),
        ("a\nb\nc\n", "a b\n", ["a", "b", "c"]),
        ("NA\n3\n007\n", "NA,3\n", ["NA", "3", "007"]),
        ("id\nu\nv\n", "u,v\n", ["u", "v"]),
        ("id\na\nb\n1\n2\n", "a,b\n1,2\n", ["a", "b", "1", "2"]),
        (",f\nb,1\na,2\n", "a,b\n", ["b", "a"]),
        (",paper_id,f\n0,2,1\n1,1,2\n", "1,2\n", ["2", "1"]),
        ("paper,f\na,1\nb,2\n", "a,b\n", ["a", "b"]),
        ("id,0,1\na,5,6\nb,7,8\n", "a,b\n", ["a", "b"]),
        ("a,cat\nb,dog\nname,cat\nc,dog\n", "a,b\n", ["a", "b", "name", "c"]),
    ],
)
def test_node_tables_with_unusual_first_rows(imports, nodes, edges, ids):
    dataset, _ = imports(nodes=nodes, edges=edges)
    assert dataset.node_ids.tolist() == ids
    assert dataset.facts.edges == len(edges.removeprefix("source,target\n").splitlines())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"nodes": 'id,f\n10,"1,200"\n20,900\n'}, "line 2: '1,200' could have a decimal mark or a thousands"),
        ({"nodes": "id;f\n10;900\n20;1.200\n"}, "line 3: '1.200' could have a decimal mark or a thousands"),
        ({"nodes": "id;f;g\n10;0,5;1\n20;1;1.200\n"}, "mix commas and points"),
        ({"nodes": "id;f\n10;1 200\n20;2 400\n"}, "'1 200'"),
        ({"nodes": NODES + "Total,,18,7.625\n"}, "line 6: 'Total' looks like a row of totals"),
        ({"nodes": "10,1,0\n20,2,1\n"}, "not clear which column has the labels"),
        ({"nodes": "paper,topic\na,x\nb,x\nc,y\n", "edges": "a,b\n"}, "'paper' could be a header"),
        ({"nodes": NODES.replace("red", "rød").encode("cp1252")}, "not UTF-8"),
        ({"nodes": NODES.encode("utf-16")}, "not UTF-8"),
        ({"nodes": gzip.compress(NODES.encode())[:-12]}, "damaged or cut short"),
        ({"nodes": ""}, "empty"),
        ({"nodes": "0,2,x\n1,0,y\n2,1,x\n", "edges": "0,1\n"}, "could be the ids or a row number"),
        ({"nodes": None, "edges": "0,5,6,0.5\n1,6,7,1.5\n"}, "not clear which of the columns"),
        ({"nodes": None, "edges": "id,f,g\na,1,2\nb,3,4\n"}, "not clear which of the columns"),
        ({"nodes": "# nothing yet\n"}, "no rows"),
        ({"nodes": None, "edges": "person,friend\nann,bob\nbob,cy\n"}, "could be a header or an edge"),
        ({"nodes": None, "edges": "src,dst\n-,-\n1,2\n2,3\n"}, "line 2: '-', '-' could be a header"),
        ({"nodes": None, "edges": "0,5,6\n1,6,7\n2,7,8\n"}, "not clear which of the columns"),
        ({"nodes": None, "edges": "src,dst\n1,2.0\n2,3.0\n"}, "line 2: the edge's target is '2.0'"),
        ({"nodes": None, "edges": "src,dst\n1000,2\n2,1E+03\n"}, "line 3: the edge's target is '1E+03'"),
        ({"nodes": None, "edges": "src,dst\n1,2\n#2,3\n"}, "line 3: the edge's source is '#2'"),
        ({"nodes": None, "edges": "src,dst\n1,2\n2,3\nTotal,5\n"}, "line 4: the edge's source is 'Total'"),
        ({"nodes": None, "edges": "#Nodes: 3\n0 1\n1 2\n"}, "line 1: the edge's source is '#Nodes:'"),
        ({"nodes": None, "edges": "Karate 1977\n0 1\n1 2\n"}, "'1977' could be a header or an edge"),
        ({"nodes": None, "edges": "0,1,1\n1,0,0\n1,0,0\n"}, "adjacency matrix"),
        ({"nodes": None, "edges": "0 2.5 1\n2.5 0 0\n1 0 0\n"}, "adjacency matrix"),
        ({"nodes": '"f" "g"\n"10" 1 2\n"20" 3 4\n"30" 5 6\n'}, "no name for the first column"),
        (
            {"nodes": "id,f,c\n10,1,0\n20,2,1\n", "label_column": "c", "feature_columns": ["f,c"]},
            "answer away",
        ),
        ({"nodes": None, "edges": "7\n1,2\n2,3\n"}, "line 1: the row '7' has 1 value"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(imports, arguments, cause):
    assert cause in imports.refusal(**{"nodes": NODES, "edges": "10,20\n"} | arguments)


def test_columns_go_by_number_without_a_header(imports):
    dataset, _ = imports(nodes="10,1,0\n20,2,1\n", edges="10,20\n", label_column="3")
    assert (dense(dataset), dataset.labels.tolist()) == ([[1], [2]], [0, 1])


def outcome(imports, edges, bulk_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ends, "BULK_BYTES", bulk_bytes)
        try:
            dataset, report = imports(edges=edges, directed=True)
        except DatasetError as error:
            return str(error)
    return digest(dataset), report


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_large_edge_tables_are_read_as_small_ones_are(imports, save):
    assert outcome(imports, save(EDGES), 0) == outcome(imports, save(EDGES), 1 << 30)


def test_a_plain_table_is_read_in_bulk(imports, monkeypatch):
    monkeypatch.delattr(ends, "_row_by_row")
    for name in ("tabs", "CRLF", "byte-order mark", "title", "commented header", "all quoted", "gzip"):
        assert isinstance(outcome(imports, SAVED[name](EDGES), 0), tuple)


CELLS = st.sampled_from(
    ["1", "2", "3", "a", "a b", '"1"', ' "2"', "3 ", '"a,b"', "", "# c", "src", "dst", '"']
)


@settings(max_examples=40)
@given(st.lists(st.lists(CELLS, min_size=1, max_size=3), max_size=2), st.sampled_from(",\t "))
def test_bulk_and_row_by_row_agree_on_odd_rows(tmp_path_factory, rows, delimiter):
    table = "".join(delimiter.join(row) + "\n" for row in [["src", "dst"], ["1", "2"], *rows, ["2", "3"]])
    imports = Importer(tmp_path_factory.mktemp("odd"))
    assert outcome(imports, table, 0) == outcome(imports, table, 1 << 30)
