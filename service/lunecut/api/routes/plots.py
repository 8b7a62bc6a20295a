"""Coordinates for pictures of a dataset and of a version."""

from typing import Annotated

from fastapi import Query

from lunecut.api.routing import API, Id, ModelName, Served, VersionNumber, new_router
from lunecut.jobs.requests import DatasetId
from lunecut.plots.description import SkeletonOptions, SkeletonPlot, StepOptions, StepPlot

router = new_router(API, "Plots")


class SkeletonQuery(SkeletonOptions):
    edit_id: DatasetId | None = None
    """Mark the rows that this edit of the dataset flagged."""


class StepQuery(StepOptions):
    dataset_id: DatasetId | None = None
    """Whose rows to draw. By default the training dataset's, or none if that is gone."""


@router.get("/datasets/{id}/plot")
async def plot_dataset(service: Served, id: Id, asked: Annotated[SkeletonQuery, Query()]) -> SkeletonPlot:
    """The rows in two coordinates, with the edges of their β-skeleton. A large table is sampled."""
    plot: SkeletonPlot = await service.delegate("plots:skeleton", id, asked.edit_id, asked.part(SkeletonOptions))
    return plot


@router.get("/models/{name}/versions/{version}/plot")
async def plot_version(
    service: Served, name: ModelName, version: VersionNumber, asked: Annotated[StepQuery, Query()]
) -> StepPlot:
    """Rows in two coordinates, with the step that claims each, and for two features the decision regions."""
    plot: StepPlot = await service.delegate("plots:steps", name, version, asked.dataset_id, asked.part(StepOptions))
    return plot
