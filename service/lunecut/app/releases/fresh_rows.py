"""Which of a dataset's rows are new to versions that have been trained already."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.tables import load_table, require_like
from lunecut.core.records import Mask
from lunecut.data.files.seen import seen_in_training
from lunecut.data.files.table import Table
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList
from lunecut.store import datasets
from lunecut.store.versions import About
from lunecut.wire.datasets import Dataset
from lunecut.wire.models import DatasetLineage

UNCHECKED = "The training rows are not known. Any of them among the rows that were scored make the metrics too high."


class FreshRows(NamedTuple):
    table: Table
    seen: Mask
    """The rows that any of the versions is known to have seen."""
    unchecked: list[int]
    """The versions, by their place, that may have seen others too: this key can read no copy of a training dataset."""


def fresh_rows(session: Session, dataset: Dataset, trained: Sequence[tuple[DecisionList, About]]) -> FreshRows:
    """A dataset that the key cannot read is not looked at, since the count of seen rows would tell who is in it."""
    table, own = load_table(session, dataset.id), {dataset.digest, *(edit.source_digest for edit in dataset.edits)}
    seen, unchecked, looked_at = np.zeros(len(table), np.bool_), set[int](), set()
    for place, (model, about) in enumerate(trained):
        require_like(table, model.features)
        names = tuple(feature.name for feature in model.features)
        if about.lineage is None:
            unchecked.add(place)
        for source in about.lineage.sources() if about.lineage else []:
            if own & {source.dataset_digest, *(edit.source_digest for edit in source.edits)}:
                seen[:] = True
            elif (source.dataset_id, names) not in looked_at:
                stored, is_whole = _copy_of(session, source, model)
                if stored:
                    seen |= seen_in_training(_with_roles(load_table(session, stored.id), about), names, table)
                if is_whole:
                    looked_at.add((source.dataset_id, names))
                else:
                    unchecked.add(place)
    return FreshRows(table, seen, sorted(unchecked))


def caveats(dataset: Dataset, is_unchecked: bool) -> list[str]:
    """Why figures on the dataset may mislead, though no row of it is known to have been seen."""
    lopsided = [warning.message for warning in dataset.warnings if warning.kind == "coverage"]
    return [UNCHECKED, *lopsided] if is_unchecked else lopsided


def _copy_of(session: Session, source: DatasetLineage, model: DecisionList) -> tuple[Dataset | None, bool]:
    """The training dataset as it was before any edit, or the same cells uploaded again, and whether it is whole.

    An edited dataset stands in for its upload, but lacks rows that were removed, which training saw too.
    """
    stored = upload = datasets.find_dataset(session, source.dataset_id, source.dataset_digest)
    if source.edits:
        upload = datasets.find_dataset(session, stored.origin_id if stored else None, source.edits[0].source_digest)
    if (stored := upload or stored) is None:
        return None, False
    try:
        stored.require_kinds({feature.name: feature.kind for feature in model.features})
    except InvalidInput:  # an import's lineage may name any dataset
        return None, False
    return stored, upload is not None or not any(edit.flagged for edit in source.edits)


def _with_roles(table: Table, about: About) -> Table:
    roles = about.reading and about.reading.roles
    if roles and set(filter(None, dict(roles).values())) <= table.by_name.keys():  # a copy may have come without them
        return replace(table, description=table.description.model_copy(update={"roles": roles}))
    return table
