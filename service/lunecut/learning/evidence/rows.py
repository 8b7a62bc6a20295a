"""Labelled rows in the order and the folds in which the members take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.core.rounding import as_written
from lunecut.data.cells.columns import Categories, Column, Columns
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.words import bags_in
from lunecut.data.rows import splits
from lunecut.data.rows.splits import FOLDS
from lunecut.data.rows.units import units

FINE_FOLDS = 40  # a ridge leaves a fold out in closed form, so it can afford nearly one row at a time
REMOVED_WEIGHT = 1e-3  # not 0, so that the ridges can still say what they make of the row
MAX_ROWS = 50_000  # that the members learn from: more change little that a short list could use
LEADING_CLASSES = 4  # the largest, which stand for all where each would cost a column or a pass


@dataclass(frozen=True)
class FoldedRows:
    """Any leading run of them is a random sample that does not lose the rare classes.

    The order, the folds and the codes follow from the cells alone, so neither the order of the table nor the names of
    its classes decide anything.
    """

    raw: Floats
    codes: Integers
    """Indices into `classes`."""
    edited: Integers
    """The same after an edit, or −1 for a row that it removed."""
    weights: Floats
    """They average 1."""
    fine_folds: Integers
    """Copies of a row, and rows of one group, share a fold."""
    places: Integers
    """Where each row is in the table."""
    classes: Integers
    """The table's codes of the classes that occur, largest first."""

    @classmethod
    def arranged(
        cls,
        features: Sequence[Feature],
        raw: Floats,
        codes: Integers,
        groups: Integers | None,
        weights: Floats | None,
        edited: Integers | None,
    ) -> Self:
        columns = as_columns(features, raw)
        tied = units(columns, groups, len(np.unique(codes)))
        by_weight = np.arange(len(raw)) if weights is None else weights.argsort().argsort()  # the order of like rows
        own = splits.drawn_lots(columns, codes, by_weight)
        # With too few units to leave any out, each row stands alone.
        lots = own if tied.max() < FOLDS or tied.max() + 1 == len(raw) else splits.drawn_lots(columns, codes, tied)
        counts = np.bincount(codes)
        classes = np.lexsort((np.bincount(codes, np.floor(own * 2**24)), -counts))[: np.count_nonzero(counts)]
        ranks = np.full(max(len(counts), 0 if edited is None else edited.max() + 1) + 1, -1)
        ranks[classes] = np.arange(len(classes))
        codes, edited, counts = ranks[codes], ranks[codes if edited is None else edited], counts[classes]

        # A lot's leading digits give the fold, the next the fine fold, and the rest the row's turn.
        fine_folds = splits.folds(codes, lots, FOLDS) + FOLDS * (
            (lots * FINE_FOLDS).astype(np.intp) % (FINE_FOLDS // FOLDS)
        )
        # A rare class comes early enough to have a fold's worth of an equal share in any leading run.
        hurry = np.maximum(len(codes) / len(counts) / FOLDS / counts, 1)
        places = np.lexsort((codes, np.floor(own * FINE_FOLDS % 1 * 2**24) / hurry[codes]))
        weights = np.ones(len(raw)) if weights is None else weights[places] / weights[places].mean()
        raw = raw[places]
        for cells in np.asarray(raw).T:
            cells[:] = as_written(cells)
        return cls(raw, codes[places], edited[places], weights, fine_folds[places], places, classes)

    def counted(self, features: Sequence[Feature], counts: Floats) -> Self:
        """With each row as many times as its count, if the rows are cells of a cross table. Otherwise as they are.

        The cases behind such a row are alike by chance, so they must be shared out between the folds.
        """
        if len(self) >= MAX_ROWS or counts.max() == 1 or not np.allclose(counts, counts.round()):
            return self
        copies = np.ceil(counts.round() * min(MAX_ROWS / counts.sum(), 1)).astype(np.intp)
        picks = np.repeat(np.arange(len(self)), copies)
        if units(as_columns(features, self.raw[picks]), None).max() + 1 < len(picks):
            return self
        rows = self[picks]
        cases = self.arranged(features, rows.raw, rows.codes, None, (counts / copies)[picks], None)
        return replace(rows[cases.places], weights=cases.weights, fine_folds=cases.fine_folds)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Integers) -> Self:
        parts = self.raw, self.codes, self.edited, self.weights, self.fine_folds, self.places
        return type(self)(*(part[rows] for part in parts), self.classes)  # type: ignore[call-arg, arg-type]

    @property
    def folds(self) -> Integers:
        return self.fine_folds % FOLDS

    def as_edited(self) -> Self:
        is_kept = self.edited >= 0
        weights = self.weights * np.where(is_kept, 1, REMOVED_WEIGHT)
        return replace(self, codes=np.where(is_kept, self.edited, self.codes), weights=weights)

    def class_sizes(self) -> Floats:
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(np.float64)


def as_columns(features: Sequence[Feature], raw: Floats) -> Columns:
    """The cells that a raw matrix stands for."""
    by_name: dict[str, Column] = {}
    for index, (feature, cells) in enumerate(zip(features, np.asarray(raw).T, strict=True)):
        values = list(bags_in(raw)[index].texts) if index in bags_in(raw) else feature.categories
        is_number = feature.kind == "numeric"
        by_name[feature.name] = cells if is_number else Categories(np.where(cells >= 0, cells, -1).astype(int), values)
    return Columns(by_name)
