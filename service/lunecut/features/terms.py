"""Terms: the coordinates that hyperplanes weigh, each computed from one feature."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from lunecut.features.schema import Feature
from lunecut.records import Floats, Record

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
            terms.append(Term(feature=index, kind="value", centre=values.mean() * unit, scale=values.std() * unit))
        if gaps.any() and not gaps.all():
            terms.append(Term(feature=index, kind="missing"))
    return terms


class Encoder:
    """Turns a raw matrix into a (rows, terms) matrix."""

    def __init__(self, features: Sequence[Feature], terms: Sequence[Term]) -> None:
        self.sources = np.array([term.feature for term in terms], np.intp)
        self.fills = np.array([features[term.feature].fill for term in terms])
        self.lows = np.array([-np.inf if term.low is None else term.low for term in terms])
        self.highs = np.array([np.inf if term.high is None else term.high for term in terms])
        self.centres = np.array([term.centre for term in terms])
        self.scales = np.array([term.scale for term in terms])
        self.categories = np.array([term.category for term in terms], np.float64)
        kinds = np.array([term.kind for term in terms], str)
        self.is_square, self.is_missing, self.is_category = (
            kinds == kind for kind in ("square", "missing", "category")
        )

    def encode(self, raw: Floats) -> Floats:
        cells = raw[:, self.sources]
        gaps = np.isnan(cells)
        encoded: Floats = np.where(gaps, self.fills, cells).clip(self.lows, self.highs)
        encoded -= self.centres
        encoded /= self.scales
        np.square(encoded, out=encoded, where=self.is_square)
        np.copyto(encoded, gaps, where=self.is_missing)
        np.copyto(encoded, cells == self.categories, where=self.is_category)
        return encoded
