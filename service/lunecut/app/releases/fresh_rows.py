"""Which of a dataset's rows are new to versions that have been trained already."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.tables import columns_for, load_table, shared_features
from lunecut.data.files.seen import seen_in_training
from lunecut.data.files.table import Table
from lunecut.model.decision_list import DecisionList
from lunecut.model.metrics.scoring import has_enough_new
from lunecut.store import datasets
from lunecut.store.versions import About
from lunecut.wire.datasets import Dataset
from lunecut.wire.models import Lineage

FLATTERED = "Training saw the rows that were scored, so the metrics are too high."
UNCHECKED = "The training rows are not known. Any of them among the rows that were scored make the metrics too high."


class FreshRows(NamedTuple):
    whole: Table
    table: Table
    """The rows that no version is known to have seen. All, with `keep_seen` or if those are too few to score on."""
    seen: int
    unchecked: list[int]
    """The versions, by their place, that may have seen others too: this key can read no copy of a training dataset."""

    def left_out(self) -> int:
        return len(self.whole) - len(self.table)

    def is_fresh(self) -> bool:
        return self.seen == self.left_out()

    def lopsided(self) -> list[str]:
        return [warning.message for warning in self.whole.description.warnings if warning.kind == "coverage"]

    def caveats(self) -> list[str]:
        """Why figures on `table` may mislead."""
        return [*([UNCHECKED] * bool(self.unchecked) if self.is_fresh() else [FLATTERED]), *self.lopsided()]


def fresh_rows(
    session: Session, dataset: Dataset, trained: Sequence[tuple[DecisionList, About]], keep_seen: bool = False
) -> FreshRows:
    """A dataset that the key cannot read is not looked at, since the count of seen rows would tell who is in it."""
    table, own = load_table(session, dataset.id), {dataset.digest, dataset.upload_digest()}
    seen, unchecked, looked_at = np.zeros(len(table), np.bool_), [], set()
    for place, (model, about) in enumerate(trained):
        columns_for(model, table)  # which refuses a dataset that the model cannot read
        lineage, is_known = about.lineage, about.lineage is not None
        if lineage and own & {*lineage.upload_digests(), *(source.dataset_digest for source in lineage.sources())}:
            seen[:] = True
            continue
        for stored, is_whole in _training_datasets(session, lineage) if lineage else ():
            names = shared_features(model, stored, dataset) if stored else ()
            is_known &= is_whole and bool(names)  # an import's lineage may name any dataset
            if stored and names and (stored.id, names) not in looked_at:
                looked_at.add((stored.id, names))
                seen |= seen_in_training(_with_roles(load_table(session, stored.id), about), names, table)
        unchecked += [] if is_known else [place]
    fresh = table.take(~seen) if not keep_seen and seen.any() and has_enough_new(seen) else table
    return FreshRows(table, fresh, int(seen.sum()), unchecked)


def _training_datasets(session: Session, lineage: Lineage) -> Iterator[tuple[Dataset | None, bool]]:
    """Each as it was before any edit, or the same cells uploaded again, and whether it is whole.

    An edited dataset stands in for its upload, but lacks rows that were removed, which training saw too. The uploads
    that chose a kept shape count for as long as they are stored.
    """
    for source in lineage.sources():
        stored = upload = datasets.find_dataset(session, source.dataset_id, source.dataset_digest)
        if source.edits:
            upload = datasets.find_dataset(session, stored.origin_id if stored else None, source.upload_digest())
        yield upload or stored, upload is not None or not any(edit.flagged for edit in source.edits)
    yield from ((upload, True) for upload in datasets.find_all(session, lineage.shape.digests if lineage.shape else []))


def _with_roles(table: Table, about: About) -> Table:
    roles = about.reading and about.reading.roles
    if roles and set(filter(None, dict(roles).values())) <= table.by_name.keys():  # a copy may have come without them
        return replace(table, description=table.description.model_copy(update={"roles": roles}))
    return table
