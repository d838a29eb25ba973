"""What the client raises, and the exit code that each error gives on the command line."""

from collections.abc import Sequence
from enum import IntEnum
from http import HTTPStatus

from gatcore.errors import Fault


class ExitCode(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3
    NOT_ALLOWED = 4
    CANCELLED = 5
    INTERRUPTED = 130


class GatlabError(Exception):
    """The base of the client's errors. The message is meant for the user."""

    exit_code = ExitCode.FAILED


class UsageError(GatlabError, ValueError):
    """Input that is refused before any server sees it, such as an unreadable spec file."""

    exit_code = ExitCode.BAD_INPUT


class UnreachableError(GatlabError):
    """No answer came from the server."""

    exit_code = ExitCode.UNREACHABLE


class ApiError(GatlabError):
    """The server refused a request. `faults` holds a JSON pointer and a cause for each wrong field."""

    def __init__(self, message: str, status: int, faults: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.faults = list(faults)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            self.exit_code = ExitCode.NOT_ALLOWED
        elif HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR:
            self.exit_code = ExitCode.BAD_INPUT


class JobError(GatlabError):
    """A job that was waited for failed or was cancelled. Its finished trials stay readable."""

    def __init__(self, job_id: str, status: str, cause: str | None) -> None:
        super().__init__(
            f"job {job_id} failed: {cause}" if status == "failed" else f"job {job_id} was {status}"
        )
        self.job_id = job_id
        self.status = status
        if status == "cancelled":
            self.exit_code = ExitCode.CANCELLED
