"""What the FastAPI routes share: parameters, strict JSON bodies, and replies from a file."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import IO, Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.responses import StreamingResponse

from lunecut.api.bodies import chunks_of, receive_body, whole
from lunecut.api.service import Service
from lunecut.serving.documents import not_json
from lunecut.store.names import ALIAS_NAME, IDENTIFIER, MAX_VERSION, MODEL_NAME

API = "/api/v1"
EXAMPLE_ID = "065f0c3a9d41e27b80c1d5aa"
SMALL_UPLOAD_BYTES = 2**16


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
Id = Annotated[str, Path(pattern=f"^{IDENTIFIER}$", examples=[EXAMPLE_ID])]
ModelName = Annotated[str, Path(pattern=f"^{MODEL_NAME}$", examples=["example"])]
AliasName = Annotated[str, Path(pattern=f"^{ALIAS_NAME}$", examples=["production"])]
VersionNumber = Annotated[int, Path(ge=1, le=MAX_VERSION, examples=[1])]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items in a page.")]
CURSOR = "The `next` of the page before."
Cursor = Annotated[str | None, Query(pattern=f"^{MODEL_NAME}$", description=CURSOR)]
NumberCursor = Annotated[int | None, Query(ge=0, le=2 * MAX_VERSION, description=CURSOR)]
IdempotencyKey = Annotated[
    str | None,
    Header(pattern=r"^[ -~]{1,200}$", description="A retry with the same key, within a day, does the work only once."),
]
PAGE = 100


class DecodedRequest(Request):
    """A request whose body has been read and decoded already."""

    content: bytes
    document: Any

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.document


class StrictJsonRoute(APIRoute):
    """Bounds a JSON body, refuses NaN and broken Unicode, and needs no Content-Type, so that `curl -d` works."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            limit, length = request.app.state.service.settings.max_json_bytes, request.headers.get("content-length")
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            decoded = DecodedRequest(request.scope, request.receive)
            decoded.content = whole(await receive_body(request.receive, length, limit, limit, "LUNECUT_MAX_JSON_BYTES"))
            try:
                decoded.document = msgspec.json.decode(decoded.content or b"null")
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                raise not_json(error) from None
            return await handle(decoded)

        return handle_json if self.body_field else handle


def new_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictJsonRoute)


@asynccontextmanager
async def uploaded(service: Service, request: Request) -> AsyncIterator[tuple[bytes, bytes | IO[bytes]]]:
    """The Content-Type and the body of a file that is bound for the database."""
    service.outages.refuse_if_down()
    limit, length = service.settings.max_upload_bytes, request.headers.get("content-length")
    body = await receive_body(request.receive, length, SMALL_UPLOAD_BYTES, limit, "LUNECUT_MAX_UPLOAD_BYTES")
    try:
        yield request.headers.get("content-type", "").encode("latin-1"), body
    finally:
        if not isinstance(body, bytes):
            body.close()


async def written_by(service: Service, task: str, *arguments: Any, media_type: str, file_name: str = "") -> Response:
    """Reply with what a task reads from the database and writes to a file."""
    _, output = await service.delegate_writing(task, *arguments)
    headers = {"content-length": str(output.seek(0, 2))}
    if file_name:
        headers["content-disposition"] = f'attachment; filename="{file_name}"'
    return StreamingResponse(chunks_of(output), headers=headers, media_type=media_type)


async def rows_reply(
    service: Service, request: Request, module: str, id: str, cursor: int | None, limit: int
) -> Response:
    """A page of JSON, or with `Accept: text/csv` every row."""
    if "text/csv" in request.headers.get("accept", ""):
        return await written_by(service, f"{module}:write_csv", id, media_type="text/csv", file_name=f"{id}.csv")
    rows = range(cursor or 0, (cursor or 0) + limit)
    return await written_by(service, f"{module}:write_page", id, rows, media_type="application/json")
