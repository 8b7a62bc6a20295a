"""Training: fit on every row, score honestly on rows that other fits never saw, and store the version."""

from functools import partial
from importlib.metadata import version as installed_version

import numpy as np

from lunecut.app.jobs import caveats
from lunecut.app.jobs.brevity import Brevity
from lunecut.app.jobs.earlier import read_earlier
from lunecut.app.jobs.shape import KeptShape
from lunecut.app.jobs.sources import Sources
from lunecut.app.releases.models import add_version
from lunecut.app.tables import load_table, require_like
from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import Progress, between, in_parts
from lunecut.core.threads import both
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.schema import learn_features
from lunecut.data.cells.spelling import class_code
from lunecut.data.cells.times import unripe_rows
from lunecut.data.files.names import find_column, match_columns
from lunecut.data.files.roles import times
from lunecut.data.files.seen import seen_in_training
from lunecut.data.files.table import Table
from lunecut.data.rows.splits import Split
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.fit import Fitted, fit_list
from lunecut.model.decision_list import DecisionList
from lunecut.model.drift import learn_reference
from lunecut.model.lines import count_lines
from lunecut.model.metrics.measure import fits_at_once, sample_learned
from lunecut.model.metrics.scoring import (
    HeldRows,
    has_enough_new,
    hold_out,
    never_predicting,
    score_by_refits,
    score_on_validation,
)
from lunecut.model.outline import Outline, kinds_of
from lunecut.store import datasets, jobs
from lunecut.store.database import Database
from lunecut.store.versions import About
from lunecut.wire.datasets import Dataset
from lunecut.wire.jobs import Job, TrainResult
from lunecut.wire.models import DatasetLineage, Lineage, ScoredOn, TrainRequest


def run_training(database: Database, job: Job, request: TrainRequest, progress: Progress) -> None:
    assert job.model is not None
    with database.reading() as session:
        listed = [datasets.get_dataset(session, dataset_id) for dataset_id in request.datasets()]
        sources = Sources(session, listed, request.exclude)
        validation, selection = (
            datasets.get_dataset(session, dataset_id) if dataset_id else None
            for dataset_id in (request.validation_dataset_id, request.selection_dataset_id)
        )
        later, choosing = (load_table(session, dataset.id) if dataset else None for dataset in (validation, selection))
        earlier = read_earlier(session, job.model, request)
        shape = KeptShape.of(session, job.id, earlier, sources, request) if earlier else None

    upload = sources.upload
    unripe = None if (when := times(upload)) is None else unripe_rows(when, upload.labels().codes)
    examples = sources.examples(np.arange(len(upload)), sources.kept, sources.labels, request.exclude, unripe)
    outline = earlier.outline if earlier else None
    if outline:
        outline.require_data(kinds_of(examples.columns), examples.classes)
    for table in (later, choosing):
        if table is not None:
            require_like(table, learn_features(examples.columns))
    seen = np.zeros(0 if later is None else len(later), np.bool_)
    for table in (upload, choosing):
        if later is not None and table is not None:
            seen |= seen_in_training(table, examples.columns.by_name, later)
    if later is not None and shape:
        seen |= shape.saw(later)
    fresh = later if has_enough_new(seen) else None
    holds_out = fresh is None and unripe is None
    parts = in_parts(between(progress, 0.02, 0.95), 2 if holds_out else 1)
    brevity = (
        Brevity(fresh.readable(), fresh.labels())
        if fresh
        else Brevity(upload.features(request.exclude), upload.labels())
    )
    fit = partial(_fit, examples, request, outline, parts[0], choosing)
    fitted, held = both(
        fit if fresh is None else lambda: brevity.around(np.flatnonzero(~seen), fit),
        lambda: _held_rows(sources, request, shape, brevity, parts[1]) if holds_out else None,
        fits_at_once(examples.columns, request),
    )
    model, counted = fitted.model, examples.codes if examples.edited is None else examples.edited
    learned = sample_learned(model, examples.columns, np.arange(len(counted)), counted)

    scored_on: ScoredOn = "held_out_edited" if sources.lacks_an_upload else "held_out"
    score = held and score_by_refits(model, learned, held, request)
    if fresh is not None:
        scored_on, score = "validation", score_on_validation(model, learned, upload, fresh, seen)
    metrics, scoring, held_out = score or (None, None, None)

    lineage = Lineage(
        **dict(_lineage_of(listed[0])),
        further_datasets=[_lineage_of(dataset) for dataset in listed[1:]],
        selection_dataset=_lineage_of(selection) if selection else None,
        from_version=request.from_version,
        shape=earlier.shape if earlier else None,
        changes=earlier.changes(request, job.author) if earlier else [],
        rows=dict(zip(model.classes, np.bincount(counted + 1, None, len(model.classes) + 1)[1:].tolist(), strict=True)),
        left_out=examples.columns.left_out,
        exclude=request.exclude,
        validation_dataset_id=request.validation_dataset_id,
        validation_digest=validation.digest if validation else None,
        seed=request.random_state,
        job_id=job.id,
        lunecut_version=installed_version("lunecut"),
    )
    excluded = match_columns(request.exclude, list(upload.by_name)).values()
    warnings = [warning.message for warning in upload.description.warnings if warning.column not in excluded]
    warnings += caveats.on_scored_rows(upload, unripe, seen, scored_on, metrics)
    never = never_predicting(metrics) if metrics else []
    if metrics:
        warnings += never + caveats.on_score(model, examples.columns, metrics) + (shape.warnings() if shape else [])
    warnings += earlier.warnings() if earlier else []
    about = About(
        options=request.part(TrainOptions),
        lineage=lineage,
        metrics=metrics,
        scored_on=scored_on if metrics else None,
        scoring=scoring,
        lines=count_lines(model, examples.columns, counted),
        notes=brevity.notes() + fitted.notes,
        warnings=warnings,
        on_decision=fitted.decision_notes + never,
        reading=upload.description,
        reference=learn_reference(model, examples.columns, examples.codes),
    )
    kept = held_out.to_bytes() if held_out else None
    with database.writing() as session:
        version = add_version(session, job.model, model, about, kept)
        jobs.end_job(session, job.id, "succeeded", TrainResult(model=job.model, version=version))


def _lineage_of(dataset: Dataset) -> DatasetLineage:
    return DatasetLineage(
        dataset_id=dataset.id, dataset_name=dataset.name, dataset_digest=dataset.digest, edits=dataset.edits
    )


def _fit(
    examples: Examples,
    request: TrainRequest,
    outline: Outline | None,
    progress: Progress,
    choosing: Table | None = None,
    compared: Columns | None = None,
) -> Fitted:
    options, names = request.part(TrainOptions), list(examples.columns.by_name)
    if options.monotone:
        ways = {
            way: [find_column(name, names, "monotone") for name in getattr(options.monotone, way)]
            for way in ("rises_with", "falls_with")
        }
        options = options.model_copy(update={"monotone": options.monotone.model_copy(update=ways)})
    if options.reasons:
        reasons = {find_column(name, names, "reasons"): reason for name, reason in options.reasons.items()}
        options = options.model_copy(update={"reasons": reasons})
    if choosing is None:
        return fit_list(examples, options, progress, compared=compared, outline=outline)
    labels = choosing.labels()
    codes = np.array([class_code("selection_dataset_id", label, examples.classes) for label in labels.values])
    return fit_list(examples, options, progress, (choosing.readable(), codes[labels.codes]), compared)


def _held_rows(
    sources: Sources, request: TrainRequest, shape: KeptShape | None, brevity: Brevity, progress: Progress
) -> HeldRows | None:
    """Rows are held out before any edit: an edit removes the hard rows, so scoring after it would flatter.

    These fits get no selection dataset, which might share rows or groups with those that are held out.
    """
    upload, undecided = sources.upload, request.model_copy(update={"decision": None, "reasons": None})

    def refit(split: Split, part: Progress) -> DecisionList:
        kept, labels = sources.replayed(split.train, between(part, 0, 0.2))
        examples, outline = sources.examples(split.train, kept, labels, request.exclude), None
        if shape:
            still = between(part, 0.2, 0.2)
            outline = shape.outline_for(
                split, examples, undecided, lambda rows, own: _fit(rows, own, None, still).model
            )
        fit = partial(_fit, examples, undecided, outline, between(part, 0.2, 1), None)
        return brevity.around(split.held, fit).model

    return hold_out(upload, upload.features(request.exclude), request, refit, progress)
