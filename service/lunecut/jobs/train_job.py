"""Training: score honestly on rows that the fit never saw, then fit on every row and store the version."""

from collections.abc import Callable
from importlib.metadata import version as installed_version

import numpy as np

from lunecut.evaluation.metrics import Metrics
from lunecut.evaluation.scoring import Score, groups_of, score_by_refitting, score_on_validation, seen_by_training
from lunecut.features.columns import Categories, Columns
from lunecut.features.frames import as_labels
from lunecut.features.schema import learn_features
from lunecut.jobs.edit_job import apply_edit, renumbered
from lunecut.jobs.progress import Progress
from lunecut.model.decision_list import DecisionList
from lunecut.options.editing import EditOptions
from lunecut.options.training import TrainOptions
from lunecut.records import Integers, Mask
from lunecut.store import datasets, jobs
from lunecut.store.database import Database
from lunecut.store.models import add_version
from lunecut.store.tables import load_table, require_like
from lunecut.store.versions import About
from lunecut.tables.names import find_column
from lunecut.tables.table import Table
from lunecut.training.examples import Examples
from lunecut.training.fit import Fitted, fit_list
from lunecut.wire.datasets import Dataset
from lunecut.wire.jobs import Job, TrainResult
from lunecut.wire.models import Lineage, ScoredOn, TrainRequest


def run_training(database: Database, job: Job, request: TrainRequest, progress: Progress) -> None:
    assert job.model is not None
    with database.reading() as session:
        dataset = datasets.get_dataset(session, request.dataset_id)
        descent = datasets.read_descent(session, dataset)
        table = load_table(session, dataset.id)
        upload = load_table(session, dataset.origin_id) if dataset.origin_id else table
        validation = (
            datasets.get_dataset(session, request.validation_dataset_id) if request.validation_dataset_id else None
        )
        later = load_table(session, validation.id) if validation else None

    columns = table.features(request.exclude)
    if later is not None:
        require_like(later, learn_features(columns))
    fitting = progress.between(0.02, 0.5 if later is None else 0.9)
    every, replay = np.arange(len(upload)), descent.replay if dataset.origin_id else []
    kept = descent.rows if dataset.origin_id else every
    fitted = _fit(_examples(upload, every, kept, table.labels(), replay, request), request, fitting)

    scored_on: ScoredOn = "validation"
    seen = np.zeros(0, np.bool_) if later is None else seen_by_training(upload, request.exclude, later)
    score = None if later is None else score_on_validation(fitted.model, upload, later, seen)
    if score is None:
        scored_on = "held_out" if descent.origin_id else "held_out_edited"
        score = _score_held_out(fitted.model, upload, replay, request, progress)
    metrics, scoring = score or (None, None)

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
        scoring=scoring,
        notes=fitted.notes,
        warnings=_warnings(dataset, columns, metrics, scored_on, seen),
        reading=table.description,
    )
    with database.writing() as session:
        version = add_version(session, job.model, fitted.model, about)
        jobs.end_job(session, job.id, "succeeded", TrainResult(model=job.model, version=version))


def _fit(examples: Examples, request: TrainRequest, progress: Callable[[float], None]) -> Fitted:
    options, names = request.part(TrainOptions), list(examples.columns.by_name)
    if options.monotone:
        ways = {
            way: [find_column(name, names, "monotone") for name in getattr(options.monotone, way)]
            for way in ("rises_with", "falls_with")
        }
        options = options.model_copy(update={"monotone": options.monotone.model_copy(update=ways)})
    return fit_list(examples, options, progress)


def _examples(
    upload: Table, rows: Integers, kept: Integers, labels: Categories, replay: list[EditOptions], request: TrainRequest
) -> Examples:
    """The upload's `rows`, of which the edits in `replay` kept some, under these labels.

    A person's decision is final. But the rows that a rule changed are the ones that a model finds hard, so they stay,
    with their first labels, for the probabilities to hold on unedited rows.
    """
    classes, codes = as_labels(labels)
    first, given = upload.labels(), np.full(len(upload), -1)
    places = {name: code for code, name in enumerate(classes.tolist())}
    given[rows] = np.array([places.get(name, -1) for name in first.values])[first.codes[rows]]
    edited = np.full(len(upload), -1)
    edited[kept] = codes
    decided = np.array([decision.row for options in replay for decision in options.decisions or []], np.intp)
    given[decided] = edited[decided]
    given = np.where((edited >= 0) & ((given < 0) | ~np.isin(edited, given)), edited, given)
    examples = Examples(
        upload.features(request.exclude),
        given,
        classes.tolist(),
        groups_of(upload),
        edited=None if np.array_equal(given, edited) else edited,
        time=upload.description.role("time"),
    )
    return examples if (given >= 0).all() else examples[np.flatnonzero(given >= 0)]


def _score_held_out(
    served: DecisionList, upload: Table, replay: list[EditOptions], request: TrainRequest, progress: Progress
) -> Score | None:
    """Rows are held out before any edit: an edit removes the hard rows, so scoring after it would flatter."""
    columns, groups = upload.features(request.exclude), groups_of(upload)

    def groups_at(rows: Integers) -> Integers | None:
        return None if groups is None else groups[rows]

    def refit(rows: Integers, turn: int, turns: int) -> DecisionList:
        start, edited, end = (0.5 + 0.45 * (turn + share) / turns for share in (0, 0.2, 1))
        kept, labels = rows, upload.labels()[rows]
        for options in replay:
            places = np.full(len(upload), -1)
            places[kept] = np.arange(len(kept))
            editing = progress.between(start, edited)
            findings, labels = apply_edit(
                upload.features()[kept], labels, groups_at(kept), renumbered(options, places), editing
            )
            kept = kept[findings.kept]
        return _fit(
            _examples(upload, rows, kept, labels, replay, request), request, progress.between(edited, end)
        ).model

    return score_by_refitting(served, upload, columns, groups, request, refit)


def _warnings(
    dataset: Dataset, columns: Columns, metrics: Metrics | None, scored_on: ScoredOn, seen: Mask
) -> list[str]:
    warnings = [warning.message for warning in dataset.warnings if warning.column in columns.by_name]
    if seen.any():
        outcome = "They are left out of the score" if scored_on == "validation" else "Too few are left to score on"
        warnings.append(f"Training saw {seen.sum():,} of the {len(seen):,} validation rows, or their group. {outcome}.")
    if metrics is None:
        return [*warnings, "There are too few unrelated rows to hold any out, so the version has no metrics."]
    if scored_on == "held_out_edited":
        warnings.append("The upload was deleted, so the metrics come from edited rows and are too high.")
    if metrics.never_predicted:
        warnings.append(f"The model never predicts {', '.join(map(repr, metrics.never_predicted[:10]))}.")
    return warnings
