"""Uploads a graph from arrays, and asks whether attention weighs edges within a class above the others.

It uses the server at GATLAB_URL, or else the embedded service.
"""

import numpy as np

import gatlab

random = np.random.default_rng(0)
labels = np.repeat(["left", "right"], 150)
same_class = labels[:, None] == labels[None, :]
adjacency = np.triu(random.random(same_class.shape) < np.where(same_class, 0.10, 0.07), k=1)
features = random.normal(size=(len(labels), 4)) + np.where(labels == "left", 1.0, -1.0)[:, None]

with gatlab.Client() as lab:
    dataset = lab.upload_arrays("two-camps", np.nonzero(adjacency), features=features, labels=labels)
    print(f"{dataset['nodes']} nodes, {dataset['edges']} edges")

    data = {"source": "dataset", "name": "two-camps", "one_vs_all": "left"}
    job = lab.run({"name": "two camps", "data": data, "models": ["gcn", "mlp_gat"], "trials": 5})

    for row in job.results():
        mean = {name: statistic["mean"] for name, statistic in row["metrics"].items() if statistic}
        ratio = mean["gamma_intra_mean"] / mean["gamma_inter_mean"]
        print(f"{row['model']}: accuracy {mean['node_accuracy']:.2f}, intra-class weight x{ratio:.1f}")
    job.figure().save("two-camps.png")
