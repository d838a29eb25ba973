"""A diagnosis's numbers and specs as text, the same for the terminal and for the web."""

from typing import Any, NamedTuple

import yaml

from gatcore.results.metrics import METRICS
from gatcore.studies.diagnose.report import Band, Report
from gatcore.studies.diagnose.sentences import FAMILY_LABELS, interval, model_text, points

TRAIT_LABELS = {"degree": "Degree", "local_homophily": "Share of neighbours in the node's class"}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def family_table(report: Report) -> Table:
    rows = [
        [
            FAMILY_LABELS[name],
            points(family["score"], ""),
            interval({"difference": family["score"], "ci95": family["ci95"]}, ""),
            model_text(family["model"]),
            f"{family['estimated_seconds']:,.1f} s",
        ]
        for name, family in report["families"].items()
    ]
    if ceiling := report["ceiling"]:
        told = f"is told the labels; t = {ceiling['t']:g}"
        rows.append(["Ceiling", points(ceiling["score"], ""), "", told, ""])
    return Table(
        ["Family", METRICS[report["metric"]].label, "95% interval", "Its best", "Estimated time"], rows
    )


def band_tables(report: Report) -> list[Table]:
    return [
        Table(
            [TRAIT_LABELS[trait], "Test nodes", "Gain of attention", "95% interval"],
            [
                [band_label(trait, it), f"{it['nodes']:,.0f}", points(it["difference"]), interval(it)]
                for it in bands
            ],
        )
        for trait, bands in report["where"].items()
        if bands
    ]


def band_label(trait: str, band: Band) -> str:
    style = ",.0f" if trait == "degree" else ".0%"
    return "–".join(dict.fromkeys(format(end, style) for end in (band["low"], band["high"])))


def spec_text(spec: dict[str, Any]) -> str:
    return yaml.safe_dump(spec, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
