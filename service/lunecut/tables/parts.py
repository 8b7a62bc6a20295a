"""Tables at rest: runs of rows, each a compressed Arrow IPC stream that can be read without the others."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lunecut.features.columns import Categories
from lunecut.records import Floats
from lunecut.tables import arrays
from lunecut.tables.description import TableDescription
from lunecut.tables.table import Stored, Table

PART_BYTES = 6 * 2**20  # as a table in memory

_WRITING = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", compression_level=1), use_threads=False)
_CODED = pa.dictionary(pa.int32(), pa.string())
_READING = pa.ipc.IpcReadOptions(use_threads=False)


class Part(NamedTuple):
    first_row: int
    rows: int
    data: bytes


def to_parts(table: Table) -> Iterator[Part]:
    columns = [_to_arrow(column) for column in table.cells.values()]
    whole = pa.RecordBatch.from_arrays(columns, names=[str(index) for index in range(len(columns))])
    size = 8 * len(table) * len(columns) + sum(cells.nbytes for cells in columns if cells.type == pa.string())
    step = max(1, PART_BYTES * len(table) // max(size, 1))
    for first in range(0, len(table), step):
        batch = whole.slice(first, step)
        for index, column in enumerate(table.cells.values()):
            if isinstance(column, Categories) and len(column.values) > 256:  # too many to repeat in every part
                batch = batch.set_column(index, str(index), batch[index].dictionary_decode().dictionary_encode())
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema, options=_WRITING) as writer:
            writer.write_batch(batch)
        yield Part(first, len(batch), sink.getvalue().to_pybytes())


def from_parts(description: TableDescription, parts: Iterable[bytes]) -> Table:
    """The rows of any run of consecutive parts."""
    batches = [pa.ipc.open_stream(part, options=_READING).read_next_batch() for part in parts]
    kinds = {column.name: column.kind for column in description.columns}
    cells: dict[str, Stored] = {}
    for index, name in enumerate(description.names()):
        chunks = [batch[index] for batch in batches]
        if kinds.get(name) == "numeric":
            cells[name] = np.concatenate([np.empty(0), *map(arrays.to_floats, chunks)])
        elif kinds.get(name) == "ignored":
            cells[name] = arrays.whole(pa.chunked_array(chunks, pa.string()))
        else:
            coded = arrays.whole(pa.chunked_array([chunk.cast(_CODED) for chunk in chunks], _CODED))
            cells[name] = arrays.renamed(arrays.to_numpy(coded.indices, np.int32, -1), coded.dictionary.to_pylist())
    return Table(description, cells)


def _to_arrow(column: Stored) -> arrays.Cells:
    if isinstance(column, np.ndarray):
        return arrays.from_numpy(_narrowed(column))
    if isinstance(column, Categories):
        codes = arrays.from_numpy(
            column.codes.astype(np.int8 if len(column.values) < 128 else np.int32), column.codes < 0
        )
        return pa.DictionaryArray.from_arrays(codes, arrays.from_texts(column.values), safe=False)
    return arrays.whole(column)


def _narrowed(numbers: Floats) -> NDArray[Any]:
    """Small whole numbers in two bytes each, which are compressed several times as fast."""
    with np.errstate(invalid="ignore"):
        if (numbers[:16].astype(np.int16) == numbers[:16]).all():
            narrow = numbers.astype(np.int16)
            return narrow if (narrow == numbers).all() else numbers
    return numbers
