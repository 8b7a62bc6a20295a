"""Parquet, whose columns already have types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lunecut.errors import InvalidInput, LunecutError
from lunecut.tables import arrays
from lunecut.tables.arrays import Cells
from lunecut.tables.description import Detected
from lunecut.tables.grid import EXACT_INTEGERS, Grid, Request, cells_of


def read_parquet(data: bytes, request: Request) -> Grid:
    try:
        return _read(data, request)
    except LunecutError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise InvalidInput("The Parquet file is damaged or cut short. Save it again.") from None


def _read(data: bytes, request: Request) -> Grid:
    metadata = pq.read_metadata(pa.BufferReader(data))
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    request.check_size(max(metadata.num_rows, sum(group.num_rows for group in groups)), metadata.num_columns)
    request.check_unpacked(sum(group.total_byte_size for group in groups))
    # Text is read as dictionaries, so that its full size is known before it is laid out.
    leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
    chunks = [group.column(index) for group in groups for index in range(len(leaves))]
    deltas = {chunk.path_in_schema for chunk in chunks if any("DELTA" in name for name in chunk.encodings)}
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and leaf.path not in deltas]
    # In nanoseconds, Spark's and Hive's dates wrap round outside 1677 to 2262.
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts, coerce_int96_timestamp_unit="ms")
    table = file.read(use_threads=False)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    table.validate(full=True)
    request.check_unpacked(sum(_text_size(chunk) for cells in table.columns for chunk in cells.chunks))
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    order = sorted(range(len(names)), key=lambda index: bool(names[index]))  # pandas puts its index last
    columns = [_cells(table.column(index)) for index in order]
    return Grid([names[index] for index in order], columns, Detected(format="parquet"), lambda row: f"Row {row + 1:,}")


def _text_size(cells: Cells) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return 0
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)


def _cells(cells: Cells) -> Cells:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _cells(cells.cast(kind.value_type))
    if pa.types.is_float32(kind) or pa.types.is_float16(kind):
        # By way of its shortest spelling, so that 0.1 stays the 0.1 of the same table's CSV.
        return _cells(cells.cast(pa.float32()).cast(pa.string()).cast(pa.float64()))
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_duration(kind):
        exact = cells.cast(pa.int64()) if pa.types.is_duration(kind) else cells
        numbers = arrays.to_floats(exact.cast(pa.float64(), safe=False))
        if pa.types.is_duration(kind):
            numbers = numbers / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        if not (pa.types.is_integer(kind) and (np.abs(numbers) >= EXACT_INTEGERS).any()):
            return arrays.from_numpy(numbers, np.isnan(numbers))
    if pa.types.is_timestamp(kind):
        cells = cells.cast(pa.timestamp("ms"), safe=False)  # in UTC
    if pa.types.is_nested(kind):
        return cells_of(cells.to_pylist())
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, or a type such as UUID
        return cells_of([value.hex() if isinstance(value, bytes) else value for value in cells.to_pylist()])
    return pc.replace_substring(text, "\0", "") if arrays.holds(text, b"\0") else text
