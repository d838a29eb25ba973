"""One experiment for each claim. Theorem numbers are those of *Graph Attention Retrospective*."""

from typing import Any

from gatcore.results.rows import ResultRow
from gatcore.studies.verify import rules
from gatcore.studies.verify.claim import Criterion, Measurement, PaperClaim

_SIZES = [250, 1000, 4000, 16_000]
_EASY = "2*sqrt(2*log(n))"
# Makes R‖μ‖ grow with n, as the easy regime's statements need.
_SELECTIVE = {"type": "mlp_gat", "R": "log(n)/distance"}


def claim_spec(models: list[Any], trials: int, sweep: dict[str, list[Any]], **data: Any) -> dict[str, Any]:
    """A threshold search, unless the data or the sweep fixes the signal."""
    return {
        "kind": "ansatz" if "kappa" in {*data, *sweep} else "threshold",
        "data": {"source": "csbm", **data},
        "models": models,
        "sweep": {f"data.{field}": values for field, values in sweep.items()},
        "trials": trials,
    }


def in_predicted_units(model: str, metric: str, rule: Criterion, **options: Any) -> Measurement:
    def unit(row: ResultRow) -> float:
        return (row["theory"][metric]["value"] if metric in row["theory"] else None) or 1.0

    return Measurement(model, metric, rule, unit=unit, title=f"{metric} / prediction", **options)


def _selection_series(q: float, commoner: str, rarer: str) -> list[Measurement]:
    def one_over_density(row: ResultRow) -> float:
        return 1 / (float(row["point"]["data.n"]) * (0.5 + q))

    where, faint = {"data.q": q}, f"gamma_{rarer}_mean"
    return [
        in_predicted_units("mlp_gat", f"gamma_{commoner}_mean", rules.approaches(0.01), where=where),
        Measurement(
            "mlp_gat",
            faint,
            rules.approaches(0.01),
            unit=one_over_density,
            title=f"{faint} · n(p+q)",
            where=where,
        ),
    ]


_LOOKUP = {
    "kind": "train",
    "data": {"source": "dictionary_lookup"},
    "models": ["gat", "gatv2"],
    "sweep": {"data.k": [10, 12]},
    "trials": 5,
}

CLAIMS = [
    PaperClaim(
        "linear-accuracy",
        "Proposition 7, Corollary 16",
        "exact",
        "The features alone give accuracy Φ(κ), and are perfect with probability Φ(κ)ⁿ.",
        claim_spec(["linear"], 400, {"kappa": [0.25, 1, 2, 2.5, 3, 3.5]}, n=200, p=0.5, q=0.3),
        [Measurement("linear", metric, rules.EQUALS) for metric in ("node_accuracy", "perfect")],
    ),
    PaperClaim(
        "linear-threshold",
        "Proposition 7",
        "exact",
        "The median κ at which the features alone become perfect is Φ⁻¹(2^(−1/n)).",
        claim_spec(["linear"], 100, {"n": [100, 1000, 10_000, 100_000]}, p=0.5, q=0.3),
        [Measurement("linear", "kappa_star", rules.EQUALS)],
    ),
    PaperClaim(
        "theorem-3",
        "Theorem 3",
        "exact",
        "mlp_gat calls either kind of edge correctly with probability Φ(κ)² + Φc(κ)².",
        claim_spec(["mlp_gat"], 40, {"kappa": [0.25, 0.5, 1, 1.5, 2.5, 6]}, n=1000, p=0.5, q=0.3),
        [Measurement("mlp_gat", f"edge_accuracy_{group}", rules.EQUALS) for group in ("intra", "inter")],
    ),
    PaperClaim(
        "corollary-4",
        "Corollary 4",
        "asymptotic",
        "In the easy regime, mlp_gat's γ tends to 2/(n max(p, q)) on the commoner kind of edge, and is "
        "o(1/(n(p + q))) on the other.",
        claim_spec([_SELECTIVE], 6, {"q": [0.3, 0.7], "n": _SIZES}, p=0.5, kappa=_EASY),
        [*_selection_series(0.3, "intra", "inter"), *_selection_series(0.7, "inter", "intra")],
    ),
    PaperClaim(
        "corollary-5",
        "Corollary 5",
        "asymptotic",
        "In the easy regime, mlp_gat classifies every node, whatever p and q are.",
        claim_spec([_SELECTIVE], 20, {"q": [0.2, 0.5, 0.8], "n": _SIZES[:3]}, p=0.5, kappa=_EASY),
        [
            Measurement("mlp_gat", "perfect", rules.approaches(0.05), where={"data.q": q})
            for q in (0.2, 0.5, 0.8)
        ],
    ),
    PaperClaim(
        "theorem-9",
        "Theorem 9",
        "bound",
        "Even the Bayes rule for edges errs on at least 2Φc(κ)² of the rarer kind of edge.",
        claim_spec(
            ["bayes_edge"], 20, {"q": [0.3, 0.5, 0.7], "kappa": [0.05, 0.25, 0.5, 1, 2]}, n=1000, p=0.5
        ),
        [
            Measurement("bayes_edge", f"edge_accuracy_{rarer}", rules.AT_MOST, where={"data.q": q})
            for q, rarer in ((0.3, "inter"), (0.5, "inter"), (0.7, "intra"))
        ],
    ),
    PaperClaim(
        "theorem-9-part-2",
        "Theorem 9, part 2",
        "asymptotic",
        "When q > log²n / (nΦc(κ)²) and p ≥ q, the Bayes rule errs on at least one inter-class edge.",
        claim_spec(["bayes_edge"], 20, {"n": [2000, 4000, 8000]}, p=0.5, q=0.45, kappa=0.5),
        [Measurement("bayes_edge", "perfect_inter", rules.approaches(0.05))],
    ),
    PaperClaim(
        "theorem-10",
        "Theorem 10",
        "asymptotic",
        "With κ and σ bounded, gat's attention is nearly uniform: most γ are of order 1/|N_i|, and their "
        "mean is near 1/(1 + n(p + q)/2) on both kinds of edge.",
        claim_spec(["gat"], 6, {"n": _SIZES}, p=0.5, q=0.3, kappa=1),
        [
            *(
                in_predicted_units("gat", f"gamma_{g}_mean", rules.levels_off(0.02))
                for g in ("intra", "inter")
            ),
            Measurement("gat", "uniform_share", rules.approaches(0.01), expected=1),
        ],
    ),
    PaperClaim(
        "lemma-12",
        "Lemma 12",
        "asymptotic",
        "When |√p − √q| > √(2 log n / n), the graph alone determines the labels, and one "
        "eigenvector finds them. Here it is 1.1 times that.",
        claim_spec(
            ["spectral_gat"],
            20,
            {"n": _SIZES[:3]},
            p=0.5,
            q="(sqrt(p) - 1.1*sqrt(2*log(n)/n))**2",
            kappa=0,
            labels="bernoulli",
        ),
        [Measurement("spectral_gat", "graph_perfect", rules.approaches(0.05))],
    ),
    PaperClaim(
        "theorem-13",
        "Theorem 13",
        "asymptotic",
        "Even told every edge's kind, attention misclassifies nodes below κ of order T(p + q)/|p − q| "
        "for bounded t, and below order T as t grows.",
        claim_spec(
            [{"type": "oracle", "name": "t = 1"}, {"type": "oracle", "name": "t = 2 log n", "t": "2*log(n)"}],
            21,
            {"n": _SIZES},
            p=0.5,
            q=0.3,
        ),
        [in_predicted_units(name, "kappa_star", rules.keeps_order(0.1)) for name in ("t = 1", "t = 2 log n")],
    ),
    PaperClaim(
        "conjecture-11",
        "Conjecture 11",
        "conjecture",
        "In the hard regime, no attention model is perfect below κ of order T(p + q)/|p − q|. Here p − q is "
        "n^(−1/4), so a model that needed only order T would show a ratio that falls as n^(−1/4).",
        claim_spec(
            ["gcn", "gat", "mlp_gat", {"type": "mlp_gat", "name": "mlp_gat, R = 10", "R": 10}, "sign"],
            15,
            {"n": [500, 1000, 2000, 4000, 8000]},
            p=0.5,
            q="p - n**-0.25",
        ),
        [
            in_predicted_units(name, "kappa_star", rules.keeps_order(0.1))
            for name in ("gcn", "gat", "mlp_gat", "mlp_gat, R = 10", "sign")
        ],
    ),
    PaperClaim(
        "theorem-14",
        "Theorem 14",
        "asymptotic",
        "With R = n log²n / σ, mlp_gat predicts as linear does; with R = 0, as gcn does.",
        {
            **claim_spec(
                [
                    "linear",
                    {"type": "mlp_gat", "name": "large R", "R": "n*log(n)**2/sigma", "sign": 1},
                    {"type": "mlp_gat", "name": "R = 0", "R": 0},
                ],
                40,
                {"n": _SIZES[:3]},
                p=0.5,
                q=0.47,
                kappa=0.5,
            ),
            "baseline": "linear",
        },
        [
            Measurement(
                "large R",
                "node_accuracy",
                rules.approaches(1e-4),
                0,
                title="accuracy − linear's",
                paired=True,
            ),
            Measurement(
                "R = 0", "node_accuracy", rules.within(0.005), title="accuracy, against gcn's prediction"
            ),
            Measurement("R = 0", "entropy", rules.EQUALS, expected=1),
        ],
    ),
    PaperClaim(
        "corollary-15",
        "Corollary 15",
        "asymptotic",
        "At its best R, chosen on other draws, mlp_gat is at least as good as the better of gcn and linear.",
        {
            **claim_spec(
                ["tuned_mlp_gat", "gcn", "linear"],
                12,
                {"q": [0.4, 0.48, 0.5], "n": _SIZES[:3]},
                p=0.5,
                kappa=1,
            ),
            "baseline": "tuned_mlp_gat",
        },
        [
            Measurement(
                model,
                "node_accuracy",
                rules.ends_at_most(0.005),
                expected=0,
                title="accuracy − tuned mlp_gat's",
                paired=True,
                where={"data.q": q},
            )
            for model in ("gcn", "linear")
            for q in (0.4, 0.48, 0.5)
        ],
    ),
    PaperClaim(
        "normal-approximation",
        "Normal approximation",
        "approximation",
        "gcn's accuracy is close to that of a normal variable with h's mean and variance.",
        claim_spec(
            ["gcn", {"type": "gcn", "name": "no loops", "self_loops": False}],
            200,
            {"kappa": [0.05, 0.1, 0.25, 0.5, 1, 2]},
            n=1000,
            p=0.5,
            q=0.4,
        ),
        [Measurement(name, "node_accuracy", rules.within(0.005)) for name in ("gcn", "no loops")],
    ),
    PaperClaim(
        "static-attention",
        "Brody et al., static and dynamic attention",
        "exact",
        "Every query of a GAT head ranks the keys alike. GATv2's queries need not.",
        _LOOKUP,
        [
            Measurement("gat", "rank_reversals", rules.EXACTLY, 0),
            Measurement("gatv2", "rank_reversals", rules.ABOVE, 0),
        ],
    ),
    PaperClaim(
        "dictionary-lookup",
        "Brody et al., dictionary lookup",
        "empirical",
        "One GATv2 head solves dictionary lookup, with over 99% on unseen graphs. One GAT head cannot fit "
        "even half of the training set.",
        _LOOKUP,
        [
            Measurement("gatv2", "test_accuracy", rules.ABOVE, 0.99),
            Measurement("gat", "train_accuracy", rules.BELOW, 0.5),
        ],
    ),
]
