"""The version that a training with `from_version` starts from: what the new one inherits, and what is said of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from lunecut.core.options.training import Decision
from lunecut.errors import InvalidInput, NotFound, listed
from lunecut.model.decision_list import DecisionList
from lunecut.model.outline import Outline
from lunecut.store import versions
from lunecut.wire.datasets import Dataset
from lunecut.wire.models import Change, Lineage, ShapeOrigin, TrainRequest

INHERITED = ("edit", "class_weight", "decision", "monotone", "random_state")
LEAST_THRESHOLD = 1e-300  # stands for a stored 0, which nobody may ask for


@dataclass
class Earlier:
    version: int
    outline: Outline
    lineage: Lineage | None
    shape: ShapeOrigin | None
    """None for an import without a record."""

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

    def warnings(self) -> list[str]:
        past = [change.table for change in (self.lineage.changes if self.lineage else [])]
        if not (freed := [table.feature for table in past if table.feature in self.outline.cards[table.step].learned]):
            return []
        cause = f"Version {self.version} had fixed points for {listed(freed, '')}, which were learned again here."
        return [f"{cause} To keep them, give them in set too, or leave set out."]


def read_earlier(session: Session, model: str, request: TrainRequest) -> Earlier | None:
    if (version := request.from_version) is None:
        return None
    outline = Outline.of(_definition(session, model, version), request.set or [])
    about = versions.read_about(session, model, version)
    if (lineage := about.lineage) is None or lineage.from_version:
        return Earlier(version, outline, lineage, lineage.shape if lineage else None)
    most = about.options.max_tables if about.options else None
    return Earlier(version, outline, lineage, ShapeOrigin(digests=sorted(lineage.upload_digests()), max_tables=most))


def with_earlier_options(
    session: Session, model: str, request: TrainRequest, datasets: Sequence[Dataset]
) -> TrainRequest:
    """Those that it does not give itself. Columns that the version does not have are excluded, so no caller breaks."""
    assert request.from_version
    earlier = _definition(session, model, request.from_version)
    about = versions.read_about(session, model, request.from_version)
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
    inherited |= {name: getattr(about.options, name) for name in INHERITED if about.options}
    if fixed := [each.table for each in (about.lineage.changes if about.lineage else []) if not each.table.is_removal]:
        inherited["set"] = fixed
    own = {name: getattr(request, name) for name in request.model_fields_set}
    return request.model_copy(update=inherited | own | {"exclude": exclude})


def _definition(session: Session, model: str, version: int) -> DecisionList:
    try:
        return versions.read_definition(session, model, version)
    except NotFound as error:
        raise InvalidInput.of("from_version", str(error)) from None
