"""The upload page and the API reference. Neither loads anything from the internet."""

from functools import cache
from typing import Any

import holidays
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader

from loadahead.messages import list_languages, load_catalog
from loadahead.server.middleware import MAX_BODY_BYTES

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

SECURITY_HEADERS = {
    # The report is shown in an iframe, which inherits this policy.
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src "
    "'unsafe-inline'; img-src data: blob:; connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


@router.get("/")
def get_upload_page() -> HTMLResponse:
    """Render the page, with its text in every language for the script to choose from."""
    catalogs = {
        language: {**load_catalog(language, "controls"), **_load_page_text(language)}
        for language in list_languages()
    }
    config = {"catalogs": catalogs, "countries": _list_countries(), "maxBytes": MAX_BODY_BYTES}
    return _render_page("upload.html", config=config)


@router.get("/docs")
def get_api_reference(request: Request) -> HTMLResponse:
    """Render the OpenAPI schema."""
    return _render_page("docs.html", api=request.app.openapi())


def _load_page_text(language: str) -> dict[str, Any]:
    prefix, catalog = "server.page.", load_catalog(language, "server")
    return {code.removeprefix(prefix): catalog[code] for code in catalog if code.startswith(prefix)}


def _render_page(name: str, **values: Any) -> HTMLResponse:
    html = _create_environment().get_template(name).render(**values)
    return HTMLResponse(html, headers=SECURITY_HEADERS)


@cache
def _create_environment() -> Environment:
    loaders = [PackageLoader(f"loadahead.{package}", "assets") for package in ("server", "reports")]
    return Environment(loader=ChoiceLoader(loaders), autoescape=True)


@cache
def _list_countries() -> dict[str, list[str]]:
    return holidays.list_supported_countries(include_aliases=False)
