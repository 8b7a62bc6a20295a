"""Jobs."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVarTuple

from fastapi import Query, Request, Response
from sqlalchemy.orm import Session

from lunecut.server.bodies import while_connected
from lunecut.server.routing import API, Cursor, Id, Served, new_router
from lunecut.server.service import Service
from lunecut.store import jobs
from lunecut.store.idempotency import Idempotency, once
from lunecut.wire.datasets import Identifier
from lunecut.wire.jobs import ACTIVE, Job, Status
from lunecut.wire.paging import PAGE, Page, PageSize

Arguments = TypeVarTuple("Arguments")
router = new_router(API, "Jobs")
Wait = Annotated[
    float, Query(ge=0, le=300, description="Answer as soon as the job has ended, or after so many seconds.")
]
STARTS_A_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job is under way.",
    "responses": {200: {"model": Job, "description": "The job has ended."}},
}


@router.get("/jobs")
async def list_jobs(
    service: Served,
    status: Status | None = None,
    dataset_id: Annotated[Identifier | None, Query(description="Only jobs on this dataset.")] = None,
    cursor: Cursor = None,
    limit: PageSize = PAGE,
) -> Page[Job]:
    """Newest first."""
    return await service.read(jobs.list_jobs, status, dataset_id, cursor, limit)


@router.get("/jobs/{id}")
async def get_job(service: Served, request: Request, id: Id, wait: Wait = 0) -> Job:
    """Its progress, and once it has ended its result or error."""
    return await while_connected(request.receive, _ended(service, id, wait))


@router.post("/jobs/{id}/cancel")
async def cancel_job(service: Served, id: Id) -> Job:
    """Stops the job. Nothing of its work is stored."""
    await service.erase(jobs.cancel_job, id)
    return await service.read(jobs.get_job, id)


@router.delete("/jobs/{id}", status_code=204)
async def delete_job(service: Served, id: Id) -> None:
    """Forgets a job that has ended. What it made stays."""
    await service.erase(jobs.delete_job, id)


async def start_job(
    service: Service,
    request: Request,
    response: Response,
    wait: float,
    idempotency: Idempotency | None,
    start: Callable[[Session, *Arguments, int], str],
    *arguments: *Arguments,
) -> Job:
    limit = service.settings.max_queued_jobs
    job_id = await service.write(lambda session: once(session, idempotency, lambda: start(session, *arguments, limit)))
    job = await get_job(service, request, job_id, wait)
    response.status_code = 200 if wait and job.status not in ACTIVE else 202
    response.headers["location"] = f"{API}/jobs/{job_id}"
    return job


async def _ended(service: Service, job_id: str, wait: float) -> Job:
    """Or as it is when the time is up."""
    deadline, pause = time.monotonic() + wait, 0.02
    while (job := await service.read(jobs.get_job, job_id)).status in ACTIVE:
        if service.is_draining or time.monotonic() >= deadline:
            break
        await asyncio.sleep(min(pause, deadline - time.monotonic()))
        pause = min(1.02 * pause, 0.25)
    return job
