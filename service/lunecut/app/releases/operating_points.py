"""A version's possible operating points, and a new version with one of them. Nothing is trained."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.releases.fresh_rows import fresh_rows
from lunecut.app.releases.models import add_version
from lunecut.app.tables import columns_for
from lunecut.core.records import Floats, Integers
from lunecut.core.settings import Settings
from lunecut.data.cells.spelling import class_code
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList
from lunecut.model.drift import learn_reference, reference_of_labels
from lunecut.model.metrics.deciding import Candidates, measure_decided, with_decision
from lunecut.model.metrics.held_out import HeldOut, recounted
from lunecut.model.metrics.measure import sample_learned
from lunecut.model.metrics.metrics import Scoring
from lunecut.model.metrics.scores import true_classes
from lunecut.model.metrics.scoring import held_out_of, never_predicting
from lunecut.store import datasets, versions
from lunecut.store.database import shared_database
from lunecut.store.idempotency import idempotency_of, once
from lunecut.store.versions import About
from lunecut.wire.operating_points import (
    AnsweringPoint,
    CurvePoint,
    DecisionCurve,
    DecisionQuery,
    DecisionRequest,
    Derivation,
)

# The shares that are offered: even steps, and steps by ratio for a rare class.
SHARES = np.union1d(np.linspace(0, 1, 101)[1:], np.geomspace(1e-4, 1, 100))
ANSWERED_SHARES = np.linspace(0, 1, 201)[1:]
UNMEASURED = "No rows were scored under this decision: there are no metrics, and the steps' counts are from before it."
RECOUNTED = "The steps' counts are of the rows that the decision was chosen on."


class ScoredVersion(NamedTuple):
    """A version, and the rows to choose its decision on."""

    model: DecisionList
    about: About
    held_out: HeldOut | None
    digest: str | None = None
    caveats: Sequence[str] = ()


def curve(settings: Settings, name: str, version: int, asked: DecisionQuery) -> DecisionCurve:
    model, _, held_out, _, caveats = shared_database(settings).read(_scored_version, name, version, asked.dataset_id)
    if held_out is None:
        raise _no_scores(version, "Name a labelled dataset_id.")
    if asked.label is not None:
        label = class_code("class", asked.label, model.classes)
    elif model.decision:
        label = model.decision.label
    else:
        support = np.bincount(true_classes(model.classes, held_out.labels)[1], minlength=len(model.classes))
        label = min(sorted({ending.label for ending in model.endings}), key=lambda code: (support[code], -code))
    model.require_step_for(label)
    rows = Candidates.of(held_out, model, label)
    levels, flagged, caught = rows.cuts()
    points = [
        CurvePoint(
            threshold=rows.threshold_at(levels[at], is_round=False),
            share=flagged[at] / flagged[-1],
            precision=caught[at] / flagged[at],
            recall=caught[at] / (caught[-1] or 1),
        )
        for at in _shown(flagged, SHARES * flagged[-1])
    ]
    answering = _answering_points(Candidates.of(held_out, model, None))
    return DecisionCurve(
        label=model.classes[label],
        rows=flagged[-1],
        support=caught[-1],
        points=points,
        answering=answering,
        warnings=caveats,
    )


def _answering_points(rows: Candidates) -> list[AnsweringPoint]:
    """Those worth having: no lower threshold is as accurate."""
    levels, answered, _ = cuts = rows.cuts()
    accuracies = cuts.accuracies()
    worth = np.flatnonzero(accuracies > np.append(np.maximum.accumulate(accuracies[::-1])[::-1][1:], -1))
    return [
        AnsweringPoint(
            threshold=rows.threshold_at(levels[at], is_round=True),
            share=answered[at] / answered[-1],
            accuracy=accuracies[at],
        )
        for at in worth[_shown(answered[worth] / answered[-1], ANSWERED_SHARES)]
    ]


def _shown(taken: Floats, wanted: Floats) -> Integers:
    """One curve asks in rows and one in shares. They round differently, and stored versions must keep their points."""
    return np.unique(taken.searchsorted(wanted).clip(max=len(taken) - 1))


def decide(settings: Settings, name: str, version: int, asked: DecisionRequest, key: str | None) -> int:
    database, decision = shared_database(settings), asked.decision
    earlier, about, held_out, digest, _ = database.read(_scored_version, name, version, asked.dataset_id)
    if not (decision or earlier.decision or earlier.doubt or asked.dataset_id):
        raise InvalidInput(f"Version {version} has no decision to take away. Give it one.")

    def scored() -> HeldOut:
        if held_out is None:
            raise _no_scores(version, "Name a labelled dataset_id to choose on, or give a threshold.")
        return held_out

    model, notes = with_decision(earlier, decision, scored)

    changed: dict[str, Any] = {
        "options": about.options and about.options.model_copy(update={"decision": decision}),
        "derived_from": Derivation(
            version=version, decision=decision, dataset_id=asked.dataset_id, dataset_digest=digest
        ),
        "reference": about.reference or reference_of_labels(earlier),
    }
    if held_out is None:
        changed |= {"metrics": None, "scored_on": None, "scoring": None}
        warnings = [UNMEASURED]
    else:
        model = recounted(model, held_out.learned)
        metrics = measure_decided(model, decision, held_out, about.metrics.positive_class if about.metrics else None)
        changed["metrics"], warnings = metrics, never_predicting(metrics)
    changed |= {"notes": about.notes + notes, "warnings": about.warnings + warnings, "on_decision": notes + warnings}
    about, kept = about.model_copy(update=changed), held_out.to_bytes() if held_out else None

    def add() -> str:
        made = add_version(session, name, model, about, kept)
        versions.require_version(session, name, version)  # or a model that was deleted meanwhile would come back
        return str(made)

    with database.writing() as session:
        return int(once(session, idempotency_of(key, "decide", name, version, asked), add))


def _scored_version(session: Session, name: str, version: int, dataset_id: str | None) -> ScoredVersion:
    model = versions.read_definition(session, name, version)
    about = _undecided(versions.read_about(session, name, version))
    held_out = HeldOut.from_bytes(data) if (data := versions.read_held_out(session, name, version)) else None
    if dataset_id is None:
        return ScoredVersion(model, about, held_out)
    dataset = datasets.get_dataset(session, dataset_id)
    rows = fresh_rows(session, dataset, [(model, about)])
    rows = rows if about.lineage else rows._replace(unchecked=[])  # it has no record of any training to check by
    # The other warnings are about how it was scored before.
    of_columns = [warning.message for warning in about.reading.warnings] if about.reading else []
    changed: dict[str, Any] = {
        "scored_on": "validation",
        "scoring": Scoring(method="validation", group=dataset.role("group"), seen_rows=rows.left_out()),
        "warnings": [warning for warning in about.warnings if warning in of_columns] + rows.caveats(),
    }
    columns, codes = columns_for(model, rows.whole), true_classes(model.classes, rows.whole.labels())[1]
    if held_out:
        learned = held_out.learned
    else:
        learned = sample_learned(model, columns, np.arange(len(codes)), codes)
        changed["notes"] = [*about.notes, RECOUNTED]
    if not (about.reference and about.reference.usual):
        changed["reference"] = learn_reference(recounted(model, learned), columns, codes, not rows.is_fresh())
    held_out = held_out_of(model, learned, columns_for(model, rows.table), rows.table)
    return ScoredVersion(model, about.model_copy(update=changed), held_out, dataset.digest, rows.caveats())


def _undecided(about: About) -> About:
    """Without what is said of the version's own decision."""
    said = _said_last(about) if about.on_decision is None else about.on_decision
    notes, warnings = ([text for text in texts if text not in said] for texts in (about.notes, about.warnings))
    return about.model_copy(update={"notes": notes, "warnings": warnings})


def _said_last(about: About) -> list[str]:
    """The releases before 0.3.0 spoke of the decision in the last note and the last warning."""
    asked = about.derived_from or about.options
    has_note = asked and asked.decision and asked.decision.threshold is None
    has_warning = about.metrics.never_predicted if about.metrics else about.derived_from
    return (about.notes[-1:] if has_note else []) + (about.warnings[-1:] if has_warning else [])


def _no_scores(version: int, remedy: str) -> InvalidInput:
    cause = f"Version {version} keeps no held-out scores to choose a decision on."
    return InvalidInput(cause, remedy, dataset_id=()).coded("no_held_out_scores")
