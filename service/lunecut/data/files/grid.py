"""A grid: a file's data rows as columns of cells, before any kind is told."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.core.records import Integers, Mask
from lunecut.data.cells.columns import EXACT_INTEGERS, category_text, collection_text
from lunecut.data.cells.spelling import SPACES, folded
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.description import Detected
from lunecut.errors import TooLarge

NUMBER_BYTES = 8


@dataclass(frozen=True)
class ReadContext:
    """What is known before the file is opened."""

    options: ReadOptions
    limits: TableLimits
    names: Sequence[str] = ()
    """Columns that the file should have."""
    earlier: Detected = field(default_factory=Detected)
    """The form of the file that this one should be read like, to assume where its own content does not tell."""
    every_row: bool = False
    """Set for prediction, where no row may be left out."""
    categories: Sequence[Sequence[str]] = ()
    """Each feature's. However much one looks like a heading, it is data."""

    def knows(self, cell: str) -> bool:
        return folded(cell) in self._words

    @cached_property
    def _words(self) -> set[str]:
        return {folded(word) for words in (*self.categories, self.options.missing) for word in words}

    def check_size(self, rows: int, columns: int, cell_bytes: int = 1) -> None:
        """As CSV, even an empty cell takes a byte. A format that can leave cells out says what each counts as."""
        if columns > self.limits.max_columns:
            raise TooLarge(f"The table has more than {self.limits.max_columns:,} columns. Leave some out.")
        if rows > self.limits.max_rows:
            raise TooLarge(f"The table has more than {self.limits.max_rows:,} rows. Send a sample.")
        self.check_unpacked(rows * columns * cell_bytes)

    def check_unpacked(self, size: int) -> None:
        if size > self.limits.max_upload_bytes:
            raise TooLarge(f"The table is over {self.limits.max_upload_bytes:,} bytes unpacked. Send a sample.")


@dataclass(frozen=True)
class Grid:
    names: list[str]
    """Empty text for a column that the file gives no name."""
    columns: list[Cells]
    detected: Detected
    locate: Callable[[int], str]
    """Where the row of that number is in the file, such as `Line 12`."""
    categorical: frozenset[int] = field(default_factory=frozenset)
    """Columns that the file itself declares to be categories."""
    numbers: Integers | None = None
    """Each row's number among the file's rows, from 0, once some are left out."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def row_numbers(self) -> Integers:
        return np.arange(len(self)) if self.numbers is None else self.numbers

    def place(self, row: int) -> str:
        return self.locate(int(self.row_numbers()[row]))

    def kept(self, rows: Mask) -> "Grid":
        if rows.all():
            return self
        numbers, flags, columns = self.row_numbers()[rows], arrays.from_numpy(rows), self.columns
        for index, cells in enumerate(columns):  # in place, so that a large table is never held twice
            columns[index] = cells.filter(flags)
        return replace(self, numbers=numbers)

    def holds(self, text: str) -> bool:
        return any(arrays.among(trimmed(cells), [text]).any() for cells in self.columns if cells.type == pa.string())

    def blank(self, index: int, markers: Iterable[str]) -> None:
        cells = self.columns[index]
        gaps = arrays.among(trimmed(cells), marker_spellings(markers))
        self.columns[index] = pc.if_else(arrays.from_numpy(gaps), pa.nulls(1, cells.type)[0], cells)

    def noting(self, **detected: Any) -> "Grid":
        return replace(self, detected=self.detected.model_copy(update=detected))


def trimmed(cells: Cells) -> Cells:
    """Text without padding, and null where nothing is left."""
    cells = pc.utf8_trim(arrays.as_text(cells), SPACES)
    return arrays.blanked(cells, arrays.to_numpy(pc.binary_length(cells), np.int32, 1) == 0)


def marker_spellings(markers: Iterable[str]) -> set[str]:
    """Also -999.0 where the marker of a missing cell is -999."""
    return {
        spelling
        for marker in markers
        for spelling in (marker.strip(), f"{marker}.0", f"{marker}.00", f"{marker},0", f"{marker},00")
    }


def any_filled(columns: Sequence[Cells], rows: int) -> Mask:
    filled = np.zeros(rows, bool)
    for cells in columns:
        if cells.null_count < rows and len(left := np.flatnonzero(~filled)):
            filled[left] = arrays.present(trimmed(cells if len(left) == rows else arrays.take(cells, left)))
    return filled


def text_of(value: object) -> str:
    """A workbook's or a JSON record's cell as a CSV would have it."""
    if isinstance(value, str):
        return value.replace("\0", "")
    if value is None or value != value:
        return ""
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list | dict):
        return collection_text(value)
    return category_text(value)


def cells_of(values: Sequence[Any]) -> Cells:
    types = set(map(type, values))
    if types <= {float, int, type(None)}:
        integers = [value for value in values if type(value) is int] if int in types else []
        if max(map(abs, integers), default=0) < EXACT_INTEGERS:
            return arrays.from_column(np.array(values, np.float64))
    if types == {str} and "\0" not in "".join(values):
        return arrays.from_texts(values)
    return arrays.from_texts([text_of(value) for value in values])


def joined(pieces: Sequence[Cells]) -> Cells:
    """Runs of one column's cells, end to end."""
    if len({piece.type for piece in pieces}) > 1:
        pieces = [arrays.as_text(piece) for piece in pieces]
    return pa.chunked_array(pieces, pieces[0].type if pieces else pa.string())
