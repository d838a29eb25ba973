"""Each model's metrics over the sweep, and their paired differences from a baseline."""

from gatcore.figures.catalogue import FigureEntry, contest_of
from gatcore.figures.lines import SHARE, Chart, draw_charts
from gatcore.figures.series import PROVISIONAL, Measurements, Series
from gatcore.figures.sheet import Sheet
from gatcore.figures.subject import Subject
from gatcore.figures.text import plain
from gatcore.results.metrics import Rate


def draw_metrics(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    found = Measurements(subject, entry.metrics)
    metrics = [subject.metric(name) for name in entry.metrics]
    threshold = metrics[0].centre == "median"
    charts = [
        Chart(
            subject.axis_label(metric),
            list(by_model.values()),
            log=threshold,
            bounds=(metric.low, metric.high),
            bands=not isinstance(metric, Rate),
        )
        for metric, by_model in zip(metrics, found.metrics.values(), strict=True)
        if by_model
    ]
    if any((series.value > 0).any() for series in found.censored.values()):
        charts.append(Chart("Share of draws that never succeed", list(found.censored.values()), bounds=SHARE))
    if found.provisional:
        sheet.note(PROVISIONAL)
    elif subject.remarks.has_intervals:
        centres = "Values" if subject.plan.trials == 1 else f"{metrics[0].centre.capitalize()}s over trials"
        sheet.note(f"{centres}, with 95% intervals.")
    draw_charts(sheet, subject, charts)


def draw_difference(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    found = Measurements(subject, entry.metrics)
    label = subject.axis_label(subject.metric(entry.metrics[0]), "Mean difference in")
    title = f"Minus {plain(subject.plan.baseline or '')}"
    intervals = ", with 95% intervals" * subject.remarks.has_intervals
    sheet.note(f"Means of the difference on each trial's shared draw{intervals}.")
    charts = [Chart(label, list(found.differences.values()), title, reference=0)]
    if any((series.high > 0).any() for series in found.left_out.values()):
        sheet.note(
            "A trial in which either model never succeeds or diverges is left out of their difference."
        )
        charts.append(Chart("Share of trials left out", list(found.left_out.values()), bounds=SHARE))
    draw_charts(sheet, subject, charts)


def draw_gain(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    metric, contest = subject.metric(entry.metrics[0]), contest_of(subject.plan, subject.looks)
    assert contest
    series = {it: Series(plain(it), subject.looks[it], subject.grid) for it in contest.attending}
    for cell, rows in subject.points():
        for model in series:
            if gain := contest.gain(rows, model, metric):
                series[model].measure(cell, *gain)
    sheet.note(
        f"Against the best of {', '.join(map(plain, contest.rivals))} at each point. Only the baseline has "
        "an interval, which lies above 0 only where the paired 95% interval against each of them does."
    )
    chart = Chart(subject.axis_label(metric, "Gain in"), list(series.values()), reference=0)
    draw_charts(sheet, subject, [chart])
