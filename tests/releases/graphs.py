"""Tiny datasets, one for each way in which a stored graph can differ."""

import io

import numpy as np

NODES = 18


def upload_graphs(api):
    random = np.random.default_rng(0)
    labels = np.arange(NODES) % 3
    chances = np.where(labels[:, None] == labels, 0.3, 0.08)
    edge_index = np.stack(np.nonzero(random.random(chances.shape) < chances))
    dense = random.normal(size=(NODES, 3)) + np.eye(3)[labels]
    sparse = random.random((NODES, 120)) * (random.random((NODES, 120)) < 0.05)
    # Each split puts two nodes of every class in each part.
    parts = (np.arange(NODES)[:, None] // 3 + np.arange(3)) % 3
    masks = {f"{name}_mask": parts == part for part, name in enumerate(("train", "val", "test"))}

    _upload(api, "splits", {"file": _archive(edge_index=edge_index, x=dense, y=labels, **masks)})
    _upload(api, "sparse", {"file": _archive(edge_index=edge_index, x=sparse, y=labels)})
    _upload(api, "featureless", {"file": _archive(edge_index=edge_index, y=labels % 2)})
    _upload(api, "directed/ü", _tables(edge_index, dense, labels), directed="true")


def _archive(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return "graph.npz", buffer.getvalue()


def _tables(edge_index, features, labels):
    """With words for classes, an unlabelled node, and ids that a spreadsheet would mangle."""
    ids = ["007", "=sum", "zoë", *(f"n{node}" for node in range(3, NODES))]
    classes = [*(("red", "green", "blue")[label] for label in labels[:-1]), ""]
    nodes = [
        f"{name},{label},{a:.3f},{b:.3f},{c:.3f}"
        for name, label, (a, b, c) in zip(ids, classes, features, strict=True)
    ]
    edges = [f"{ids[source]},{ids[target]}" for source, target in edge_index.T]
    return {
        "nodes": ("nodes.csv", "\n".join(["id,label,a,b,c", *nodes]).encode()),
        "edges": ("edges.csv", "\n".join(["source,target", *edges]).encode()),
    }


def _upload(api, name, files, **options):
    api.http.post("/datasets", data={"name": name, **options}, files=files).raise_for_status()
