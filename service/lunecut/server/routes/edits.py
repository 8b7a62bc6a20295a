"""Edits and their reports."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from lunecut.app.jobs import submission as queue
from lunecut.server import tasks
from lunecut.server.openapi import ALSO_CSV
from lunecut.server.routes.jobs import STARTS_A_JOB, Wait, start_job
from lunecut.server.routing import API, Cursor, Id, IdempotencyKey, Served, is_large_dataset, new_router, rows_reply
from lunecut.store import edits
from lunecut.store.idempotency import idempotency_of
from lunecut.wire.datasets import Identifier
from lunecut.wire.edits import Edit, EditRequest
from lunecut.wire.jobs import Job
from lunecut.wire.paging import PAGE, Page, PageSize
from lunecut.wire.reviews import ChangedRow, ChangesQuery, RankedPage, RowsQuery

router = new_router(API, "Edits")
EXAMPLES = [
    {},
    {"report_only": True},
    {"rule": "vote", "beta": 2},
    {"decisions": [{"row": 3}, {"row": 8, "label": "no"}]},
]
DEFAULTS = EditRequest()


@router.post("/datasets/{id}/edits", **STARTS_A_JOB)
async def start_edit(
    service: Served,
    request: Request,
    response: Response,
    id: Id,
    options: Annotated[EditRequest, Body(examples=EXAMPLES)] = DEFAULTS,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Finds suspect labels, and makes a report and, unless `report_only`, a new dataset. The source stays as it is."""
    idempotency = idempotency_of(idempotency_key, id, options)
    return await start_job(service, request, response, wait, idempotency, queue.start_edit, id, options)


@router.get("/edits")
async def list_edits(
    service: Served,
    source_id: Annotated[Identifier | None, Query(description="Only edits of this dataset.")] = None,
    cursor: Cursor = None,
    limit: PageSize = PAGE,
) -> Page[Edit]:
    """Newest first."""
    return await service.read(edits.list_edits, source_id, cursor, limit)


@router.get("/edits/{id}")
async def get_edit(service: Served, id: Id) -> Edit:
    """The report: the estimated noise rate, and counts by class and by pass."""
    return await service.read(edits.get_edit, id)


@router.delete("/edits/{id}", status_code=204)
async def delete_edit(service: Served, id: Id) -> None:
    """Removes the report. The dataset that the edit made stays, and so do decisions."""
    await service.erase(edits.delete_edit, id)


@router.get("/edits/{id}/rows", response_model=RankedPage, responses=ALSO_CSV)
async def get_ranked_rows(service: Served, request: Request, id: Id, asked: Annotated[RowsQuery, Query()]) -> Response:
    """The flagged rows, most suspect first, or with `scope=all` every row. `Accept: text/csv` gives all pages."""
    is_large = await is_large_dataset(service, (await service.read(edits.get_edit, id)).source_id)
    return await rows_reply(request, id, asked, is_large, tasks.edits.write_page, tasks.edits.write_csv)


@router.get("/edits/{id}/changes", response_model=Page[ChangedRow], responses=ALSO_CSV)
async def get_changes(service: Served, request: Request, id: Id, asked: Annotated[ChangesQuery, Query()]) -> Response:
    """The rows that applying the review would remove or relabel, by id. `Accept: text/csv` gives all pages."""
    is_large = await is_large_dataset(service, (await service.read(edits.get_edit, id)).source_id)
    return await rows_reply(request, id, asked, is_large, tasks.edits.write_changes_page, tasks.edits.write_changes_csv)
