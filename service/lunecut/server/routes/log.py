"""The prediction log, outcomes, and real performance."""

from functools import partial
from typing import Annotated

from fastapi import Body, Query, Request, Response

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
SMALL_ROWS = 100_000  # in a log whose reading may pass large work


@router.put("/log")
async def set_log(
    service: Served, name: ModelName, asked: Annotated[LogSettings, Body(examples=[{"keep_days": 30}])]
) -> Log:
    """From now on, keep each prediction's input and answer. Other processes follow within a second."""
    changed = await service.write(log.set_log, name, asked)
    await service.catalog.refresh()
    return changed


@router.get("/log")
async def get_log(service: Served, name: ModelName) -> Log:
    """Its settings and its size. A 404 while it is off."""
    await service.prediction_log.catch_up()
    return await service.read(log.get_log, name)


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
    await service.prediction_log.catch_up()
    writers = tasks.log.write_page, tasks.log.write_csv, tasks.log.write_parquet
    return await rows_reply(request, name, asked, partial(_holds_many_rows, service, name), *writers, "-predictions")


@router.delete("/predictions")
async def erase_predictions(
    service: Served, name: ModelName, id: Annotated[RowId, Query(examples=["A-1042"])]
) -> Erased:
    """Removes one id's predictions and outcomes. Datasets that were made from the log keep their copies."""
    await service.prediction_log.catch_up()
    return await service.delegate(tasks.log.erase, name, id)


@router.post("/outcomes", openapi_extra={"requestBody": FILE_BODY})
async def add_outcomes(
    service: Served, request: Request, name: ModelName, _: Annotated[OutcomeQuery, Query()]
) -> OutcomesTaken:
    """True labels: a table or JSON records with the id and label columns. For each id, the last one sent counts."""
    query = request.query_params.multi_items()
    async with uploaded(service, request) as (content_type, body):
        return await service.delegate(tasks.uploads.add_outcomes, name, query, content_type, body)


@router.get("/performance")
async def get_performance(
    service: Served, request: Request, name: ModelName, asked: Annotated[PerformanceQuery, Query()]
) -> Page[Performance]:
    """For each version that answered or shadowed: metrics on the rows with an outcome, and an estimate on all."""
    is_large = await is_large_log(service, name)
    return Page(items=await computed_by(request, tasks.log.performance, name, asked, is_large=is_large), next=None)


@router.post("/log/dataset", status_code=201)
async def make_dataset(
    service: Served,
    response: Response,
    name: ModelName,
    asked: Annotated[LoggedDataset | None, Body(examples=[{"since": "2025-01-01"}])] = None,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """The logged rows that have an outcome become a dataset, with the columns of the training table."""
    is_large = await is_large_log(service, name)
    dataset = await service.delegate(
        tasks.log.make_dataset, name, asked or LoggedDataset(), idempotency_key, is_large=is_large
    )
    response.headers["location"] = f"{API}/datasets/{dataset.id}"
    return dataset


async def is_large_log(service: Served, name: str) -> bool:
    """Whether reading this log must wait its turn with other large work. It first gets this process's latest rows."""
    await service.prediction_log.catch_up()
    return await _holds_many_rows(service, name)


async def _holds_many_rows(service: Served, name: str) -> bool:
    return (await service.read(log.get_log, name)).predictions > SMALL_ROWS
