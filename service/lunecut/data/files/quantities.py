"""An attempt to read a column as numbers, dates or clocks, and what stands against it."""

from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.options.reading import ReadOptions
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.dates import LATEST_YEAR, Clock, Order, clock_of, looks_like_date, order_of
from lunecut.data.cells.spelling import MISSING_AMONG_NUMBERS
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.dates import read_clocks, read_dates
from lunecut.data.files.description import ColumnDescription, Detected
from lunecut.data.files.formulas import unescaped
from lunecut.data.files.grid import Grid, marker_spellings, trimmed
from lunecut.data.files.numbers import OTHER_MARK, plain_numbers, read_numbers, shown_decimal

NUMBER = "finite number"
SAMPLE_CELLS = 100
MANY_BARE_NUMBERS = 10
_MISSING = arrays.from_texts(sorted(MISSING_AMONG_NUMBERS))


class Conventions:
    """A file's habits. What one column shows of decimal marks or of date order settles the doubts in another."""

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
        cells = trimmed(cells)
        cells = arrays.blanked(cells, arrays.to_mask(pc.is_in(pc.ascii_lower(cells), value_set=_MISSING)))
        return arrays.without(cells, marker_spellings(self.options.missing)) if self.options.missing else cells

    def may_be_numeric(self, cells: Cells) -> bool:
        """Spares most columns of text the work of being parsed: stray text is rare, so a sample is mostly numbers."""
        if len(cells) < 3 * SAMPLE_CELLS:
            return True
        sample = self.given(arrays.sample(cells, SAMPLE_CELLS)).drop_null()
        if len(sample) < 10 or are_dates(sample) or _clock_of(sample):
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
    def date_order(self) -> Order | None:
        columns = (self.given(cells) for cells in self.grid.columns if cells.type == pa.string())
        readings = (read_dates(cells) for cells in columns if are_dates(cells))
        orders = {order_of(dates.date_format) for dates in readings if dates.swappable is None} - {None, "ymd"}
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


def _clock_of(cells: Cells) -> Clock | None:
    return clock_of(unescaped(arrays.sample(cells.drop_null(), SAMPLE_CELLS)).to_pylist())


class Doubt(NamedTuple):
    """A row that can be read in two ways, and the option that settles it."""

    row: int
    fault: str
    remedy: str
    options: dict[str, list[str]]


@dataclass(frozen=True)
class Quantities:
    values: Floats
    strays: Integers = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose text is no number or date."""
    doubt: Doubt | None = None
    decimal: str | None = None
    thousands: str | None = None
    unit: str | None = None
    date_format: str | None = None
    local_time: bool = False
    clock: Clock | None = None

    @property
    def sort(self) -> str:
        return "date" if self.date_format else "time" if self.clock else NUMBER


def plain_quantities(cells: Cells, conventions: Conventions, known: ColumnDescription | None) -> Quantities | None:
    """The quick way, for a column that needs no interpreting."""
    if conventions.options.missing or (known and (known.date_format or known.thousands == ".")):
        return None
    if cells.type == pa.string() and not conventions.trusts_points and arrays.holds(cells, b"."):
        return None
    values = plain_numbers(cells)
    return None if values is None else Quantities(values, clock=known.clock if known else None)


def read_quantities(
    cells: Cells, conventions: Conventions, known: ColumnDescription | None, latest_year: int | None = None
) -> Quantities:
    """`known` describes the same column in an earlier file, and `latest_year` is that of its feature."""
    text = conventions.given(cells)
    if known.date_format if known else are_dates(text):
        read = _dates(text, conventions, known, conventions.options.latest_year or latest_year)
    elif clock := known.clock if known else _clock_of(text):
        seconds = read_clocks(unescaped(text), clock)
        if known and (np.isnan(seconds) & arrays.present(text)).any():  # then a number is seconds, as at other doors
            seconds = np.where(np.isnan(seconds), read_numbers(text, unit="s").values, seconds)
        read = Quantities(seconds, clock=clock)
    else:
        read = _numbers(text, conventions, known, "." if cells.type == pa.float64() else conventions.options.decimal)
    return replace(read, strays=np.flatnonzero(np.isnan(read.values) & arrays.present(text)))


def _numbers(text: Cells, conventions: Conventions, known: ColumnDescription | None, mark: str | None) -> Quantities:
    unit, doubt = known.unit if known else None, None
    unit = "m/s" if unit == "m/" else unit  # as 0.2.0 stored it
    numbers = read_numbers(text, mark, unit)
    if known and not unit and numbers.unit == "%":  # 12% may have been 12 or 0.12 in the earlier file
        numbers = read_numbers(text, mark, unit := "")
    if (row := numbers.doubtful) is not None:
        if mark := conventions.decimal_for("," if "," in text[row].as_py() else ".", known):
            numbers = read_numbers(text, mark, unit)
        else:
            fault = "may have a decimal mark or a thousands separator."
            doubt = Doubt(row, fault, "Set decimal=. or decimal=,", {"decimal": []})
    return Quantities(
        numbers.values, doubt=doubt, decimal=numbers.decimal, thousands=numbers.thousands, unit=numbers.unit or None
    )


def _dates(
    text: Cells, conventions: Conventions, known: ColumnDescription | None, latest_year: int | None
) -> Quantities:
    known_format, local_time = (known.date_format, known.local_time) if known else (None, True)
    order = order_of(known_format or "")
    if (day_first := conventions.options.day_first) is not None:
        order = "dmy" if day_first else "mdy"
    dates, doubt = read_dates(text, order, latest_year, local_time), None
    if dates.swappable is not None:
        if conventions.date_order is None:
            remedy = "Set day_first=true or day_first=false."
            doubt = Doubt(dates.swappable, "may have the day or the month first.", remedy, {"day_first": []})
        else:
            dates = read_dates(text, conventions.date_order, latest_year, local_time)
    if dates.future is not None and doubt is None:
        years = [str(date.today().year), str(LATEST_YEAR)]
        remedy = f"Set latest_year={years[0]} if it is past, or latest_year={years[1]} if it is to come."
        doubt = Doubt(dates.future, "may lie in this century or the last.", remedy, {"latest_year": years})
    date_format = known_format if known_format and order_of(dates.date_format) is None else dates.date_format
    return Quantities(dates.values, doubt=doubt, date_format=date_format, local_time=local_time)
