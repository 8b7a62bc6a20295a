"""Rows within a sheet or a text file that are no data: empty ones, headings, the header again, and totals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.records import Integers, Mask
from lunecut.tables import arrays
from lunecut.tables.arrays import Cells
from lunecut.tables.grid import Grid, trimmed
from lunecut.tables.layout import is_value
from lunecut.tables.missing import AMONG_NUMBERS
from lunecut.tables.names import folded
from lunecut.tables.numbers import read_numbers

_TOTAL = re.compile(
    r"(grand |sub)?totals?|sum|summe|gesamt|totaal|totale|suma|somme|average|mean|mittelwert|moyenne|合计|合計|итого"
)
_NOTE = re.compile(r"(#|//|```).*|.*: .*|(\S+ ){3}.*", re.DOTALL)
LAST_ROWS = 4


def without_interruptions(grid: Grid) -> Grid:
    if not len(grid):
        return grid
    headers = _repeated_headers(grid)
    dropped = np.zeros(len(grid), bool)
    dropped[headers] = True
    empty = np.zeros(len(grid), bool)
    if len(grid.columns) > 1:
        bare = _rows_with_only_a_first_cell(grid)
        starts = trimmed(arrays.take(grid.columns[0], bare)) if len(bare) else pa.nulls(0)
        has_text = arrays.present(starts)
        empty[bare[~has_text]] = True
        if has_text.any():
            dropped[_headings(grid, bare[has_text], starts.drop_null().to_pylist(), headers, empty)] = True
        dropped[_totals(grid, ~dropped & ~empty)] = True
    skipped = grid.detected.skipped_rows + int(dropped.sum())
    return grid.kept(~dropped & ~empty).noting(skipped_rows=skipped)


def _rows_with_only_a_first_cell(grid: Grid) -> Integers:
    rows = np.flatnonzero(~arrays.present(trimmed(grid.columns[1])))
    for cells in grid.columns[2:]:
        if len(rows):
            rows = rows[~arrays.present(trimmed(arrays.take(cells, rows)))]
    return rows


def _repeated_headers(grid: Grid) -> Integers:
    named = [(name, cells) for name, cells in zip(grid.names, grid.columns, strict=True) if name]
    if len(named) < 2 or all(is_value(name) for name, _ in named) or any(c.type != pa.string() for _, c in named):
        return np.empty(0, np.intp)
    rows = None
    for name, cells in named:
        cells = pc.utf8_lower(trimmed(cells if rows is None else arrays.take(cells, rows)))
        same = arrays.to_mask(pc.equal(cells, pc.utf8_lower(arrays.literal(name))))
        rows = np.flatnonzero(same) if rows is None else rows[same]
        if not len(rows):
            break
    assert rows is not None
    return rows


def _headings(grid: Grid, rows: Integers, texts: list[str], headers: Integers, empty: Mask) -> Integers:
    """Of the rows with only a first cell, those that cannot be data rows with gaps."""
    others = ~empty
    others[rows] = False
    data = np.flatnonzero(others)
    if not len(data):
        return rows[:0]
    sample = trimmed(arrays.take(grid.columns[0], data[:20])).drop_null().to_pylist()
    over_numbers = len(grid.columns) > 2 and sum(map(is_value, sample)) > 0.6 * len(sample)
    over_prose = any(_NOTE.fullmatch(text) for text in sample)
    above_header = np.isin(data[np.searchsorted(data, rows).clip(max=len(data) - 1)], headers)
    is_heading = [
        not is_value(text)
        and text.lower() not in AMONG_NUMBERS
        and (above or over_numbers or (not over_prose and _NOTE.fullmatch(text) is not None))
        for text, above in zip(texts, above_header.tolist(), strict=True)
    ]
    return np.compress(is_heading, rows)


def _totals(grid: Grid, data: Mask) -> list[int]:
    """Last rows that start with a word such as `Total` and hold nothing else but numbers."""
    rows, totals = np.flatnonzero(data), []
    for row in reversed(rows[1:][-LAST_ROWS:].tolist()):
        texts = (_text_at(cells, row) for cells in grid.columns)
        start, word = next(((index, text) for index, text in enumerate(texts) if text), (0, ""))
        if not _TOTAL.fullmatch(folded(word).rstrip(": ")):
            break
        rest = list(texts)
        if not all(is_value(text) for text in rest if text) or not any(rest):
            break
        above = rows[rows < row]
        column = trimmed(arrays.take(grid.columns[start], above))
        if arrays.to_mask(pc.equal(column, arrays.literal(word))).any():
            break
        over_numbers = is_value(_text_at(column, 0))
        later = grid.columns[start + 1 :]
        if not (start or over_numbers or "" in rest or any(_adds_up(cells, above, row) for cells in later)):
            break
        totals.append(row)
    return totals


def _text_at(cells: Cells, row: int) -> str:
    return str(trimmed(cells[row : row + 1])[0].as_py() or "")


def _adds_up(cells: Cells, above: Integers, row: int) -> bool:
    numbers = read_numbers(trimmed(arrays.take(cells, np.append(above, row)))).values
    with np.errstate(all="ignore"):
        return bool(numbers[-1] not in numbers[:-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-3))
