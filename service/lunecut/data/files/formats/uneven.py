"""Rows with more or fewer cells than the table has columns."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from lunecut.core.options.reading import ReadOptions
from lunecut.core.records import Mask
from lunecut.data.cells.spelling import SPACES
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.grid import Grid, ReadContext, any_filled
from lunecut.data.files.layout import is_value
from lunecut.errors import InvalidInput, LunecutError

_REMEDY = "Correct it, or set uneven_rows=skip to leave such rows out, or uneven_rows=fit to pad or cut them at the end"


class UnevenRows:
    """Collects such rows as Arrow meets them, and then puts back the ones that are data."""

    def __init__(self, width: int, context: ReadContext, place: Callable[[int], str]) -> None:
        self.width, self.context, self.place = width, context, place
        self.by_width: dict[int, tuple[list[int], list[str]]] = {}
        self.count = 0
        self.refusal: LunecutError | None = None

    def __call__(self, row: Any) -> str:
        rows, texts = self.by_width.setdefault(row.actual_columns, ([], []))
        rows.append(row.number - 1)
        texts.append(row.text)
        self.count += 1
        try:
            self.context.check_unpacked(self.count * self.width)
            self.context.check_size(0, row.actual_columns // 10)
        except LunecutError as refusal:  # Arrow would swallow it
            self.refusal = refusal
            return "error"
        return "skip"

    def start_again(self) -> None:
        if self.refusal:
            raise self.refusal
        self.by_width, self.count = {}, 0

    def spans_lines(self) -> bool:
        return any("\n" in text for _, texts in self.by_width.values() for text in texts)

    def restored(self, grid: Grid, split: Callable[[bytes, int], list[Cells]]) -> tuple[Grid, Mask | None]:
        """Also says which of the rows may be comments, headings or footnotes."""
        if not self.count:
            return grid, None
        total, choice = len(grid) + self.count, self.context.options.uneven_rows
        is_note = np.zeros(total, bool)
        source = np.zeros(total, np.int64)  # each row's place among the pieces, or -1 to leave it out
        for numbers, _ in self.by_width.values():
            source[numbers] = -1
        source[source == 0] = np.arange(len(grid))
        pieces = [list(cells.chunks) for cells in grid.columns]
        pads, size, skipped, faults = self._pads_short_rows(grid), len(grid), 0, []
        for width, (numbers, texts) in self.by_width.items():
            rows = np.array(numbers)
            columns = split("\n".join(["", *texts, ""]).encode(), width)
            if len(columns[0]) != len(rows):
                raise InvalidInput(f"{self.place(numbers[0])} has a quote that is not closed. Close it.")
            blank = ~any_filled(columns, len(rows))
            notes = self._notes(columns[0]) & ~blank if width == 1 else arrays.matches(columns[0], r"^#(\W|$)")
            notes &= not (choice and self.context.every_row)
            if width > self.width:
                fits = ~any_filled(columns[self.width :], len(rows))
            else:
                fits = np.full(len(rows), width > 1 and (pads or self._are_spare(grid, width)))
            wrong = ~(fits | blank | notes)
            if wrong.any() and choice is None:
                faults.append((int(rows[wrong][0]), width))
            kept = np.where(blank, width > 1, notes | fits | (choice == "fit"))
            is_note[rows] = notes
            skipped += int((~kept & ~blank).sum())
            source[rows[kept]] = size + np.flatnonzero(kept)
            size += len(rows)
            for index, column in enumerate(pieces):
                column += columns[index].chunks if index < width else [pa.nulls(len(rows), pa.string())]
        if faults:
            row, width = min(faults)
            raise InvalidInput(
                f"{self.place(row)} has {width:,} cells where the table has {self.width:,}, so they may be shifted.",
                f"{_REMEDY}.",
                uneven_rows=(),
            )
        rows = np.flatnonzero(source >= 0)
        for index, column in enumerate(pieces):
            grid.columns[index] = arrays.take(pa.chunked_array(column, pa.string()), source[rows])
            column.clear()
        return replace(grid, numbers=rows).noting(skipped_rows=grid.detected.skipped_rows + skipped), is_note[rows]

    def _are_spare(self, grid: Grid, width: int) -> bool:
        """Whether the columns from there on have neither names nor values."""
        return not any(grid.names[width:]) and not any_filled(grid.columns[width:], len(grid)).any()

    def _pads_short_rows(self, grid: Grid) -> bool:
        """Some programs leave off empty cells at a row's end. Then many rows are short, and none ends empty."""
        short = sum(len(rows) for width, (rows, _) in self.by_width.items() if 1 < width < self.width)
        if grid.detected.separator == " " or grid.detected.format != "delimited" or not len(grid):
            return False
        return short >= max(5, len(grid) / 20) and grid.columns[-1].null_count == 0

    def _notes(self, lines: Cells) -> Mask:
        """Lines without a separator are headings or footnotes, unless they look like a row with another separator."""

        def is_note(line: str) -> bool:
            cells = re.split(r"[,;\t|]| +", line)
            is_row = len(cells) >= self.width and sum(map(is_value, cells)) >= max(len(cells) / 3, 1)
            is_row |= len(re.split(r"[,;\t|]", line)) >= self.width
            return line.startswith("#") or not (is_value(line) or is_row)

        return np.array([is_note((line or "").strip(SPACES)) for line in lines.to_pylist()])


def refuse_spilled_cells(grid: Grid, options: ReadOptions) -> Grid:
    """Where every row has a trailing separator, a shifted row shows as a rare cell in a last column without name."""
    named = max((index + 1 for index, name in enumerate(grid.names) if name), default=len(grid.names))
    spilled = any_filled(grid.columns[named:], len(grid))
    if not spilled.any() or spilled.sum() > max(1, len(grid) / 20) or len(grid) < 3:
        return grid
    if options.uneven_rows is None:
        raise InvalidInput(
            f"{grid.place(int(spilled.argmax()))} has more cells than the header, so they may be shifted.",
            f"{_REMEDY}.",
            uneven_rows=(),
        )
    grid = replace(grid, names=grid.names[:named], columns=grid.columns[:named])
    if options.uneven_rows == "fit":
        return grid
    return grid.kept(~spilled).noting(skipped_rows=grid.detected.skipped_rows + int(spilled.sum()))
