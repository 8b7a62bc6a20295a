"""Training: fit on every row, score honestly on rows that other fits never saw, and store the version."""

from dataclasses import replace
from functools import partial
from importlib.metadata import version as installed_version

import numpy as np

from lunecut.app.jobs import caveats
from lunecut.app.jobs.brevity import Brevity
from lunecut.app.jobs.earlier import Earlier, read_earlier
from lunecut.app.jobs.sources import Sources
from lunecut.app.releases.models import add_version
from lunecut.app.tables import load_table, require_like
from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import Progress, between, in_parts
from lunecut.core.records import Integers, Mask
from lunecut.core.threads import both
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.frames import as_labels
from lunecut.data.cells.schema import learn_features
from lunecut.data.cells.spelling import class_code
from lunecut.data.files.names import find_column, match_columns
from lunecut.data.files.roles import times
from lunecut.data.files.seen import seen_in_training
from lunecut.data.files.table import Table
from lunecut.data.files.times import unripe_rows
from lunecut.learning.training.examples import Examples
from lunecut.learning.training.fit import Fitted, fit_list
from lunecut.model.decision_list import DecisionList
from lunecut.model.drift import learn_reference
from lunecut.model.lines import count_lines
from lunecut.model.metrics.measure import fits_at_once, sample_learned
from lunecut.model.metrics.scoring import (
    HeldRows,
    groups_of,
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
        validation = (
            datasets.get_dataset(session, request.validation_dataset_id) if request.validation_dataset_id else None
        )
        later = load_table(session, validation.id) if validation else None
        selection = (
            datasets.get_dataset(session, request.selection_dataset_id) if request.selection_dataset_id else None
        )
        choosing = load_table(session, selection.id) if selection else None
        earlier = read_earlier(session, job.model, request)

    upload = sources.upload
    unripe = None if (when := times(upload)) is None else unripe_rows(when, upload.labels().codes)
    examples = _examples(sources, np.arange(len(upload)), sources.kept, sources.labels, request, unripe)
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
        lambda: _held_rows(sources, listed, request, earlier, brevity, parts[1]) if holds_out else None,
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
        warnings += never + caveats.on_score(model, examples.columns, metrics)
    warnings += earlier.warnings(lineage, scored_on if metrics else None) if earlier else []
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


def _examples(
    sources: Sources,
    rows: Integers,
    kept: Integers,
    labels: Categories,
    request: TrainRequest,
    unripe: Mask | None = None,
) -> Examples:
    """The uploads' `rows`, of which the edits kept some, under these labels.

    A person's decision is final. But the rows that a rule changed are the ones that a model finds hard, so they stay,
    with their first labels, for the probabilities to hold on unedited rows.

    `unripe` rows have no true label yet. Those before them may lack some too, so then the time weighs nothing.
    """
    upload, (classes, codes) = sources.upload, as_labels(labels)
    first, given = upload.labels(), np.full(len(upload), -1)
    places = {name: code for code, name in enumerate(classes.tolist())}
    given[rows] = np.array([places.get(name, -1) for name in first.values])[first.codes[rows]]
    edited = np.full(len(upload), -1)
    edited[kept] = codes
    given[sources.decided] = edited[sources.decided]
    given = np.where((edited >= 0) & ((given < 0) | ~np.isin(edited, given)), edited, given)
    columns, time = upload.features(request.exclude), upload.description.role("time")
    if unripe is not None and time:
        given[unripe] = edited[unripe] = -1
        columns = replace(columns, left_out={time: "the latest rows are too new"} | columns.left_out)
    examples = Examples(
        columns,
        given,
        classes.tolist(),
        groups_of(upload),
        edited=None if np.array_equal(given, edited) else edited,
        time=time,
    )
    return examples if (given >= 0).all() else examples[np.flatnonzero(given >= 0)]


def _held_rows(
    sources: Sources,
    listed: list[Dataset],
    request: TrainRequest,
    earlier: Earlier | None,
    brevity: Brevity,
    progress: Progress,
) -> HeldRows | None:
    """Rows are held out before any edit: an edit removes the hard rows, so scoring after it would flatter.

    These fits get no selection dataset, which might share rows or groups with those that are held out.
    """
    upload, undecided = sources.upload, request.model_copy(update={"decision": None})

    def refit(rows: Integers, part: Progress) -> DecisionList:
        kept, labels = sources.replayed(rows, between(part, 0, 0.2))
        examples, outline = _examples(sources, rows, kept, labels, request), None
        if earlier:
            lineages, still = list(map(_lineage_of, listed)), between(part, 0.2, 0.2)
            outline = earlier.outline_to_score(undecided, lineages, lambda own: _fit(examples, own, None, still).model)
        fit = partial(_fit, examples, undecided, outline, between(part, 0.2, 1), None)
        return brevity.around(np.setdiff1d(np.arange(len(upload)), rows), fit).model

    return hold_out(upload, upload.features(request.exclude), request, refit, progress)
