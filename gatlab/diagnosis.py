"""The report of a diagnosis, as the client holds it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gatlab.transport import FilePath, Record

if TYPE_CHECKING:
    from gatlab.job import Job


class Report(Mapping[str, Any]):
    """What `Client.diagnose` and `Job.report` return. A notebook shows it as a page.

    It reads like the dictionary that `GET /jobs/{id}/report` gives, so
    `report["questions"]["attention"]["verdict"]` is `helps`, `hurts` or `no_evidence`.

    Attributes:
        job (Job): The job that it reports on.
        html (str): The report as one self-contained page.
    """

    def __init__(self, job: "Job", record: Record, html: str) -> None:
        self.job, self.html, self._record = job, html, record

    def save(self, path: FilePath) -> None:
        """Writes the page to a file."""
        Path(path).write_text(self.html, encoding="utf-8")

    def __getitem__(self, field: str) -> Any:
        return self._record[field]

    def __iter__(self) -> Iterator[str]:
        return iter(self._record)

    def __len__(self) -> int:
        return len(self._record)

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return f"<Report: {self['summary']}>"
