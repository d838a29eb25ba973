"""Draws a gatlab job's main figure from the results.csv beside this file. Change it as you like.

    python plot.py [METRIC] [--out plot.pdf]

It needs only pandas and matplotlib.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import matplotlib
import pandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts, fontManager, get_font_names
from matplotlib.ticker import LogLocator

HERE = Path(__file__).parent
USUAL_METRICS = ["kappa_star", "test_accuracy", "node_accuracy"]
MEDIANS = ["kappa_star", "kappa_ratio"]
FONTS = ["DejaVu Sans", "Droid Sans Fallback", "Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei"]
MOST_PANELS = 16


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("metric", nargs="?")
    parser.add_argument("--out", default=HERE / "plot.pdf")
    options = parser.parse_args()
    spec = json.loads((HERE / "spec.json").read_text(encoding="utf-8"))
    table = pandas.read_csv(HERE / "results.csv", dtype={"model": str}, keep_default_na=False, na_values=[""])
    # An apostrophe keeps a spreadsheet from running a name such as =1+1.
    table["model"] = table["model"].str.replace(r"^'(?=[-=+@])", "", regex=True)
    if spec["kind"] == "diagnose":
        table["model"] = table["model"].replace("ceiling", "ceiling (told the labels)")
    axes = [name for name in table.columns[1 : table.columns.get_loc("model")] if table[name].nunique() > 1]
    axes.sort(key=lambda name: (table[name].dtype.kind in "if", table[name].nunique()), reverse=True)

    measured = list(table.dropna(subset=["mean", "median"], how="all")["metric"].unique())
    if options.metric not in (None, *measured):
        parser.error(f"choose a metric from {', '.join(measured)}")
    metric = next(
        it for it in (options.metric, spec.get("metric"), *USUAL_METRICS, *measured) if it in measured
    )
    layer = table["metric"].str.extract(r"^layer_(\d+)\.accuracy$")[0]
    if layer.notna().any() and not (options.metric or spec.get("sample")):
        rows, axes, metric = (
            table.assign(layers=layer.astype(float))[layer.notna()],
            ["layers", *axes],
            "accuracy",
        )
    else:
        rows = table[table["metric"] == metric]
    rows = rows.assign(value=rows["median" if metric in MEDIANS else "mean"])

    for path in findSystemFonts():  # Matplotlib's own list may be older than the font.
        if Path(path).name.startswith(("NotoSansCJK-Regular", "DroidSansFallback")):
            fontManager.addfont(path)
    fonts = [name for name in FONTS if name in get_font_names()]
    style: Any = {"text.parse_math": False, "font.family": fonts, "font.size": 8, "pdf.fonttype": 42}
    matplotlib.rcParams.update(style)
    figure = Figure(layout="constrained")
    if spec.get("sample") and axes:
        for panel, axis in zip(panels(figure, len(axes)), axes, strict=False):
            draw_lines(panel, rows, axis, metric, joined=False)
    elif len(axes) > 1 and axes[0] != "layers":
        draw_maps(figure, rows, axes, metric)
    else:
        groups = list(rows.groupby(axes[1:], sort=False)) if axes[1:] else [((), rows)]
        for panel, (values, some) in zip(panels(figure, len(groups)), groups, strict=False):
            panel.set_title(describe(axes[1:], values))
            draw_lines(panel, some, axes[0] if axes else "model", metric, joined=True)
    if axes and (lines := figure.axes[0].lines):
        figure.legend(lines, [str(line.get_label()) for line in lines], loc="outside lower center", ncols=3)
    figure.savefig(options.out)
    print(f"Wrote {options.out}")


def panels(figure: Figure, count: int) -> list[Axes]:
    if count > MOST_PANELS:
        print(f"Only the first {MOST_PANELS} of {count} panels are drawn.")
    columns = math.ceil(math.sqrt(count := min(count, MOST_PANELS)))
    rows = math.ceil(count / columns)
    figure.set_size_inches(max(3 * columns, 5), 2.6 * rows + 0.8)
    return [figure.add_subplot(rows, columns, at + 1) for at in range(count)]


def describe(names: list[str], values: tuple[Any, ...]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))


def draw_lines(panel: Axes, rows: Any, axis: str, metric: str, joined: bool) -> None:
    """Each model with its 95% intervals, and theory's prediction as dashes."""
    is_numeric = rows[axis].dtype.kind in "if"
    for model, own in rows.groupby("model", sort=False):
        own = own.sort_values(axis) if is_numeric else own
        x, is_line = own[axis] if is_numeric else own[axis].astype(str), joined and is_numeric
        (line,) = panel.plot(x, own["value"], "o-" if is_line else "o", markersize=3, label=model)
        if joined:
            panel.vlines(x, own["ci95_low"], own["ci95_high"], color=line.get_color(), linewidth=1)
        if joined and own["theory"].notna().any():
            panel.plot(
                x, own["theory"], "--" if is_line else "_", c=line.get_color(), label=f"{model}, theory"
            )
    is_log = is_numeric and is_geometric(rows[axis].drop_duplicates())
    panel.set(xlabel=axis, ylabel=metric, yscale="log" if metric in MEDIANS else "linear")
    if is_log:
        panel.set_xscale("log")
    if not is_numeric:
        panel.tick_params("x", labelrotation=90 if rows[axis].nunique() > 4 else 0)
    for scale in (it for it in (panel.xaxis, panel.yaxis) if it.get_scale() == "log"):
        scale.set_major_locator(LogLocator(subs=(1, 2, 5)))
        scale.set_major_formatter("{x:g}")
        scale.set_minor_formatter("")


def is_geometric(values: Any) -> bool:
    """Whether they are spaced more like 1, 10, 100 than like 1, 50, 100."""
    low, middle, high = values.min(), values.median(), values.max()
    return bool(high >= 4 * low > 0 and middle < (math.sqrt(low * high) + (low + high) / 2) / 2)


def draw_maps(figure: Figure, rows: Any, axes: list[str], metric: str) -> None:
    """A heat map over two swept fields, for each model and each setting of the other fields."""
    groups = list(rows.groupby(["model", *axes[2:]], sort=False))
    for panel, ((model, *values), own) in zip(panels(figure, len(groups)), groups, strict=False):
        grid = own.groupby([axes[1], axes[0]])["value"].first().unstack()
        image = panel.imshow(
            grid, origin="lower", aspect="auto", vmin=rows["value"].min(), vmax=rows["value"].max()
        )
        for scale, labels in ((panel.xaxis, grid.columns), (panel.yaxis, grid.index)):
            ticks = range(0, len(labels), math.ceil(len(labels) / 5))
            scale.set_ticks(
                ticks, [f"{it:.3g}" if isinstance(it, float) else str(it) for it in labels[ticks]]
            )
        panel.set(title=f"{model} {describe(axes[2:], tuple(values))}", xlabel=axes[0], ylabel=axes[1])
    figure.colorbar(image, ax=figure.axes, label=metric)


if __name__ == "__main__":
    main()
