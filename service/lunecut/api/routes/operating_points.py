"""Another operating point for a trained version."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from lunecut.api.helpers import tasks
from lunecut.api.routing import (
    API,
    IdempotencyKey,
    ModelName,
    PathVersion,
    Served,
    computed_by,
    is_large_dataset,
    new_router,
)
from lunecut.store import versions
from lunecut.wire.models import Version
from lunecut.wire.operating_points import DecisionCurve, DecisionQuery, DecisionRequest

router = new_router(f"{API}/models/{{name}}/versions/{{version}}/decisions", "Models")
EXAMPLES = [{"decision": {"class": "yes", "top_share": 0.1}}]


@router.get("")
async def list_decisions(
    service: Served, request: Request, name: ModelName, version: PathVersion, asked: Annotated[DecisionQuery, Query()]
) -> DecisionCurve:
    """The precision, the recall and the share flagged at each threshold, on rows that the fit did not see."""
    is_large = await is_large_dataset(service, asked.dataset_id)
    return await computed_by(request, tasks.operating_points.curve, name, version, asked, is_large=is_large)


@router.post("", status_code=201)
async def decide_version(
    service: Served,
    response: Response,
    name: ModelName,
    version: PathVersion,
    asked: Annotated[DecisionRequest, Body(examples=EXAMPLES)],
    idempotency_key: IdempotencyKey = None,
) -> Version:
    """Stores the same steps under another decision, or none, as the model's next version. Nothing is trained."""
    is_large = await is_large_dataset(service, asked.dataset_id)
    made = await service.delegate(
        tasks.operating_points.decide, name, version, asked, idempotency_key, is_large=is_large
    )
    response.headers["location"] = f"{API}/models/{name}/versions/{made}"
    return await service.read(versions.get_version, name, made)
