"""A job's progress, as a bar in a terminal or notebook and as occasional lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from gatlab.terminal import console, note, plain
from gatlab.transport import Record

_LINES_IN_A_LOG = 5


@contextmanager
def progress_display() -> Iterator[Callable[[Record], None]]:
    """Yields the function to call with each new state of the job."""
    target = console(stderr=True)
    if not (target.is_interactive or target.is_jupyter):
        yield _logger()
        return
    columns = (BarColumn(30), MofNCompleteColumn(), "trials", TimeElapsedColumn(), TimeRemainingColumn())
    status = TextColumn("{task.description}", markup=False)
    # Redirected, standard output would end up on standard error.
    with Progress(*columns, status, console=target, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def draw(job: Record) -> None:
            done, total = job["progress"]["done"], job["progress"]["total"]
            bar.update(task, description=plain(_state(job)), completed=done, total=total)

        yield draw


def _logger() -> Callable[[Record], None]:
    logged = None

    def log(job: Record) -> None:
        nonlocal logged
        done, total = job["progress"]["done"], job["progress"]["total"]
        stage = (_state(job), _LINES_IN_A_LOG * done // total)
        if stage != logged:
            note(f"{done:,}/{total:,} trials, {_state(job)}")
        logged = stage

    return log


def _state(job: Record) -> str:
    return f"{job['status']}: {job['waiting']}" if job.get("waiting") else str(job["status"])
