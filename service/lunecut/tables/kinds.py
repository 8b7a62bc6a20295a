"""A grid's column becomes numbers, dates, categories or ignored text."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from lunecut.errors import InvalidInput
from lunecut.features.columns import Categories
from lunecut.options.reading import ReadOptions
from lunecut.records import Floats
from lunecut.tables import arrays, identifiers, missing
from lunecut.tables.arrays import Cells
from lunecut.tables.categories import feature_markers, merged, read_categories, retyped_words
from lunecut.tables.dates import is_day_first, looks_like_date, read_dates
from lunecut.tables.description import ColumnDescription, ColumnWarning, Kind
from lunecut.tables.formulas import unescaped
from lunecut.tables.grid import Grid, trimmed
from lunecut.tables.names import quoted
from lunecut.tables.numbers import OTHER_MARK, Numbers, plain_numbers, read_numbers, shown_decimal
from lunecut.tables.table import Stored, count_missing

SAMPLE_CELLS = 100


@dataclass(frozen=True)
class Typed:
    values: Stored
    description: ColumnDescription


@dataclass(frozen=True)
class _Parsed:
    """An attempt to read a column as numbers or dates."""

    values: Floats
    strays: Any = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose text is neither."""
    doubt: InvalidInput | None = None
    """Raised if the column is to be numeric after all."""
    notes: dict[str, str | None] = field(default_factory=dict)


class ColumnReader:
    """Reads the columns of one grid. What one shows of decimal marks and of date order settles doubts in others."""

    def __init__(self, grid: Grid, options: ReadOptions, usual_decimal: str | None = None) -> None:
        self.grid, self.options, self.usual_decimal = grid, options, usual_decimal
        self.warnings: list[ColumnWarning] = []
        self.marks: list[str] = []
        self.file_decimal = options.decimal or shown_decimal(grid.columns)
        # Only where commas can stand bare in a cell is `1.234` likely to mean a thousand.
        self.commas_are_free = grid.detected.separator not in (None, ",")
        self.trusts_points = self.file_decimal == "." or (
            self.file_decimal is None and not self.commas_are_free and usual_decimal != ","
        )

    def decimal(self) -> str:
        """The mark that most numbers were read with."""
        return self.options.decimal or ("," if self.marks.count(",") > self.marks.count(".") else ".")

    def infer(self, index: int) -> Typed:
        name, cells = self.grid.names[index], self.grid.columns[index]
        parsed = self._plain(cells)
        if parsed is None and self._may_be_numeric(cells):
            parsed = self._parse(index, None)
        if parsed is None:
            return self._text(index)
        numbers, strays = int(np.count_nonzero(~np.isnan(parsed.values))), len(parsed.strays)
        if not numbers:
            return self._text(index)
        if not strays:
            is_date = parsed.notes.get("date_format")
            if not is_date and (reason := identifiers.numbers_reason(name, index, parsed.values)):
                return self.ignored(index, reason)
            return self._numeric(index, parsed)
        text = self._text(index)
        if text.description.kind == "ignored" and identifiers.naming(name).name in ("ID", "SERIAL"):
            return text
        if _are_rare(strays, numbers):
            raise self._stray(index, parsed, can_be_text=True)
        if numbers > strays and len(np.unique(parsed.values)) > identifiers.ENOUGH_ROWS:
            self._warn(name, f"is read as text, since {strays:,} cells are not {_sort(parsed)}s. Set numeric={name}")
        return text

    def read_as(self, index: int, kind: Kind, known: ColumnDescription | None, lenient: bool = False) -> Typed:
        """`lenient` lets stray text among numbers count as missing."""
        if kind == "ignored":
            return self.ignored(index, known.reason if known and known.reason else "ignored on request")
        if kind == "categorical":
            return self._categorical(index, self._categories(self.grid.columns[index]))
        is_date = known is not None and known.date_format is not None
        plain = None if is_date or (known and known.thousands == ".") else self._plain(self.grid.columns[index])
        parsed = plain or self._parse(index, known)
        if len(parsed.strays) and not lenient:
            raise self._stray(index, parsed, can_be_text=False)
        return self._numeric(index, parsed)

    def ignored(self, index: int, reason: str) -> Typed:
        return self._typed(index, "ignored", self.text_of(index), reason=reason)

    def text_of(self, index: int) -> Cells:
        return arrays.whole(unescaped(trimmed(self.grid.columns[index])))

    def _text(self, index: int) -> Typed:
        name, cells = self.grid.names[index], self.grid.columns[index]
        codes, distinct = arrays.encoded(cells)
        given = arrays.present(missing.without(trimmed(distinct), missing.ANYWHERE))
        if not given.any():
            return self.ignored(index, identifiers.EMPTY)
        filled = int(np.bincount(codes + 1)[1:][given].sum())
        texts = trimmed(distinct).filter(arrays.from_numpy(given)).unique()
        if reason := identifiers.text_reason(name, texts, filled, len(cells)):
            return self.ignored(index, reason)
        values = self._categories(distinct)
        column = Categories(arrays.spread(values.codes, codes, -1), values.values)
        return self._categorical(index, merged(column, retyped_words(column)))

    def _categories(self, cells: Cells) -> Categories:
        return read_categories(cells, feature_markers(self.options.missing))

    def _categorical(self, index: int, column: Categories) -> Typed:
        return self._typed(index, "categorical", column)

    def _numeric(self, index: int, parsed: _Parsed) -> Typed:
        if parsed.doubt:
            raise parsed.doubt
        return self._typed(index, "numeric", parsed.values, **parsed.notes)

    def _typed(self, index: int, kind: Kind, values: Stored, **notes: str | None) -> Typed:
        name = self.grid.names[index]
        return Typed(values, ColumnDescription(name=name, kind=kind, missing=count_missing(values), **notes))

    def _plain(self, cells: Cells) -> _Parsed | None:
        if self.options.missing or not (self.trusts_points or cells.type == pa.float64()):
            return None
        values = plain_numbers(cells)
        return None if values is None else _Parsed(values)

    def _may_be_numeric(self, cells: Cells) -> bool:
        """Spares most columns of text the work of being parsed: stray text is rare, so a sample has digits."""
        step = max(1, len(cells) // SAMPLE_CELLS)
        sample = self._given(arrays.take(cells, np.arange(0, len(cells), step)) if step > 1 else cells).drop_null()
        return len(sample) < 10 or arrays.matches(sample, r"\pN").mean() >= 0.4

    def _given(self, cells: Cells) -> Cells:
        cells = missing.without_markers(trimmed(cells))
        return missing.without(cells, self.options.missing) if self.options.missing else cells

    def _parse(self, index: int, known: ColumnDescription | None) -> _Parsed:
        cells = self._given(self.grid.columns[index])
        if known.date_format if known else _are_dates(cells):
            values, doubt, notes = self._dates(index, cells, known)
        else:
            values, doubt, notes = self._numbers(index, cells, known)
        return _Parsed(values, np.flatnonzero(np.isnan(values) & arrays.present(cells)), doubt, notes)

    def _numbers(
        self, index: int, cells: Cells, known: ColumnDescription | None
    ) -> tuple[Floats, InvalidInput | None, dict[str, str | None]]:
        unit = (known.unit or "") if known else None
        was_text = self.grid.columns[index].type == pa.string()
        numbers: Numbers = read_numbers(cells, self.options.decimal if was_text else ".", unit)
        doubt = None
        if numbers.doubtful is not None:
            cell = cells[numbers.doubtful].as_py()
            if mark := self._likely_decimal("," if "," in cell else ".", known):
                numbers = read_numbers(cells, mark, unit)
            else:
                doubt = self._fault(
                    index,
                    numbers.doubtful,
                    "may have a decimal mark or a thousands separator. Set decimal=. or decimal=, to say which",
                )
        if numbers.decimal:
            self.marks.append(numbers.decimal)
        return numbers.values, doubt, {"thousands": numbers.thousands, "unit": numbers.unit or None}

    def _likely_decimal(self, written: str, known: ColumnDescription | None) -> str | None:
        """The decimal mark of a column in which every mark, like that of `1,234`, can be read either way."""
        if written == "." and self.grid.detected.separator is None:  # a workbook's own numbers are spelled so
            return "."
        if self.file_decimal:
            return self.file_decimal
        if known and known.thousands and self.usual_decimal:
            return OTHER_MARK[known.thousands]
        if self.commas_are_free and self.usual_decimal:
            return self.usual_decimal
        if written == "," and self.usual_decimal:
            return self.usual_decimal
        if not self.commas_are_free or (written == "." and self.grid.detected.separator != ";"):
            return "."
        return self._whole_file_decimal

    @cached_property
    def _whole_file_decimal(self) -> str | None:
        readings = (read_numbers(self._given(cells)) for cells in self.grid.columns if self._may_be_numeric(cells))
        marks = {numbers.decimal for numbers in readings if numbers.decimal and numbers.doubtful is None}
        return marks.pop() if len(marks) == 1 else None

    def _dates(
        self, index: int, cells: Cells, known: ColumnDescription | None
    ) -> tuple[Floats, InvalidInput | None, dict[str, str | None]]:
        known_format = known.date_format if known else None
        dates = read_dates(cells, self.options.day_first, known_format)
        doubt = None
        if dates.swappable is not None:
            if self._file_day_first is None:
                doubt = self._fault(
                    index, dates.swappable, "may have the day or the month first. Set day_first=true or day_first=false"
                )
            else:
                dates = read_dates(cells, self._file_day_first)
        keeps_format = known_format and is_day_first(dates.date_format) is None
        return dates.values, doubt, {"date_format": known_format if keeps_format else dates.date_format}

    @cached_property
    def _file_day_first(self) -> bool | None:
        columns = (self._given(cells) for cells in self.grid.columns if cells.type == pa.string())
        readings = (read_dates(cells) for cells in columns if _are_dates(cells))
        orders = {is_day_first(dates.date_format) for dates in readings if dates.swappable is None} - {None}
        return orders.pop() if len(orders) == 1 else None

    def _stray(self, index: int, parsed: _Parsed, can_be_text: bool) -> InvalidInput:
        name = self.grid.names[index]
        remedy = f"Correct it, or set numeric={name} to count such cells as missing"
        remedy += f", or categorical={name}" if can_be_text else ""
        return self._fault(index, int(parsed.strays[0]), f"is not a {_sort(parsed)}. {remedy}")

    def _fault(self, index: int, row: int, fault: str) -> InvalidInput:
        cell = trimmed(self.grid.columns[index][row : row + 1])[0].as_py()
        return InvalidInput(f"{self.grid.place(row)}, column {quoted(self.grid.names[index])}: {quoted(cell)} {fault}.")

    def _warn(self, name: str, start: str) -> None:
        message = f"{quoted(name)} {start} to count them as missing."
        self.warnings.append(ColumnWarning(column=name, kind="reading", message=message))


def _sort(parsed: _Parsed) -> str:
    return "date" if parsed.notes.get("date_format") else "finite number"


def _are_dates(cells: Cells) -> bool:
    given = cells.drop_null()
    sample = arrays.take(given, np.arange(0, len(given), max(1, len(given) // 10))).to_pylist()
    return sum(map(looks_like_date, sample)) > len(sample) / 2


def _are_rare(strays: int, numbers: int) -> bool:
    """A rare cell is a slip. Plenty of them, as in `1, 2, 3+`, make the column text."""
    share = strays / (strays + numbers)
    return share <= 0.01 or (strays <= 5 and share <= 0.05) or (strays == 1 and numbers > 1)
