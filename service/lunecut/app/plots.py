"""Plots of stored datasets and versions.

Datasets and edits never change, so their samples are kept for the next move of a slider. Each call first checks that
they still exist.
"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from lunecut.app.reviews.review import Report
from lunecut.app.tables import columns_for, load_table
from lunecut.core.settings import Settings
from lunecut.data.cells.schema import learn_features
from lunecut.data.files.table import Table
from lunecut.errors import InvalidInput, NotFound
from lunecut.learning.plots.description import MAX_ROWS, SkeletonOptions, SkeletonPlot, StepOptions, StepPlot
from lunecut.learning.plots.sampling import Sample, take_sample
from lunecut.learning.plots.skeleton import SkeletonPlotter
from lunecut.learning.plots.steps import plot_step
from lunecut.store import datasets, edits, versions
from lunecut.store.database import Database, shared_database

FAVOURED_ROWS = MAX_ROWS // 10
FAVOURED_NEIGHBORS = 3


def skeleton(settings: Settings, dataset_id: str, edit_id: str | None, options: SkeletonOptions) -> SkeletonPlot:
    database = shared_database(settings)
    database.read(datasets.get_dataset, dataset_id)
    edit = database.read(edits.get_edit, edit_id) if edit_id else None
    if edit and edit.source_id != dataset_id:
        raise InvalidInput(f"Edit {edit_id} is of another dataset. Name one of this dataset's, or leave edit_id out.")
    plot = _plotter(database, dataset_id, edit_id).plot(options)
    if edit is None:
        return plot
    with database.reading() as session:
        report = Report(session, edit, dataset_id)
        flagged = report.ranking.rows[report.flagged]
    places = {row: place for place, row in enumerate(plot.rows)}
    return plot.model_copy(update={"flagged": [places[row] for row in flagged.tolist() if row in places]})


def steps(settings: Settings, name: str, version: int, dataset_id: str | None, options: StepOptions) -> StepPlot:
    database = shared_database(settings)
    definition = database.read(versions.read_definition, name, version)
    lineage, sample = database.read(versions.read_about, name, version).lineage, None
    if source := dataset_id or (lineage and lineage.dataset_id):
        with suppress(*[] if dataset_id else [NotFound]):  # a version outlives its own dataset
            database.read(datasets.get_dataset, source)
            sample = _sample(database, source, name, version)
    return plot_step(definition, sample, options)


@lru_cache(maxsize=2)
def _plotter(database: Database, dataset_id: str, edit_id: str | None) -> SkeletonPlotter:
    with database.reading() as session:
        table = load_table(session, dataset_id)
        scale = edits.get_edit(session, edit_id).options.scale if edit_id else True
        findings = edits.read_findings(session, edit_id) if edit_id else []
    wanted = [
        row["row"] for found in findings[:FAVOURED_ROWS] for row in (found, *found["neighbors"][:FAVOURED_NEIGHBORS])
    ]
    sample = _numbered(
        take_sample(table.features(), table.labels(), table.row_numbers().searchsorted(wanted).tolist()), table
    )
    return SkeletonPlotter(sample, learn_features(sample.columns), [found["row"] for found in findings], scale)


@lru_cache(maxsize=2)
def _sample(database: Database, dataset_id: str, name: str, version: int) -> Sample:
    table, model = database.read(load_table, dataset_id), database.read(versions.read_definition, name, version)
    return _numbered(take_sample(columns_for(model, table), table.labels()), table)


def _numbered(sample: Sample, table: Table) -> Sample:
    return replace(sample, rows=table.row_numbers()[sample.rows])
