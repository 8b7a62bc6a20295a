"""The datasets of a training as one table, as they were uploaded and as their edits left them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlalchemy.orm import Session

from lunecut.app.jobs.edit_job import apply_edit, on_other_rows
from lunecut.app.tables import load_table
from lunecut.core.options.editing import EditOptions
from lunecut.core.progress import Progress
from lunecut.core.records import Integers, Mask
from lunecut.data.cells.columns import Categories, gaps
from lunecut.data.cells.frames import as_labels
from lunecut.data.cells.spelling import match_labels
from lunecut.data.cells.times import TOO_NEW
from lunecut.data.files import arrays
from lunecut.data.files.combining import joint_description, stacked, stacked_categories
from lunecut.data.files.roles import column_text, times
from lunecut.data.files.table import Table, TableColumn
from lunecut.learning.training.examples import Examples
from lunecut.model.metrics.scoring import groups_of
from lunecut.store import datasets
from lunecut.wire.datasets import Dataset


class _Edited(NamedTuple):
    upload: Table
    replay: list[EditOptions]


class Sources:
    """`upload` holds the uploads end to end. Edits kept its rows `kept`, under the `labels`."""

    def __init__(self, session: Session, listed: Sequence[Dataset], exclude: list[str]) -> None:
        uploads, kept, labels, self.starts = [], [], [], [0]
        self.listed = listed
        self.edited: dict[int, _Edited] = {}
        self.lacks_an_upload = False
        """Whether an edited dataset stands in for its deleted upload."""
        for place, dataset in enumerate(listed):
            history, upload = datasets.read_edit_history(session, dataset), load_table(session, dataset.id)
            labels.append(upload.labels())
            if dataset.origin_id:
                upload = load_table(session, dataset.origin_id)
                self.edited[place] = _Edited(upload, history.replay)
            self.lacks_an_upload |= history.origin_id is None
            kept.append(self.starts[-1] + (history.rows if dataset.origin_id else np.arange(len(upload))))
            uploads.append((dataset.name, upload))
            self.starts.append(self.starts[-1] + len(upload))
        self.upload = _as_one(uploads, exclude)
        self.kept, self.labels = np.concatenate(kept), self._spelled(labels)
        decided = (
            self.starts[place] + decision.row
            for place, edited in self.edited.items()
            for options in edited.replay
            for decision in options.decisions or []
        )
        self.decided = np.fromiter(decided, np.intp)
        """The rows that a person removed or gave their label."""

    def replayed(self, rows: Integers, progress: Progress) -> tuple[Integers, Categories]:
        """Those of these rows that the edits would have kept, had they seen no others, and their labels."""
        all_kept, all_labels = [], []
        for place, own in enumerate(np.split(rows, rows.searchsorted(self.starts[1:-1]))):
            kept, labels = own - self.starts[place], self.upload.labels()[own]
            if edited := self.edited.get(place):
                upload, groups = edited.upload, groups_of(edited.upload)
                labels = upload.labels()[kept]
                for options in edited.replay:
                    if len(kept):  # the latest dataset may be held out whole
                        places = np.full(len(upload), -1)
                        places[kept] = np.arange(len(kept))
                        tied = None if groups is None else groups[kept]
                        findings, labels = apply_edit(
                            upload.features()[kept], labels, tied, on_other_rows(options, places), progress
                        )
                        kept = kept[findings.kept]
            all_kept.append(self.starts[place] + kept)
            all_labels.append(labels)
        return np.concatenate(all_kept), self._spelled(all_labels)

    def examples(
        self, rows: Integers, kept: Integers, labels: Categories, exclude: list[str], unripe: Mask | None = None
    ) -> Examples:
        """The uploads' `rows`, of which the edits kept some, under these labels.

        A person's decision is final. But the rows that a rule changed are the ones that a model finds hard, so they
        stay, with their first labels, for the probabilities to hold on unedited rows.

        `unripe` rows have no true label yet. Those before them may lack some too, so then the time weighs nothing.
        """
        upload, (classes, codes) = self.upload, as_labels(labels)
        first, given = upload.labels(), np.full(len(upload), -1)
        places = {name: code for code, name in enumerate(classes.tolist())}
        given[rows] = np.array([places.get(name, -1) for name in first.values])[first.codes[rows]]
        edited = np.full(len(upload), -1)
        edited[kept] = codes
        given[self.decided] = edited[self.decided]
        given = np.where((edited >= 0) & ((given < 0) | ~np.isin(edited, given)), edited, given)
        columns, time = upload.features(exclude), upload.description.role("time")
        if unripe is not None and time:
            given[unripe] = edited[unripe] = -1
            columns = replace(columns, left_out={time: TOO_NEW} | columns.left_out)
        examples = Examples(
            columns,
            given,
            classes.tolist(),
            groups_of(upload),
            edited=None if np.array_equal(given, edited) else edited,
            time=time,
            times=times(upload),
        )
        return examples if (given >= 0).all() else examples[np.flatnonzero(given >= 0)]

    def _spelled(self, labels: list[Categories]) -> Categories:
        if len(labels) == 1:
            return labels[0]
        return match_labels(stacked_categories(labels), self.upload.labels().values)


def _as_one(tables: list[tuple[str, Table]], exclude: list[str]) -> Table:
    if len(tables) == 1:
        return tables[0][1]
    description = joint_description([(repr(name), table.description) for name, table in tables], exclude)
    kinds = {column.name: column.kind for column in description.columns}
    by_name: dict[str, TableColumn] = {}
    for name in description.names():
        kind = kinds.get(name, "categorical")
        pieces = [table.by_name[name] if name in table.by_name else gaps(kind, len(table)) for _, table in tables]
        if kind == "ignored":
            by_name[name] = arrays.contiguous(pa.chunked_array(list(map(column_text, pieces)), pa.string()))
        else:
            by_name[name] = stacked(pieces)
    return Table(description, by_name)
