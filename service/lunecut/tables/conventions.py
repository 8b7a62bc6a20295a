"""A file's habits. What one column shows of decimal marks or of date order settles the doubts in another."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from lunecut.options.reading import ReadOptions
from lunecut.tables import arrays, missing
from lunecut.tables.arrays import Cells
from lunecut.tables.dates import is_day_first, looks_like_date, read_dates
from lunecut.tables.description import ColumnDescription, Detected
from lunecut.tables.grid import Grid, trimmed
from lunecut.tables.numbers import OTHER_MARK, read_numbers, shown_decimal

SAMPLE_CELLS = 100
MANY_BARE_NUMBERS = 10


class Conventions:
    def __init__(self, grid: Grid, options: ReadOptions, earlier: Detected | None) -> None:
        """`earlier` is what was detected in a file that this one should be read like."""
        self.grid, self.options = grid, options
        self.separator = grid.detected.separator
        self.usual_decimal = earlier.decimal if earlier and earlier.separator == self.separator else None
        self.shown_decimal = options.decimal or shown_decimal(grid.columns)
        # Only where commas can stand bare in a cell is `1.234` at all likely to mean a thousand.
        self.commas_are_free = self.separator not in (None, ",")
        self.trusts_points = self.shown_decimal == "." or not (self.shown_decimal or self.commas_are_free)

    def given(self, cells: Cells) -> Cells:
        """A column of numbers or dates as trimmed text, with null for each missing cell."""
        cells = missing.without_markers(trimmed(cells))
        return missing.without(cells, self.options.missing) if self.options.missing else cells

    def may_be_numeric(self, cells: Cells) -> bool:
        """Spares most columns of text the work of being parsed: stray text is rare, so a sample is mostly numbers."""
        if len(cells) < 3 * SAMPLE_CELLS:
            return True
        sample = self.given(arrays.sample(cells, SAMPLE_CELLS)).drop_null()
        if len(sample) < 10 or are_dates(sample):
            return True
        return bool(np.isnan(read_numbers(sample).values).mean() < 0.7)

    def decimal_for(self, written: str, known: ColumnDescription | None) -> str | None:
        """The decimal mark of a column in which each `written` mark, as in `1,234`, can be read either way."""
        if self.shown_decimal:
            return self.shown_decimal
        if known and known.thousands and self.usual_decimal:
            return OTHER_MARK[known.thousands]
        if not self.commas_are_free:
            return (self.usual_decimal or ".") if written == "," else "."
        marks, bare = self._survey
        if len(marks) == 1:
            return next(iter(marks))
        if self.usual_decimal == OTHER_MARK[written] or (self.usual_decimal and bare < MANY_BARE_NUMBERS):
            return self.usual_decimal
        if bare >= MANY_BARE_NUMBERS:  # measurements with decimals are seldom whole
            return OTHER_MARK[written]
        return "." if written == "." and self.separator != ";" and bare < 2 else None

    @cached_property
    def day_first(self) -> bool | None:
        columns = (self.given(cells) for cells in self.grid.columns if cells.type == pa.string())
        readings = (read_dates(cells) for cells in columns if are_dates(cells))
        orders = {is_day_first(dates.date_format) for dates in readings if dates.swappable is None} - {None}
        return orders.pop() if len(orders) == 1 else None

    @cached_property
    def _survey(self) -> tuple[set[str], int]:
        """The marks that whole columns show, and the most distinct numbers without a mark in a doubtful column."""
        marks, bare = set(), 0
        for cells in map(self.given, filter(self.may_be_numeric, self.grid.columns)):
            numbers = read_numbers(cells)
            if numbers.doubtful is not None:
                whole = numbers.values[arrays.matches(cells, r"^[^.,]*$")]
                small = np.abs(whole[~np.isnan(whole)]) < 1000
                bare = max(bare, len(np.unique(whole[np.abs(whole) > 0])) if small.all() else 0)
            elif numbers.decimal:
                marks.add(numbers.decimal)
        return marks, bare


def are_dates(cells: Cells) -> bool:
    sample = arrays.sample(cells.drop_null(), 10).to_pylist()
    return sum(map(looks_like_date, sample)) > len(sample) / 2
