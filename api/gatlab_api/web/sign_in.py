"""Signing in: the token is kept in a cookie that scripts cannot read."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from gatlab_api.http.access import COOKIE_NAME, identify, token_holder
from gatlab_api.http.dependencies import ServiceDep
from gatlab_api.http.problems import Problem
from gatlab_api.routes.presenting import address
from gatlab_api.web.rendering import page

COOKIE_SECONDS = 30 * 86_400
_OWN_PAGE = re.compile(r"/(ui/[!-~]*)?")

router = APIRouter()


async def require_sign_in(request: Request) -> None:
    request.state.caller = await identify(request)
    if request.state.caller:
        return
    if request.method != "GET":
        raise Problem(401, "sign in first", {"WWW-Authenticate": "Bearer"})
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
    raise Problem(303, "sign in first", {"Location": address("/ui/sign-in", then=wanted)})


@router.get("/ui/sign-in")
async def sign_in_page(request: Request, then: str = "/") -> Response:
    if await identify(request):
        return _go_to(then)
    return page(request, "sign_in.html", then=then, refused=False)


@router.post("/ui/sign-in")
async def sign_in(
    request: Request,
    service: ServiceDep,
    token: Annotated[str, Form()] = "",
    then: Annotated[str, Form()] = "/",
) -> Response:
    token = token.strip()
    if not await token_holder(service, token):
        return page(request, "sign_in.html", 403, then=then, refused=True)
    response = _go_to(then)
    # Lax, so that a link to a job in a chat opens signed in. The guard refuses other sites' changes.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(COOKIE_NAME, token, COOKIE_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/ui/sign-out")
async def sign_out() -> Response:
    response = _go_to("/")
    response.delete_cookie(COOKIE_NAME)
    return response


def _go_to(wanted: str) -> Response:
    """Only to this server's pages, whatever a link asked for."""
    return RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else "/", 303)
