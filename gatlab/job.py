"""A job on a server, and what it produced."""

import csv
import io
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from gatlab.errors import GatlabError, JobError, UsageError
from gatlab.progress import progress_display
from gatlab.saving import FigureFormat, save_job
from gatlab.transport import FilePath, Record, Transport, new_request_key, route

if TYPE_CHECKING:
    import pandas

_LONGEST_POLL_SECONDS = 0.5
_TEXT_COLUMNS = ("model", "source", "target", "baseline")


class Figure:
    """One of a job's figures. A notebook shows it inline."""

    def __init__(self, transport: Transport, job_id: str, name: str) -> None:
        self.name = name
        self._transport = transport
        self._path = route("jobs", job_id, "figures", name)
        self.png = transport.send("GET", f"{self._path}.png").content

    def save(self, path: FilePath) -> None:
        """Writes the figure in the format that the file's suffix names: .png, .svg or .pdf."""
        suffix = Path(path).suffix.lower().lstrip(".")
        if suffix not in list(FigureFormat):
            raise UsageError(f"{path}: the file name must end in .png, .svg or .pdf")
        self._transport.download(f"{self._path}.{suffix}", Path(path))

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return f"<Figure {self.name}>"


class Job:
    """One run of a spec. `record` is the API's job as last seen; `refresh` and `wait` renew it."""

    def __init__(self, transport: Transport, record: Record) -> None:
        self._transport = transport
        self.record = record

    @property
    def id(self) -> str:
        return str(self.record["id"])

    @property
    def status(self) -> str:
        return str(self.record["status"])

    @property
    def is_final(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def spec(self) -> Record:
        """The spec with every default filled in."""
        return dict(self.record["spec"])

    def __repr__(self) -> str:
        progress = self.record["progress"]
        return f"<Job {self.id}: {self.status}, {progress['done']}/{progress['total']} trials>"

    def refresh(self) -> Self:
        self.record = self._transport.record("GET", self._route())
        return self

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Returns once the job has succeeded, and raises JobError if it failed or was cancelled.

        After a TimeoutError or an interrupt, the job goes on.
        """
        began, pause = time.monotonic(), 0.02
        with progress_display() if progress else nullcontext(lambda record: None) as show:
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
        """Stops the job. Its finished trials stay readable."""
        self.record = self._transport.record("POST", self._route("cancel"))
        return self

    def retry(self) -> "Job":
        """A new job that starts from the finished trials of this failed or cancelled one."""
        record = self._transport.record("POST", self._route("retry"), headers=new_request_key())
        return Job(self._transport, record)

    def delete(self) -> None:
        self._transport.delete(self._route())

    def results(self) -> list[Record]:
        """One record for each point and model. They are partial until the job has succeeded."""
        return list(self.iter_results())

    def iter_results(self) -> Iterator[Record]:
        """The same records, fetched a page at a time."""
        return self._transport.rows(self._route("results"))

    def attention(self) -> list[Record]:
        """One record for each point, model, layer and head."""
        return list(self._transport.rows(self._route("attention")))

    def edges(self) -> list[Record]:
        """Every attention coefficient of trial 0, for a spec that keeps `edges`."""
        return [
            {
                **row,
                **{key: int(row[key]) for key in ("point", "layer", "head")},
                "gamma": float(row["gamma"]),
            }
            for row in csv.DictReader(self._table("edges"))
        ]

    def frame(self, table: Literal["results", "trials", "edges"] = "results") -> "pandas.DataFrame":
        """One of the job's tidy tables. Names stay text, even `007` and `NA`."""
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
        """A trained model's parameters in trial 0, as NumPy arrays, for a spec that keeps `weights`."""
        import numpy as np

        kept = list(self._transport.rows(self._route("weights")))
        for row in kept:
            if (row["model"], row["point"]) == (model, point):
                return dict(
                    np.load(io.BytesIO(self._transport.send("GET", self._transport.own(row["url"])).content))
                )
        models = ", ".join(dict.fromkeys(row["model"] for row in kept)) or "none"
        raise UsageError(f"job {self.id} kept no weights of {model!r} at point {point}; it kept: {models}")

    def figures(self) -> dict[str, str]:
        """The title of each figure, by name. The first is the main one."""
        return {row["name"]: row["title"] for row in self._transport.rows(self._route("figures"))}

    def figure(self, name: str | None = None) -> Figure:
        """The named figure, or the main one."""
        if not (name := name or next(iter(self.figures()), None)):
            cause = ": nothing that it measured is defined" if self.record["progress"]["done"] else " yet"
            raise GatlabError(f"job {self.id} has no figure{cause}")
        return Figure(self._transport, self.id, name)

    def save(self, folder: FilePath | None = None, *, formats: Sequence[str] = ("png",)) -> Path:
        """Writes all that the job has produced, with figures in the given formats. Returns the folder."""
        return save_job(self._transport, self.refresh().record, folder, formats)

    def _route(self, *segments: str) -> str:
        return route("jobs", self.id, *segments)

    def _table(self, name: str) -> io.StringIO:
        response = self._transport.send("GET", self._route(name) + ".csv", params={"raw": True})
        return io.StringIO(response.content.decode("utf-8-sig"), newline="")
