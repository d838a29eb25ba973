"""One experiment for each statement about more classes, edge features and depth."""

from gatcore.studies.verify import rules
from gatcore.studies.verify.claim import Measurement, PaperClaim
from gatcore.studies.verify.table import claim_spec, in_predicted_units

_SIZES = [250, 1000, 4000]
_EDGE_ACCURACIES = "edge_accuracy_intra", "edge_accuracy_inter"

CLAIMS = [
    PaperClaim(
        "several-classes",
        "Several classes",
        "exact",
        "With k classes of any sizes, the features alone give accuracy "
        "∫ φ(t) Φ(t + κ√(k/(k − 1)))^(k − 1) dt.",
        claim_spec(
            ["linear"],
            200,
            {"proportions": [None, [1, 1, 2, 3, 8]], "kappa": [0, 0.5, 1, 2, 3, 4]},
            n=200,
            p=0.5,
            q=0.3,
            classes=5,
        ),
        [
            Measurement("linear", metric, rules.EQUALS, where={"data.proportions": proportions})
            for proportions in (None, [1, 1, 2, 3, 8])
            for metric in ("node_accuracy", "perfect")
        ],
    ),
    PaperClaim(
        "several-classes-threshold",
        "Several classes",
        "exact",
        "The median κ at which the features alone become perfect is where that accuracy is 2^(−1/n).",
        claim_spec(["linear"], 50, {"classes": [3, 5, 10]}, n=200, p=0.5, q=0.3),
        [Measurement("linear", "kappa_star", rules.EQUALS)],
    ),
    PaperClaim(
        "posterior-edges",
        "Theorem 3, for the posterior",
        "exact",
        "On two equal classes, posterior_gat calls an edge correctly with probability Φ(κ)² + Φc(κ)².",
        claim_spec(["posterior_gat"], 30, {"kappa": [0.25, 1, 2]}, n=500, p=0.5, q=0.3),
        [Measurement("posterior_gat", metric, rules.EQUALS) for metric in _EDGE_ACCURACIES],
    ),
    PaperClaim(
        "edge-features",
        "Edge features",
        "exact",
        "In any world, edge_gat calls either kind of edge correctly with probability Φ(edge_kappa).",
        claim_spec(
            ["edge_gat"],
            20,
            {"edge_kappa": [0, 0.5, 1, 2, 3]},
            n=500,
            p=0.3,
            q=0.2,
            kappa=1,
            classes=3,
            degree_exponent=3,
        ),
        [Measurement("edge_gat", metric, rules.EQUALS) for metric in _EDGE_ACCURACIES],
    ),
    PaperClaim(
        "clean-edge-attention",
        "Clean edge features",
        "asymptotic",
        "When the edges' features tell every edge's kind, edge_gat's γ tends to 2/(n max(p, q)) on the "
        "commoner kind, and to 0 on the other, however weak the nodes' features are.",
        claim_spec(["edge_gat"], 6, {"n": _SIZES}, p=0.5, q=0.4, kappa=0.01, edge_kappa="20*log(n)"),
        [
            in_predicted_units("edge_gat", "gamma_intra_mean", rules.approaches(0.01)),
            Measurement("edge_gat", "gamma_inter_mean", rules.EQUALS),
        ],
    ),
    PaperClaim(
        "clean-edge-accuracy",
        "Clean edge features, accuracy",
        "approximation",
        "edge_gat then averages over m = n max(p, q)/2 neighbours of one class, and has accuracy "
        "Φ(κ√(m exp(−R²ζ²))), even where p = q.",
        claim_spec(
            ["edge_gat"],
            300,
            {"kappa": [0.05, 0.1, 0.2, 0.4]},
            n=400,
            p=0.3,
            q=0.3,
            edge_kappa=20,
            edge_sigma=0.4,
        ),
        [Measurement("edge_gat", "node_accuracy", rules.within(0.005))],
    ),
    PaperClaim(
        "oversmoothing",
        "Oversmoothing",
        "asymptotic",
        "After enough layers, gcn gives every node the same class, and so has accuracy 1/2.",
        claim_spec([{"type": "gcn", "layers": 20}], 10, {"n": _SIZES[:2]}, p=0.3, q=0.1, kappa=0.5),
        [Measurement("gcn", "node_accuracy", rules.approaches(0.005))],
    ),
    PaperClaim(
        "corrected-convolution",
        "Corrected convolution",
        "asymptotic",
        "With the mean subtracted after each layer, depth makes gcn perfect wherever the graph alone "
        "determines the labels.",
        claim_spec(
            [{"type": "gcn", "layers": 20, "corrected": True}], 10, {"n": _SIZES[:2]}, p=0.3, q=0.1, kappa=0.5
        ),
        [Measurement("gcn", "node_accuracy", rules.approaches(0.005))],
    ),
]
