"""What the FastAPI routes share: parameters, strict queries and JSON bodies, and replies from a file."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import IO, Annotated, Any, TypeVar, TypeVarTuple

import msgspec
from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from lunecut.core.processes import ProcessPool
from lunecut.core.records import unknown_option
from lunecut.core.settings import Settings
from lunecut.errors import InvalidInput, NotFound
from lunecut.server.bodies import Download, receive_body, while_connected, whole
from lunecut.server.service import Service
from lunecut.serving.readers.documents import NOT_JSON, not_json
from lunecut.store import datasets
from lunecut.wire.aliases import VersionNumber
from lunecut.wire.datasets import Identifier
from lunecut.wire.names import ALIAS_NAME, CSV, MAX_VERSION, MODEL_NAME, PARQUET

Arguments = TypeVarTuple("Arguments")
Asked = TypeVar("Asked")
Result = TypeVar("Result")
WriteRows = Callable[[Settings, str, Asked, IO[bytes]], None]
API = "/api/v1"
EXAMPLE_ID = "065f0c3a9d41e27b80c1d5aa"
SMALL_UPLOAD_BYTES = 2**16


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
Id = Annotated[Identifier, Path(examples=[EXAMPLE_ID])]
Force = Annotated[bool, Query(description="Even if the features, their kinds or the classes differ.")]
ModelName = Annotated[str, Path(pattern=f"^{MODEL_NAME}$", examples=["example"])]
AliasName = Annotated[str, Path(pattern=f"^{ALIAS_NAME}$", examples=["production"])]
PathVersion = Annotated[VersionNumber, Path(examples=[1])]
CURSOR = "The `next` of the page before."
Cursor = Annotated[str | None, Query(pattern=f"^{MODEL_NAME}$", description=CURSOR)]
NumberCursor = Annotated[int | None, Query(ge=0, le=2 * MAX_VERSION, description=CURSOR)]
IdempotencyKey = Annotated[
    str | None,
    Header(pattern=r"^[ -~]{1,200}$", description="A retry with the same key, within a day, does the work only once."),
]


class DecodedRequest(Request):
    """A request whose body has been read and decoded already."""

    content: bytes
    document: Any

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Any:
        return self.document


class StrictRoute(APIRoute):
    """Refuses unknown query options, and a JSON body that is too long or holds NaN or broken Unicode.

    That body needs no Content-Type, so that `curl -d` works.
    """

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()
        options = _query_options(self.dependant)

        async def handle_json(request: Request) -> Response:
            limit, sent = request.app.state.service.settings.max_json_bytes, dict(request.headers.raw)
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            decoded = DecodedRequest(request.scope, request.receive)
            decoded.content = whole(await receive_body(request.receive, sent, limit, limit, "LUNECUT_MAX_JSON_BYTES"))
            try:
                decoded.document = msgspec.json.decode(decoded.content or b"null")
            except NOT_JSON as error:
                raise not_json(error) from None
            return await handle(decoded)

        async def handle_strictly(request: Request) -> Response:
            # Probes, scrapers and the gateways of inference clients add parameters of their own.
            for name in request.query_params if self.path.startswith(API) else ():
                if name not in options:
                    raise InvalidInput(unknown_option(name, options))
            request.scope["body_type"] = self.body_field and self.body_field.field_info.annotation
            return await (handle_json if self.body_field else handle)(request)

        return handle_strictly


def _query_options(dependant: Dependant) -> list[str]:
    """A parameter that is a record stands for its fields."""
    own = []
    for parameter in dependant.query_params:
        fields = getattr(parameter.field_info.annotation, "model_fields", {parameter.alias: parameter})
        own += [field.alias or name for name, field in fields.items()]
    return [*own, *(name for inner in dependant.dependencies for name in _query_options(inner))]


def new_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictRoute)


@asynccontextmanager
async def uploaded(service: Service, request: Request) -> AsyncIterator[tuple[bytes, bytes | IO[bytes]]]:
    """The Content-Type and the body of a file that is bound for the database."""
    service.outages.refuse_if_down()
    limit, sent = service.settings.max_upload_bytes, dict(request.headers.raw)
    body = await receive_body(request.receive, sent, SMALL_UPLOAD_BYTES, limit, "LUNECUT_MAX_UPLOAD_BYTES")
    try:
        yield request.headers.get("content-type", "").encode("latin-1"), body
    finally:
        if not isinstance(body, bytes):
            body.close()


async def is_large_dataset(service: Service, dataset_id: str | None) -> bool:
    """Whether work on this dataset must wait its turn with other large work. The task says if there is none."""
    with suppress(NotFound):
        return dataset_id is not None and not (await service.read(datasets.get_dataset, dataset_id)).is_small()
    return False


async def computed_by(
    request: Request,
    task: Callable[[Settings, *Arguments], Result],
    *arguments: *Arguments,
    is_large: bool = False,
    pool: ProcessPool | None = None,
) -> Result:
    """What a task works out from the database."""
    service = await _service(request)
    return await while_connected(request.receive, service.delegate(task, *arguments, is_large=is_large, pool=pool))


async def written_by(
    request: Request,
    task: Callable[[Settings, *Arguments, IO[bytes]], None],
    *arguments: *Arguments,
    media_type: str = "application/json",
    file_name: str = "",
    is_large: bool = False,
    pool: ProcessPool | None = None,
) -> Response:
    """Reply with what a task reads from the database and writes to a file."""
    service = await _service(request)
    _, output = await while_connected(
        request.receive, service.delegate_writing(task, *arguments, is_large=is_large, pool=pool)
    )
    headers = {"content-disposition": f'attachment; filename="{file_name}"'} if file_name else {}
    return Download(output, headers, media_type)


async def rows_reply(
    request: Request,
    id: str,
    asked: Asked,
    is_large: bool,
    page: WriteRows[Asked],
    csv: WriteRows[Asked],
    parquet: WriteRows[Asked] | None = None,
    suffix: str = "",
    pool: ProcessPool | None = None,
) -> Response:
    """A page of JSON, or every row in the kind of file that `Accept` names. `suffix` follows the id in its name."""
    for media_type, ending, write in ((CSV, "csv", csv), (PARQUET, "parquet", parquet)):
        if write and media_type in request.headers.get("accept", ""):
            name = f"{id}{suffix}.{ending}"
            return await written_by(
                request, write, id, asked, media_type=media_type, file_name=name, is_large=is_large, pool=pool
            )
    return await written_by(request, page, id, asked, pool=pool)
