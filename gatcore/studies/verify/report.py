"""Findings as a Markdown report, as JSON, and as one figure for each claim."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gatcore.figures.drawing import saved
from gatcore.figures.palette import INTER, INTRA, UNIFORM
from gatcore.figures.sheet import Sheet, name_ticks
from gatcore.figures.text import axis_label, field_label, number_labels
from gatcore.results.wording import faithful_format
from gatcore.studies.verify.claim import Check, Finding, Reading

_INTRODUCTION = """# The papers' claims, checked

Intervals are 95%. In a rule, *sampling error* is that interval doubled about its centre: about four
standard errors, so that chance alone rarely fails one of so many readings. Asymptotic claims are judged
by their trend in n. Experiments prove nothing, and a conjecture is at best *consistent* with them.
"""


def as_json(finding: Finding) -> dict[str, Any]:
    claim = finding.claim
    checks = [
        {
            "series": check.series.label,
            "rule": check.series.rule.description,
            "passed": check.passed,
            "missing": check.missing,
            "readings": [reading._asdict() for reading in check.readings],
        }
        for check in finding.checks
    ]
    described = {"name": claim.name, "source": claim.source, "kind": claim.kind, "statement": claim.statement}
    return {**described, "verdict": finding.verdict, "axis": claim.axis, "checks": checks, "job": finding.job}


def write_report(folder: Path, findings: Sequence[Finding]) -> Path:
    """Writes report.json, report.md and the figures that it shows, and returns the path of report.md."""
    lines = [_INTRODUCTION, "| Claim | Kind | Verdict |", "|---|---|---|"]
    lines += [f"| [{f.claim.source}](#{f.claim.name}) | {f.claim.kind} | {f.verdict} |" for f in findings]
    for finding in findings:
        _save_figure(finding, folder / f"{finding.claim.name}.png")
        lines += _section(finding)
    (folder / "report.json").write_text(json.dumps([as_json(finding) for finding in findings], indent=2))
    report = folder / "report.md"
    report.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return report


def _section(finding: Finding) -> list[str]:
    claim = finding.claim
    lines = [
        f"\n## {claim.name}\n",
        f"**{claim.source}** ({claim.kind}). {claim.statement}\n",
        f"Verdict: **{finding.verdict}**. Job `{finding.job}`, {claim.spec['trials']} trials a point.\n",
        f"![{claim.source}]({claim.name}.png)",
    ]
    for check in finding.checks:
        missing = f" {check.missing} point(s) gave no reading." if check.missing else ""
        lines += [
            f"\n`{check.series.label}` {check.series.rule.description}: **{_outcome(check)}**.{missing}\n",
            f"| {field_label(claim.axis)} | Prediction | Measured | Interval |",
            "|---:|---:|---:|---|",
            *map(_table_line, check.readings),
        ]
    return lines


def _table_line(reading: Reading) -> str:
    numbers = reading.predicted, reading.measured, reading.low, reading.high
    style = faithful_format(numbers, 5, "g")
    return "| {:,} | {} | {} | {} to {} |".format(reading.x, *(format(number, style) for number in numbers))


def _outcome(check: Check) -> str:
    return "passed" if check.passed else "failed"


def _save_figure(finding: Finding, path: Path) -> None:
    def fill(sheet: Sheet) -> Figure:
        for panel, check in zip(sheet.panels(len(finding.checks)), finding.checks, strict=True):
            _draw_check(panel, check, finding.claim.axis)
        sheet.key("Measured, with its 95% interval", Line2D([], [], color=INTRA.colour, marker="o"))
        sheet.key("Predicted", Line2D([], [], color=UNIFORM.colour, linestyle="--"))
        return sheet.finish(f"{finding.claim.source}: {finding.verdict}", finding.claim.statement)

    path.write_bytes(saved(fill, path.suffix[1:], None))


def _draw_check(panel: Axes, check: Check, axis: str) -> None:
    panel.set(title=f"{check.series.label}\n({_outcome(check)})", xlabel=axis_label(axis))
    if not check.readings:
        return
    x, measured, low, high, predicted = np.array(check.readings).T
    colour = (INTRA if check.passed else INTER).colour
    panel.plot(x, predicted, "--", color=UNIFORM.colour)
    panel.vlines(x, low, high, color=colour)
    panel.plot(x, measured, "o-", color=colour)
    if axis == "data.n":
        panel.set_xscale("log")
        name_ticks(panel.xaxis, x.tolist(), number_labels(x.tolist()))
