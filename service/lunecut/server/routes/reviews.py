"""Reviews: rulings on a report's rows, and the dataset that they make."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from lunecut.app.jobs import submission as queue
from lunecut.app.reviews import rulings
from lunecut.server import tasks
from lunecut.server.routes.jobs import STARTS_A_JOB, Wait, start_job
from lunecut.server.routing import API, Id, IdempotencyKey, NumberCursor, Served, computed_by, new_router, written_by
from lunecut.store import reviews
from lunecut.store.idempotency import idempotency_of
from lunecut.wire.jobs import Job
from lunecut.wire.paging import PAGE, Page, PageSize
from lunecut.wire.reviews import (
    ApplyRequest,
    NewRuling,
    QuestionsQuery,
    RankedPage,
    Review,
    ReviewChoice,
    RowNumber,
    StoredRuling,
)

router = new_router(f"{API}/edits/{{id}}", "Reviews")
EXAMPLES = [{"row": 3, "action": "keep"}, {"id": "C0042", "action": "relabel", "label": "no", "note": "Renewed in May"}]
DEFAULTS = ApplyRequest()


@router.get("/review")
async def get_review(request: Request, id: Id) -> Review:
    """How many rows are decided and left, the estimated share of wrong labels, and whether it has been applied."""
    return await computed_by(request, tasks.edits.review, id)


@router.put("/review")
async def choose_undecided(
    service: Served, request: Request, id: Id, choice: Annotated[ReviewChoice, Body(examples=[{"undecided": "keep"}])]
) -> Review:
    """Says what becomes of flagged rows that nobody decides. It holds in every report of the same dataset."""
    await service.write(rulings.choose_undecided, id, choice.undecided)
    return await get_review(request, id)


@router.get("/questions", response_model=RankedPage)
async def get_questions(request: Request, id: Id, asked: Annotated[QuestionsQuery, Query()]) -> Response:
    """The undecided rows whose answers would teach the most. Decide them, and ask again."""
    return await written_by(request, tasks.edits.write_questions, id, asked)


@router.post("/decisions")
async def decide(
    service: Served,
    id: Id,
    new: Annotated[NewRuling, Body(examples=EXAMPLES)],
    idempotency_key: IdempotencyKey = None,
) -> StoredRuling:
    """Stores a decision on one row, flagged or not. It holds in every report of the same dataset."""
    idempotency = idempotency_of(idempotency_key, id, new)
    return await service.delegate(tasks.edits.rule_on_row, id, new, idempotency)


@router.get("/decisions")
async def list_rulings(
    service: Served,
    id: Id,
    row: Annotated[RowNumber | None, Query(description="Only those on this row.")] = None,
    cursor: NumberCursor = None,
    limit: PageSize = PAGE,
) -> Page[StoredRuling]:
    """Every decision on the report's dataset, replaced ones too, newest first."""
    _, dataset_id = await service.read(rulings.get_report, id)
    return await service.read(reviews.list_rulings, dataset_id, row, cursor, limit)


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
    return await start_job(service, request, response, wait, idempotency, queue.start_applying, id, asked)
