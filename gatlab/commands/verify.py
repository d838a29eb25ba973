"""`gatlab verify`: the papers' claims, each checked by an experiment."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gatlab.client import Client
from gatlab.commands.options import AsJson, Token, Url
from gatlab.errors import GatlabError, UsageError
from gatlab.terminal import note, print_json, print_table, say

Names = Annotated[list[str] | None, typer.Argument(metavar="[CLAIM]...", help="By default, all of them.")]
Folder = Annotated[Path, typer.Option("--out", help="The folder for the report and its figures.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of every experiment.")]


def verify(
    names: Names = None,
    out: Folder = Path("gatlab-results/verify"),
    seed: Seed = 0,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Test each claim of the two papers, and write a report."""
    from gatcore.claims import CLAIMS, report

    known = [claim.name for claim in CLAIMS]
    if strangers := [name for name in names or () if name not in known]:
        raise UsageError(f"unknown claim {strangers[0]!r}; choose from {', '.join(known)}")
    claims = [claim for claim in CLAIMS if not names or claim.name in names]
    out.mkdir(parents=True, exist_ok=True)
    findings, job_ids = [], []
    with Client(url, token) as client:
        # One job at a time, so that an interrupt leaves no queue behind. Some claims share an experiment.
        jobs = {}
        for number, claim in enumerate(claims, start=1):
            note(f"{number} of {len(claims)}: {claim.source}")
            key = json.dumps(claim.spec)
            if key not in jobs:
                jobs[key] = client.run({**claim.spec, "name": claim.source, "tags": ["verify"], "seed": seed})
            findings.append(claim.judge(jobs[key].results()))  # type: ignore[arg-type]
            job_ids.append(jobs[key].id)

    records = [
        {**report.as_json(finding), "job": job} for finding, job in zip(findings, job_ids, strict=True)
    ]
    (out / "report.json").write_text(json.dumps(records, indent=2))
    path = report.write_report(out, findings, job_ids)
    if as_json:
        print_json(records)
    else:
        columns = ("name", "source", "kind", "verdict")
        print_table(["claim", *columns[1:]], ([record[column] for column in columns] for record in records))
        say(f"The report is {path}")
    if failed := [finding.claim.name for finding in findings if finding.verdict == "fails"]:
        raise GatlabError(f"these claims fail: {', '.join(failed)}")


def register(app: typer.Typer) -> None:
    app.command()(verify)
