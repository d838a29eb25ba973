"""The job page's table, and the columns of results.csv that go with it."""

from types import SimpleNamespace

from gatcore.experiments.plan import Plan
from gatlab_api.routes import csv_tables
from gatlab_api.web.table import Cell, ResultsTable
from tests.support.figures import made_up, statistic, threshold_job


def dataset_like_job():
    def record(*_):
        return {"metrics": {"test_accuracy": 0.8, "test_roc_auc": 0.5}}

    job = made_up(
        record, kind="train", models=["mlp", "gcn"], metric="test_roc_auc", baseline="mlp", trials=1
    )
    mlp, gcn = job.results
    mlp["notes"] = ["=It guesses.", "Try more epochs."]
    gcn["notes"] = []
    gcn["metrics"]["test_roc_auc"] = statistic(0.9999775, 0.9999, 0.99999, covers="the nodes")
    gcn["difference"]["metrics"]["test_roc_auc"] = statistic(0.5, 0.0001, 0.6, covers="+the seed")
    return job


def table_of(job):
    return ResultsTable(job.results, Plan.load(job.spec))


def test_the_main_metric_leads_with_its_digits_its_notes_and_what_it_covers():
    table = table_of(dataset_like_job())
    assert list(table.columns)[:4] == ["trials", "notes", "test_roc_auc", "test_roc_auc − baseline"]
    assert table.columns["test_roc_auc"][1] == Cell(
        "0.99998", "[0.99990, 0.99999]", "The interval covers the nodes."
    )
    assert table.columns["test_roc_auc − baseline"][1].small_print == "[0.0001, 0.6000]"
    assert [cell.text for cell in table.columns["notes"]] == ["1, 2", ""]
    assert table.notes == {"=It guesses.": " on mlp", "Try more epochs.": " on mlp"}
    assert table.captions[1:] == [
        "The intervals of test_roc_auc cover the nodes.",
        "The intervals of the difference in test_roc_auc cover +the seed.",
    ]


def test_a_threshold_table_names_its_statistics_and_counts_what_they_lack():
    table = table_of(threshold_job(lambda at, model: {7, 8} if model == "gcn" else {4, 5, 6, 7, 3}))
    assert [cell.text for cell in table.columns["kappa_star, median"]] == ["∞", "1.400"]
    difference = table.columns["kappa_star − baseline, mean"][0]
    assert (difference.text, difference.small_print) == ("0.067", "[-0.220, 0.354] 6 left out")
    assert [cell.text for cell in table.columns["censored"]] == ["5", "2"]
    assert table.captions == [
        "Medians for kappa_star, and otherwise means, with 95% intervals.",
        "Note: 5 of linear's and 2 of gcn's trials never succeeded below kappa_max.",
        "A mean difference leaves those trials out, which can even reverse its sign.",
    ]


def test_results_csv_has_guarded_notes_and_coverage(monkeypatch):
    job = dataset_like_job()
    monkeypatch.setattr(csv_tables, "keyed_rows", lambda *_: (((0, 0), row) for row in job.results))
    lines = csv_tables.result_lines(None, SimpleNamespace(id="", spec=job.spec), csv_tables.guard_formula)
    assert [line[-4:-1] for line in lines] == [
        ("notes", "covers", "difference_covers"),
        *[("'=It guesses. Try more epochs.", "", "")] * 2,
        ("", "", ""),
        ("", "the nodes", "'+the seed"),
    ]
