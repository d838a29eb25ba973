"""Every error leaves as RFC 9457 `application/problem+json`, or for a browser as a page."""

import errno
import logging
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gatcore.datasets.preview import Excerpt
from gatcore.errors import Fault, InputError, pointer
from gatlab_store.data.datasets import DatasetConflict, DatasetNotFound
from gatlab_store.errors import (
    DatabaseUnavailable,
    DiskFull,
    IdempotencyKeyReused,
    JobConflict,
    JobNotFound,
    StoreError,
    TooManyJobs,
)

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}
EXPECTED = (HTTPException, InputError, RequestValidationError, StoreError, ClientDisconnect)


class FieldError(BaseModel):
    pointer: str = Field(description="A JSON pointer into the spec, or `/` and the name of a parameter.")
    detail: str


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] | None = Field(None, description="What is wrong with each field, for 422.")
    files: list[Excerpt] | None = Field(
        None, description="For a refused preview, the files as far as they were read."
    )


class Problem(HTTPException):
    """Raise it to answer with an error status and a sentence that names the cause."""


def problem_response(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    faults: Iterable[Fault] = (),
    files: list[Excerpt] | None = None,
) -> Response:
    errors = [FieldError(pointer=_encodable(at), detail=_encodable(cause)) for at, cause in faults]
    if status == 422 and not errors:
        errors = [FieldError(pointer="", detail=_encodable(detail))]
    problem = ProblemDetails(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=_encodable(detail),
        errors=errors or None,
        files=files,
    )
    return Response(problem.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def _encodable(text: str) -> str:
    """A message may quote a lone surrogate from the input, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, which document the errors it can give."""
    content = {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{ProblemDetails.__name__}"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def error_response(error: Exception) -> Response:
    # FastAPI calls any failure to save an upload a fault in the body.
    if any(isinstance(it, OSError) and it.errno == errno.ENOSPC for it in (error, error.__cause__)):
        return problem_response(503, "the server's disk is full", RETRY_SOON)
    match error:
        case HTTPException():
            return problem_response(error.status_code, error.detail, error.headers)
        case InputError():
            return problem_response(422, str(error), faults=error.faults)
        case RequestValidationError():
            # Only the place and the message are kept: the input itself may be huge, or not be JSON.
            faults = [Fault(pointer(*fault["loc"][1:]), fault["msg"]) for fault in error.errors()]
            return error_response(InputError(faults))
        case JobNotFound() | DatasetNotFound():
            return problem_response(404, str(error))
        case JobConflict() | DatasetConflict():
            return problem_response(409, str(error))
        case IdempotencyKeyReused():
            return problem_response(422, str(error))
        case TooManyJobs():
            return problem_response(429, str(error), {"Retry-After": "60"})
        case DiskFull():
            return problem_response(503, str(error), RETRY_SOON)
        case DatabaseUnavailable():
            # The driver's words name the database's host and user, so they go only to the log.
            log.warning(str(error))
            return problem_response(503, "the database is unavailable; try again shortly", RETRY_SOON)
        case ClientDisconnect():
            return problem_response(400, "the connection closed before the request was answered")
    return problem_response(500, "the server met an error, which its log describes")


async def answer_error(request: Request, error: Exception) -> Response:
    response: Response = request.app.state.error_page(request, error_response(error))
    return response


def add_error_handlers(app: FastAPI) -> None:
    # Starlette raises an error again, for the log, only after the handler of plain `Exception`.
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, answer_error)
