"""Terms: the coordinates that hyperplanes weigh, each computed from one feature."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from lunecut.features.schema import Feature
from lunecut.records import Floats, Integers, Record

MAX_CATEGORY_TERMS = 64


class Term(Record):
    """`value` is (clip(x, low, high) − centre) / scale, with the feature's fill for a missing x, and `square` is
    its square. `missing` and `category` are 1 where that holds of the cell, and otherwise 0."""

    feature: NonNegativeInt
    kind: Literal["value", "square", "missing", "category"]
    centre: float = 0.0
    scale: PositiveFloat = 1.0
    low: float | None = None
    high: float | None = None
    category: NonNegativeInt = 0
    """An index into the feature's categories."""


def standard_terms(features: Sequence[Feature], raw: Floats) -> list[Term]:
    """Standardised numbers, the commonest categories one-hot, and a flag for each feature with gaps."""
    terms = []
    for index, feature in enumerate(features):
        gaps = np.isnan(raw[:, index])
        if feature.kind == "categorical":
            count = min(len(feature.categories), MAX_CATEGORY_TERMS)
            terms += [Term(feature=index, kind="category", category=category) for category in range(count)]
        elif feature.low < feature.high:
            # Sorted, so that the sums do not depend on row order; in units of the range, so that they cannot overflow.
            unit = max(abs(feature.low), abs(feature.high))
            values = np.sort(np.where(gaps, feature.fill, raw[:, index])) / unit
            scale = max(values.std() * unit, np.finfo(float).smallest_normal)
            terms.append(Term(feature=index, kind="value", centre=values.mean() * unit, scale=scale))
        if gaps.any() and not gaps.all():
            terms.append(Term(feature=index, kind="missing"))
    return terms


def _has_nan(cells: Floats) -> bool:
    # argmax stops at a NaN, and has the least overhead of any numpy call that could tell.
    return cells.size > 0 and math.isnan(cells.item(cells.argmax()))


class Encoder:
    """Turns a raw matrix into a (rows, terms) matrix.

    It works a term to a row, so that numpy's inner loops are long, and skips each stage that no term needs: for a
    single row, the count of numpy calls is the cost.
    """

    def __init__(self, features: Sequence[Feature], terms: Sequence[Term]) -> None:
        def column(values: Iterable[float]) -> Floats:
            return np.fromiter(values, np.float64)[:, None]

        def of_kind(kind: str) -> Integers:
            return np.flatnonzero([term.kind == kind for term in terms])

        self.sources = np.array([term.feature for term in terms], np.intp)
        self.squares, self.flags, self.indicators = of_kind("square"), of_kind("missing"), of_kind("category")
        self.categories = column(terms[index].category for index in self.indicators)
        self.fills = column(features[term.feature].fill for term in terms)
        self.clips = any(term.low is not None or term.high is not None for term in terms)
        self.lows = column(-np.inf if term.low is None else term.low for term in terms)
        self.highs = column(np.inf if term.high is None else term.high for term in terms)
        self.centres = column(term.centre for term in terms)
        self.scales = column(term.scale for term in terms)

    def encode(self, raw: Floats) -> Floats:
        cells = raw.T[self.sources]
        matches = cells[self.indicators] == self.categories if len(self.indicators) else None
        gaps = None
        if _has_nan(cells):
            gaps = np.isnan(cells)
            np.copyto(cells, self.fills, where=gaps)
        if self.clips:
            np.minimum(np.maximum(cells, self.lows, out=cells), self.highs, out=cells)
        cells -= self.centres
        cells /= self.scales
        if len(self.squares):
            cells[self.squares] **= 2
        if len(self.flags):
            cells[self.flags] = 0.0 if gaps is None else gaps[self.flags]
        if matches is not None:
            cells[self.indicators] = matches
        return cells.T
