"""A file's habits in writing numbers and dates. What one column shows of them settles the doubts in another."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.options.reading import ReadOptions
from lunecut.data.cells.dates import Clock, Order, clock_of, looks_like_date, order_of
from lunecut.data.cells.spelling import MISSING_AMONG_NUMBERS
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.dates import read_clocks, read_dates
from lunecut.data.files.description import ColumnDescription, Detected
from lunecut.data.files.formulas import unescaped
from lunecut.data.files.grid import Grid, marker_spellings, trimmed
from lunecut.data.files.numbers import OTHER_MARK, Quantities, plain_numbers, read_numbers, shown_decimal

SAMPLE_CELLS = 100
MANY_BARE_NUMBERS = 10
_MISSING = arrays.from_texts(sorted(MISSING_AMONG_NUMBERS))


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

    def guess(self, cells: Cells) -> Quantities | None:
        """None for a column that is plainly text."""
        if not _has_digits(cells):
            return None
        return self._plain(cells, None) or (self._parsed(cells, None, None) if self._may_be_numeric(cells) else None)

    def read(self, cells: Cells, known: ColumnDescription | None, latest_year: int | None = None) -> Quantities:
        """`known` describes the same column in an earlier file, and `latest_year` is that of its feature."""
        return self._plain(cells, known) or self._parsed(cells, known, latest_year)

    def _parsed(self, cells: Cells, known: ColumnDescription | None, latest_year: int | None) -> Quantities:
        text = self._given(cells)
        if known.date_format if known else _are_dates(text):
            read = self._dates(text, known, self.options.latest_year or latest_year)
        elif clock := known.clock if known else _clock_of(text):
            seconds = read_clocks(unescaped(text), clock)
            if known and (np.isnan(seconds) & arrays.present(text)).any():  # a number is seconds, as at other doors
                seconds = np.where(np.isnan(seconds), read_numbers(text, unit="s").values, seconds)
            read = Quantities(seconds, clock=clock)
        else:
            read = self._numbers(text, known, "." if cells.type == pa.float64() else self.options.decimal)
        return replace(read, strays=np.flatnonzero(np.isnan(read.values) & arrays.present(text)))

    def _plain(self, cells: Cells, known: ColumnDescription | None) -> Quantities | None:
        """The quick way, for a column that needs no interpreting."""
        if self.options.missing or (known and (known.date_format or known.thousands == ".")):
            return None
        if cells.type == pa.string() and not self.trusts_points and arrays.holds(cells, b"."):
            return None
        values = plain_numbers(cells)
        return None if values is None else Quantities(values, clock=known.clock if known else None)

    def _given(self, cells: Cells) -> Cells:
        """A column of numbers or dates as trimmed text, with null for each missing cell."""
        cells = trimmed(cells)
        cells = arrays.blanked(cells, arrays.to_mask(pc.is_in(pc.ascii_lower(cells), value_set=_MISSING)))
        return arrays.without(cells, marker_spellings(self.options.missing)) if self.options.missing else cells

    def _may_be_numeric(self, cells: Cells) -> bool:
        """Spares most columns of text the work of being parsed: stray text is rare, so a sample is mostly numbers."""
        if len(cells) < 3 * SAMPLE_CELLS:
            return True
        sample = self._given(arrays.sample(cells, SAMPLE_CELLS)).drop_null()
        if len(sample) < 10 or _are_dates(sample) or _clock_of(sample):
            return True
        return bool(np.isnan(read_numbers(sample).values).mean() < 0.7)

    def _numbers(self, text: Cells, known: ColumnDescription | None, mark: str | None) -> Quantities:
        unit = known.unit if known else None
        unit = "m/s" if unit == "m/" else unit  # as 0.2.0 stored it
        read = read_numbers(text, mark, unit)
        if known and not unit and read.unit == "%":  # 12% may have been 12 or 0.12 in the earlier file
            read = read_numbers(text, mark, unit := "")
        if read.doubts and (mark := self._decimal("," if "," in text[read.doubts["decimal"]].as_py() else ".", known)):
            return read_numbers(text, mark, unit)
        return read

    def _decimal(self, written: str, known: ColumnDescription | None) -> str | None:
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
    def _survey(self) -> tuple[set[str], int]:
        """The marks that whole columns show, and the most distinct numbers without a mark in a doubtful column."""
        marks, bare = set(), 0
        for cells in map(self._given, filter(self._may_be_numeric, self.grid.columns)):
            numbers = read_numbers(cells)
            if numbers.doubts:
                whole = numbers.values[arrays.matches(cells, r"^[^.,]*$")]
                small = np.abs(whole[~np.isnan(whole)]) < 1000
                bare = max(bare, len(np.unique(whole[np.abs(whole) > 0])) if small.all() else 0)
            elif numbers.decimal:
                marks.add(numbers.decimal)
        return marks, bare

    def _dates(self, text: Cells, known: ColumnDescription | None, latest_year: int | None) -> Quantities:
        known_format, local_time = (known.date_format, known.local_time) if known else (None, True)
        order = order_of(known_format or "")
        if (day_first := self.options.day_first) is not None:
            order = "dmy" if day_first else "mdy"
        read = read_dates(text, order, latest_year, local_time)
        if "day_first" in read.doubts and self._date_order:
            read = read_dates(text, self._date_order, latest_year, local_time)
        return read if order_of(read.date_format or "") else replace(read, date_format=known_format or read.date_format)

    @cached_property
    def _date_order(self) -> Order | None:
        columns = (self._given(cells) for cells in self.grid.columns if cells.type == pa.string())
        readings = (read_dates(cells) for cells in columns if _are_dates(cells))
        orders = {order_of(read.date_format or "") for read in readings if "day_first" not in read.doubts}
        return orders.pop() if len(orders := orders - {None, "ymd"}) == 1 else None


def _are_dates(cells: Cells) -> bool:
    sample = arrays.sample(cells.drop_null(), 10).to_pylist()
    return sum(map(looks_like_date, sample)) > len(sample) / 2


def _clock_of(cells: Cells) -> Clock | None:
    return clock_of(unescaped(arrays.sample(cells.drop_null(), SAMPLE_CELLS)).to_pylist())


def _has_digits(cells: Cells) -> bool:
    if cells.type != pa.string():
        return True
    # Digits, and the first byte of their full-width forms.
    contents = (np.frombuffer(arrays.text_bytes(piece), np.uint8) for piece in arrays.pieces(cells))
    return any(((content - 48 < 10) | (content == 0xEF)).any() for content in contents)
