"""A job's tidy tables, made line by line so that memory does not grow with their size."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import Any

from gatcore.results.kept import edge_batches, prediction_rows
from gatcore.results.rows import ResultRow
from gatcore.specs.sweep import coordinates
from gatlab_api.routes.presenting import stored_plan
from gatlab_store.data.batches import trial_records
from gatlab_store.database import Database
from gatlab_store.queries import JobRecord, KeptKey, kept_data, keyed_rows

Line = Sequence[object]
TextWriter = Callable[[str], str]

_LINES_PER_CHUNK = 200
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_RESULT_COLUMNS = (
    *("model", "metric", "trials", "diverged", "censored"),
    *("mean", "std", "median", "ci95_low", "ci95_high"),
    *("theory", "theory_kind", "theory_source"),
    *("baseline", "difference", "difference_ci95_low", "difference_ci95_high"),
    *("notes", "covers", "difference_covers", "chosen"),
)


def guard_formula(text: str) -> str:
    """Keeps a spreadsheet from running the text. A number, such as the node id -5, stays as it is."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text) else text


def text_writer(raw: bool) -> TextWriter:
    return str if raw else guard_formula


def csv_chunks(lines: Iterable[Line]) -> Iterator[bytes]:
    remaining = iter(lines)
    while batch := list(islice(remaining, _LINES_PER_CHUNK)):
        buffer = io.StringIO()
        csv.writer(buffer).writerows(batch)
        yield buffer.getvalue().encode()


def result_lines(database: Database, job: JobRecord, text: TextWriter) -> Iterator[Line]:
    yield "point", *map(text, job.spec["sweep"]), *_RESULT_COLUMNS
    for (point, _), row in keyed_rows(database, job.id, "results"):
        start = (point, *_cells(row["point"], text), text(row["model"]))
        counts = (row["trials"], row.get("diverged"), row.get("censored"))
        # A model whose trials all diverged has no metric, but its counts belong in the table.
        for metric, statistic in _statistics(row).items() or [("", None)]:
            yield *start, text(metric), *counts, *_metric_cells(row, metric, statistic or {}, text)


def _statistics(row: ResultRow) -> dict[str, Mapping[str, Any] | None]:
    layers = enumerate(row.get("by_layer", ()))
    return {
        **row["metrics"],
        **{f"layer_{index}.{name}": it for index, layer in layers for name, it in layer.items()},
        **{f"world.{name}": {"mean": value} for name, value in row.get("world", {}).items()},
    }


def _metric_cells(row: ResultRow, metric: str, statistic: Mapping[str, Any], text: TextWriter) -> Line:
    theory: Mapping[str, Any] = row["theory"].get(metric) or {}
    comparison = row.get("difference")
    difference: Mapping[str, Any] = (comparison and comparison["metrics"].get(metric)) or {}
    return (
        *map(statistic.get, ("mean", "std", "median")),
        *(statistic.get("ci95") or (None, None)),
        *(theory.get("value"), theory.get("kind"), text(theory.get("source", ""))),
        *(comparison and text(comparison["baseline"]), difference.get("mean")),
        *(difference.get("ci95") or (None, None)),
        *map(text, (" ".join(row["notes"]), statistic.get("covers", ""), difference.get("covers", ""))),
        json.dumps(row["chosen"]) if "chosen" in row else None,
    )


def trial_lines(database: Database, job: JobRecord, text: TextWriter) -> Iterator[Line]:
    yield "point", *map(text, job.spec["sweep"]), "trial", "model", "metric", "value", "outcome"
    axes = stored_plan(database, job).axes
    name = lru_cache(maxsize=None)(text)
    for point, records in groupby(trial_records(database, job.id), lambda record: record["point"]):
        start = (point, *_cells(coordinates(axes, point), text))
        for record in records:
            for model, found in record["models"].items():
                outcome = (
                    "diverged" if found.get("diverged") else "censored" if found.get("censored") else "ok"
                )
                for metric, value in (found["metrics"] or {"": None}).items():
                    yield *start, record["trial"], name(model), name(metric), value, outcome


def candidate_lines(database: Database, job: JobRecord, text: TextWriter) -> Iterator[Line]:
    paths = list(job.spec.get("tune") or stored_plan(database, job).tuned_paths)
    yield "point", "trial", "model", *map(text, paths), "validation", "chosen"
    for record in trial_records(database, job.id):
        for model, found in record["models"].items():
            for candidate in found.get("candidates", ()):
                values = _cells(dict.fromkeys(paths, "") | candidate["values"], text)
                verdict = candidate["validation"], json.dumps(candidate["chosen"])
                yield record["point"], record["trial"], text(model), *values, *verdict


def prediction_lines(
    database: Database, job: JobRecord, keys: Iterable[KeptKey], text: TextWriter
) -> Iterator[Line]:
    yield "point", "trial", "model", "node", "split", "label", "prediction", "probability"
    for key in keys:
        start = key.point, key.trial, text(key.model)
        for node, split, label, guess, chance in prediction_rows(
            kept_data(database, job.id, "predictions", key)
        ):
            yield *start, text(node), split, text(label), text(guess), chance


def edge_lines(
    database: Database, job: JobRecord, keys: Iterable[KeptKey], text: TextWriter
) -> Iterator[Line]:
    yield "point", "model", "layer", "head", "source", "target", "gamma"
    for key in keys:
        model = text(key.model)
        for batch in edge_batches(kept_data(database, job.id, "edges", key)):
            for layer, head, source, target, gamma in batch:
                yield key.point, model, layer, head, text(source), text(target), gamma


def _cells(point: Mapping[str, Any], text: TextWriter) -> list[str]:
    """A swept value may be any JSON, such as a formula or a matrix."""
    return [text(value if isinstance(value, str) else json.dumps(value)) for value in point.values()]
