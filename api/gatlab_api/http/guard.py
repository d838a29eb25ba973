"""What every request must pass before a route sees it."""

import asyncio
import re
import time

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gatlab_api.http.access import require_caller
from gatlab_api.http.problems import Problem, answer_error
from gatlab_api.service import is_loopback, service_of
from gatlab_store.errors import DatabaseUnavailable

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_PORT = re.compile(r":[0-9]*$")
_RESPONSE_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY"}
_SLOWEST_BYTES_PER_SECOND = 1_000


class Guard:
    """Refuses other sites' requests, NUL in addresses, and bodies that are too large or too slow."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_RESPONSE_HEADERS)
                if service_of(request).needs_tokens:
                    _keep_private(headers)
            await send(message)

        request = Request(scope, receive)
        try:
            _check_host(request)
            _check_origin(request)
            _check_address(scope)
            receive = await _limit_body(request)
        except (Problem, DatabaseUnavailable) as error:
            return await (await answer_error(request, error))(scope, receive, send_with_headers)
        return await self._app(scope, receive, send_with_headers)


def _keep_private(headers: MutableHeaders) -> None:
    """Or the browser would still show it after signing out. The Back button heeds only `no-store`."""
    if headers.get("cache-control") != "no-cache":  # The page's own scripts and styles.
        headers["Cache-Control"] = "no-store"


def _check_host(request: Request) -> None:
    """Without tokens, a site whose name its owner points at this machine could read and submit."""
    service = service_of(request)
    if service.needs_tokens or not service.on_loopback:
        return
    host = _PORT.sub("", request.headers.get("host", "")).strip("[]").lower()
    if not is_loopback(host) and host not in service.settings.allowed_hosts:
        raise Problem(
            403,
            f"a server without tokens does not answer to the host name {host!r}: "
            "use 127.0.0.1, set GATLAB_AUTH=on, or add the name to GATLAB_ALLOWED_HOSTS",
        )


def _check_origin(request: Request) -> None:
    """Another port of this machine is another site too, although the browser would send it the cookie."""
    headers = request.headers
    fetched_from, origin = headers.get("sec-fetch-site"), headers.get("origin")
    # The browser's own word comes first, because it stays true behind a proxy that rewrites Host.
    if fetched_from == "same-origin":
        return
    foreign_origin = origin is not None and origin.partition("://")[2] != headers.get("host")
    foreign_change = fetched_from in ("cross-site", "same-site") and request.method not in _SAFE_METHODS
    if foreign_origin or foreign_change:
        raise Problem(403, "the request's Origin is another site, whose pages may not use this server")


def _check_address(scope: Scope) -> None:
    # Postgres cannot hold NUL. Bytes that are not UTF-8 arrive as U+FFFD, and no header can carry NUL.
    if "\0" in scope["path"] or b"%00" in scope["query_string"]:
        raise Problem(400, "the address holds a NUL character")


async def _limit_body(request: Request) -> Receive:
    """Starlette's own limit answers in plain text, and cannot name the setting."""
    settings = service_of(request).settings
    setting = "max_spec_bytes"
    if request.method == "POST" and request.scope["path"] in ("/datasets", "/datasets/preview"):
        # FastAPI reads a form before it runs a route's dependencies, so a stranger could fill the disk.
        await require_caller(request)
        setting = "max_upload_bytes"
    received, is_whole, began = 0, False, time.monotonic()

    def check(size: int) -> None:
        if size > getattr(settings, setting):
            raise Problem(413, f"the body has more bytes than {settings.describe(setting)}")

    async def receive() -> Message:
        nonlocal received, is_whole
        if is_whole:
            return await request.receive()
        ahead = received / _SLOWEST_BYTES_PER_SECOND - (time.monotonic() - began)
        try:
            async with asyncio.timeout(settings.request_timeout_seconds + min(ahead, 0)):
                message = await request.receive()
        except TimeoutError:
            cause = f"the body stalled for more seconds than {settings.describe('request_timeout_seconds')}"
            raise Problem(408, cause, {"Connection": "close"}) from None
        is_whole = not message.get("more_body")
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return receive
