"""What a table offers to learn from: its numbers, categories and texts, and the parts of its dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.dates import PARTS, DatePart, date_part
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.words import bags_in
from lunecut.learning.evidence.rows import MAX_ROWS

FEW_CATEGORIES = 16  # with more, most categories have too few rows to stand alone, so they are shrunk together
COMMON_SHARE = 0.02  # among many categories, one this common also stands alone, so that it can interact
# Categories or words × classes, which bounds the memory. The categories' weights are kept for every fold.
MAX_WIDE_WEIGHTS, MAX_WORD_WEIGHTS = 2**21, 2**23
MAX_COLUMNS = 512  # the kernels and the list take time in the square of this
LEAST_GAPS = 3  # fewer teach nothing, so they count as the median or as an unseen category
BY_CHANCE = 3.5  # standard deviations, which one idle column in 200 reaches


@dataclass(frozen=True)
class Input:
    feature: int
    kind: Literal["number", "category", "text"]
    part: DatePart | None = None
    """Set for a category that is a part of a date."""
    common: int = 0
    """How many leading categories stand alone."""
    wide: int = 0
    """How many leading categories or words the linear member weighs and shrinks. 0 if they all stand alone."""
    has_gaps: bool = False
    fill: float = 0.0
    signal: float = 0.0
    """How far beyond chance it alone tells the classes apart, in standard deviations."""

    def cells(self, raw: Floats) -> Floats:
        cells = np.asarray(raw)[:, self.feature]
        return cells if self.part is None else date_part(cells, self.part)

    def filled(self, raw: Floats) -> Floats:
        cells = self.cells(raw)
        return np.where(np.isnan(cells), self.fill, cells)

    def slots(self, raw: Floats) -> Integers:
        """A common category's index. Then one for a missing cell, and one for all the others."""
        cells = self.cells(raw)
        others = np.where(np.isnan(cells), self.common, self.common + 1)
        return np.where((cells >= 0) & (cells < self.common), cells, others).astype(np.intp)

    def sparse(self, raw: Floats) -> csr_array:
        """(rows, wide): what each category or word counts in each row."""
        cells = self.cells(raw)
        if self.kind == "text":
            lines = bags_in(raw)[self.feature].matrix[np.nan_to_num(cells, nan=-1).astype(np.intp)]
            return csr_array(lines if lines.shape[1] == self.wide else lines[:, : self.wide], dtype=np.float32)
        rows = np.flatnonzero((cells >= 0) & (cells < self.wide))
        return csr_array((np.ones(len(rows), np.float32), (rows, cells[rows].astype(np.intp))), (len(raw), self.wide))


def inputs_of(features: Sequence[Feature], raw: Floats, codes: Integers) -> list[Input]:
    """Those that vary. Of a very wide table, first those that tell the classes apart on their own."""
    wide_features = sum(len(feature.categories) > FEW_CATEGORIES or bool(feature.words) for feature in features)
    classes = int(codes.max()) + 1
    sharers = classes * max(wide_features, 1)
    inputs = [
        each for index, feature in enumerate(features) for each in _offered(index, feature, raw, classes, sharers)
    ]
    screened = raw[:MAX_ROWS], codes[:MAX_ROWS]
    inputs = [replace(each, signal=max(_chi_square(each, *screened) - BY_CHANCE, 0.0)) for each in inputs]
    widths = np.array([max(each.common, 1) + each.has_gaps for each in inputs])
    if widths.sum() <= MAX_COLUMNS:
        return inputs
    # Beyond chance they go by merit. The rest go in order: picking among them would pick those that fit wrong labels.
    order = np.argsort([-each.signal for each in inputs], stable=True)
    return [inputs[index] for index in np.sort(order[widths[order].cumsum() <= MAX_COLUMNS])]


def _offered(index: int, feature: Feature, raw: Floats, classes: int, sharers: int) -> list[Input]:
    """`sharers` is the number of tables that share the room for wide weights."""
    cells = np.asarray(raw)[:, index]
    present = cells[~np.isnan(cells)]
    has_gaps = len(cells) - len(present) >= min(LEAST_GAPS, len(cells) / 20)
    if not len(present) or (not has_gaps and present.min() == present.max()):
        return []
    if feature.kind == "text":
        has_gaps &= len(cells) - len(present) >= classes  # with fewer, an empty text keeps the classes' base rates
        wide = min(len(feature.words), MAX_WORD_WEIGHTS // sharers)
        return [Input(index, "text", wide=wide, has_gaps=has_gaps)] if wide else []
    if feature.kind == "categorical":
        count = len(feature.categories)
        if count <= FEW_CATEGORIES:
            return [Input(index, "category", common=count, has_gaps=has_gaps)]
        common = np.count_nonzero(np.bincount(present[present >= 0].astype(np.intp)) >= COMMON_SHARE * len(cells))
        wide = min(count, MAX_WIDE_WEIGHTS // sharers)
        return [Input(index, "category", common=int(common), wide=wide, has_gaps=has_gaps)]
    inputs = [Input(index, "number", has_gaps=has_gaps, fill=feature.fill)]
    if feature.date_format:
        for part, (count, period) in PARTS.items():
            # Until a cycle has come round again, it cannot be told from a trend.
            if np.ptp(present) > 1.5 * period and np.ptp(date_part(present, part)) > 0:
                inputs.append(Input(index, "category", part, common=count))
    return inputs


def _chi_square(each: Input, raw: Floats, codes: Integers) -> float:
    """The χ² of its values against the classes, in standard deviations above chance."""
    if each.kind == "text":
        return np.inf
    cells = each.cells(raw)
    if each.kind == "number":
        ordered, bins = np.sort(cells), len(cells).bit_length()  # Sturges's rule
        ends = ordered[np.arange(bins) * len(cells) // bins]
        cells = np.searchsorted(ends, cells, "left") + np.searchsorted(ends, cells, "right") - 99 * np.isnan(cells)
    values = np.unique(cells, return_inverse=True)[1]
    value_sizes, class_sizes = np.bincount(values), np.bincount(codes)
    pairs, counts = np.unique(values * len(class_sizes) + codes, return_counts=True)
    expected = value_sizes[pairs // len(class_sizes)] * class_sizes[pairs % len(class_sizes)] / len(codes)
    freedom = max((len(value_sizes) - 1) * (int(np.count_nonzero(class_sizes)) - 1), 1)
    return float(((counts**2 / expected).sum() - len(codes) - freedom) / np.sqrt(2 * freedom))
