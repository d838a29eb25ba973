"""A diagnosis in a terminal."""

from typing import cast

from gatcore.studies.diagnose import Report
from gatcore.studies.diagnose.sentences import gain_text
from gatcore.studies.diagnose.tables import band_tables, family_table, spec_text
from gatlab.display.terminal import print_table, say, say_wrapped
from gatlab.transport import Record

_STYLES = {"helps": "bold green", "hurts": "bold red", "no_evidence": "bold"}


def print_report(record: Record) -> None:
    report = cast(Report, record)
    if not report["complete"]:
        say()
        say_wrapped(f"Provisional. {report['summary']}", style="yellow")
    for it in report["questions"].values():
        say()
        say_wrapped(f"{it['question']} {it['answer']}: {gain_text(it)}", style=_STYLES[it["verdict"]])
        say_wrapped(it["explanation"], style="")
    _section("Take care", report["warnings"])
    _section("Why", report["why"])
    for table in [family_table(report), *band_tables(report)]:
        if table.rows:
            say()
            print_table(table.header, table.rows)
        if table.rows and table.caption:
            say_wrapped(table.caption)
    # An older server's report has no twin.
    for title, next_step in ("What to do", report["advice"]), ("A world like this one", report.get("twin")):
        if next_step:
            _section(title, [f"{next_step['text']} This spec runs it:"])
            for line in spec_text(next_step["spec"]).splitlines():
                say(f"    {line}")
    _section("Method", report["notes"], style="dim")


def _section(title: str, paragraphs: list[str], style: str = "") -> None:
    if paragraphs:
        say()
        say(title, style="bold")
    for paragraph in paragraphs:
        say_wrapped(f"- {paragraph}" if paragraphs[1:] else paragraph, style=style)
