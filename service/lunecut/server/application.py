"""Put the application together."""

from functools import cache
from importlib.metadata import version

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from lunecut.core.records import first_fault
from lunecut.core.settings import Settings
from lunecut.server.gateway import Gateway
from lunecut.server.openapi import openapi_document
from lunecut.server.prediction_request import match_prediction
from lunecut.server.problems import problem
from lunecut.server.routes import (
    console,
    datasets,
    edits,
    jobs,
    keys,
    log,
    models,
    operations,
    plots,
    protocol,
    releases,
    reviews,
)
from lunecut.server.service import Service
from lunecut.wire.names import IN_WORDS


def create_app(settings: Settings, warm_helper: bool = False) -> Gateway:
    """The database must be migrated. `warm_helper` keeps a child process ready for uploads."""
    service = Service(settings, warm_helper)
    app = FastAPIOffline(
        title="Lunecut",
        summary="Finds wrong labels, learns a short list of hyperplanes, and serves it.",
        version=version("lunecut"),
        lifespan=service.lifespan,
        docs_url=None,
        redoc_url=None,
        static_url="/docs/static",
        exception_handlers={
            HTTPException: _no_such_route,
            RequestValidationError: _invalid,
            Exception: _to_the_gateway,
        },
    )
    app.state.service = service
    for module in (datasets, edits, reviews, models, releases, log, jobs, plots, keys, protocol, operations, console):
        app.include_router(module.router)
    app.openapi = cache(lambda: openapi_document(app))  # type: ignore[method-assign]
    return Gateway(service, app)


async def _to_the_gateway(_: Request, error: Exception) -> Response:
    raise error


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    faults = [{**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()]
    for fault in faults:
        if rule := IN_WORDS.get(fault.get("ctx", {}).get("pattern")):
            fault.update(type="name", msg=rule)
    raise first_fault(faults, request.scope.get("body_type"))


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    path, status, headers = request.scope["path"], error.status_code, error.headers
    if match_prediction(path):
        status, headers = 405, {"Allow": "POST"}
    reply = problem(path, status, f"There is no route {request.method} {path[:200]}. /docs lists them.")
    return Response(reply.body, status, headers, reply.content_type.decode())
