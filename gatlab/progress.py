"""A job's progress, as a bar in a terminal or notebook and as occasional lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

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
    bar = Progress(
        BarColumn(24),
        "{task.description}",
        TimeElapsedColumn(),
        "left",
        TimeRemainingColumn(),
        console=target,
    )
    task = bar.add_task("", total=1)
    # Redirected, standard output would end up on standard error.
    with Live(console=target, redirect_stdout=False) as live:

        def draw(job: Record) -> None:
            bar.update(task, description=_count(job), completed=job["progress"]["fraction"])
            live.update(Group(bar, Text(plain(job["waiting"]))) if job["waiting"] else bar, refresh=True)

        yield draw


def _logger() -> Callable[[Record], None]:
    logged = None

    def log(job: Record) -> None:
        nonlocal logged
        stage = (job["status"], job["waiting"], int(_LINES_IN_A_LOG * job["progress"]["fraction"]))
        if stage != logged:
            note(f"{_count(job)}: {job['waiting']}" if job["waiting"] else _count(job))
        logged = stage

    return log


def _count(job: Record) -> str:
    return "{done:,}/{total:,} trials, ".format_map(job["progress"]) + str(job["status"])
