"""A grid's column becomes numbers, dates, categories or ignored text."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lunecut.errors import InvalidInput
from lunecut.features.columns import Categories
from lunecut.options.reading import ReadOptions
from lunecut.tables import arrays, identifiers, missing
from lunecut.tables.arrays import Cells
from lunecut.tables.categories import merged, read_categories, retyped_words
from lunecut.tables.conventions import Conventions
from lunecut.tables.description import ColumnDescription, ColumnWarning, Detected, Kind
from lunecut.tables.formulas import unescaped
from lunecut.tables.grid import Grid, trimmed
from lunecut.tables.names import quoted
from lunecut.tables.quantities import Quantities, plain_quantities, read_quantities
from lunecut.tables.table import Stored, count_missing

MANY_VALUES = 20_000
RELEASE_CELLS = 2_000_000


class Typed(NamedTuple):
    values: Stored
    description: ColumnDescription


class ColumnReader:
    def __init__(self, grid: Grid, options: ReadOptions, earlier: Detected | None) -> None:
        self.grid, self.options = grid, options
        self.conventions = Conventions(grid, options, earlier)
        self.markers = missing.ANYWHERE | {marker.strip() for marker in options.missing}
        self.warnings: list[ColumnWarning] = []
        self.freed_cells = 0
        self.marks = Counter[str | None]()

    def decimal(self) -> str:
        """The mark that most columns were read with."""
        return self.options.decimal or ("," if self.marks[","] > self.marks["."] else ".")

    def infer(self, index: int) -> Typed:
        name, cells = self.grid.names[index], self.grid.columns[index]
        if index in self.grid.categorical:
            return self._text(index)
        read = plain_quantities(cells, self.conventions, None)
        if read is None and not _has_digits(cells):
            return self._text(index)
        if read is None and self.conventions.may_be_numeric(cells):
            read = read_quantities(cells, self.conventions, None)
        if read is None or np.isnan(read.values).all():
            return self._text(index)
        if len(read.strays):
            return self._mixed(index, read)
        if not read.date_format and identifiers.are_codes(name, read.values):
            return self._text(index)
        if not read.date_format and (reason := identifiers.numbers_reason(name, index, read.values)):
            return self._ignored(index, reason)
        return self._numeric(index, read)

    def read_as(self, index: int, kind: Kind, known: ColumnDescription | None, lenient: bool) -> Typed:
        """`lenient` lets stray text among numbers count as missing."""
        cells = self.grid.columns[index]
        if kind == "ignored":
            return self._ignored(index, known.reason if known and known.reason else identifiers.ON_REQUEST)
        if kind == "categorical":
            return self._categorical(index, read_categories(cells, self.markers))
        read = plain_quantities(cells, self.conventions, known) or read_quantities(cells, self.conventions, known)
        if len(read.strays) and not lenient:
            raise self._stray(index, read, "")
        return self._numeric(index, read)

    def text_of(self, index: int) -> Cells:
        return arrays.whole(unescaped(trimmed(self.grid.columns[index])))

    def _mixed(self, index: int, read: Quantities) -> Typed:
        """A rare word among numbers is a slip. Plenty of them, as in `1, 2, 3+`, make the column text."""
        name, strays = self.grid.names[index], len(read.strays)
        numbers = int(np.count_nonzero(~np.isnan(read.values)))
        text = self._text(index)
        is_identifier = text.description.kind == "ignored" and identifiers.may_name_identifier(name)
        if is_identifier or identifiers.are_codes(name, read.values):
            return text
        words = trimmed(arrays.take(self.grid.columns[index], read.strays))
        share = strays / (strays + numbers)
        is_rare = share <= 0.01 or (strays <= 5 and share <= 0.05) or (strays == 1 and numbers > 1)
        if is_rare or arrays.matches(words, r"(?i)^[-+]?inf(inity)?$").all():
            raise self._stray(index, read, f", or categorical={name}")
        if numbers > strays and len(np.unique(read.values)) > identifiers.ENOUGH_ROWS:
            message = (
                f"{quoted(name)} is read as text, since {strays:,} of its cells are not {read.sort}s. "
                f"Set numeric={name} to count those as missing."
            )
            self.warnings.append(ColumnWarning(column=name, kind="reading", message=message))
        if text.description.kind == "ignored" and len(words.unique()) <= strays / 2:  # no identifier repeats so
            return self.read_as(index, "categorical", None, lenient=False)
        return text

    def _text(self, index: int) -> Typed:
        name, cells = self.grid.names[index], self.grid.columns[index]
        # So many values that all differ settle it, without the work of telling all the others apart.
        head = cells[:MANY_VALUES]
        if len(cells) > MANY_VALUES and len(head[:100].unique()) == 100 and len(head.unique()) == MANY_VALUES:
            return self._ignored(index, identifiers.distinct_text_reason(trimmed(head[:200]).drop_null().to_pylist()))
        column = read_categories(cells, self.markers)
        if not column.values:
            return self._ignored(index, identifiers.EMPTY)
        if reason := identifiers.text_reason(name, column):
            return self._ignored(index, reason)
        return self._categorical(index, column)

    def _categorical(self, index: int, column: Categories) -> Typed:
        """Words typed in several ways become one category, unless the user or the file declared the column."""
        keeps = self.grid.names[index] in self.options.categorical or index in self.grid.categorical
        return self._typed(index, "categorical", column if keeps else merged(column, retyped_words(column)))

    def _numeric(self, index: int, read: Quantities) -> Typed:
        if read.doubt:
            raise self._fault(index, *read.doubt)
        self.marks[read.decimal] += 1
        if self.conventions.trusts_points and not read.date_format:  # no doubt in another column will need this text
            self._release_text(index, read)
        formats = {"date_format": read.date_format, "thousands": read.thousands, "unit": read.unit}
        return self._typed(index, "numeric", read.values, **formats)

    def _release_text(self, index: int, read: Quantities) -> None:
        self.grid.columns[index] = arrays.from_numpy(read.values)
        self.freed_cells += len(read.values)
        if self.freed_cells > RELEASE_CELLS:  # Arrow would keep the memory, in pieces too small to use again
            pa.default_memory_pool().release_unused()
            self.freed_cells = 0

    def _ignored(self, index: int, reason: str) -> Typed:
        return self._typed(index, "ignored", self.text_of(index), reason=reason)

    def _typed(self, index: int, kind: Kind, values: Stored, **notes: str | None) -> Typed:
        name = self.grid.names[index]
        return Typed(values, ColumnDescription(name=name, kind=kind, missing=count_missing(values), **notes))

    def _stray(self, index: int, read: Quantities, other_remedy: str) -> InvalidInput:
        remedy = f"Correct it, or set numeric={self.grid.names[index]} to count such cells as missing{other_remedy}."
        return self._fault(index, int(read.strays[0]), f"is not a {read.sort}. {remedy}")

    def _fault(self, index: int, row: int, fault: str) -> InvalidInput:
        cell = trimmed(self.grid.columns[index][row : row + 1])[0].as_py()
        return InvalidInput(f"{self.grid.place(row)}, column {quoted(self.grid.names[index])}: {quoted(cell)} {fault}")


def _has_digits(cells: Cells) -> bool:
    if cells.type != pa.string():
        return True
    # Digits, and the first byte of their full-width forms.
    contents = (np.frombuffer(arrays.text_bytes(piece), np.uint8) for piece in arrays.pieces(cells))
    return any(((content - 48 < 10) | (content == 0xEF)).any() for content in contents)
