"""Datasets."""

from typing import Annotated

from fastapi import Query, Request, Response

from lunecut.data.example import example_csv
from lunecut.server import tasks
from lunecut.server.openapi import ALSO_CSV, ALSO_CSV_OR_PARQUET, FILE_BODY
from lunecut.server.routing import (
    API,
    Cursor,
    Id,
    IdempotencyKey,
    NumberCursor,
    Served,
    is_large_dataset,
    new_router,
    rows_reply,
    uploaded,
)
from lunecut.store import datasets
from lunecut.wire.datasets import Dataset, RowCells, UploadQuery
from lunecut.wire.names import CSV
from lunecut.wire.paging import PAGE, Page, PageSize

router = new_router(API, "Datasets")


@router.post("/datasets", status_code=201, openapi_extra={"requestBody": FILE_BODY})
async def upload_dataset(
    service: Served,
    request: Request,
    response: Response,
    _: Annotated[UploadQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """The body is the file itself, or a multipart form with `file`. The format is told from the content."""
    query = request.query_params.multi_items()
    async with uploaded(service, request) as (content_type, body):
        dataset = await service.delegate(tasks.uploads.add_dataset, query, content_type, idempotency_key, body)
    response.headers["location"] = f"{API}/datasets/{dataset.id}"
    return dataset


@router.get("/datasets")
async def list_datasets(service: Served, cursor: Cursor = None, limit: PageSize = PAGE) -> Page[Dataset]:
    """Newest first."""
    return await service.read(datasets.list_datasets, cursor, limit)


@router.get("/datasets/{id}")
async def get_dataset(service: Served, id: Id) -> Dataset:
    """How the file was read. A dataset never changes."""
    return await service.read(datasets.get_dataset, id)


@router.delete("/datasets/{id}", status_code=204)
async def delete_dataset(service: Served, id: Id) -> None:
    """Removes its rows, also from edit reports. Versions and edited datasets made from it stay."""
    await service.erase(datasets.delete_dataset, id)


@router.get("/datasets/{id}/rows", response_model=Page[RowCells], responses=ALSO_CSV_OR_PARQUET)
async def get_dataset_rows(
    service: Served, request: Request, id: Id, cursor: NumberCursor = None, limit: PageSize = PAGE
) -> Response:
    """A page of rows, or all of them as CSV or Parquet if `Accept` names it."""
    rows, is_large = range(cursor or 0, (cursor or 0) + limit), await is_large_dataset(service, id)
    return await rows_reply(
        request, id, rows, is_large, tasks.datasets.write_page, tasks.datasets.write_csv, tasks.datasets.write_parquet
    )


@router.get("/example.csv", response_class=Response, responses=ALSO_CSV)
async def get_example() -> Response:
    """A made-up churn table with some labels flipped, to upload."""
    return Response(example_csv(), media_type=CSV)
