"""A report's rows in order of suspicion. This loads pyarrow, so only child processes import it.

A ranking is an index of a few bytes a row, which is searched and sorted in memory. The cells are stored beside it in
the same order, in small parts, so that any page needs only a few of them.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories
from lunecut.data.files import arrays
from lunecut.data.files.parts import from_parts, from_stream, to_stream
from lunecut.data.files.roles import row_ids, with_roles
from lunecut.data.files.table import Table
from lunecut.data.rows.ids import find_ids
from lunecut.learning.editing.report import Doubts
from lunecut.store import edits
from lunecut.wire.datasets import Dataset
from lunecut.wire.reviews import RowOrder

PART_ROWS = 1024  # a page of scattered rows reads a part for each; fewer rows would mostly store column headers


@dataclass(frozen=True)
class RankedRows:
    """Each array has one entry for each rank. The rows that the rule `flagged` come first."""

    flagged: int
    rows: Integers
    labels: Categories
    suggested: Categories
    scores: Floats
    id_column: str | None
    ids: arrays.Cells
    doubts: Doubts | None = None
    """None unless rulings can move the flags. Those of a report from before 0.3.0 stay as its reviewers saw them."""
    _orders: dict[str, Integers] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def to_bytes(self) -> bytes:
        numbers = {"row": self.rows, "label": self.labels.codes, "suggested": self.suggested.codes}
        columns: dict[str, NDArray[Any]] = {name: each.astype(np.int32) for name, each in numbers.items()}
        columns["score"] = self.scores
        if doubts := self.doubts:
            columns |= {"chance": doubts.chances, "is_open": doubts.is_open, "opposition": doubts.opposition}
            columns |= {f"alike_{place}": ranks for place, ranks in enumerate(doubts.alike.T)}
        cells = [*map(arrays.from_numpy, columns.values()), self.ids]
        about = msgspec.json.encode([self.flagged, self.labels.values, self.suggested.values, self.id_column])
        return to_stream(pa.RecordBatch.from_arrays(cells, names=[*columns, "id"], metadata={"about": about}))

    @classmethod
    def from_bytes(cls, data: bytes) -> "RankedRows":
        batch, doubts = from_stream(data), None
        flagged, classes, suggestions, id_column = msgspec.json.decode(batch.schema.metadata[b"about"])
        rows, labels, suggested = (arrays.to_numpy(batch[place], np.int32, -1) for place in range(3))
        if "chance" in (names := batch.schema.names):
            chances, opposition = (arrays.to_numpy(batch[name], np.float32, 0) for name in ("chance", "opposition"))
            alike = [arrays.to_numpy(batch[name], np.int32, -1) for name in names if name.startswith("alike_")]
            is_open = arrays.to_mask(batch["is_open"])
            doubts = Doubts(chances, is_open, labels, suggested, opposition, np.column_stack(alike))
        coded = Categories(labels, classes), Categories(suggested, suggestions)
        return cls(flagged, rows, *coded, arrays.to_floats(batch["score"]), id_column, batch["id"], doubts)

    def has_row(self, rows: Collection[int]) -> Mask:
        return np.isin(self.rows, list(rows))

    def has_id(self, ids: Collection[str]) -> Mask:
        """Other spellings are sought only of the ids that are not there as given, which takes longer."""
        fits = arrays.to_mask(pc.is_in(self.ids, arrays.from_texts(list(ids))))
        if others := set(ids).difference(arrays.take(self.ids, np.flatnonzero(fits)).to_pylist()):
            known = self.ids.to_pylist()
            meant = [known[place] for place in find_ids(list(others), known).tolist() if place >= 0]
            fits |= arrays.to_mask(pc.is_in(self.ids, arrays.from_texts(meant)))
        return fits

    def has_id_with(self, text: str) -> Mask:
        return arrays.to_mask(pc.match_substring(self.ids, text, ignore_case=True))

    def order(self, by: RowOrder) -> Integers:
        """The ranks, sorted. Ties stay most suspect first."""
        if by not in self._orders:
            if by == "id":
                keys = arrays.to_numpy(pc.rank(_sortable(self.ids), tiebreaker="first"), np.uint64, 0)
            elif by == "label":
                keys = self.labels.compacted().codes
            else:
                keys = self.rows if by == "row" else np.arange(len(self))
            self._orders[by] = np.argsort(keys, kind="stable").astype(np.int32)
        return self._orders[by]

    def describe(self, ranks: Integers) -> list[dict[str, Any]]:
        labels, suggested = (column[ranks].texts() for column in (self.labels, self.suggested))
        ids = arrays.take(self.ids, ranks).to_pylist()
        columns = self.rows[ranks].tolist(), ids, labels, suggested, self.scores[ranks].tolist()
        names = "row", "id", "label", "suggested", "score"
        return [dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True)]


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
    suggested = Categories.of([finding["suggested"] for finding in findings], np.arange(len(rows)))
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
