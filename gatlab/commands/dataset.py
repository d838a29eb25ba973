"""`gatlab dataset`: add, list, show and remove graphs."""

import re
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from gatcore.datasets.options import ImportOptions
from gatlab.client import Client
from gatlab.commands.options import AsJson, Token, Url
from gatlab.display.terminal import print_fields, print_json, print_table, say, say_wrapped, warn

_MOST_NAMES = 12
_MOST_COLUMNS = 40
_COUNTS = ("nodes", "edges", "features", "classes")
_MEASURES = ("homophily", "adjusted_homophily", "label_informativeness")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What specs call the dataset.")]


def _column(flag: str, role: str) -> Any:
    return typer.Option(flag, metavar="COLUMN", help=f"The column with {role}.")


# The options of an import, which `gatlab diagnose` takes too.
Nodes = Annotated[Path | None, typer.Option("--nodes", metavar="FILE", help="The node table.")]
Edges = Annotated[Path | None, typer.Option("--edges", metavar="FILE", help="The edge table.")]
Features = Annotated[
    Path | None, typer.Option("--features", metavar="FILE", help="The features, if they have their own file.")
]
Directed = Annotated[bool, typer.Option("--directed", help="Targets attend to sources only.")]
IdColumn = Annotated[str | None, _column("--id-column", "the nodes' ids")]
LabelColumn = Annotated[str | None, _column("--label-column", "the classes, or none")]
SplitColumn = Annotated[str | None, _column("--split-column", "train, val and test, or none")]
FeatureColumns = Annotated[
    list[str] | None, typer.Option("--feature-columns", metavar="A,B", help="The features, or none.")
]
SourceColumn = Annotated[str | None, _column("--source-column", "the edges' sources")]
TargetColumn = Annotated[str | None, _column("--target-column", "the edges' targets")]
EdgeFeatureColumns = Annotated[
    list[str] | None,
    typer.Option("--edge-feature-columns", metavar="A,B", help="The edges' features or weights to import."),
]
Unlabelled = Annotated[
    list[str] | None, typer.Option("--unlabelled", metavar="A,B", help="The labels that mean no label.")
]
UnknownEdges = Annotated[
    str | None,
    typer.Option("--unknown-edges", metavar="refuse|drop", help="What to do with edges to unknown nodes."),
]
NumberLists = Annotated[
    str | None,
    typer.Option(
        "--number-lists", metavar="vectors|indices|decimals", help="What a cell such as 12,7 holds."
    ),
]
_OPTION = re.compile(r"(?<![\w'])(id|label|feature|split|source|target|edge_feature)_columns?(?![\w'])")
"""As the server's warnings name one. In quotes, it is a column of the user's."""


def import_options(context: typer.Context) -> dict[str, Any]:
    """The command's arguments that say how to read the files."""
    names = ["nodes", "edges", "features", *(field.name for field in fields(ImportOptions))]
    return {name: value for name in names if (value := context.params[name])}


def add(
    context: typer.Context,
    name: Name,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A file that holds the graph, or an edge table.")
    ] = None,
    nodes: Nodes = None,
    edges: Edges = None,
    features: Features = None,
    directed: Directed = False,
    id_column: IdColumn = None,
    label_column: LabelColumn = None,
    split_column: SplitColumn = None,
    feature_columns: FeatureColumns = None,
    source_column: SourceColumn = None,
    target_column: TargetColumn = None,
    edge_feature_columns: EdgeFeatureColumns = None,
    unlabelled: Unlabelled = None,
    unknown_edges: UnknownEdges = None,
    number_lists: NumberLists = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Show how the files would be read, and store nothing.")
    ] = False,
    url: Url = None,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Import a graph from files or, with no file, the public graph of that name."""
    with Client(url, token) as client:
        send = client.preview_dataset if preview else partial(client.upload_dataset, name)
        dataset = send(file, **import_options(context))
    (print_json if as_json else print_dataset)(dataset)
    print_warnings(dataset)


def list_datasets(url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """List the stored datasets."""
    with Client(url, token) as client:
        datasets = client.datasets()
    if as_json:
        print_json(datasets)
    elif datasets:
        rows = [[row["name"], *(f"{row[count]:,}" for count in _COUNTS), row["owner"]] for row in datasets]
        print_table(["name", *_COUNTS, "owner"], rows)
    else:
        say("There are no datasets yet. Try: gatlab dataset add cora")


def show(name: Name, url: Url = None, token: Token = None, as_json: AsJson = False) -> None:
    """Show a dataset, and what its import detected and did."""
    with Client(url, token) as client:
        dataset = client.dataset(name)
    (print_json if as_json else print_dataset)(dataset)
    print_warnings(dataset)


def remove(name: Name, url: Url = None, token: Token = None) -> None:
    """Delete a dataset that no job uses."""
    with Client(url, token) as client:
        client.delete_dataset(name)
    say(f"Removed {name}")


def print_dataset(dataset: dict[str, Any]) -> None:
    report = dataset["report"]
    for file in dataset.get("files", ()):
        say(file["file"], style="bold")
        rows = [[it["name"], it["role"], " | ".join(it["values"])] for it in file["columns"]]
        hidden = [[f"and {len(rows) - _MOST_COLUMNS:,} more", "", ""]] * (len(rows) > _MOST_COLUMNS)
        print_table(
            ["array" if file["holds"] == "arrays" else "column", "role", "first values"],
            rows[:_MOST_COLUMNS] + hidden,
        )
        say()
    tidying = ("duplicates_merged", "loops_dropped", "isolated_nodes", "unlabelled_nodes")
    print_fields(
        {
            "name": dataset.get("name"),
            **{count: f"{dataset[count]:,}" for count in _COUNTS},
            "edge features": dataset.get("edge_features") or None,
            "directed": "yes" if dataset["directed"] else "no",
            "splits": dataset["splits"] or "drawn for each trial",
            "class sizes": _some([f"{name}: {size:,}" for name, size in report["class_sizes"].items()]),
            **{it.replace("_", " "): f"{report[it]:.3f}" for it in _MEASURES if report.get(it) is not None},
            **{count.replace("_", " "): f"{report[count]:,}" for count in tidying},
            "unknown edges dropped": report.get("unknown_edges_dropped") or None,
            "columns": _some([f"{role}: {column}" for role, column in report["columns"].items()]),
            "feature columns": _some(report["feature_columns"]),
            "edge feature columns": _some(report.get("edge_feature_columns", [])),
            "ignored columns": _some([column or "(no name)" for column in report["ignored_columns"]]),
            "digest": dataset["digest"],
        }
    )
    for sentence in report["notes"]:
        if sentence not in report.get("warnings", ()):
            say_wrapped(sentence)


def print_warnings(dataset: dict[str, Any]) -> None:
    """Last, and on standard error, so that neither a long report nor a pipe hides them."""
    for sentence in dataset["report"].get("warnings", ()):
        warn(_OPTION.sub(lambda it: "--" + it[0].replace("_", "-"), sentence))


def _some(items: list[str]) -> str | None:
    rest = f" and {len(items) - _MOST_NAMES:,} more" if len(items) > _MOST_NAMES else ""
    return ", ".join(items[:_MOST_NAMES]) + rest or None


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        no_args_is_help=True, rich_markup_mode=None, help="Add, list, show and remove graphs."
    )
    group.command()(add)
    group.command("list")(list_datasets)
    group.command()(show)
    group.command()(remove)
    app.add_typer(group, name="dataset")
