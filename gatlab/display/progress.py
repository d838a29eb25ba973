"""A job's progress: a bar in a terminal or a notebook, and occasional lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TimeElapsedColumn, TimeRemainingColumn
from rich.text import Text

from gatlab.display.terminal import console, duration, note, plain
from gatlab.transport import Record

Show = Callable[[Record], None]
"""To be called with each new state of the job."""

_BAR_WIDTH = 20
_LINES_IN_A_LOG = 5


@contextmanager
def progress_display(findings: Callable[[], str]) -> Iterator[Show]:
    """`findings` fetches a line on what is known so far. It is asked whenever more trials have finished."""
    target, done, found = console(stderr=True), 0, ""
    display = _in_terminal(target) if target.is_interactive else _in_log()

    def show(job: Record) -> None:
        nonlocal done, found
        if job["progress"]["done"] != done:
            done = job["progress"]["done"]
            found = findings() if done < job["progress"]["total"] else ""
        draw(job | {"remark": job["waiting"] or found})

    with _in_notebook() if target.is_jupyter else display as draw:
        yield show


@contextmanager
def _in_terminal(target: Console) -> Iterator[Show]:
    times = (TimeElapsedColumn(), "left", TimeRemainingColumn())
    bar = Progress(BarColumn(_BAR_WIDTH), "{task.description}", *times, console=target)
    task = bar.add_task("", total=1)

    def show(job: Record) -> None:
        bar.update(task, description=_count(job), completed=job["progress"]["fraction"])
        live.update(Group(bar, Text(plain(job["remark"]))) if job["remark"] else bar, refresh=True)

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
        stage = (job["status"], job["remark"], int(_LINES_IN_A_LOG * job["progress"]["fraction"]))
        if stage != logged:
            note(_state(job))
        logged = stage

    yield show


def _count(job: Record) -> str:
    progress = job["progress"]
    reused = reused_text(progress, progress["total"])
    return (
        f"{progress['done']:,}/{progress['total']:,} trials, {job['status']}"
        + f", {reused} reused" * bool(reused)
    )


def reused_text(counts: Record, trials: int) -> str | None:
    """Of a job's progress or of an estimate. Runs are named only where whole trials do not tell it all."""
    if not counts.get("reused_runs"):
        return None
    if counts["reused_runs"] * trials == counts["reused"] * counts["runs"]:
        return f"{counts['reused']:,} of {trials:,} trials"
    return f"{counts['reused_runs']:,} of {counts['runs']:,} runs"


def _state(job: Record) -> str:
    state = ", ".join(filter(None, [_count(job), time_left(job)]))
    return plain(f"{state}: {job['remark']}" if job["remark"] else state)


def time_left(job: Record) -> str | None:
    """A server of release 0.1.0 does not say."""
    seconds = job["progress"].get("seconds_left")
    return None if seconds is None else f"about {duration(seconds)} left"
