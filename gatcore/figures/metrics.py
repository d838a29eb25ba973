"""Each model's metrics over the sweep, and their paired differences from a baseline."""

from gatcore.figures.catalogue import THRESHOLD_METRICS, Entry
from gatcore.figures.lines import POSITIVE, SHARE, Chart, draw_charts
from gatcore.figures.series import Measurements
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.figures.text import metric_label


def draw_metrics(sheet: Sheet, subject: Subject, entry: Entry) -> None:
    found = Measurements(subject, entry.metrics)
    threshold = entry.metrics[0] in THRESHOLD_METRICS
    bounds = POSITIVE if threshold else SHARE
    charts = [
        Chart(
            metric_label(metric),
            list(by_model.values()),
            log=threshold,
            bounds=bounds,
            bands=metric != "perfect",
        )
        for metric, by_model in found.metrics.items()
        if by_model
    ]
    if any((series.value > 0).any() for series in found.censored.values()):
        charts.append(Chart("Share of draws that never succeed", list(found.censored.values()), bounds=SHARE))
    if found.provisional:
        sheet.note("Means stand in for medians until the job ends.")
    elif subject.plan.trials > 1:
        sheet.note(f"{'Medians' if threshold else 'Means'} over trials, with 95% intervals.")
    draw_charts(sheet, subject, charts)


def draw_difference(sheet: Sheet, subject: Subject, entry: Entry) -> None:
    (metric,) = entry.metrics
    differences = Measurements(subject, [metric]).differences
    quantity = "κ*" if metric in THRESHOLD_METRICS else metric_label(metric).lower()
    sheet.note("Means of the difference on each trial's shared draw, with 95% intervals.")
    if metric in THRESHOLD_METRICS:
        sheet.note("A draw on which either model never succeeds has no difference.")
    draw_charts(sheet, subject, [Chart(f"Difference in {quantity}", list(differences.values()), reference=0)])
