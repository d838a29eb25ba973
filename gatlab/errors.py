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
    """The base class of the client's errors. Its message is written to be shown to the user."""

    exit_code = ExitCode.FAILED


class UsageError(GatlabError, ValueError):
    """The client refused some input before sending it, such as an unreadable spec file."""

    exit_code = ExitCode.BAD_INPUT


class UnreachableError(GatlabError):
    """No answer came, even after the client had tried again, or the server is not gatlab."""

    exit_code = ExitCode.UNREACHABLE


class ApiError(GatlabError):
    """The server refused a request. The message is the server's own explanation, if it gave one.

    Attributes:
        status (int): The HTTP status code, such as 422 for an invalid spec.
        faults (list): One entry for each wrong field. Its `pointer` locates the field, as in `/data/q`,
            and its `detail` says what is wrong.
    """

    def __init__(self, message: str, status: int, faults: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.faults = list(faults)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            self.exit_code = ExitCode.NOT_ALLOWED
        elif HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR:
            self.exit_code = ExitCode.BAD_INPUT


class JobError(GatlabError):
    """A job that you waited for failed or was cancelled. Its finished trials stay readable.

    Attributes:
        job_id (str): The job's id.
        status (str): `failed` or `cancelled`.
    """

    def __init__(self, job_id: str, status: str, cause: str | None) -> None:
        super().__init__(
            f"job {job_id} failed: {cause}" if status == "failed" else f"job {job_id} was {status}"
        )
        self.job_id = job_id
        self.status = status
        if status == "cancelled":
            self.exit_code = ExitCode.CANCELLED
