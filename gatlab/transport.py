"""HTTP to one server: the token, retries, pages, and refusals as exceptions."""

import itertools
import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from gatcore.errors import Fault, InputError
from gatlab.errors import ApiError, UnreachableError, UsageError

Record = dict[str, Any]
"""A JSON object, as the API describes it."""
FilePath = str | os.PathLike[str]
Result = TypeVar("Result")

_log = logging.getLogger("gatlab")

_FIRST_CONTACT_SECONDS = 1.5
"""The patience with a server that has never answered: its address is more likely wrong than restarting."""
_LONGEST_PAUSE_SECONDS = 2.0
_TRANSIENT = {HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT}
_NOT_ALLOWED = {HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN}
_LONGEST_GREETING_BYTES = 4096
_LOOPBACK = {"127.0.0.1", "::1", "localhost"}
_TIMEOUT = httpx.Timeout(30, connect=5)
_SLOW_TIMEOUT = httpx.Timeout(1800, connect=5)


def route(*segments: str) -> str:
    """A path in which no segment, whoever named it, can reach another route."""
    return "".join("/" + quote(segment, safe="").replace(".", "%2E") for segment in segments)


def new_request_key() -> dict[str, str]:
    """The header that makes the server act once, however often a request arrives."""
    return {"Idempotency-Key": str(uuid.uuid4())}


class Transport:
    """Every request may be sent more than once, so callers make theirs safe to repeat."""

    def __init__(self, url: str | None, token: str | None, patience: float) -> None:
        headers = _authorization(token)
        self._resources = ExitStack()
        self.temporary = False
        address = _parse_address(url or self._join_embedded_service())
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._patience = patience
        self._has_answered = self._is_gatlab = False
        self._http = httpx.Client(
            base_url=address,
            headers=headers,
            timeout=_TIMEOUT,
            # A proxy cannot reach this machine's loopback, and should not see the token.
            trust_env=address.host not in _LOOPBACK,
        )

    def close(self) -> None:
        self._http.close()
        self._resources.close()

    @staticmethod
    def own(link: str) -> str:
        """A link from an answer, without any host that it names: the token goes to this server alone."""
        return "/" + httpx.URL(link).raw_path.decode().lstrip("/")

    def send(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._persist(lambda: self._accept(self._http.request(method, path, **options)))

    def record(self, method: str, path: str, **options: Any) -> Record:
        response = self.send(method, path, **options)
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise self._not_gatlab(response) from None

    def post_slowly(self, path: str, **options: Any) -> Record:
        """For a request during which the server may download or import a dataset."""
        return self.record("POST", path, timeout=_SLOW_TIMEOUT, **options)

    def rows(self, path: str, **filters: str | int | None) -> Iterator[Record]:
        """The rows of every page, each page fetched when it is needed."""
        query = {name: value for name, value in filters.items() if value is not None}
        page = self.record("GET", path, params=query)
        yield from page["rows"]
        while page.get("next"):
            page = self.record("GET", self.own(page["next"]))
            yield from page["rows"]

    def delete(self, path: str) -> None:
        attempts = itertools.count()

        def attempt() -> None:
            is_repeat = next(attempts) > 0
            response = self._http.delete(path)
            # The attempt whose answer was lost may have done the deed.
            if not (is_repeat and response.status_code == HTTPStatus.NOT_FOUND):
                self._accept(response)

        self._persist(attempt)

    def download(self, path: str, target: Path, **options: Any) -> None:
        """Streams an answer to a file, which appears only once it is whole."""
        partial = target.with_name(target.name + ".part")

        def attempt() -> None:
            with self._http.stream("GET", path, timeout=_SLOW_TIMEOUT, **options) as response:
                chunks = self._accept(response).iter_bytes()
                with partial.open("wb") as file:
                    file.writelines(chunks)

        try:
            self._persist(attempt)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def _join_embedded_service(self) -> str:
        from gatlab_api.hosting.local import StartError, local_service

        try:
            service = self._resources.enter_context(local_service())
        except StartError as error:
            raise UnreachableError(str(error)) from None
        self.temporary = service.temporary
        return service.url

    def _greet(self) -> None:
        """Goes before the first request, so that no other kind of server is sent a spec, or believed."""
        with self._http.stream("GET", "/me") as response:
            # Another server's answer may never end.
            body = _parse_json(next(response.iter_bytes(_LONGEST_GREETING_BYTES), b""))
        match body:
            case {"name": str(), "admin": bool()} if response.is_success:
                self._has_answered = self._is_gatlab = True
            case _ if response.is_server_error or response.status_code in _NOT_ALLOWED:
                # This may be gatlab, or a proxy in front of it.
                raise self._refusal(response, body)
            case _:
                raise self._not_gatlab(response)

    def _not_gatlab(self, response: httpx.Response) -> UnreachableError:
        return UnreachableError(f"{self.url} answers, but not as a gatlab server ({_outline(response)})")

    def _accept(self, response: httpx.Response) -> httpx.Response:
        if not response.is_success:
            raise self._refusal(response, _parse_json(response.read()))
        return response

    def _refusal(self, response: httpx.Response, body: Any) -> ApiError:
        status = response.status_code
        # A body in any other shape than gatlab's comes from a proxy, or from another kind of server.
        with suppress(KeyError, TypeError):
            if body["status"] == status and body["title"]:
                faults = [Fault(error["pointer"], error["detail"]) for error in body.get("errors") or []]
                message = str(InputError(faults) if faults else body["detail"])
                self._has_answered = True
                return ApiError(message, status, faults)
        return ApiError(f"{self.url} answered {_outline(response)}", status)

    def _persist(self, attempt: Callable[[], Result]) -> Result:
        """Repeats an attempt through an outage, until patience runs out."""
        outage_began, pause = None, 0.1
        while True:
            try:
                if not self._is_gatlab:
                    self._greet()
                return attempt()
            except httpx.RequestError as error:
                cause = str(error) or type(error).__name__
                failure: Exception = UnreachableError(f"cannot reach the server at {self.url}: {cause}")
            except ApiError as error:
                if error.status not in _TRANSIENT:
                    raise
                failure = error
            if outage_began is None:
                outage_began = time.monotonic()
                if self._has_answered and self._patience:
                    _log.warning("%s is unavailable; trying again for %g s", self.url, self._patience)
            patience = self._patience if self._has_answered else min(self._patience, _FIRST_CONTACT_SECONDS)
            if time.monotonic() + pause > outage_began + patience:
                raise failure
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _parse_address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL as error:
        raise UsageError(f"{url!r} is not a server address: {error}") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise UsageError(f"{url!r} is not a server address, such as http://127.0.0.1:8000")
    return address


def _authorization(token: str | None) -> dict[str, str]:
    if not (token := (token or "").strip()):
        return {}
    if not (token.isascii() and token.isprintable()):
        raise UsageError("the token holds characters that no token has; copy it again")
    return {"Authorization": f"Bearer {token}"}


def _parse_json(body: bytes) -> object:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _outline(response: httpx.Response) -> str:
    moved = f", pointing to {response.headers['location']}" if response.has_redirect_location else ""
    return f"{response.status_code} {response.reason_phrase}{moved}"
