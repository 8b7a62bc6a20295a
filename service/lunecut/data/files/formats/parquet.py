"""Parquet, whose columns already have types."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lunecut.data.cells.columns import EXACT_INTEGERS
from lunecut.data.files import arrays
from lunecut.data.files.arrays import Cells
from lunecut.data.files.description import Detected
from lunecut.data.files.grid import Grid, ReadContext, cells_of
from lunecut.data.files.names import quoted
from lunecut.errors import InvalidInput, LunecutError

VALUE_BYTES = {"INT64": 8, "DOUBLE": 8, "INT96": 12}
PERIODS = {
    "Y-DEC": "Y",
    "A-DEC": "Y",
    "Q-DEC": "3M",
    "M": "M",
    "W-SUN": "W",
    "D": "D",
    "h": "h",
    "H": "h",
    "min": "m",
    "s": "s",
}
LISTED_BYTES = 32  # a value in a list passes through a Python object


def read_parquet(data: bytes, context: ReadContext) -> Grid:
    try:
        return _read(data, context)
    except LunecutError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise InvalidInput("The Parquet file is damaged or cut short. Save it again.") from None


def _read(data: bytes, context: ReadContext) -> Grid:
    metadata = pq.read_metadata(pa.BufferReader(data))
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    context.check_size(max(metadata.num_rows, sum(group.num_rows for group in groups)), metadata.num_columns)
    context.check_unpacked(sum(group.total_byte_size for group in groups))
    # A run of like values takes a few bytes in the file, and its full size once read.
    size, dictionaries = 0, []
    for index, leaf in enumerate(map(metadata.schema.column, range(metadata.num_columns))):
        chunks = [group.column(index) for group in groups]
        width = max(VALUE_BYTES.get(leaf.physical_type, 4), leaf.length) + LISTED_BYTES * leaf.max_repetition_level
        size += width * sum(chunk.num_values for chunk in chunks)
        context.check_unpacked(size)
        if leaf.physical_type != "BYTE_ARRAY":
            continue
        if not any("DELTA" in name for chunk in chunks for name in chunk.encodings):
            dictionaries.append(leaf.path)  # then the text's full size is known before it is laid out
            continue
        for piece in _delta_sizes(data, metadata, index, context.limits.max_upload_bytes):
            size += piece
            context.check_unpacked(size)
    # In nanoseconds, Spark's and Hive's dates wrap round outside 1677 to 2262.
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=dictionaries, coerce_int96_timestamp_unit="ms")
    table = file.read(use_threads=False)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    table.validate(full=True)
    context.check_unpacked(size + sum(_text_size(chunk) for cells in table.columns for chunk in cells.chunks))
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    order = sorted(range(len(names)), key=lambda index: bool(names[index]))  # pandas puts its index last
    columns = [_cells(_from_periods(table.column(index), table.field(index))) for index in order]
    return Grid([names[index] for index in order], columns, Detected(format="parquet"), lambda row: f"Row {row + 1:,}")


def _delta_sizes(data: bytes, metadata: Any, index: int, limit: int) -> Iterator[int]:
    """Text that builds on the value before can only be measured by reading it. No value is longer than its chunk."""
    file = pq.ParquetFile(pa.BufferReader(data), metadata=metadata)
    for number, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups))):
        chunk = group.column(index)
        if "DELTA_BYTE_ARRAY" in chunk.encodings or chunk.has_dictionary_page:
            rows = max(1, limit * group.num_rows // max(chunk.total_uncompressed_size * chunk.num_values, 1))
            batches = file.iter_batches(rows, [number], [chunk.path_in_schema], use_threads=False)
            yield from (batch.nbytes for batch in batches)
        else:
            yield chunk.total_uncompressed_size


def _text_size(cells: Cells) -> int:
    kind = cells.type
    if pa.types.is_struct(kind):
        return sum(map(_text_size, cells.flatten()))
    if pa.types.is_nested(kind):
        return _text_size(cells.values)
    if not pa.types.is_dictionary(kind) or pa.types.is_primitive(kind.value_type):
        return 0
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)


def _from_periods(cells: Cells, field: Any) -> Cells:
    """pandas saves a period as its count since 1970, and names the unit beside it. It stands for its first moment."""
    if getattr(field.type, "extension_name", None) == "pandas.period":  # once pandas is loaded, Arrow knows the type
        cells, about = cells.cast(pa.int64()), field.type.__arrow_ext_serialize__()
    elif (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.period":
        about = field.metadata.get(b"ARROW:extension:metadata", b"")
    else:
        return cells
    unit = re.search(rb'"freq": *"([^"]*)"', about)
    if not unit or (step := PERIODS.get(unit[1].decode())) is None:
        raise InvalidInput(f"Column {quoted(field.name)} holds periods of a rare length. Save them as timestamps.")
    moments = arrays.to_numpy(cells.cast(pa.int64()), np.int64, 0).astype(f"M8[{step}]").astype("M8[ms]")
    moments -= np.timedelta64(10 if step == "W" else 0, "D")  # its first week starts on a Monday in 1969
    return arrays.from_numpy(moments.view(np.int64), ~arrays.present(cells)).view(pa.timestamp("ms"))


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
            return arrays.from_column(numbers)
    if pa.types.is_timestamp(kind):
        cells = cells.cast(pa.timestamp("ms", kind.tz), safe=False)  # whose text has the offset
    if pa.types.is_nested(kind):
        return cells_of(cells.to_pylist())
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, or a type such as UUID
        return cells_of([value.hex() if isinstance(value, bytes) else value for value in cells.to_pylist()])
    return pc.replace_substring(text, "\0", "") if arrays.holds(text, b"\0") else text
