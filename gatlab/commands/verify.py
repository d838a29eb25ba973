"""`gatlab verify`: the papers' claims, each checked by an experiment."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gatlab.client import Client
from gatlab.commands.options import AsJson, Token, Url
from gatlab.display.terminal import note, print_json, print_table, say
from gatlab.errors import GatlabError, UsageError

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
    from gatcore.studies.study import Finished
    from gatcore.studies.verify import CLAIMS, Verification, report

    known = [claim.name for claim in CLAIMS]
    if strangers := [name for name in names or () if name not in known]:
        raise UsageError(f"unknown claim {strangers[0]!r}; choose from {', '.join(known)}")
    claims = [claim for claim in CLAIMS if not names or claim.name in names]
    out.mkdir(parents=True, exist_ok=True)
    with Client(url, token) as client:

        def run_spec(spec: dict[str, Any]) -> Finished:
            note(f"Testing {spec['name']}")
            job = client.run(spec)
            return Finished(job.results(), job.id)  # type: ignore[arg-type]

        findings = Verification(claims, seed).run(run_spec)

    records, path = [report.as_json(finding) for finding in findings], report.write_report(out, findings)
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
