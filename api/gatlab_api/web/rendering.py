"""Templates, and the headers that keep a page to its own origin."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from gatcore.results.wording import number_text
from gatcore.studies.diagnose import sentences, tables
from gatlab_api.http.problems import ProblemDetails
from gatlab_api.routes.presenting import address
from gatlab_api.service import service_of
from gatlab_api.web import formats

STATIC = Path(__file__).parent / "static"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "private, no-cache",
    "Referrer-Policy": "same-origin",
}

templates = Environment(
    loader=PackageLoader("gatlab_api.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals["address"] = address
templates.filters |= {
    "ago": formats.ago,
    "grouped": "{:,}".format,
    "duration": formats.duration,
    "json": formats.json_text,
    "number": number_text,
    "sentence": formats.sentence,
    "setting": formats.setting,
    "segment": lambda text: quote(text, safe=""),
    "yaml": tables.spec_text,
    "points": sentences.points,
    "interval": sentences.interval,
    "family_table": tables.family_table,
    "band_tables": tables.band_tables,
}


def frame_of(request: Request) -> dict[str, Any]:
    """What every page is told."""
    return {
        "caller": getattr(request.state, "caller", None),
        "needs_tokens": service_of(request).needs_tokens,
        "path": request.url.path,
    }


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    return rendered(template, status, **frame_of(request) | context)


def error_page(request: Request, answer: Response) -> Response:
    """The same error, for a person at a browser. A program may accept HTML too, and still gets JSON."""
    is_page = request.method == "GET" and f"{request.url.path.rstrip('/') or '/ui'}/".startswith("/ui/")
    # Browsers send this header when they open an address, and never from a script.
    if answer.status_code < 400 or not (is_page or "upgrade-insecure-requests" in request.headers):
        return answer
    problem = ProblemDetails.model_validate_json(bytes(answer.body))
    shown = page(request, "error.html", answer.status_code, problem=problem)
    shown.headers.update({name: it for name, it in answer.headers.items() if not name.startswith("content-")})
    return shown


def rendered(template: str, status: int = 200, **context: Any) -> HTMLResponse:
    return HTMLResponse(templates.get_template(template).render(context), status, _HEADERS)
