"""Labelled rows in the order and the folds in which the members take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.schema import Feature
from lunecut.data.rows import splits
from lunecut.data.rows.units import fingerprints, units

FOLDS = 5  # each member sees four fifths of the rows, and time grows with more
FINE_FOLDS = 40  # a ridge leaves a fold out in closed form, so it can afford nearly one row at a time
REMOVED_WEIGHT = 1e-3  # not 0, so that the ridges can still say what they make of the row
RARE_SHARE = 0.2  # of an equal share: the least that a class has of any leading run, while it has the rows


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
        hashes = fingerprints(np.asarray(raw).T, len(raw))
        counts, marks = np.bincount(codes), np.zeros(codes.max() + 1, np.uint64)
        np.add.at(marks, codes, hashes)
        classes = np.lexsort((marks, -counts))[: np.count_nonzero(counts)]
        ranks = np.full(max(len(counts), 0 if edited is None else edited.max() + 1) + 1, -1)
        ranks[classes] = np.arange(len(classes))
        codes, edited, counts = ranks[codes], ranks[codes if edited is None else edited], counts[classes]

        places = np.lexsort((hashes, codes))
        # Like rows now stand together. A fixed shuffle parts them, and each class is then dealt out at its own pace.
        rng = np.random.default_rng(0)
        paces = np.maximum(counts, RARE_SHARE * len(codes) / len(counts))
        turns = np.concatenate([(rng.permutation(n) + 0.5) / pace for n, pace in zip(counts, paces, strict=True)])
        places = places[np.argsort(turns, kind="stable")]
        raw, codes = raw[places], codes[places]
        tied = units(_as_columns(features, raw), None if groups is None else groups[places])
        if tied.max() < FOLDS:  # too few to leave any out
            tied = np.arange(len(raw))
        weights = np.ones(len(raw)) if weights is None else weights[places] / weights.mean()
        return cls(raw, codes, edited[places], weights, splits.folds(codes, tied, FINE_FOLDS, 0), places, classes)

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


def _as_columns(features: Sequence[Feature], raw: Floats) -> Columns:
    return Columns(
        {
            feature.name: cells
            if feature.kind == "numeric"
            else Categories(np.nan_to_num(cells, nan=-1).astype(int), [])
            for feature, cells in zip(features, np.asarray(raw).T, strict=True)
        }
    )
