"""What runs in an errand's process. It imports little, so that the process gives way before loading more."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from gatlab_worker.priority import give_way

if TYPE_CHECKING:
    from gatlab_store.database import Database
    from gatlab_store.settings import Settings

T = TypeVar("T")

_databases: list["Database"] = []


@cache
def prepare() -> None:
    give_way()
    # The terminal's Ctrl-C is for the server, whose end closes our standard input.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


class _OutOfTime(BaseException):
    """No `except` on its way may take it for a fault of its own."""


def _interrupt(*_: object) -> None:
    raise _OutOfTime


def carry_out(settings: "Settings", errand: Callable[["Database"], T]) -> T:
    from gatlab_api.http.problems import EXPECTED, Problem
    from gatlab_store.database import Database
    from gatlab_store.logs import configure_logging

    if not _databases:
        sys.stderr = sys.__stderr__
        configure_logging(settings)
        _databases.append(Database(settings))
    signal.signal(signal.SIGPROF, _interrupt)
    signal.setitimer(signal.ITIMER_PROF, settings.max_errand_seconds)
    try:
        return errand(_databases[0])
    except _OutOfTime:
        limit = settings.describe("max_errand_seconds")
        raise Problem(422, f"this takes more seconds than {limit}: use fewer points or models") from None
    except EXPECTED:
        raise
    except Exception:
        # Only the exception itself travels back to the API.
        logging.getLogger(__name__).exception("an errand failed")
        raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
