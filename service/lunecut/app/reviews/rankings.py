"""A report's rows in order of suspicion. This loads pyarrow, so only child processes import it.

A ranking is an index of a few bytes a row, which is searched and sorted in memory. The cells are stored beside it in
the same order, in small parts, so that any page needs only a few of them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy.orm import Session

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.parts import from_parts, from_stream, to_stream
from lunecut.data.files.roles import row_ids, with_roles
from lunecut.data.files.table import Table
from lunecut.store import edits
from lunecut.store.reviews import Ruling
from lunecut.wire.datasets import Dataset
from lunecut.wire.edits import RowAction
from lunecut.wire.reviews import RowOrder

PART_ROWS = 1024  # a page of scattered rows reads a part for each; fewer rows would mostly store column headers


class RowChange(NamedTuple):
    rank: int
    label: str | None
    """None removes the row."""
    ruling: Ruling | None
    """None if the rule made the change."""


@dataclass(frozen=True)
class RankedRows:
    """Each array has one entry for each rank. The `flagged` rows come first."""

    flagged: int
    rows: Integers
    labels: Categories
    suggested: Categories
    scores: Floats
    id_column: str | None
    ids: arrays.Cells
    _orders: dict[str, Integers] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def to_bytes(self) -> bytes:
        numbers = (self.rows, self.labels.codes, self.suggested.codes)
        columns = [*(arrays.from_numpy(each.astype(np.int32)) for each in numbers), arrays.from_numpy(self.scores)]
        about = msgspec.json.encode([self.flagged, self.labels.values, self.suggested.values, self.id_column])
        names = ["row", "label", "suggested", "score", "id"]
        return to_stream(pa.RecordBatch.from_arrays([*columns, self.ids], names=names, metadata={"about": about}))

    @classmethod
    def from_bytes(cls, data: bytes) -> "RankedRows":
        batch = from_stream(data)
        flagged, classes, suggestions, id_column = msgspec.json.decode(batch.schema.metadata[b"about"])
        rows, labels, suggested = (arrays.to_numpy(batch[place], np.int32, -1) for place in range(3))
        coded = Categories(labels, classes), Categories(suggested, suggestions)
        return cls(flagged, rows, *coded, arrays.to_floats(batch["score"]), id_column, batch["id"])

    def has_row(self, rows: Collection[int]) -> Mask:
        return np.isin(self.rows, list(rows))

    def has_id(self, ids: Collection[str]) -> Mask:
        return arrays.to_mask(pc.is_in(self.ids, arrays.from_texts(list(ids))))

    def order(self, by: RowOrder) -> Integers:
        """The ranks, sorted. Ties stay most suspect first."""
        if by not in self._orders:
            if by == "id":
                keys = arrays.to_numpy(pc.rank(_sortable(self.ids), tiebreaker="first"), np.uint64, 0)
            elif by == "label":
                keys = arrays.compacted(self.labels).codes
            else:
                keys = self.rows if by == "row" else np.arange(len(self))
            self._orders[by] = np.argsort(keys, kind="stable").astype(np.int32)
        return self._orders[by]

    def describe(self, ranks: Integers) -> list[dict[str, Any]]:
        labels, suggested = (arrays.to_texts(column[ranks]) for column in (self.labels, self.suggested))
        ids = arrays.take(self.ids, ranks).to_pylist()
        columns = self.rows[ranks].tolist(), ids, labels, suggested, self.scores[ranks].tolist()
        names = "row", "id", "label", "suggested", "score"
        return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]

    def changes(self, rulings: Mapping[int, Ruling], undecided: RowAction) -> list[RowChange]:
        """What applying these rulings does, most suspect first."""
        concerned = self.has_row(rulings)
        concerned[: self.flagged] = True
        ranks, changes = np.flatnonzero(concerned), []
        for rank, row, suggested in zip(
            ranks.tolist(), self.rows[ranks].tolist(), arrays.to_texts(self.suggested[ranks]), strict=True
        ):
            if (ruling := rulings.get(row)) and ruling.action != "undecided":
                if ruling.action != "keep":
                    changes.append(RowChange(rank, ruling.label, ruling))
            elif rank < self.flagged and undecided != "keep":
                changes.append(RowChange(rank, suggested if undecided == "relabel" else None, None))
        return changes


def rank_table(ranked: Table, flagged: int, rows: Integers, suggested: Categories, scores: Floats) -> RankedRows:
    """`ranked` holds these rows of a dataset."""
    id_column, ids = row_ids(ranked)
    return RankedRows(flagged, rows, ranked.labels(), suggested, scores, id_column, arrays.contiguous(ids))


def load_ranking(session: Session, edit_id: str, source: Dataset) -> RankedRows:
    if (data := edits.read_ranking(session, edit_id)) is not None:
        return RankedRows.from_bytes(data)
    parts = edits.read_parts(session, edit_id, edits.part_starts(session, edit_id))
    findings = [finding for *_, findings in parts for finding in findings]
    rows, scores = (np.array([each[key] for each in findings], kind) for key, kind in (("row", int), ("score", float)))
    suggested = arrays.renamed(np.arange(len(rows)), [finding["suggested"] for finding in findings])
    table = from_parts(source, [data for _, data, _ in parts])
    return rank_table(with_roles(table, {}) if parts else table, len(rows), rows, suggested, scores)


def read_ranked(
    session: Session, edit_id: str, source: Dataset, ranks: Integers
) -> tuple[Table, dict[int, dict[str, Any]]]:
    """The cells at these ranks, and by row the findings on those that are flagged."""
    starts = np.array(edits.part_starts(session, edit_id), np.intp)
    needed, part_of = np.unique(np.searchsorted(starts, ranks, side="right") - 1, return_inverse=True)
    parts = edits.read_parts(session, edit_id, starts[needed].tolist())
    offsets = np.cumsum([0, *(rows for rows, _, _ in parts)])
    places = offsets[part_of] + ranks - starts[needed][part_of]
    findings = {finding["row"]: finding for *_, findings in parts for finding in findings}
    return from_parts(source, [data for _, data, _ in parts]).take(places), findings


def _sortable(ids: arrays.Cells) -> arrays.Cells:
    """Ids that are all digits sort as numbers."""
    if ids.null_count == len(ids) or not arrays.matches(ids.drop_null(), r"^\d{1,40}$").all():
        return ids
    return pc.ascii_lpad(ids, pc.max(pc.binary_length(ids)).as_py(), "0")
