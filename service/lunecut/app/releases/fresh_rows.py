"""Which of a dataset's rows are new to versions that have been trained already."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np
from sqlalchemy.orm import Session

from lunecut.app.tables import load_table, require_like
from lunecut.core.records import Mask
from lunecut.data.files.seen import seen_in_training
from lunecut.data.files.table import Table
from lunecut.errors import InvalidInput, NotFound
from lunecut.model.decision_list import DecisionList
from lunecut.store import datasets
from lunecut.store.scope import unlimited
from lunecut.store.versions import About
from lunecut.wire.datasets import Dataset


def fresh_rows(session: Session, dataset: Dataset, trained: Sequence[tuple[DecisionList, About]]) -> tuple[Table, Mask]:
    """The dataset, and the rows that any of the versions saw.

    Of a training dataset that has been deleted, only the digest is left to know it by.
    """
    table, own = load_table(session, dataset.id), {dataset.digest, *(edit.source_digest for edit in dataset.edits)}
    seen, looked_at = np.zeros(len(table), np.bool_), set()
    for model, about in trained:
        require_like(table, model.features)
        names = tuple(feature.name for feature in model.features)
        for source in about.lineage.sources() if about.lineage else []:
            if own & {source.dataset_digest, *(edit.source_digest for edit in source.edits)}:
                seen[:] = True
            elif (source.dataset_id, names) not in looked_at:
                looked_at.add((source.dataset_id, names))
                # An import's lineage may name any dataset. A true one counts even if this key may not read it.
                with suppress(NotFound, InvalidInput), nullcontext() if about.imported else unlimited(session):
                    stored = datasets.get_dataset(session, source.dataset_id)
                    upload = load_table(session, stored.origin_id or stored.id)
                    datasets.require_kinds(stored, {feature.name: feature.kind for feature in model.features})
                    seen |= seen_in_training(upload, names, table)
    return table, seen
