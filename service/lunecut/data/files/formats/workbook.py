"""Excel and OpenDocument workbooks, read by calamine."""

import io
import subprocess
import sys
import zipfile
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lunecut.data.cells.naming import is_positional
from lunecut.data.cells.spelling import folded
from lunecut.data.files import arrays
from lunecut.data.files.data_rows import data_rows_only
from lunecut.data.files.grid import Grid, ReadContext, cells_of, joined, text_of
from lunecut.data.files.layout import HEAD_CELLS, HEAD_ROWS, find_layout
from lunecut.data.files.names import match_columns, quoted, tidy
from lunecut.errors import InvalidInput, TooLarge

BATCH_CELLS = 200_000
CELL_BYTES = 16  # a little under the shortest cell in a sheet's XML, so that no full sheet is refused by this alone
# The memory that opening may take, in multiples of the limit on bytes. calamine holds its text and its empty cells
# twice, and a full cell takes up to 8 times CELL_BYTES. In the file that may be 6 bytes, or in XML over 16.
LEAST_MEMORY, MOST_MEMORY = 2, 8
MEMORY_PER_BYTE, MEMORY_PER_XML_BYTE = 32, 8
SPARE_BYTES = 2**21  # for calamine's own buffers


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.isdisjoint(archive.namelist())


def _check_size(data: bytes, context: ReadContext, zipped: bool) -> None:
    """By a trial in a process of its own. A damaged file passes, and its reader reports it."""
    size, per_byte, limit = len(data), MEMORY_PER_BYTE, context.limits.max_upload_bytes
    if zipped:
        archive = zipfile.ZipFile(io.BytesIO(data))
        context.check_unpacked(size := sum(member.file_size for member in archive.infolist()))
        if archive.testzip():  # which also proves the stated sizes
            raise zipfile.BadZipFile
        per_byte = per_byte if "xl/workbook.bin" in archive.namelist() else MEMORY_PER_XML_BYTE
    memory = SPARE_BYTES + 3 * len(data) + min(LEAST_MEMORY * limit + per_byte * size, MOST_MEMORY * limit)
    command = [sys.executable, "-P", str(Path(__file__).with_name("trial.py")), str(memory)]
    said = subprocess.run(command, input=data, capture_output=True).stderr
    if b"memory allocation of " in said or b"Cell limit exceeded" in said:  # Rust's last words, and calamine's
        raise TooLarge(f"The workbook is over {limit:,} bytes unpacked. Send a sample, or save the sheet as CSV.")


def read_workbook(data: bytes, context: ReadContext, zipped: bool) -> Grid:
    _check_size(data, context, zipped)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return _read_sheet(_choose_sheet(book, context), context)
    except BaseException as error:
        if not isinstance(error, CalamineError | OverflowError) and type(error).__name__ != "PanicException":
            raise
        raise InvalidInput("The workbook is damaged or has a password. Save it again, or as CSV.") from None


def _choose_sheet(book: CalamineWorkbook, context: ReadContext) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names, wanted = [sheet.name for sheet in sheets], context.options.sheet
    if wanted is None:
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        return _first_table(book, visible or names, context)
    positions = {str(position): name for position, name in enumerate(names, 1)}
    name = (positions | {folded(name): name for name in names}).get(folded(wanted))
    if name is None:
        raise InvalidInput(
            f"There is no sheet {quoted(wanted)}.",
            f"Set sheet= to one of {', '.join(map(quoted, names))}.",
            sheet=names,
        )
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _first_table(book: CalamineWorkbook, names: list[str], context: ReadContext) -> CalamineSheet:
    """The first sheet. A cover sheet gives way to a later one that has the columns asked for."""
    first = None
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.height > 0:
            if len(names) == 1 or _has_table(sheet, context):
                return sheet
            first = first or sheet
    if first is None:
        raise InvalidInput("The workbook has no data rows.")
    return first


def _has_table(sheet: CalamineSheet, context: ReadContext) -> bool:
    if sheet.height < 2 or (sheet.width < 2 and not context.names):
        return False
    if all(map(is_positional, context.names)) or sheet.width > context.limits.max_columns:
        return True
    head = [[text_of(cell) for cell in row] for row in islice(sheet.iter_rows(), 50)]
    names = find_layout(head, replace(context, names=())).names
    return len(match_columns(context.names, list(map(tidy, names)))) > len(context.names) / 2


def _read_sheet(sheet: CalamineSheet, context: ReadContext) -> Grid:
    if sheet.start is None:
        raise InvalidInput(f"The sheet {quoted(sheet.name)} is empty.", "Set sheet= to another.", sheet=())
    context.check_size(sheet.height - HEAD_ROWS, sheet.width, CELL_BYTES)
    above = max(context.options.skip_rows or 0, sheet.start[0])
    rows = islice(sheet.iter_rows(empty_as_none=True), above, None)
    head: list[list[Any]] = list(islice(rows, min(HEAD_ROWS, max(25, HEAD_CELLS // sheet.width))))
    layout = find_layout([[text_of(cell) for cell in row] for row in head], context)
    if layout.doubt:
        raise layout.refusal(f"Row {above + layout.doubt + 1:,}")
    pieces: list[list[Any]] = [[] for _ in range(layout.width)]
    body, text_bytes = chain(head[layout.first_row :], rows), 0
    while batch := list(islice(body, max(1, BATCH_CELLS // layout.width))):
        for column, values in zip(pieces, zip(*batch, strict=True), strict=False):
            column.append(cells := cells_of(values))
            text_bytes += len(arrays.text_bytes(cells)) if cells.type == pa.string() else 0
        context.check_unpacked(text_bytes)
    first, detected = above + layout.first_row + 1, layout.detected(format="workbook", sheet=sheet.name)
    grid = Grid(layout.names, list(map(joined, pieces)), detected, lambda row: f"Row {first + row:,}")
    return data_rows_only(grid, context)
