"""The web page. These routes only draw; whatever changes something, the page asks of the API."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from gatlab_api.http.problems import Problem
from gatlab_api.web import pages, report, sign_in
from gatlab_api.web.rendering import STATIC, error_page

__all__ = ["error_page", "report", "router"]

_STATIC_FILES = {file.name: file for file in STATIC.iterdir()}

router = APIRouter(include_in_schema=False)
router.include_router(sign_in.router)
router.include_router(pages.router)


@router.get("/ui/static/{name}")
async def static_file(name: str) -> FileResponse:
    if name not in _STATIC_FILES:
        raise Problem(404, f"there is no file {name!r}")
    return FileResponse(_STATIC_FILES[name], headers={"Cache-Control": "no-cache"})
