"""A sampled sweep, which has no grid: one quantity against each axis and each statistic of the worlds."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gatcore.arrays import Floats, Integers
from gatcore.figures.catalogue import FigureEntry, contest_of
from gatcore.figures.lines import line_style
from gatcore.figures.sheet import Sheet, name_ticks, use_log_ticks
from gatcore.figures.subject import Subject
from gatcore.figures.text import axis_label, plain, value_labels
from gatcore.results.statistics import student_quantile

BINS = 10
FEWEST_IN_BIN = 10
MAX_PANELS = 12
_REPLICATE = "data.replicate"
_STATISTICS = {"adjusted_homophily": "Adjusted homophily", "mean_degree": "Mean degree"}
_VERDICTS = {"Ahead of both": "#009e73", "Behind one": "#d55e00", "Not told apart": "#b0b0b0"}


class _Trait(NamedTuple):
    """What one panel has along x."""

    label: str
    positions: Floats
    log: bool = False
    names: Sequence[str] = ()
    """For values that are not all numbers."""


def draw_gains(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    metric, contest = subject.metric(entry.metrics[0]), contest_of(subject.plan, subject.looks)
    assert contest
    traits, verdicts, gains = [], [], []
    for _, rows in subject.points():
        found = [contest.gain(rows, model, metric) for model in contest.attending]
        traits.append(rows[0]["point"] | rows[0].get("world", {}))
        gains.append([it and it.mean for it in found])
        low, high = (found[0] and found[0].interval) or (0, 0)
        verdicts.append(0 if low > 0 else 1 if high < 0 else 2)
    by_model = dict(zip(contest.attending, np.array(gains, float).T, strict=True))
    first, colours = contest.attending[0], np.array(list(_VERDICTS.values()))[verdicts]
    sheet.note(f"Each dot is {plain(first)} in one world.")
    for panel, trait in _draw_means(sheet, subject, traits, by_model, subject.axis_label(metric, "Gain in")):
        panel.axhline(0, color="#222222", linewidth=0.7)
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(colours)) * bool(trait.names)
        size = min(max(3000 / len(colours), 1), 12)
        panel.scatter(
            trait.positions + jitter, by_model[first], size, colours, linewidths=0, alpha=0.5, rasterized=True
        )
    if subject.plan.baseline == first and subject.plan.trials > 1:
        sheet.note("Its colour goes by that world's paired 95% intervals, so a few are coloured by chance.")
        for index, (label, colour) in enumerate(_VERDICTS.items()):
            share = verdicts.count(index) / len(verdicts)
            sheet.key(f"{label}: {share:.0%}", Line2D([], [], color=colour, marker=".", linestyle=""))


def draw_worlds(sheet: Sheet, subject: Subject, entry: FigureEntry) -> None:
    metric, traits, values = subject.metric(entry.metrics[0]), [], []
    for _, rows in subject.points():
        found = {row["model"]: it[metric.centre] for row in rows if (it := row["metrics"].get(metric.name))}
        traits.append(rows[0]["point"] | rows[0].get("world", {}))
        values.append([found.get(model) for model in subject.looks])
    table, by_median = np.array(values, float), metric.centre == "median"
    if by_median:
        # Leaving a censored world out would flatter the model that fails most often.
        table[np.isnan(table)] = np.inf
        sheet.note("A world without a median counts as the highest, so a line stops where most have none.")
    by_model = dict(zip(subject.looks, table.T, strict=True))
    _draw_means(sheet, subject, traits, by_model, subject.axis_label(metric), by_median)


def _draw_means(
    sheet: Sheet,
    subject: Subject,
    worlds: Sequence[Mapping[str, Any]],
    by_model: Mapping[str, Floats],
    label: str,
    by_median: bool = False,
) -> list[tuple[Axes, _Trait]]:
    traits = _traits(subject, worlds)
    sheet.note_omitted(min(len(traits), MAX_PANELS), len(traits), "axes")
    panels = list(zip(sheet.panels(min(len(traits), MAX_PANELS)), traits, strict=False))
    # Worlds that share their random numbers err together, so their spread would understate the error.
    are_independent = len({it.get(_REPLICATE) for it in worlds}) > 0.99 * len(worlds) and len(worlds) > 1
    for panel, trait in panels:
        panel.set(xlabel=trait.label, ylabel=label, xscale="log" if trait.log else "linear")
        panel.sharey(panels[0][0])
        for model, values in by_model.items():
            if np.isfinite(values).any():
                style: dict[str, Any] = line_style(subject.looks[model]) | (
                    {"linestyle": ""} if trait.names else {}
                )
                x, means, margins = _binned(trait, values, by_median)
                panel.errorbar(x, means, margins if are_independent else None, zorder=3, **style)
                sheet.key(plain(model), Line2D([], [], **line_style(subject.looks[model])))
        if trait.names:
            name_ticks(panel.xaxis, range(len(trait.names)), trait.names)
        elif trait.log:
            use_log_ticks(panel.xaxis)
    shares = f"over equal shares of the {len(worlds):,} worlds"
    if by_median:
        sheet.note(f"Lines are medians {shares}.")
    elif are_independent:
        sheet.note(f"Lines are means {shares}, with 95% intervals.")
    else:
        sheet.note(
            f"Lines are means {shares}. They have no intervals, since the worlds share their random numbers."
        )
    return panels


def _traits(subject: Subject, worlds: Sequence[Mapping[str, Any]]) -> list[_Trait]:
    scales = {axis.path: axis.scale for axis in subject.plan.axes}
    traits = []
    for path in (*_STATISTICS, *scales):
        values, label = [it.get(path) for it in worlds], _STATISTICS.get(path) or axis_label(path)
        distinct = {json.dumps(it): it for it in values}
        if path == _REPLICATE or len(distinct) < 2:
            continue
        if path in _STATISTICS or all(type(it) in (int, float) for it in values):
            positions = np.array(values, float)
            is_wide = path == "mean_degree" and positions.max() > 10 * positions.min() > 0
            traits.append(_Trait(label, positions, scales.get(path) == "log" or is_wide))
        else:
            keys = sorted(
                distinct, key=lambda it: (0, distinct[it]) if type(distinct[it]) in (int, float) else (1, it)
            )
            positions = np.array([keys.index(json.dumps(it)) for it in values], float)
            traits.append(_Trait(label, positions, names=value_labels([distinct[it] for it in keys])))
    return traits or [_Trait("", np.zeros(len(worlds)), names=["All worlds"])]


def _binned(trait: _Trait, values: Floats, by_median: bool) -> Floats:
    """Each bin's middle, its mean or median, and the half-width of a mean's interval."""
    known = ~np.isnan(values) & np.isfinite(trait.positions)
    x, values = trait.positions[known], values[known]
    bins: Integers = np.unique(x, return_inverse=True)[1]
    if not trait.names and bins.max(initial=0) >= BINS:
        cuts = np.linspace(0, 1, min(max(len(x) // FEWEST_IN_BIN, 1), BINS) + 1)[1:-1]
        bins = np.quantile(x, cuts).searchsorted(x)
    rows = []
    for members in (bins == it for it in np.unique(bins)):
        found, margin = values[members], np.nan
        if len(found) > 1 and not by_median:
            margin = student_quantile(len(found) - 1) * found.std(ddof=1) / len(found) ** 0.5
        centre = np.median(found) if by_median else found.mean()
        rows.append((np.median(x[members]), centre if np.isfinite(centre) else np.nan, margin))
    return np.reshape(rows, (-1, 3)).T
