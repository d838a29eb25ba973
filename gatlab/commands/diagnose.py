"""`gatlab diagnose`: from a graph's files to the verdicts, with no spec to write."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any

import typer

from gatlab.client import Client
from gatlab.commands import dataset
from gatlab.commands.options import AsJson, Out, Token, Url
from gatlab.commands.run import Detach, Output, follow, leave
from gatlab.errors import ApiError
from gatlab.saving import FigureFormat


class Effort(StrEnum):
    QUICK = "quick"
    STANDARD = "standard"
    THOROUGH = "thorough"


def diagnose(
    context: typer.Context,
    graph: Annotated[
        str | None,
        typer.Argument(metavar="[FILE|NAME]", help="A graph's file, or a stored or public graph's name."),
    ] = None,
    nodes: dataset.Nodes = None,
    edges: dataset.Edges = None,
    features: dataset.Features = None,
    effort: Annotated[Effort, typer.Option(help="How many networks and trials to run.")] = Effort.STANDARD,
    name: Annotated[str | None, typer.Option(help="What to call the imported dataset.")] = None,
    directed: dataset.Directed = False,
    id_column: dataset.IdColumn = None,
    label_column: dataset.LabelColumn = None,
    split_column: dataset.SplitColumn = None,
    feature_columns: dataset.FeatureColumns = None,
    source_column: dataset.SourceColumn = None,
    target_column: dataset.TargetColumn = None,
    edge_feature_columns: dataset.EdgeFeatureColumns = None,
    unlabelled: dataset.Unlabelled = None,
    unknown_edges: dataset.UnknownEdges = None,
    number_lists: dataset.NumberLists = None,
    trials: Annotated[int | None, typer.Option(help="By default, 3, 5 or 10, by the effort.")] = None,
    seed: Annotated[int, typer.Option(help="Decides the splits and the first weights.")] = 0,
    splits: Annotated[str | None, typer.Option(help="drawn sets the data's own splits aside.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="test_accuracy, test_balanced_accuracy or test_roc_auc.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    out: Out = None,
    detach: Detach = False,
    as_json: AsJson = False,
    url: Url = None,
    token: Token = None,
) -> None:
    """Will attention help on this graph? Prints the answer, and saves it as report.html."""
    output = Output(out, [FigureFormat.PNG], (), as_json, lambda job: job.report_json() | {"job": job.id})
    with Client(url, token) as client:
        design = {"trials": trials, "seed": seed, "splits": splits, "metric": metric, "device": device}
        options: dict[str, Any] = design | dataset.import_options(context)
        spec = client.diagnosis_spec(graph, name=name, effort=effort, **options)
        # A misread column is better seen now than after the wait, and may explain a refusal.
        with suppress(ApiError):  # A public graph is imported only once a spec names it.
            imported = client.dataset(spec["data"]["name"])
            if not (as_json or detach):
                dataset.print_dataset(imported)
            dataset.print_warnings(imported)
        (leave if detach else follow)(client, client.submit(spec), output)


def register(app: typer.Typer) -> None:
    app.command()(diagnose)
