"""Delimited text: CSV and its kin. Arrow splits the cells, and leaves them as text."""

import csv
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.data_rows import data_rows_only
from lunecut.data.files.description import Detected
from lunecut.data.files.formats.dialects import HEAD_BYTES, WIDE_GAPS, Dialect, find_separator, regular, unwrapped
from lunecut.data.files.formats.uneven import UnevenRows, refuse_spilled_cells
from lunecut.data.files.grid import Grid, ReadContext
from lunecut.data.files.layout import find_layout
from lunecut.errors import InvalidInput, TooLarge

BLOCK_BYTES = 2**22
SPARE_ROWS = 1000  # titles and the like, which the limit on rows does not count

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")
_PAIR = rb"[ \t]++(?:qid|\d++):[-+.\deE]++"
_LIBSVM = re.compile(  # comments, rows of zeros, then two rows of pairs
    rb"(?:#.*+\s++)*+(?:(?:[-+.,\d]++[ \t]*+[\r\n]\s*+)*+[-+.,\d]++(?:%s)++[ \t]*+(?:#.*+)?(?:[\r\n]\s*+|$)){2}" % _PAIR
)
_EXCEL_HINT = re.compile(rb'(?i)"?sep=([,;\t|:])"?[,;]*(?=[\r\n])')


def read_delimited(data: bytes, context: ReadContext) -> Grid:
    options = context.options
    hint = _EXCEL_HINT.match(data)
    above = max(options.skip_rows or 0, bool(hint))
    context.check_size(0, _first_width(data))
    data = unwrapped(data[line_start(data, above) :])
    if b"\r\r\n" in data[:HEAD_BYTES]:  # a line end that was translated twice
        data = data.replace(b"\r\r\n", b"\r\n")
    if not options.separator and _LIBSVM.match(data):
        raise InvalidInput(
            "The file looks like LIBSVM, as in `1 3:0.5 7:2`.", "Save it as CSV, or set separator=.", separator=()
        )
    found = options.separator or (hint[1].decode() if hint else find_separator(data, context))
    if options.separator == " " and find_separator(data, context) == WIDE_GAPS:
        found = WIDE_GAPS
    check_rows(data, context)
    data, separator = regular(data, found)
    try:
        return _read(data, above, Dialect(separator), found[0], context)
    except InvalidInput as refusal:
        if found != "\t" or b'"' not in data or isinstance(refusal, TooLarge):
            raise
        with suppress(InvalidInput):  # in many files with tabs, a quote is a character like any other
            return _read(data, above, Dialect(separator, quote=None), found, context)
        raise


def _read(data: bytes, above: int, dialect: Dialect, separator: str, context: ReadContext) -> Grid:
    head = dialect.head(data)
    layout = find_layout([row for _, row in head], context)
    if layout.doubt:
        raise layout.refusal(_line_of(*head[layout.doubt], above))
    context.check_size(0, layout.width - 1)  # the last may be a trailing separator's
    start = head[layout.first_row - 1][0] if layout.first_row else 0
    dialect = replace(dialect, empty_lines=layout.width == 1)
    grid = read_body(data, start, above, dialect, layout.names, layout.detected(separator=separator), context)
    return refuse_spilled_cells(grid, context.options)


def line_start(data: bytes, lines: int) -> int:
    """The offset after that many lines."""
    return max((line.end() for line in islice(_LINE.finditer(data), lines)), default=0)


def check_rows(data: bytes, context: ReadContext) -> None:
    """Refuse too many rows before any is parsed."""
    most = context.limits.max_rows + SPARE_ROWS
    if len(data) < 2 * most or _line_ends(data) <= most:
        return
    rows, quotes = 0, 0
    content = np.frombuffer(data, np.uint8)
    for start in range(0, len(content), 2**20):
        block = content[start : start + 2**20]
        ends = (block == 10) | (block == 13)
        starts = np.flatnonzero(ends[:-1] & ~ends[1:])
        marks = np.flatnonzero(block == 34)
        rows += int(np.count_nonzero((np.searchsorted(marks, starts) + quotes) % 2 == 0))
        quotes += len(marks)
        context.check_size(rows - SPARE_ROWS, 0)


def read_body(
    data: bytes, start: int, above: int, dialect: Dialect, names: list[str], detected: Detected, context: ReadContext
) -> Grid:
    """The rows after line `start`. The file had `above` more lines before `data`."""
    offset = line_start(data, start)
    body = pa.py_buffer(data)[offset:]

    def place(row: int) -> str:
        return _line_of(*next(islice(dialect.rows(data[offset:]), row, None), (0, [])), above + start)

    uneven = UnevenRows(len(names), context, place)
    columns = split_cells(body, dialect, len(names), uneven)
    rows = len(columns[0]) + uneven.count
    if dialect.quote and data.find(dialect.quote.encode(), offset) >= 0 and _line_ends(data) > start + rows:
        _check_quotes(data[offset:], dialect, columns, uneven, above + start)
    grid = Grid(names, columns, detected, place)
    grid, notes = uneven.restored(grid, lambda text, width: split_cells(pa.py_buffer(text), dialect, width, None))
    return data_rows_only(grid, context, notes)


def _line_of(last_line: int, cells: list[str], above: int) -> str:
    breaks = "".join(cells).count("\n")
    return f"Line {above + last_line - breaks:,}"


def split_cells(body: pa.Buffer, dialect: Dialect, width: int, uneven: UnevenRows | None) -> list[Cells]:
    names = [str(index) for index in range(width)]
    parsing = arrow_csv.ParseOptions(
        delimiter=dialect.separator,
        quote_char=dialect.quote or False,
        escape_char=dialect.escape or False,
        newlines_in_values=True,
        ignore_empty_lines=not dialect.empty_lines,
        invalid_row_handler=uneven,
    )
    converting = arrow_csv.ConvertOptions(
        check_utf8=False, column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
    )
    # Long rows need long blocks: each block makes one piece of every column.
    for block in (max(BLOCK_BYTES, 8192 * width), min(body.size + 1, 2**31 - 1)):
        reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=block)
        try:
            return list(arrow_csv.read_csv(pa.BufferReader(body), reading, parsing, converting).columns)
        except pa.ArrowInvalid as error:
            if uneven:
                uneven.start_again()
            if "Empty CSV" in str(error):
                return [pa.chunked_array([], pa.string()) for _ in names]
    raise InvalidInput("The rows cannot be told apart. Check the file's quotes.", "Or set separator=.", separator=())


def _first_width(data: bytes) -> int:
    """Well under the cells of the first line, so that an enormous one is refused before it is split."""
    first = _LINE.match(data, 0, HEAD_BYTES)
    line = first[0] if first else b""
    return max(*map(line.count, (b",", b";", b"\t", b"|")), len(line.split(None, 10**5))) // 20


def _line_ends(data: bytes) -> int:
    content = np.frombuffer(data, np.uint8)
    end = 10 if b"\n" in data else 13
    return sum(int(np.count_nonzero(content[start : start + 2**18] == end)) for start in range(0, len(data), 2**18))


def _check_quotes(body: bytes, dialect: Dialect, columns: list[Cells], uneven: UnevenRows, above: int) -> None:
    """A quote that is never closed would swallow the rows below it."""
    if not uneven.spans_lines() and not any(arrays.holds(cells, b"\n") for cells in columns):
        return
    line = 0
    try:
        for line, _ in dialect.rows(body, strict=True):  # noqa: B007
            pass
    except csv.Error:
        raise InvalidInput(
            f"Line {above + line + 1:,} has a quote that is not closed. Close it, or double it within a quoted cell."
        ) from None
