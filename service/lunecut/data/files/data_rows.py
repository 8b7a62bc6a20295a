"""Rows within a sheet or a text file that are no data: empty ones, headings, the header again, and totals.

An upload leaves them out. In a file sent for prediction each row is owed an answer, so only the header again and a
title right above it go. An empty row stays, and any other is refused.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lunecut.core.records import Integers, Mask
from lunecut.data.cells.spelling import folded
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.grid import Grid, ReadContext, any_filled, trimmed
from lunecut.data.files.layout import is_value, is_word
from lunecut.data.files.numbers import read_numbers
from lunecut.errors import InvalidInput

_SUM = r"(grand |sub)?totals?|sum|summe|gesamt|totaal|totale|suma|somme|合计|合計|итого"
_TOTAL = re.compile(rf"(?i)((?P<sum>{_SUM})|average|mean|mittelwert|moyenne)[: ]*")
_NOTE = re.compile(r"(#\W|//|```).*|.*: .*|(\S+ ){3}.*", re.DOTALL)
LAST_ROWS = 4
COPIES_OF_HEADER = 0.1  # of the rows. A header comes again once a page, and a row of categories far more often
ROUNDING = 0.01  # a mean is often shown to two or three digits


def data_rows_only(grid: Grid, context: ReadContext, notes: Mask | None = None) -> Grid:
    """`notes` are lines that did not have the table's cells."""
    if not len(grid) or len(grid.columns) < 2:
        return grid
    notes = np.zeros(len(grid), bool) if notes is None else notes
    headers, bare = _repeated_headers(grid, context), ~any_filled(grid.columns[1:], len(grid))
    blank, lone, worded = _bare_rows(grid.columns[0], bare, context)
    worded |= notes
    gaps = blank | lone | notes
    following = np.cumsum(~gaps)  # for a gap: the next full row, among the full rows
    above_header = gaps & np.append(headers[~gaps], False)[following]
    totals = _totals(grid, np.flatnonzero(~gaps & ~headers), context)
    if context.every_row:
        doubtful = np.where(above_header, lone & ~worded, worded) | totals
        if doubtful.any():
            raise InvalidInput(
                f"{grid.place(int(doubtful.argmax()))} may be a heading, a note or a total. Remove it. "
                "If it is a row to predict, write ? in its empty cells, or move a total-like row up."
            )
        dropped = headers | (above_header & np.isin(following, following[worded]))
    else:
        # Beside a label alone, a first cell is half a row.
        dropped = headers | blank | worded | totals | (lone & (above_header | (len(grid.columns) > 2)))
    return grid.kept(~dropped).noting(skipped_rows=grid.detected.skipped_rows + int((dropped & ~blank).sum()))


def _repeated_headers(grid: Grid, context: ReadContext) -> Mask:
    named = [(name, cells) for name, cells in zip(grid.names, grid.columns, strict=True) if name]
    if len(named) < 2 or all(is_value(name) for name, _ in named) or any(c.type != pa.string() for _, c in named):
        return np.zeros(len(grid), bool)
    same = np.ones(len(grid), bool)
    for name, cells in named:
        if same.any():
            cells = pc.utf8_lower(trimmed(cells if same.all() else arrays.take(cells, np.flatnonzero(same))))
            same[same] = arrays.to_mask(pc.equal(cells, pc.utf8_lower(arrays.literal(name))))
    if same.any() and all(context.knows(name) for name, _ in named):
        return np.zeros(len(grid), bool)
    if same.sum() > max(2, COPIES_OF_HEADER * len(grid)) and not (context.options.header or context.every_row):
        others = (trimmed(arrays.take(cells, np.flatnonzero(~same)[:20])).drop_null() for _, cells in named)
        if not any(is_value(text) for cells in others for text in cells.to_pylist()):
            raise InvalidInput(
                f"{grid.place(int(same.argmax()))} and many more repeat the first row, so it may be no header.",
                "Set header=false if so, or header=true to leave them out.",
                header=(),
            )
    return same


def _bare_rows(first: Cells, bare: Mask, context: ReadContext) -> tuple[Mask, Mask, Mask]:
    """Of the rows with at most a first cell: the empty ones, those with a text of their own, and the notes."""
    blank, lone, worded = np.zeros((3, len(bare)), bool)
    if bare.any():
        first = trimmed(first)
        blank = bare & ~arrays.present(first)
        usual = arrays.take(first, np.flatnonzero(~bare)).drop_null()
        rows = np.flatnonzero(bare & ~blank)
        if len(rows) and not bare.all():
            rows = rows[~arrays.to_mask(pc.is_in(arrays.take(first, rows), value_set=usual))]
            texts = arrays.take(first, rows).to_pylist()
            lone[rows] = [is_word(text) and not context.knows(text) for text in texts]
            if not any(map(_NOTE.fullmatch, usual[:20].to_pylist())):
                worded[rows] = [bool(_NOTE.fullmatch(text) or _TOTAL.fullmatch(text)) for text in texts]
    return blank, lone, worded & lone


def _totals(grid: Grid, rows: Integers, context: ReadContext) -> Mask:
    """Last rows that start with a word such as `Total`, and whose numbers mostly are what the word says."""
    totals, claims = np.zeros(len(grid), bool), []
    for row in reversed(rows[2:][-LAST_ROWS:].tolist()):
        texts = ((cells, trimmed(cells[row : row + 1])[0].as_py()) for cells in grid.columns)
        filled = ((cells, text) for cells, text in texts if text)
        column, word = next(filled)
        if not (claim := _TOTAL.fullmatch(folded(word))) or context.knows(word):
            break
        rest = list(filled)
        if not all(is_value(text) for _, text in rest) or pc.index(trimmed(column), arrays.literal(word)).as_py() < row:
            break
        claims.append((row, bool(claim["sum"]), [cells for cells, _ in rest]))
    for row, is_sum, columns in claims:
        rows_used = np.append(rows[: -len(claims)], row)
        totals[row] = sum(_adds_up(arrays.take(cells, rows_used), is_sum) for cells in columns) > len(columns) / 2
    return totals


def _adds_up(cells: Cells, is_sum: bool) -> bool:
    numbers = read_numbers(trimmed(cells)).values
    given = numbers[:-1][~np.isnan(numbers[:-1])]
    with np.errstate(all="ignore"):
        return bool(len(given) and np.isclose(given.sum() if is_sum else given.mean(), numbers[-1], rtol=ROUNDING))
