"""Coordinates for pictures of a dataset and of a version."""

from typing import Annotated

from fastapi import Query, Request

from lunecut.learning.plots.description import SkeletonOptions, SkeletonPlot, StepOptions, StepPlot
from lunecut.server import tasks
from lunecut.server.routing import API, Id, ModelName, PathVersion, Served, computed_by, is_large_dataset, new_router
from lunecut.store import versions
from lunecut.wire.datasets import Identifier

router = new_router(API, "Plots")


class SkeletonQuery(SkeletonOptions):
    edit_id: Identifier | None = None
    """Mark the rows that this edit of the dataset flagged."""


class StepQuery(StepOptions):
    dataset_id: Identifier | None = None
    """Whose rows to draw. By default the training dataset's, or none if that is gone."""


@router.get("/datasets/{id}/plot")
async def plot_dataset(
    service: Served, request: Request, id: Id, asked: Annotated[SkeletonQuery, Query()]
) -> SkeletonPlot:
    """The rows in two coordinates, with the edges of their β-skeleton. A large table is sampled."""
    options, is_large = asked.part(SkeletonOptions), await is_large_dataset(service, id)
    return await computed_by(request, tasks.plots.skeleton, id, asked.edit_id, options, is_large=is_large)


@router.get("/models/{name}/versions/{version}/plot")
async def plot_version(
    service: Served, request: Request, name: ModelName, version: PathVersion, asked: Annotated[StepQuery, Query()]
) -> StepPlot:
    """Rows in two coordinates, with the step that claims each, and for two features the decision regions."""
    lineage = (await service.read(versions.read_about, name, version)).lineage
    is_large = await is_large_dataset(service, asked.dataset_id or (lineage.dataset_id if lineage else None))
    options = asked.part(StepOptions)
    return await computed_by(request, tasks.plots.steps, name, version, asked.dataset_id, options, is_large=is_large)
