"""The web console's files and the page of API docs. Their links are relative, so they work under any sub-path."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.staticfiles import StaticFiles

# Plotly adds an empty <style> and fills it through the CSSOM. This is the hash of the empty text.
EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {EMPTY_STYLE}; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {"content-security-policy": POLICY, "referrer-policy": "no-referrer", "cache-control": "no-cache"}
PLOTLY = "plotly.min.js"


router = APIRouter(include_in_schema=False)
own_files = StaticFiles(packages=[("lunecut.server", "console")])
# The build puts it there (hatch_build.py), also when the package itself is installed as a link to its source.
plotly_files = StaticFiles(directory=Path(str(distribution("lunecut").locate_file("lunecut/plotly"))), check_dir=False)


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await file(request, "index.html")


@router.api_route("/docs", methods=["GET", "HEAD"])
async def docs() -> Response:
    return get_swagger_ui_html(
        title="Lunecut API",
        openapi_url="openapi.json",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="console/lune.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.api_route("/console/{path:path}", methods=["GET", "HEAD"])
async def file(request: Request, path: str) -> Response:
    response = await (plotly_files if path == PLOTLY else own_files).get_response(path, request.scope)
    response.headers.update(HEADERS)
    return response
