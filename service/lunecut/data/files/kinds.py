"""A grid's column becomes numbers, dates, categories, free text or ignored cells."""

from collections import Counter
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.options.reading import ReadOptions
from lunecut.core.records import Integers
from lunecut.data.cells.columns import Categories, Column, Texts
from lunecut.data.cells.dates import LATEST_YEAR
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.kinds import ENOUGH_ROWS, judge_numbers, judge_text
from lunecut.data.cells.meaning import DateMeaning, meaning_of
from lunecut.data.cells.naming import may_name_identifier, names_a_count
from lunecut.data.cells.spelling import MISSING_ANYWHERE
from lunecut.data.cells.telling import TEXT_ROWS, spread
from lunecut.data.cells.times import are_serial_days
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.categories import merged, read_categories, retyped_words
from lunecut.data.files.conventions import Conventions
from lunecut.data.files.description import ON_REQUEST, ColumnDescription, ColumnKind, ColumnWarning, Detected
from lunecut.data.files.formulas import unescaped
from lunecut.data.files.grid import Grid, marker_spellings, trimmed
from lunecut.data.files.names import quoted
from lunecut.data.files.numbers import NUMBER, Quantities
from lunecut.data.files.table import TableColumn, count_missing
from lunecut.errors import InvalidInput

MANY_VALUES = 20_000
RELEASE_CELLS = 2_000_000
NO_LABELS = np.empty(0, np.intp)


class Typed(NamedTuple):
    values: TableColumn
    description: ColumnDescription


class ColumnReader:
    def __init__(
        self, grid: Grid, options: ReadOptions, earlier: Detected | None, classes: Integers = NO_LABELS
    ) -> None:
        """`classes` are the rows' labels, which only `infer` needs."""
        self.grid, self.options, self.classes = grid, options, classes
        self.conventions = Conventions(grid, options, earlier)
        self.markers = marker_spellings(options.missing)
        self.warnings: list[ColumnWarning] = []
        self.freed_cells = 0
        self.marks = Counter[str | None]()

    def decimal(self) -> str:
        """The mark that most columns were read with."""
        return self.options.decimal or ("," if self.marks[","] > self.marks["."] else ".")

    def infer(self, index: int) -> Typed:
        name, cells = self.grid.names[index], self.grid.columns[index]
        if index in self.grid.categorical:
            return self._text(index, verbatim=True)
        read = self.conventions.guess(cells)
        if read is None or np.isnan(read.values).all():
            return self._text(index)
        if read.sort == NUMBER and not names_a_count(name) and _are_padded_codes(cells, read):
            return self._text(index)
        if len(read.strays):
            return self._mixed(index, read)
        verdict = judge_numbers(name, index, read.values, self.classes) if read.sort == NUMBER else "numeric"
        if verdict == "categorical":
            return self.read_as(index, verdict, None, asked=False)
        if read.sort == NUMBER and are_serial_days(name, read.values):
            message = (
                f"{quoted(name)} seems to hold a spreadsheet's day numbers, and is read as numbers. "
                "Save its cells as dates to have their weekdays and months count."
            )
            self.warnings.append(ColumnWarning(column=name, kind="reading", message=message))
        return self._numeric(index, read) if verdict == "numeric" else self._ignored(index, verdict)

    def read_as(self, index: int, kind: ColumnKind, known: ColumnDescription | None, asked: bool) -> Typed:
        """In a kind that the user `asked` for, stray text among numbers is missing, and categories stay as written."""
        if kind == "ignored":
            return self._ignored(index, known.reason if known and known.reason else ON_REQUEST)
        if kind == "text":
            return self._typed(index, "text", self._texts(index))
        if kind == "categorical":
            verbatim = asked or (known.verbatim if known else index in self.grid.categorical)
            return self._categorical(index, self._categories(index, verbatim), verbatim)
        read = self.conventions.read(self.grid.columns[index], known)
        if len(read.strays) and not asked:
            raise self._stray(index, read)
        return self._numeric(index, read)

    def read_for(self, index: int, feature: Feature, known: ColumnDescription | None, lenient: bool) -> Column:
        """A column to predict from. The file's notation is undone here, and the feature says what the cells mean."""
        cells = self.grid.columns[index]
        if feature.kind == "text":
            return self._texts(index)
        if feature.kind == "categorical":
            return read_categories(cells, {marker.strip() for marker in self.options.missing})
        meaning = meaning_of(feature)
        known = known or ColumnDescription(
            name=feature.name,
            kind="numeric",
            date_format=feature.written_date,
            local_time=feature.local_time,
            clock=feature.clock,
        )
        read = self.conventions.read(cells, known, meaning.latest_year if isinstance(meaning, DateMeaning) else None)
        if len(read.strays) and not lenient and feature.missing_words != "any":
            codes, words = arrays.encoded(trimmed(arrays.take(cells, read.strays)))
            meant = np.array([meaning.try_cell(word) for word in words.to_pylist()])[codes]
            if np.isinf(meant).any():
                raise self._stray(index, replace(read, strays=read.strays[np.isinf(meant)]))
            read = replace(read, values=read.values.copy())
            read.values[read.strays] = meant
        self._numeric(index, read)  # which refuses a cell in doubt
        return read.values

    def text_of(self, index: int) -> Cells:
        return arrays.contiguous(unescaped(trimmed(self.grid.columns[index])))

    def _mixed(self, index: int, read: Quantities) -> Typed:
        """A rare word among numbers is a slip. Plenty of them, as in `1, 2, 3+`, make the column text."""
        name, strays = self.grid.names[index], len(read.strays)
        numbers = int(np.count_nonzero(~np.isnan(read.values)))
        text = self._text(index)
        is_identifier = text.description.kind == "ignored" and may_name_identifier(name)
        if is_identifier or judge_numbers(name, index, read.values, self.classes) == "categorical":
            return text
        words = trimmed(arrays.take(self.grid.columns[index], read.strays))
        share = strays / (strays + numbers)
        is_rare = share <= 0.01 or (strays <= 5 and share <= 0.05) or (strays == 1 and numbers > 1)
        if is_rare or arrays.matches(words, r"(?i)^[-+]?inf(inity)?$").all():
            raise self._stray(index, read, may_be_categorical=True)
        if numbers > strays and len(np.unique(read.values)) > ENOUGH_ROWS:
            message = (
                f"{quoted(name)} is read as text, since {strays:,} of its cells are not {read.sort}s. "
                f"Set numeric={name} to count those as missing."
            )
            self.warnings.append(ColumnWarning(column=name, kind="reading", message=message))
        if text.description.kind == "ignored" and len(words.unique()) <= strays / 2:  # no identifier repeats so
            return self.read_as(index, "categorical", None, asked=False)
        return text

    def _text(self, index: int, verbatim: bool = False) -> Typed:
        name, cells = self.grid.names[index], self.grid.columns[index]
        # So many values that all differ let a sample settle it, without the work of telling all the others apart.
        head = cells[:MANY_VALUES]
        if len(cells) > MANY_VALUES and len(head[:100].unique()) == 100 and len(head.unique()) == MANY_VALUES:
            rows = spread(np.arange(len(cells)), TEXT_ROWS)
            column, verdict = None, judge_text(name, read_categories(arrays.take(cells, rows), ()), self.classes[rows])
        else:
            verdict = judge_text(name, column := self._categories(index, verbatim), self.classes)
        if verdict == "categorical" or (verdict == "text" and verbatim):
            return self._categorical(index, column or self._categories(index, verbatim), verbatim)
        return self._typed(index, "text", self._texts(index)) if verdict == "text" else self._ignored(index, verdict)

    def _texts(self, index: int) -> Categories:
        """As written, so `NA` is a word. Only a blank cell or one of the user's markers is missing."""
        return read_categories(self.grid.columns[index], self.markers, Texts)

    def _categories(self, index: int, verbatim: bool) -> Categories:
        return read_categories(self.grid.columns[index], self.markers if verbatim else self.markers | MISSING_ANYWHERE)

    def _categorical(self, index: int, column: Categories, verbatim: bool) -> Typed:
        """Words typed in several ways become one category, unless the user or the file declared the column."""
        column = column if verbatim else merged(column, retyped_words(column))
        return self._typed(index, "categorical", column, verbatim=verbatim)

    def _numeric(self, index: int, read: Quantities) -> Typed:
        for option, row in read.doubts.items():
            raise self._fault(index, row, *_doubt(option))
        self.marks[read.decimal] += 1
        if self.conventions.trusts_points and read.sort == NUMBER:  # no doubt in another column will need this text
            self._release_text(index, read)
        formats = {"date_format": read.date_format, "thousands": read.thousands, "unit": read.unit}
        return self._typed(index, "numeric", read.values, local_time=read.local_time, clock=read.clock, **formats)

    def _release_text(self, index: int, read: Quantities) -> None:
        self.grid.columns[index] = arrays.from_numpy(read.values)
        self.freed_cells += len(read.values)
        if self.freed_cells > RELEASE_CELLS:  # Arrow would keep the memory, in pieces too small to use again
            pa.default_memory_pool().release_unused()
            self.freed_cells = 0

    def _ignored(self, index: int, reason: str) -> Typed:
        return self._typed(index, "ignored", self.text_of(index), reason=reason)

    def _typed(self, index: int, kind: ColumnKind, values: TableColumn, **notes: Any) -> Typed:
        name = self.grid.names[index]
        return Typed(values, ColumnDescription(name=name, kind=kind, missing=count_missing(values), **notes))

    def _stray(self, index: int, read: Quantities, may_be_categorical: bool = False) -> InvalidInput:
        name = self.grid.names[index]
        remedy, options = f"Correct it, or set numeric={name} to count such cells as missing", {"numeric": [name]}
        if may_be_categorical:
            remedy, options = f"{remedy}, or categorical={name}", options | {"categorical": [name]}
        return self._fault(index, int(read.strays[0]), f"is not a {read.sort}.", f"{remedy}.", options)

    def _fault(self, index: int, row: int, fault: str, remedy: str, options: dict[str, list[str]]) -> InvalidInput:
        cell = trimmed(self.grid.columns[index][row : row + 1])[0].as_py()
        cause = f"{self.grid.place(row)}, column {quoted(self.grid.names[index])}: {quoted(cell)} {fault}"
        return InvalidInput(cause, remedy, **options)


def _are_padded_codes(cells: Cells, read: Quantities) -> bool:
    """Whether some digits start with a zero, as in 02134, and no number is written with anything but digits."""
    if cells.type != pa.string() or (read.values[:100] % 1 > 0).any():
        return False
    text = pc.ascii_trim_whitespace(cells)
    starts_with_zero = text.filter(pc.starts_with(text, "0"))
    if not len(starts_with_zero) or pc.max(pc.binary_length(starts_with_zero)).as_py() < 2:
        return False
    numbers = trimmed(cells).filter(arrays.from_numpy(~np.isnan(read.values)))
    return bool(arrays.matches(numbers, r"^\d+$").all() and arrays.matches(numbers, r"^0\d").any())


def _doubt(option: str) -> tuple[str, str, dict[str, list[str]]]:
    if option == "decimal":
        return "may have a decimal mark or a thousands separator.", "Set decimal=. or decimal=,", {option: []}
    if option == "day_first":
        return "may have the day or the month first.", "Set day_first=true or day_first=false.", {option: []}
    years = [str(date.today().year), str(LATEST_YEAR)]
    remedy = f"Set latest_year={years[0]} if it is past, or latest_year={years[1]} if it is to come."
    return "may lie in this century or the last.", remedy, {option: years}
