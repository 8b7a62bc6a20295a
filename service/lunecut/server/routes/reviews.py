"""Reviews: decisions on a report's rows, and the dataset that they make."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from lunecut.app.jobs import submission as queue
from lunecut.server import tasks
from lunecut.server.routes.jobs import STARTS_A_JOB, Wait, start_job
from lunecut.server.routing import API, Id, IdempotencyKey, NumberCursor, Served, computed_by, new_router
from lunecut.store import edits, reviews
from lunecut.store.idempotency import idempotency_of
from lunecut.wire.jobs import Job
from lunecut.wire.paging import PAGE, Page, PageSize
from lunecut.wire.reviews import ApplyRequest, NewDecision, Review, RowNumber, StoredDecision

router = new_router(f"{API}/edits/{{id}}", "Reviews")
EXAMPLES = [{"row": 3, "action": "keep"}, {"id": "C0042", "action": "relabel", "label": "no", "note": "Renewed in May"}]
DEFAULTS = ApplyRequest()


@router.get("/review")
async def get_review(request: Request, id: Id) -> Review:
    """How many rows are decided, how many flagged ones are left, and whether the review has been applied."""
    return await computed_by(request, tasks.edits.review, id)


@router.post("/decisions")
async def decide(
    service: Served,
    id: Id,
    new: Annotated[NewDecision, Body(examples=EXAMPLES)],
    idempotency_key: IdempotencyKey = None,
) -> StoredDecision:
    """Stores a decision on one row, flagged or not. It holds in every report of the same dataset."""
    idempotency = idempotency_of(idempotency_key, id, new)
    return await service.delegate(tasks.edits.decide, id, new, idempotency)


@router.get("/decisions")
async def list_decisions(
    service: Served,
    id: Id,
    row: Annotated[RowNumber | None, Query(description="Only those on this row.")] = None,
    cursor: NumberCursor = None,
    limit: PageSize = PAGE,
) -> Page[StoredDecision]:
    """Every decision on the report's dataset, replaced ones too, newest first."""
    _, dataset_id = await service.read(edits.get_report, id)
    return await service.read(reviews.list_decisions, dataset_id, row, cursor, limit)


@router.post("/apply", **STARTS_A_JOB)
async def apply_review(
    service: Served,
    request: Request,
    response: Response,
    id: Id,
    asked: Annotated[ApplyRequest, Body(examples=[{}, {"undecided": "keep"}])] = DEFAULTS,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Makes a dataset from the decisions so far. Asked again with nothing changed, it answers with the same job."""
    idempotency = idempotency_of(idempotency_key, "apply", id, asked)
    return await start_job(service, request, response, wait, idempotency, queue.start_applying, id, asked.undecided)
