"""A diagnosis's numbers and specs as text, the same for the terminal and for the web."""

from typing import Any, NamedTuple

import yaml

from gatcore.results.metrics import METRICS
from gatcore.studies.diagnose.report import Band, Report
from gatcore.studies.diagnose.sentences import FAMILY_LABELS, counted, interval, model_text, points

TRAIT_LABELS = {"degree": "Degree", "local_homophily": "Share of neighbours in the node's class"}


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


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
    header = ["Family", METRICS[report["metric"]].label, "95% interval", "Its best", "Estimated time"]
    caption = (
        "A family's score is that of each trial's winner. Its best is the one network with the highest mean "
        "validation score, whose own test score may differ."
    )
    return Table(header, rows, caption)


def band_tables(report: Report) -> list[Table]:
    return [
        Table(
            [TRAIT_LABELS[trait], "A trial tests", "Gain of attention", "95% interval"],
            [
                [band_label(trait, it), counted(it["nodes"], "node"), points(it["difference"]), interval(it)]
                for it in bands
            ],
        )
        for trait, bands in report["where"].items()
        if bands
    ]


def band_label(trait: str, band: Band) -> str:
    ends = band["low"], band["high"]
    if trait == "degree":
        return "–".join(dict.fromkeys(f"{end:,.0f}" for end in ends))
    return "–".join(dict.fromkeys(f"{100 * end:.3g}" for end in ends)) + "%"


def spec_text(spec: dict[str, Any]) -> str:
    return yaml.safe_dump(spec, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
