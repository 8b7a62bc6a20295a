"""The version that a training with `from_version` starts from: what the new one inherits, and what is said of that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from lunecut.core.options.training import Decision
from lunecut.errors import InvalidInput, NotFound, listed
from lunecut.model.decision_list import DecisionList
from lunecut.model.outline import Outline
from lunecut.store import versions
from lunecut.wire.datasets import Dataset
from lunecut.wire.models import Change, DatasetLineage, Lineage, ScoredOn, ShapeOrigin, TrainRequest

INHERITED = ("edit", "class_weight", "decision", "monotone", "random_state")
LEAST_THRESHOLD = 1e-300  # stands for a stored 0, which nobody may ask for
FEW_VALUES = 50  # a person writes no more into a table, so a longer one holds points that were learned


@dataclass
class Earlier:
    version: int
    outline: Outline
    lineage: Lineage | None
    shape: ShapeOrigin | None
    """None for an import without a record."""
    is_shape_scored: bool = False
    """Whether a fit that scores the new version has used this very shape."""

    def outline_to_score(
        self, request: TrainRequest, datasets: Sequence[DatasetLineage], fit: Callable[[TrainRequest], DecisionList]
    ) -> Outline:
        """For a fit to some of the datasets' rows, which `fit` learns from afresh.

        A shape that was chosen with the held-out rows flatters by about 0.01 of ROC AUC, which would hide the harm of
        a change. So it is chosen again without them, unless there are several steps, which might change places.
        """
        shape, fixed = self.shape, self.outline.cards[0].fixed
        fixes_text = any(feature.kind == "text" and feature.name in fixed for feature in self.outline.weighed)
        if shape and set(shape.digests) == _uploads(datasets) and len(self.outline.model.steps) == 1 and not fixes_text:
            model = fit(request.model_copy(update={"max_steps": 1, "max_tables": shape.max_tables}))
            changed = {change.table.feature for change in self.changes(request, None)}
            if outline := self.outline.moved_to(model, changed):
                return outline
        self.is_shape_scored = True
        return self.outline

    def changes(self, request: TrainRequest, author: str | None) -> list[Change]:
        """A table that is set again just as it was stays its first author's."""
        past = {(one.table.step, one.table.feature): one for one in (self.lineage.changes if self.lineage else [])}
        changes = {place: change for place, change in past.items() if change.table.is_removal}
        for table in request.set or []:
            place, before = (table.step, table.feature), self.outline.cards[table.step].earlier.get(table.feature)
            is_repeated = place in past and past[place].table == table
            own = Change(table=table, before=before, author=author, from_version=self.version)
            changes[place] = past[place] if is_repeated else own
        return list(changes.values())

    def warnings(self, lineage: Lineage, scored_on: ScoredOn | None) -> list[str]:
        warnings, cards = [], self.outline.cards
        past = [change.table for change in (self.lineage.changes if self.lineage else [])]
        if freed := [table.feature for table in past if table.feature in cards[table.step].learned]:
            warnings.append(
                f"Version {self.version} had fixed points for {listed(freed, '')}, which were learned again here. "
                "To keep them, give them in set again."
            )
        scored = {lineage.validation_digest} if scored_on == "validation" else _uploads(lineage.sources())
        if not (scored_on and self.shape and scored & set(self.shape.digests)):
            return warnings
        remedy = "A validation dataset of other rows is free of that."
        if self.is_shape_scored or scored_on == "validation":
            cause = f"The shape of version {self.version} was chosen with the rows that this one is scored on"
            warnings.append(f"{cause}, so its metrics flatter. {remedy}")
        sizes = [sum(len(group.values) for group in own.groups) for card in cards for own in card.fixed.values()]
        if max(sizes, default=0) > FEW_VALUES:
            cause = "If a long fixed table holds points that were learned from the rows that this version is scored on"
            warnings.append(f"{cause}, its metrics flatter greatly. {remedy}")
        return warnings


def read_earlier(session: Session, model: str, request: TrainRequest) -> Earlier | None:
    if (version := request.from_version) is None:
        return None
    outline = Outline.of(_definition(session, model, version), request.set or [])
    about = versions.read_about(session, model, version)
    if (lineage := about.lineage) is None or lineage.from_version:
        return Earlier(version, outline, lineage, lineage.shape if lineage else None)
    most = about.options.max_tables if about.options else None
    return Earlier(version, outline, lineage, ShapeOrigin(digests=sorted(_uploads(lineage.sources())), max_tables=most))


def with_earlier_options(
    session: Session, model: str, request: TrainRequest, datasets: Sequence[Dataset]
) -> TrainRequest:
    """Those that it does not give itself. Columns that the version does not have are excluded, so no caller breaks."""
    assert request.from_version
    earlier = _definition(session, model, request.from_version)
    options = versions.read_about(session, model, request.from_version).options
    offered = dict.fromkeys(column.name for dataset in datasets for column in dataset.columns if not column.reason)
    features = {feature.name for feature in earlier.features}
    exclude = list(dict.fromkeys([*request.exclude, *(name for name in offered if name not in features)]))
    reasons = {name: reason for name, reason in earlier.reasons.items() if name in offered and name not in exclude}
    inherited: dict[str, Any] = {"scale": earlier.scale, "reasons": reasons or None}
    if point := earlier.decision:  # for an import, which may not say what its decision aimed at
        asked = {"class": earlier.classes[point.label], "threshold": point.threshold or LEAST_THRESHOLD}
        inherited["decision"] = Decision.checked(asked)
    elif doubt := earlier.doubt:
        inherited["decision"] = Decision(otherwise=doubt.otherwise, threshold=doubt.threshold or LEAST_THRESHOLD)
    inherited |= {name: getattr(options, name) for name in INHERITED if options}
    own = {name: getattr(request, name) for name in request.model_fields_set}
    return request.model_copy(update=inherited | own | {"exclude": exclude})


def _definition(session: Session, model: str, version: int) -> DecisionList:
    try:
        return versions.read_definition(session, model, version)
    except NotFound as error:
        raise InvalidInput.of("from_version", str(error)) from None


def _uploads(datasets: Sequence[DatasetLineage]) -> set[str]:
    return {one.edits[0].source_digest if one.edits else one.dataset_digest for one in datasets}
