"""Training: score honestly on rows that the fit never saw, then fit on every row and store the version."""

from collections.abc import Callable
from importlib.metadata import version as installed_version

import numpy as np

from lunecut.evaluation.holdout import split_rows
from lunecut.evaluation.measure import measure
from lunecut.evaluation.metrics import Metrics
from lunecut.features.columns import Categories, Columns
from lunecut.features.frames import as_labels
from lunecut.features.schema import learn_features
from lunecut.jobs.edit_job import apply_edit, renumbered
from lunecut.jobs.progress import Progress
from lunecut.jobs.requests import TrainRequest
from lunecut.model.decision_list import DecisionList
from lunecut.options.editing import EditOptions
from lunecut.options.training import TrainOptions
from lunecut.store import datasets, jobs
from lunecut.store.database import Database
from lunecut.store.models import add_version
from lunecut.store.tables import load_table, require_like
from lunecut.store.versions import About, Lineage, ScoredOn
from lunecut.tables.table import Table
from lunecut.training.fit import Fitted, fit_list


def run_training(database: Database, job: jobs.Job, request: TrainRequest, progress: Progress) -> None:
    assert job.model is not None
    with database.reading() as session:
        dataset = datasets.get_dataset(session, request.dataset_id)
        descent = datasets.read_descent(session, dataset)
        table = load_table(session, dataset.id)
        other_id = request.validation_dataset_id or dataset.origin_id
        scoring_table = load_table(session, other_id) if other_id else table
        validation = (
            datasets.get_dataset(session, request.validation_dataset_id) if request.validation_dataset_id else None
        )

    columns = table.features(request.exclude)
    if validation:
        require_like(scoring_table, learn_features(columns))
    fitted = _fit(
        columns, table.labels(), request.part(TrainOptions), progress.between(0.02, 0.95 if validation else 0.5)
    )
    definition = _with_date_formats(fitted.model, table)
    scored_on: ScoredOn
    metrics: Metrics | None
    if validation:
        scored_on, metrics = "validation", measure(definition, scoring_table.features(), scoring_table.labels())
    else:
        scored_on = "held_out" if descent.origin_id else "held_out_edited"
        replay = descent.replay if descent.origin_id else []
        metrics = _score_held_out(scoring_table, replay, request, progress)

    lineage = Lineage(
        dataset_id=dataset.id,
        dataset_name=dataset.name,
        dataset_digest=dataset.digest,
        edits=dataset.edits,
        exclude=request.exclude,
        validation_dataset_id=request.validation_dataset_id,
        validation_digest=validation.digest if validation else None,
        seed=request.random_state,
        job_id=job.id,
        lunecut_version=installed_version("lunecut"),
    )
    about = About(
        options=request.part(TrainOptions),
        lineage=lineage,
        metrics=metrics,
        scored_on=scored_on if metrics else None,
        notes=fitted.notes,
        warnings=_warnings(dataset, columns, metrics, scored_on),
        reading=table.description,
    )
    with database.writing() as session:
        version = add_version(session, job.model, definition, about)
        jobs.end_job(session, job.id, "succeeded", jobs.TrainResult(model=job.model, version=version))


def _fit(columns: Columns, labels: Categories, options: TrainOptions, progress: Callable[[float], None]) -> Fitted:
    classes, codes = as_labels(labels)
    return fit_list(columns, codes, classes.tolist(), options, progress)


def _score_held_out(
    upload: Table, replay: list[EditOptions], request: TrainRequest, progress: Progress
) -> Metrics | None:
    """Rows are held out before any edit: an edit removes the hard rows, so scoring after it would flatter."""
    rows, held_out = split_rows(as_labels(upload.labels())[1], request.random_state)
    if not len(held_out):
        return None
    labels = upload.labels()[rows]
    for options in replay:
        places = np.full(len(upload), -1)
        places[rows] = np.arange(len(rows))
        findings, labels = apply_edit(
            upload.features()[rows], labels, renumbered(options, places), progress.between(0.5, 0.6)
        )
        rows = rows[findings.kept]
    columns = upload.features(request.exclude)
    fitted = _fit(columns[rows], labels, request.part(TrainOptions), progress.between(0.6, 0.95))
    return measure(fitted.model, columns[held_out], upload.labels()[held_out])


def _with_date_formats(model: DecisionList, table: Table) -> DecisionList:
    formats = table.description.date_formats()
    features = [feature.model_copy(update={"date_format": formats.get(feature.name)}) for feature in model.features]
    return model.model_copy(update={"features": features})


def _warnings(dataset: datasets.Dataset, columns: Columns, metrics: Metrics | None, scored_on: ScoredOn) -> list[str]:
    warnings = [warning.message for warning in dataset.warnings if warning.column in columns.by_name]
    if metrics is None:
        return [*warnings, "There are too few rows to hold any out, so the version has no metrics."]
    if scored_on == "held_out_edited":
        warnings.append("The upload was deleted, so the metrics come from edited rows and are too high.")
    if metrics.never_predicted:
        warnings.append(f"The model never predicts {', '.join(map(repr, metrics.never_predicted[:10]))}.")
    return warnings
