import pytest

from gatlab.display.results_table import print_results
from tests.support.figures import statistic, threshold_job


def row(model, point=None, theory=None, notes=(), **fields):
    metrics = fields.pop("metrics", {"node_accuracy": statistic(0.7, 0.69, 0.71)})
    predictions = {
        name: {"value": value, "kind": "exact", "source": "Lemma 6"} for name, value in (theory or {}).items()
    }
    return {
        "point": point or {},
        "model": model,
        "trials": 10,
        "metrics": metrics,
        "theory": predictions,
        "notes": notes,
        **fields,
    }


@pytest.fixture
def printed(capsys, monkeypatch):
    def lines(rows, metrics=(), columns=80, chosen=None):
        monkeypatch.setenv("COLUMNS", str(columns))
        print_results(rows, metrics, chosen)
        text = capsys.readouterr().out
        assert all(len(line) <= columns for line in text.splitlines())
        return [" ".join(line.split()) for line in text.splitlines()]

    return lines


def test_one_point_lists_accuracies_predictions_and_differences(printed):
    metrics = {
        "node_accuracy": statistic(0.99, 0.97, 1.0),
        "perfect": statistic(1.0, 0.722, 1.0),
        "gamma_inter_mean": statistic(0.00251, 0.00249, 0.00253),
        "edge_accuracy_inter": None,
        "entropy": statistic(0.5, 0.4, 0.6),
    }
    difference = {"baseline": "gcn", "metrics": {"node_accuracy": statistic(0.02, 0.01, 0.03)}}
    lines = printed(
        [
            row(
                "gat",
                theory={"perfect": 1, "gamma_inter_mean": 0.0025},
                metrics=metrics,
                difference=difference,
            )
        ]
    )
    assert lines[3:9] == [
        "gat node_accuracy 0.990 [0.970, 1.000]",
        "perfect 1.000 [0.722, 1.000] 1.000 exact",
        "gamma_inter_mean 0.00251 ±0.00002 0.00250 exact",
        "edge_accuracy_inter –",
        "node_accuracy − gcn +0.0200 ±0.0100",
        "",
    ]
    assert "Theory for gat: Lemma 6." in lines


@pytest.mark.parametrize(("columns", "tables"), [(60, 4), (80, 3), (200, 1)])
def test_models_that_do_not_fit_go_to_further_tables(printed, columns, tables):
    rows = [row(f"m{i}", {"data.q": q}, {"node_accuracy": 0.5}) for q in (0.1, 0.2) for i in range(8)]
    lines = printed(rows, columns=columns)
    assert sum(line.startswith("data.q") for line in lines) == tables
    assert " ".join(lines).count("0.700 ±0.010 0.500") == 16


def test_a_threshold_shows_its_median_and_what_was_censored(printed):
    found = {"kappa_star": statistic(9, 0.2, 0.5, median=0.3)}
    never = {"kappa_star": statistic(None, 12.0, None)}
    lines = printed(
        [row("a", {"data.n": 50}, metrics=found), row("b", {"data.n": 50}, metrics=never, censored=6)]
    )
    assert "50 0.300 [0.200, 0.500] ∞ [12.00, ∞] (6 censored)" in lines
    assert "Note: 6 of b's trials never succeeded below kappa_max." in lines


def test_a_sweep_names_a_conjecture_as_such_and_shows_paired_differences(printed):
    difference = {"baseline": "gcn", "metrics": {"node_accuracy": statistic(-0.02, -0.03, -0.01)}}
    gat = row("gat", {"models.gat.offset": 1e4}, {"node_accuracy": 0.5}, difference=difference)
    gat["theory"]["node_accuracy"]["kind"] = "conjecture"
    assert [line for line in printed([gat]) if line.startswith(("models", "1"))] == [
        *("models.gat.offset gat conjecture", "10000 0.700 ±0.010 0.500"),
        *("models.gat.offset gat − gcn", "10000 -0.0200 ±0.0100"),
    ]


def test_a_model_without_the_main_metric_gets_its_own_table(printed):
    edges = {"edge_accuracy_inter": statistic(0.6, 0.6, 0.6)}
    lines = printed([row("gcn", {"data.q": 0.1}), row("bayes_edge", {"data.q": 0.1}, metrics=edges)])
    assert [line for line in lines if line.startswith(("data.q", "0.1"))] == [
        *("data.q gcn", "0.1 0.700 ±0.010"),
        *("data.q bayes_edge", "0.1 0.600 ±0.000"),
    ]


def test_a_model_whose_trials_all_diverged_is_accounted_for(printed):
    for point in ({}, {"data.q": 0.1}):
        assert "Note: 3 of gat's trials diverged, and are left out." in printed(
            [row("gat", point, metrics={}, diverged=3)]
        )


def test_a_long_sweep_is_read_only_as_far_as_it_is_shown(printed):
    rows = (row("gcn", {"data.n": n}, notes=["Sparse."] if n < 10 else []) for n in range(10_000))
    lines = printed(rows)
    assert lines[-2:] == [
        "Note on gcn at 10 of 64 points: Sparse.",
        "These are the first 64 points; results.csv has them all.",
    ]
    assert next(rows)["point"]["data.n"] < 70


def test_an_unknown_metric_lists_the_known_ones(printed):
    lines = printed([row("gcn", {"data.q": 0.1})], ["acuracy"])
    assert lines[-1] == "No model has the metric 'acuracy'. Choose from: node_accuracy."


@pytest.mark.parametrize("point", [{}, {"data.q": 0.1}])
def test_the_main_metric_leads_with_its_notes_and_what_it_covers(printed, point):
    metrics = {
        "test_accuracy": statistic(0.8, 0.7, 0.9, covers="the nodes"),
        "test_roc_auc": statistic(0.9999775, 0.9999, 1, covers="the nodes"),
        "entropy": statistic(0.5, 0.4, 0.6, covers="something that is not shown"),
    }
    difference = {
        "baseline": "mlp",
        "metrics": {"test_roc_auc": statistic(0.02, 0.001, 0.05, covers="the nodes")},
    }
    rows = [
        row("mlp", point, metrics=metrics, notes=["It guesses."]),
        row("gat", point, metrics=metrics, difference=difference),
    ]
    lines = printed(rows, chosen="test_roc_auc")
    text = " ".join(lines)
    assert next(line for line in lines if "test_" in line).count("test_roc_auc") == 1
    assert "0.99998 [0.99990, 1.00000]" in text
    assert "+0.0200 [0.0010, 0.0500]" in text
    assert lines[-2:] == ["The intervals cover the nodes.", "Note on mlp: It guesses."]


@pytest.mark.parametrize(
    ("sweep", "name"),
    [({}, "mean of kappa_star − gcn"), ({"data.n": [60]}, "kappa_star: mean paired difference")],
)
def test_a_difference_of_thresholds_is_called_a_mean_and_counts_what_it_lacks(printed, sweep, name):
    job = threshold_job(lambda at, model: {7, 8} if model == "gcn" else {6, 7}, sweep=sweep)
    text = " ".join(printed(job.results, columns=120))
    assert name in text
    assert "+0.667 ±0.836 (3 left out)" in text
    assert text.count("(2 censored)") == 2
