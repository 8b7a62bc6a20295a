"""Health checks and metrics."""

from contextlib import suppress

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse

from lunecut.errors import Unavailable
from lunecut.server.routes.protocol import Live, Ready
from lunecut.server.routing import Served, new_router
from lunecut.serving.monitoring.exposition import Exposition, JobFigures
from lunecut.store import jobs, log

router = new_router("", "Operations")


@router.get("/healthz")
async def health() -> Live:
    """The process is alive."""
    return Live()


@router.get("/readyz")
async def readiness() -> Ready:
    """The process can serve. It stays ready while the database is down, since loaded versions still answer."""
    return Ready()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: Served) -> Response:
    """For Prometheus. While the database is down, the figures on jobs and real performance are left out."""
    figures, measured = None, {}
    with suppress(Unavailable):
        figures = await service.read(_job_figures)
        measured = await service.read(log.all_figures) if service.catalog.logs else {}
    exposition = Exposition(await service.meter.snapshots(), figures, measured)
    return Response(await run_in_threadpool(exposition.text), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _job_figures(session: Session) -> JobFigures:
    return JobFigures(jobs.active_counts(session), jobs.ended_totals(session))
