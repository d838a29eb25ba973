"""Who is calling, and what they may do."""

from dataclasses import dataclass

from fastapi import Request

from gatlab_api.http.problems import Problem
from gatlab_api.service import Service, service_of

COOKIE_NAME = "gatlab_token"


@dataclass(frozen=True)
class Caller:
    name: str
    admin: bool

    def require_owner(self, owner: str | None, action: str) -> None:
        if not self.admin and owner != self.name:
            raise Problem(403, f"only its owner ({owner}) or an admin may {action}")


LOCAL_CALLER = Caller("local", admin=True)
"""Everyone, on a server without tokens."""


async def token_holder(service: Service, token: str) -> Caller | None:
    record = await service.tokens.get(token)
    return Caller(record.name, record.admin) if record else None


async def identify(request: Request) -> Caller | None:
    """The caller, by the bearer token or else the web page's cookie. None without a valid token."""
    service = service_of(request)
    if not service.needs_tokens:
        return LOCAL_CALLER
    token = _presented_token(request)
    return await token_holder(service, token) if token else None


async def require_caller(request: Request) -> Caller:
    if caller := await identify(request):
        return caller
    if _presented_token(request):
        cause = "the token is unknown or revoked"
    else:
        cause = "this server needs a token (Authorization: Bearer, or GATLAB_TOKEN for the client)"
    detail = f"{cause}; an administrator makes one with `gatlab token create NAME`"
    raise Problem(401, detail, {"WWW-Authenticate": "Bearer"})


def _presented_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE_NAME)
