"""Terms: the coordinates that hyperplanes weigh, each computed from one feature."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from lunecut.core.records import Floats, Integers, Record
from lunecut.data.cells.dates import PARTS, DatePart, date_part
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.data.cells.words import bags_in

MAX_CATEGORY_TERMS = 64
MANY_ROWS = 400  # from here on `clip` is quicker than two passes, and up to five times


class Term(Record):
    """`value` is (clip(x, low, high) − centre) / scale, with the feature's fill for a missing x, and `square` is
    its square. `missing`, `category` and `code` are 1 where that holds of the cell, and otherwise 0. `points` are
    those of the cell's category, of a part of its date, or of its words, each times what it counts; 0 if it has none.
    """

    feature: NonNegativeInt
    kind: Literal["value", "square", "missing", "category", "code", "points"]
    centre: float = 0.0
    scale: PositiveFloat = 1.0
    low: float | None = None
    high: float | None = None
    category: NonNegativeInt = 0
    """An index into the feature's categories."""
    code: float = 0.0
    """A number that stands for something else, such as −999. Of a text, UNSEEN: nothing in it is known."""
    points: tuple[tuple[NonNegativeInt, float], ...] = ()
    """Each with the index of its category or word, or the value of the date's part."""
    cycle: DatePart | None = None
    mean: float = 0.0
    """Over the training rows, against which an explanation measures a row."""

    @property
    def matched(self) -> float:
        """The entry of the raw matrix at which a `category` or a `code` is 1."""
        return self.code if self.kind == "code" else self.category

    def table(self, feature: Feature) -> Floats:
        """The points of every category, word or value of the part."""
        table = np.zeros(PARTS[self.cycle][0] if self.cycle else len(feature.categories) + len(feature.words))
        return self.write(table)

    def write(self, table: Floats) -> Floats:
        entries = np.fromiter(chain.from_iterable(self.points), np.float64, 2 * len(self.points))
        table[entries[::2].astype(np.intp)] = entries[1::2]
        return table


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

        def where(holds: Callable[[Term], bool]) -> list[int]:
            return [index for index, term in enumerate(terms) if holds(term)]

        self.sources = np.array([term.feature for term in terms], np.intp)
        self.squares, self.flags = (
            _lines(where(lambda t: t.kind == "square")),
            _lines(where(lambda t: t.kind == "missing")),
        )
        indicators = where(lambda term: term.kind in ("category", "code"))
        self.indicators, self.matched = _lines(indicators), column(terms[line].matched for line in indicators)
        self.parts = [(part, lines) for part in PARTS if (lines := where(lambda term: term.cycle == part))]  # noqa: B023
        lookups = where(lambda term: term.kind == "points" and features[term.feature].kind != "text")
        # The first entry is for UNSEEN and for a gap.
        padded = [np.append(0.0, terms[line].table(features[terms[line].feature])) for line in lookups]
        self.lookups, self.table = _lines(lookups), np.concatenate([[], *padded])
        self.features, self.terms = features, terms
        self.fills = column(UNSEEN if term.kind == "points" else features[term.feature].fill for term in terms)
        self.clips = any(term.low is not None or term.high is not None for term in terms)
        self.lows = column(-np.inf if term.low is None else term.low for term in terms)
        self.highs = column(np.inf if term.high is None else term.high for term in terms)
        self.centres = column(term.centre for term in terms)
        self.offsets = np.cumsum([1.0, *map(len, padded)])[
            :-1, None
        ]  # from a category's index to its place in the table
        self.scales = column(term.scale for term in terms)

    @cached_property
    def texts(self) -> list[tuple[int, slice | Integers | None, Floats]]:
        """Each text feature that has points, its terms, and their (words, terms) tables. These are large, so they wait
        until a row is encoded."""
        by_feature: dict[int, list[int]] = {}
        for line, term in enumerate(self.terms):
            if term.kind == "points" and self.features[term.feature].kind == "text":
                by_feature.setdefault(term.feature, []).append(line)
        texts = []
        for index, lines in by_feature.items():
            tables = np.zeros((len(self.features[index].words), len(lines)))
            for table, line in zip(tables.T, lines, strict=True):
                self.terms[line].write(table)
            texts.append((index, _lines(lines), tables))
        return texts

    def encode(self, raw: Floats, rescales: bool = True) -> Floats:
        columns = np.asarray(raw).T
        cells = columns.take(self.sources, 0) if columns.flags.c_contiguous else columns[self.sources]
        matches = None if self.indicators is None else cells[self.indicators] == self.matched
        for part, lines in self.parts:
            cells[lines] = date_part(cells[lines], part)
        gaps = None
        if _has_nan(cells):
            gaps = np.isnan(cells)
            np.copyto(cells, self.fills, where=gaps)
        if self.clips:
            self._clip(cells)
        if rescales:
            cells -= self.centres
            cells /= self.scales
        if self.lookups is not None:
            cells[self.lookups] = self.table.take((cells[self.lookups] + self.offsets).astype(np.intp))
        if self.squares is not None:
            cells[self.squares] **= 2
        if self.flags is not None:
            cells[self.flags] = 0.0 if gaps is None else gaps[self.flags]
        if matches is not None:
            cells[self.indicators] = matches
        for index, worded, tables in self.texts:
            own = np.fmax(columns[index], UNSEEN)
            # A matrix of gaps needs no texts with it.
            cells[worded] = bags_in(raw)[index].sums(own, tables).T if (own >= 0).any() else 0.0
        return cells.T

    def _clip(self, cells: Floats) -> None:
        if cells.shape[1] < MANY_ROWS:
            np.minimum(np.maximum(cells, self.lows, out=cells), self.highs, out=cells)
            return
        with np.errstate():  # which also restores the buffer's size
            np.setbufsize(16)  # or numpy repeats the bounds in a buffer, and misses its quick loop for a constant pair
            cells.clip(self.lows, self.highs, out=cells)


def _lines(indices: list[int]) -> slice | Integers | None:
    """A slice if they stand together, which spares a copy."""
    if not indices:
        return None
    return slice(indices[0], indices[-1] + 1) if indices[-1] - indices[0] < len(indices) else np.array(indices)
