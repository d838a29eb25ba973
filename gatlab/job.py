"""A job on a server, and what it produced."""

import csv
import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from gatlab.diagnosis import Report
from gatlab.display.progress import progress_display
from gatlab.errors import GatlabError, JobError, UsageError
from gatlab.saving import FigureFormat, save_job
from gatlab.transport import FilePath, Record, Transport, new_request_key, route

if TYPE_CHECKING:
    import pandas

Table = Literal["results", "trials", "candidates", "predictions", "edges"]

_LONGEST_POLL_SECONDS = 0.5
_TEXT_COLUMNS = ("model", "source", "target", "baseline", "node", "label", "prediction")


class Figure:
    """One of a job's figures, as `Job.figure` returns it. A notebook shows it inline.

    Attributes:
        name (str): The figure's name, such as `node-accuracy`.
        png (bytes): The picture as a PNG file, as it was when the figure was fetched.
    """

    def __init__(self, transport: Transport, job_id: str, name: str, choices: Record | None = None) -> None:
        self.name = name
        self._transport, self._choices = transport, choices or {}
        self._path = route("jobs", job_id, "figures", name)
        self.png = transport.send("GET", f"{self._path}.png", params=self._choices).content

    def save(self, path: FilePath) -> None:
        """Writes the figure in the format that the file's suffix names: `.png`, `.svg` or `.pdf`."""
        suffix = Path(path).suffix.lower().lstrip(".")
        if suffix not in list(FigureFormat):
            raise UsageError(f"{path}: the file name must end in .png, .svg or .pdf")
        self._transport.download(f"{self._path}.{suffix}", Path(path), params=self._choices)

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return f"<Figure {self.name}>"


class Job:
    """One run of a spec on a server. You get one from a `Client`, by `run`, `submit`, `job` or `jobs`.

    The properties describe the job as it was last seen; `refresh` and `wait` bring them up to date. The
    methods that read results always ask the server. They also work on a job that is still running, and
    then cover the trials that have finished.

    Attributes:
        record (dict): The whole job as the HTTP API gives it, with its `progress` and `provenance`.
    """

    def __init__(self, transport: Transport, record: Record) -> None:
        self._transport = transport
        self.record = record

    @property
    def id(self) -> str:
        """The job's id, by which `Client.job` and the command line find it."""
        return str(self.record["id"])

    @property
    def status(self) -> str:
        """One of `queued`, `running`, `succeeded`, `failed` and `cancelled`."""
        return str(self.record["status"])

    @property
    def is_final(self) -> bool:
        """Whether the job has succeeded, failed or been cancelled. Its status then never changes."""
        return self.status not in ("queued", "running")

    @property
    def spec(self) -> Record:
        """The job's spec, with its defaults filled in. It can be submitted again."""
        return dict(self.record["spec"])

    @property
    def submitted_spec(self) -> Record:
        """The spec as it was sent. Start from this one to change the job, so that its defaults can follow."""
        return dict(self.record.get("submitted_spec") or self.record["spec"])

    def __repr__(self) -> str:
        progress = self.record["progress"]
        return f"<Job {self.id}: {self.status}, {progress['done']}/{progress['total']} trials>"

    def refresh(self) -> Self:
        """Asks the server for the job's present state, and returns the job."""
        self.record = self._transport.record("GET", self._route())
        return self

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Waits until the job has succeeded, and returns it. An interrupt does not stop the job.

        Args:
            timeout: The most seconds to wait. By default there is no limit.
            progress: Whether to show the job's progress while waiting.

        Raises:
            JobError: The job failed or was cancelled.
            TimeoutError: The time ran out. The job goes on, and you can wait for it again.
        """
        began, pause = time.monotonic(), 0.02
        with progress_display(self._findings) if progress else nullcontext(lambda record: None) as show:
            show(self.record)
            while not self.is_final:
                if timeout is not None and time.monotonic() - began >= timeout:
                    raise TimeoutError(f"job {self.id} is still {self.status} after {timeout:g} s")
                time.sleep(pause)
                pause = min(1.2 * pause, _LONGEST_POLL_SECONDS)
                show(self.refresh().record)
        if self.status != "succeeded":
            raise JobError(self.id, self.status, self.record["error"])
        return self

    def cancel(self) -> Self:
        """Stops the job and returns it. Its finished trials stay readable."""
        self.record = self._transport.record("POST", self._route("cancel"))
        return self

    def retry(self) -> "Job":
        """Submits what is left of this failed or cancelled job, and returns the new job at once.

        The new job starts with a copy of the finished trials, and runs only the others.
        """
        record = self._transport.record("POST", self._route("retry"), headers=new_request_key())
        return Job(self._transport, record)

    def delete(self) -> None:
        """Deletes the job and its results. The server refuses while the job is queued or running."""
        self._transport.delete(self._route())

    def results(self) -> list[Record]:
        """Fetches one dictionary for each model at each point, in the order of the sweep.

        Each holds the `point`, the `model`, its `metrics` summarised over the trials, and what `theory`
        predicts. For example, `row["metrics"]["node_accuracy"]["mean"]` is a mean accuracy.
        """
        return list(self.iter_results())

    def iter_results(self) -> Iterator[Record]:
        """Yields the same dictionaries as `results`, fetching them a page at a time."""
        return self._transport.rows(self._route("results"))

    def report(self) -> Report:
        """Fetches the report of a `diagnose` job. Until the job has succeeded, it is provisional.

        Raises:
            ApiError: The job is of another kind.
        """
        record = self.report_json()
        return Report(self, record, self._transport.send("GET", self._route("report") + ".html").text)

    def report_json(self) -> Record:
        """Fetches the same report as a plain dictionary, for which the server draws no figures."""
        return self._transport.record("GET", self._route("report"))

    def attention(self) -> list[Record]:
        """Fetches a summary of the attention coefficients for each point, model, layer and head."""
        return list(self._transport.rows(self._route("attention")))

    def edges(self) -> list[Record]:
        """Fetches every attention coefficient of trial 0. The spec must have `keep: [edges]`.

        Each dictionary holds the `point`, `model`, `layer`, `head`, `source`, `target` and `gamma`.
        """
        return self._rows("edges", point=int, layer=int, head=int, gamma=float)

    def candidates(self) -> list[Record]:
        """Fetches the validation score of every candidate in every trial. The spec must have `tune`.

        Each dictionary holds the `point`, `trial` and `model`, the value of each tuned path as text, the
        `validation` score, which is None if the candidate diverged, and whether it was `chosen`.
        """
        return self._rows("candidates", point=int, trial=int, validation=float, chosen="true".__eq__)

    def predictions(self) -> list[Record]:
        """Fetches each model's class for every node in every trial. The spec must have `keep: [predictions]`.

        Each dictionary holds the `point`, `trial`, `model`, `node`, `split`, `label` and `prediction`, and
        the `probability` that the model gave to its prediction.
        """
        return self._rows("predictions", point=int, trial=int, probability=float)

    def frame(self, table: Table = "results") -> "pandas.DataFrame":
        """Fetches one of the job's tables as a pandas frame. Names stay text, even `007` and `NA`.

        Args:
            table: `results` has a line for each point, model and metric. `trials` has such a line for
                each trial. `candidates` needs `tune` in the spec. `predictions` has a line for each node,
                and `edges` one for each coefficient, if the spec's `keep` names them.

        Raises:
            GatlabError: pandas is not installed.
        """
        try:
            import pandas
        except ModuleNotFoundError:
            raise GatlabError("a frame needs pandas: pip install pandas") from None
        return pandas.read_csv(
            self._table(table),
            dtype=dict.fromkeys(_TEXT_COLUMNS, str),
            keep_default_na=False,
            na_values=[""],
        )

    def weights(self, model: str, point: int = 0) -> dict[str, Any]:
        """Fetches the weights that a model learnt in trial 0. The spec must have `keep: [weights]`.

        Args:
            model: The model's name in the spec.
            point: The position of the point in the sweep, counted from 0.

        Returns:
            A NumPy array for each parameter, by name. The further entry `network.json` holds the
                arguments that the network was built with.

        Raises:
            UsageError: The job kept no weights for that model and point.
        """
        import numpy as np

        kept = list(self._transport.rows(self._route("weights")))
        for row in kept:
            if (row["model"], row["point"]) == (model, point):
                return dict(
                    np.load(io.BytesIO(self._transport.send("GET", self._transport.own(row["url"])).content))
                )
        models = ", ".join(dict.fromkeys(row["model"] for row in kept)) or "none"
        raise UsageError(f"job {self.id} kept no weights of {model!r} at point {point}; it kept: {models}")

    def figures(self, *, models: Sequence[str] = (), metric: str | None = None) -> dict[str, str]:
        """Lists the job's figures, as a dictionary from name to title. The first is the main one."""
        listed = self._transport.record("GET", self._route("figures"), params=_choices(models, metric))
        return {row["name"]: row["title"] for row in listed["rows"]}

    def figure(
        self,
        name: str | None = None,
        *,
        width: str | float | None = None,
        models: Sequence[str] = (),
        metric: str | None = None,
    ) -> Figure:
        """Fetches the figure of this name, or by default the main one.

        Args:
            name: One of the names that `figures` gives.
            width: `column`, `page` or a number of inches. The figure is then for a paper, and has no title
                and no caption.
            models: The models to show, in this order. By default all.
            metric: The metric to show, in place of the main one.

        Raises:
            GatlabError: The job has no such figure, perhaps because no trial has finished yet.
        """
        if not (name := name or next(iter(self.figures(models=models, metric=metric)), None)):
            cause = ": nothing that it measured is defined" if self.record["progress"]["done"] else " yet"
            raise GatlabError(f"job {self.id} has no figure{cause}")
        return Figure(self._transport, self.id, name, _choices(models, metric, width))

    def table(
        self, format: Literal["tex", "md"] = "tex", *, models: Sequence[str] = (), metric: str | None = None
    ) -> str:
        """Fetches a table of models by points as LaTeX or Markdown, with the best and its ties in bold.

        Args:
            format: `tex` gives a `tabular` that needs the package booktabs.
            models: The models to show, in this order. Only they compete for the bold.
            metric: The metric to show, in place of the main one.
        """
        path = f"{self._route('table')}.{route(format)[1:]}"
        return self._transport.send("GET", path, params=_choices(models, metric)).text

    def bundle(self, path: FilePath = "bundle.zip") -> Path:
        """Writes the spec, provenance, tables, figures and a plotting script to a zip file, and returns it.

        Raises:
            ApiError: The job has not succeeded.
        """
        self._transport.download(self._route("bundle") + ".zip", Path(path))
        return Path(path)

    def save(self, folder: FilePath | None = None, *, formats: Sequence[str] = ("png",)) -> Path:
        """Writes the job's spec, tables, figures and kept outputs to a folder, and returns the folder.

        Args:
            folder: By default, `gatlab-results/NAME-ID`. Files of the same names are replaced.
            formats: The formats of the figures, from `png`, `svg` and `pdf`. With none, no figure is saved.
        """
        return save_job(self._transport, self.refresh().record, folder, formats)

    def _findings(self) -> str:
        return self.report_json()["summary"] if "report" in self.record["links"] else ""

    def _route(self, *segments: str) -> str:
        return route("jobs", self.id, *segments)

    def _rows(self, table: Table, **types: Callable[[str], object]) -> list[Record]:
        return [
            row | {column: read(row[column]) if row[column] else None for column, read in types.items()}
            for row in csv.DictReader(self._table(table))
        ]

    def _table(self, name: str) -> io.StringIO:
        response = self._transport.send("GET", self._route(name) + ".csv", params={"raw": True})
        return io.StringIO(response.content.decode("utf-8-sig"), newline="")


def _choices(models: Sequence[str], metric: str | None, width: str | float | None = None) -> Record:
    chosen = {"model": models if isinstance(models, str) else list(models), "metric": metric, "width": width}
    return {name: value for name, value in chosen.items() if value}
