"""A job's progress: a bar in a terminal or a notebook, and occasional lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

from gatlab.display.terminal import console, note, plain
from gatlab.transport import Record

Show = Callable[[Record], None]
"""To be called with each new state of the job."""

_BAR_WIDTH = 20
_LINES_IN_A_LOG = 5


def progress_display() -> AbstractContextManager[Show]:
    target = console(stderr=True)
    if target.is_jupyter:
        return _in_notebook()
    return _in_terminal(target) if target.is_interactive else _in_log()


@contextmanager
def _in_terminal(target: Console) -> Iterator[Show]:
    times = (TimeElapsedColumn(), "left", TimeRemainingColumn())
    bar = Progress(BarColumn(_BAR_WIDTH), "{task.description}", *times, console=target)
    task = bar.add_task("", total=1)

    def show(job: Record) -> None:
        bar.update(task, description=_count(job), completed=job["progress"]["fraction"])
        live.update(Group(bar, Text(plain(job["waiting"]))) if job["waiting"] else bar, refresh=True)

    # Redirected, standard output would end up on standard error.
    with Live(console=target, redirect_stdout=False) as live:
        yield show


@contextmanager
def _in_notebook() -> Iterator[Show]:
    """Rich would need ipywidgets here, whereas every notebook honours a carriage return."""
    line = ""

    def show(job: Record) -> None:
        nonlocal line
        bar = ("█" * int(_BAR_WIDTH * job["progress"]["fraction"])).ljust(_BAR_WIDTH, "░")
        line = f"{bar} {_state(job)}".ljust(len(line))
        print(f"\r{line}", end="", flush=True)

    try:
        yield show
    finally:
        print()


@contextmanager
def _in_log() -> Iterator[Show]:
    logged = None

    def show(job: Record) -> None:
        nonlocal logged
        stage = (job["status"], job["waiting"], int(_LINES_IN_A_LOG * job["progress"]["fraction"]))
        if stage != logged:
            note(_state(job))
        logged = stage

    yield show


def _count(job: Record) -> str:
    return f"{job['progress']['done']:,}/{job['progress']['total']:,} trials, {job['status']}"


def _state(job: Record) -> str:
    return plain(f"{_count(job)}: {job['waiting']}" if job["waiting"] else _count(job))
