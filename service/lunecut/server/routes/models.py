"""Models and their versions."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from lunecut.app.jobs import submission as queue
from lunecut.app.releases import models as rules
from lunecut.model.metrics.groups import Evaluation
from lunecut.server import tasks
from lunecut.server.openapi import EXPORTS, IMPORT_BODY
from lunecut.server.routes.jobs import STARTS_A_JOB, Wait, start_job
from lunecut.server.routing import (
    API,
    EXAMPLE_ID,
    Cursor,
    IdempotencyKey,
    ModelName,
    NumberCursor,
    PathVersion,
    Served,
    computed_by,
    is_large_dataset,
    new_router,
    uploaded,
    written_by,
)
from lunecut.store import models, versions
from lunecut.store.idempotency import idempotency_of
from lunecut.wire.jobs import Job
from lunecut.wire.models import (
    EvaluationRequest,
    ExportFormat,
    ExportQuery,
    Model,
    TrainRequest,
    Version,
    VersionInterface,
    VersionSummary,
)
from lunecut.wire.operating_points import DecisionCurve, DecisionQuery, DecisionRequest
from lunecut.wire.paging import PAGE, Page, PageSize

router = new_router(f"{API}/models", "Models")
EXPORT_FILES: dict[ExportFormat, tuple[str, str]] = {
    "json": ("json", "application/json"),
    "text": ("txt", "text/plain"),
    "sql": ("sql", "text/plain"),
    "onnx": ("onnx", "application/octet-stream"),
}
EXAMPLES = [{"dataset_id": EXAMPLE_ID}]
DECISION_EXAMPLES = [{"decision": {"class": "yes", "top_share": 0.1}}]


@router.get("")
async def list_models(service: Served, cursor: Cursor = None, limit: PageSize = PAGE) -> Page[Model]:
    """By name."""
    return await service.read(models.list_models, cursor, limit)


@router.get("/{name}")
async def get_model(service: Served, name: ModelName) -> Model:
    """Its aliases and its latest version."""
    return await service.read(models.get_model, name)


@router.delete("/{name}", status_code=204)
async def delete_model(service: Served, name: ModelName) -> None:
    """Removes every version and alias, and cancels its trainings. A later model of this name goes on numbering."""
    await service.erase(rules.delete_model, name)
    await service.catalog.refresh()


@router.post("/{name}/versions", **STARTS_A_JOB)
async def train_version(
    service: Served,
    request: Request,
    response: Response,
    name: ModelName,
    asked: Annotated[TrainRequest, Body(examples=EXAMPLES)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """A model's first version gets the alias `production`. Later ones wait to be promoted."""
    idempotency = idempotency_of(idempotency_key, name, asked)
    return await start_job(service, request, response, wait, idempotency, queue.start_training, name, asked)


@router.get("/{name}/versions")
async def list_versions(
    service: Served, name: ModelName, cursor: NumberCursor = None, limit: PageSize = PAGE
) -> Page[VersionSummary]:
    """Newest first."""
    return await service.read(versions.list_versions, name, cursor, limit)


@router.get("/{name}/versions/{version}", response_model=Version | VersionInterface)
async def get_version(
    service: Served, request: Request, name: ModelName, version: PathVersion
) -> Response | VersionInterface:
    """Its steps, features, metrics, options and lineage. A predict key gets only names, kinds, classes and aliases."""
    if request.scope["caller"].sees_all:
        return await written_by(request, tasks.versions.describe, name, version)
    return await service.read(versions.get_interface, name, version)


@router.delete("/{name}/versions/{version}", status_code=204)
async def delete_version(service: Served, name: ModelName, version: PathVersion) -> None:
    """Refused while an alias uses it."""
    await service.erase(rules.delete_version, name, version)
    await service.catalog.refresh()


@router.post("/{name}/versions/{version}/evaluate")
async def evaluate_version(
    service: Served,
    request: Request,
    name: ModelName,
    version: PathVersion,
    asked: Annotated[EvaluationRequest, Body(examples=EXAMPLES)],
) -> Evaluation:
    """Scores the version on any labelled dataset, and with `by` on each group of its rows. Nothing is stored."""
    is_large = await is_large_dataset(service, asked.dataset_id)
    return await computed_by(request, tasks.evaluation.evaluate, name, version, asked, is_large=is_large)


@router.get("/{name}/versions/{version}/export", response_class=Response, responses=EXPORTS)
async def export_version(
    request: Request, name: ModelName, version: PathVersion, asked: Annotated[ExportQuery, Query()]
) -> Response:
    """As a document to import or load in Python, as readable rules, as a SQL query or expression, or as ONNX."""
    suffix, media_type = EXPORT_FILES[asked.format]
    file_name = f"{name}-{version}.{suffix}"
    return await written_by(
        request, tasks.versions.export, name, version, asked, media_type=media_type, file_name=file_name
    )


@router.post("/{name}/import", status_code=201, response_model=Version, openapi_extra={"requestBody": IMPORT_BODY})
async def import_version(
    service: Served, request: Request, name: ModelName, idempotency_key: IdempotencyKey = None
) -> Response:
    """Stores a JSON export as this model's next version."""
    async with uploaded(service, request) as (content_type, body):
        version = await service.delegate(tasks.uploads.add_version, name, content_type, idempotency_key, body)
    reply = await written_by(request, tasks.versions.describe, name, version)
    reply.status_code, reply.headers["location"] = 201, f"{API}/models/{name}/versions/{version}"
    return reply


@router.get("/{name}/versions/{version}/decisions")
async def list_decisions(
    service: Served, request: Request, name: ModelName, version: PathVersion, asked: Annotated[DecisionQuery, Query()]
) -> DecisionCurve:
    """The precision, the recall and the share flagged at each threshold, on rows that the fit did not see."""
    is_large = await is_large_dataset(service, asked.dataset_id)
    return await computed_by(request, tasks.operating_points.curve, name, version, asked, is_large=is_large)


@router.post("/{name}/versions/{version}/decisions", status_code=201)
async def decide_version(
    service: Served,
    response: Response,
    name: ModelName,
    version: PathVersion,
    asked: Annotated[DecisionRequest, Body(examples=DECISION_EXAMPLES)],
    idempotency_key: IdempotencyKey = None,
) -> Version:
    """Stores the same steps under another decision, or none, as the model's next version. Nothing is trained."""
    is_large = await is_large_dataset(service, asked.dataset_id)
    made = await service.delegate(
        tasks.operating_points.decide, name, version, asked, idempotency_key, is_large=is_large
    )
    response.headers["location"] = f"{API}/models/{name}/versions/{made}"
    return await service.read(versions.get_version, name, made)
