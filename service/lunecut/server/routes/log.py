"""The prediction log, outcomes, and real performance."""

from typing import Annotated

from fastapi import Body, Query, Request, Response

from lunecut.app.host import SMALL_BYTES, carried_bytes
from lunecut.app.prediction_log import status
from lunecut.server import tasks
from lunecut.server.openapi import ALSO_CSV_OR_PARQUET, FILE_BODY
from lunecut.server.routing import API, IdempotencyKey, ModelName, Served, computed_by, new_router, rows_reply, uploaded
from lunecut.store import log
from lunecut.wire.datasets import Dataset
from lunecut.wire.log import (
    Erased,
    Log,
    LoggedDataset,
    LoggedPrediction,
    LogSettings,
    OutcomeQuery,
    OutcomesTaken,
    Performance,
    PerformanceQuery,
    PredictionQuery,
    RowId,
)
from lunecut.wire.paging import Page

router = new_router(f"{API}/models/{{name}}", "Log and outcomes")


@router.put("/log")
async def set_log(
    service: Served, name: ModelName, asked: Annotated[LogSettings, Body(examples=[{"keep_days": 30}])]
) -> Log:
    """From now on, keep each prediction's input and answer. Other processes follow within a second."""
    changed = await service.write(status.set_log, name, asked)
    await service.catalog.refresh()
    return changed


@router.get("/log")
async def get_log(service: Served, name: ModelName) -> Log:
    """Its settings and its size. A 404 while it is off."""
    await service.prediction_log.ready(name)
    return await service.read(status.get_log, name)


@router.delete("/log", status_code=204)
async def delete_log(service: Served, name: ModelName) -> None:
    """Turns it off, and removes its predictions and outcomes."""
    await service.erase(log.delete_log, name)
    await service.catalog.refresh()


@router.get("/predictions", response_model=Page[LoggedPrediction], responses=ALSO_CSV_OR_PARQUET)
async def list_predictions(
    service: Served, request: Request, name: ModelName, asked: Annotated[PredictionQuery, Query()]
) -> Response:
    """The answers that callers got, latest request first. As CSV or Parquet, by `Accept`, all that match."""
    pool = await service.prediction_log.ready(name)
    writers = tasks.log.write_page, tasks.log.write_csv, tasks.log.write_parquet
    return await rows_reply(request, name, asked, bool(pool), *writers, "-predictions", pool)


@router.delete("/predictions")
async def erase_predictions(
    service: Served, name: ModelName, id: Annotated[RowId, Query(examples=["A-1042"])]
) -> Erased:
    """Removes one id's predictions and outcomes. Datasets that were made from the log keep their copies."""
    return await service.delegate(tasks.log.erase, name, id, pool=await service.prediction_log.ready(name))


@router.post("/outcomes", openapi_extra={"requestBody": FILE_BODY})
async def add_outcomes(
    service: Served, request: Request, name: ModelName, _: Annotated[OutcomeQuery, Query()]
) -> OutcomesTaken:
    """True labels: a table or JSON records with the id and label columns, and the time column if ids come back."""
    query = request.query_params.multi_items()
    async with uploaded(service, request) as (content_type, body):
        sent_at, pool = service.prediction_log.stamp(), await service.prediction_log.ready(name)
        if carried_bytes((body,)) > SMALL_BYTES:
            pool = service.prediction_log.readers
        return await service.delegate(tasks.uploads.add_outcomes, name, query, content_type, sent_at, body, pool=pool)


@router.get("/performance")
async def get_performance(
    service: Served, request: Request, name: ModelName, asked: Annotated[PerformanceQuery, Query()]
) -> Page[Performance]:
    """For each version that answered or shadowed: metrics on the rows with an outcome, and an estimate on all."""
    pool = await service.prediction_log.ready(name)
    return Page(items=await computed_by(request, tasks.log.performance, name, asked, pool=pool), next=None)


@router.post("/log/dataset", status_code=201)
async def make_dataset(
    service: Served,
    response: Response,
    name: ModelName,
    asked: Annotated[LoggedDataset | None, Body(examples=[{"since": "2025-01-01"}])] = None,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """The logged rows that have an outcome become a dataset, with the columns of the training table."""
    pool = await service.prediction_log.ready(name)
    dataset = await service.delegate(
        tasks.log.make_dataset, name, asked or LoggedDataset(), idempotency_key, is_large=bool(pool), pool=pool
    )
    response.headers["location"] = f"{API}/datasets/{dataset.id}"
    return dataset
