"""Downloads: Parquet, or CSV in UTF-8 with a header, commas, decimal points, and missing cells empty."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lunecut.data.cells.columns import Categories, category_text
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.formulas import escaped
from lunecut.data.files.names import numbered
from lunecut.data.files.table import Table, Unlabelled

CHUNK_CELLS = 500_000


def csv_chunks(
    table: Table | Unlabelled | None, extra: Mapping[str, Any] | None = None, *, header: bool = True
) -> Iterator[bytes]:
    """A table as CSV. Leave the header out to go on with a further part.

    `extra` holds arrays, lists or `Categories`, one cell a row. They stand before a table's columns, or after the row
    numbers and identifiers of a file sent for prediction. A name in both stays with the user's column, and the extra
    one is numbered.
    """
    own = table.shown() if isinstance(table, Table) else {}
    if isinstance(table, Unlabelled):
        own = {numbered([*table.identifiers, "row"])[-1]: table.rows, **table.identifiers}
    extra = extra or {}
    added = dict(zip(numbered([*own, *extra])[len(own) :], extra.values(), strict=True))
    columns: dict[str, Any] = added | own if isinstance(table, Table) else own | added
    if header:
        yield (",".join(_quoted(arrays.from_texts(list(columns))).to_pylist()) + "\n").encode()
    spellings = {
        name: _quoted(arrays.from_texts(column.values))
        for name, column in columns.items()
        if isinstance(column, Categories)
    }
    step = max(1, CHUNK_CELLS // max(len(columns), 1))
    for first in range(0, len(next(iter(columns.values()), ())), step):
        rows = slice(first, first + step)
        yield _lines(
            arrays.take(spellings[name], column.codes[rows]) if name in spellings else _written(column[rows])
            for name, column in columns.items()
        )


def write_parquet(types: Mapping[str, pa.DataType], parts: Iterable[Iterable[Any]], output: IO[bytes]) -> None:
    """Each part has a column for each of `types`: an array of Arrow or NumPy, or `Categories`."""
    schema = pa.schema(types)
    tables = (pa.Table.from_arrays(list(map(_typed, columns, schema.types)), schema=schema) for columns in parts)
    with pq.ParquetWriter(output, schema) as writer:
        writer.write_table(next(tables, pa.Table.from_batches([], schema)))  # pyarrow 18 needs at least one row group
        for table in tables:
            writer.write_table(table)


def _typed(column: Any, kind: pa.DataType) -> Cells:
    cells = arrays.from_column(column)
    return arrays.as_text(cells) if kind == pa.string() else cells.cast(kind)


def _lines(columns: Iterable[Cells]) -> bytes:
    first, *others = columns
    # A lone empty cell would be an empty line, which readers skip.
    first = pc.coalesce(first, arrays.literal("" if others else '""'))
    lines = pc.binary_join_element_wise(first, *others, arrays.literal(","), null_handling="replace")
    return bytes(arrays.text_bytes(pc.binary_join_element_wise(lines, arrays.literal(""), arrays.literal("\n"))))


def _written(column: Any) -> Cells:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _quoted(column)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        return arrays.as_text(arrays.from_numpy(column))
    if isinstance(column, np.ndarray) and column.dtype.kind in "biu":
        return arrays.from_numpy(column).cast(pa.string())
    return _quoted(arrays.from_texts(["" if cell is None or cell != cell else category_text(cell) for cell in column]))


def _quoted(cells: Cells) -> Cells:
    cells = escaped(cells)
    # Semicolons and tabs too: a spreadsheet set to split at them would otherwise start a cell there.
    needed = arrays.matches(cells, '[",;\t\r\n]')
    if not needed.any():
        return cells
    nothing = arrays.literal("")
    wrapped = pc.binary_join_element_wise(nothing, pc.replace_substring(cells, '"', '""'), nothing, arrays.literal('"'))
    return pc.if_else(arrays.from_numpy(needed), wrapped, cells)
