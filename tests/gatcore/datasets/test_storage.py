import io

import numpy as np
import pytest

from gatcore.datasets import storage
from gatcore.errors import DatasetError
from tests.support.datasets import arrows, dense, digest, label_names

GRAPH = {"nodes": "id,label,f,g,split\né,x,1,2,train\n007,,3,4,\nc,y,5,6,test\n", "edges": "é,007\nc,é\n"}


def reloaded(dataset):
    file = io.BytesIO()
    storage.save(dataset, file)
    return storage.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("nodes", [GRAPH["nodes"], "id,f\né,0\n007,2\nc,0\n", "id\né\n007\nc\n"])
def test_a_dataset_survives_storage(imports, nodes):
    dataset, _ = imports(nodes=nodes, edges=GRAPH["edges"], directed=True)
    loaded = reloaded(dataset)
    for view in (arrows, dense, label_names, digest):
        assert view(loaded) == view(dataset)
    assert loaded.facts == dataset.facts
    assert (loaded.graph.indptr.dtype, loaded.graph.indices.dtype) == (np.int64, np.int32)


def test_the_digest_of_version_1_never_changes(imports):
    expected = "c45df2e4275f08e732649aeea9edffb324838e8d33d017b7ab4ee3d8bc86f612"
    assert digest(imports(**GRAPH).dataset) == expected


def test_edge_features_are_stored_as_version_2_and_belong_to_the_digest(imports):
    dataset, other = (imports(edges=f"a,b,{it}\nb,c,2\n", edge_feature_columns="3").dataset for it in (1, 3))
    assert reloaded(dataset).edge_features.tolist() == [[1], [1], [2], [2]]
    assert (digest(dataset)[:12], digest(other) != digest(dataset)) == ("e85f3fba96fb", True)
    assert reloaded(imports(**GRAPH).dataset).edge_features is None


def test_any_change_of_content_changes_the_digest(imports):
    changes = [("x", "w"), ("6", "7"), ("test", "val"), ("007", "7"), ("c,é", "c,007")]
    variants = [{role: text.replace(*change) for role, text in GRAPH.items()} for change in changes]
    variants += [GRAPH, GRAPH | {"directed": True}]
    assert len({digest(imports(**variant).dataset) for variant in variants}) == len(variants)


def test_a_newer_format_is_refused(imports, monkeypatch):
    file = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(storage, "VERSION", storage.VERSION + 1)
        storage.save(imports(edges="a,b,1\n", edge_feature_columns="3").dataset, file)
    with pytest.raises(DatasetError, match="newer gatlab"):
        storage.load(io.BytesIO(file.getvalue()))
