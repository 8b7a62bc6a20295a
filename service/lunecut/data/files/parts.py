"""Tables at rest: runs of rows, each a compressed Arrow IPC stream that can be read without the others."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lunecut.core.records import Floats
from lunecut.data.cells.columns import Categories, Texts
from lunecut.data.files import arrays
from lunecut.data.files.description import TableDescription
from lunecut.data.files.table import Table, TableColumn

PART_BYTES = 6 * 2**20  # as a table in memory
MAX_THREADS = 4

_CODED = pa.dictionary(pa.int32(), pa.string())
_READING = pa.ipc.IpcReadOptions(use_threads=False)


class Part(NamedTuple):
    first_row: int
    rows: int
    data: bytes


def to_parts(table: Table, max_rows: int | None = None) -> Iterator[Part]:
    size = sum(8 * len(table) + _text_bytes(column) for column in table.by_name.values())
    step = max(1, PART_BYTES * len(table) // max(size, 1))
    step = min(step, max_rows or step)
    slicers = [_slicer(column) for column in table.by_name.values()]
    names = [str(index) for index in range(len(slicers))]
    if table.numbering is not None:
        slicers.append(_slicer(table.numbering.astype(np.float64)))
        names.append("row")

    def part_at(first: int) -> Part:
        batch = pa.RecordBatch.from_arrays([slicer(slice(first, first + step)) for slicer in slicers], names=names)
        return Part(first, len(batch), to_stream(batch))

    with ThreadPoolExecutor(min(pa.cpu_count(), MAX_THREADS)) as threads:
        yield from threads.map(part_at, range(0, len(table), step))


def to_stream(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", compression_level=1), use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue().to_pybytes())


def from_stream(stream: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(stream, options=_READING).read_next_batch()


def from_parts(description: TableDescription, parts: Iterable[bytes], rows: range | None = None) -> Table:
    """The rows of these parts, one after the other, or only some of them."""
    batches = list(map(from_stream, parts))
    if rows is not None:
        firsts = accumulate(map(len, batches), initial=0)
        batches = [
            _cut(batch, rows.start - first, rows.stop - first) for batch, first in zip(batches, firsts, strict=False)
        ]
    kinds = {column.name: column.kind for column in description.columns}
    by_name: dict[str, TableColumn] = {}
    for index, name in enumerate(description.names()):
        chunks = [batch[index] for batch in batches]
        if kinds.get(name) == "numeric":
            by_name[name] = np.concatenate([np.empty(0), *map(arrays.to_floats, chunks)])
        elif kinds.get(name) == "ignored":
            by_name[name] = arrays.contiguous(pa.chunked_array(chunks, pa.string()))
        else:
            coded = arrays.contiguous(pa.chunked_array([chunk.cast(_CODED) for chunk in chunks], _CODED))
            codes, values = arrays.to_numpy(coded.indices, np.int32, -1), coded.dictionary.to_pylist()
            by_name[name] = (Texts if kinds.get(name) == "text" else Categories).of(values, codes)
    numbers = [arrays.to_floats(batch["row"]) for batch in batches if "row" in batch.schema.names]
    return Table(description, by_name, np.concatenate(numbers).astype(np.intp) if numbers else None)


def _cut(batch: pa.RecordBatch, start: int, stop: int) -> pa.RecordBatch:
    """Without the texts that only other rows have, which would take longer to read than these rows do."""
    batch = batch[max(start, 0) : max(stop, 0)]
    columns = [
        each.cast(pa.string()).dictionary_encode() if pa.types.is_dictionary(each.type) else each
        for each in batch.columns
    ]
    return pa.RecordBatch.from_arrays(columns, names=batch.schema.names)


def _text_bytes(column: TableColumn) -> int:
    if isinstance(column, Texts):
        return int(np.fromiter(map(len, column.values), np.int64) @ column.counts())
    return 0 if isinstance(column, np.ndarray | Categories) else int(column.nbytes)


def _slicer(column: TableColumn) -> Callable[[slice], arrays.Cells]:
    """What gives a run of the column's rows in the form in which they are stored."""
    if isinstance(column, np.ndarray):
        return lambda rows: arrays.from_numpy(_narrowed(column[rows]))
    if not isinstance(column, Categories):
        return lambda rows: arrays.contiguous(column[rows])
    values = arrays.from_texts(column.values)
    if len(values) >= 128:  # too many to repeat in every part
        return lambda rows: arrays.take(values, column.codes[rows]).dictionary_encode()
    codes = arrays.from_numpy(column.codes.astype(np.int8), column.codes < 0)
    coded = pa.DictionaryArray.from_arrays(codes, values, safe=False)
    return lambda rows: coded[rows]


def _narrowed(numbers: Floats) -> NDArray[Any]:
    """Small whole numbers in two bytes each, which are compressed several times as fast."""
    with np.errstate(invalid="ignore"):
        if (numbers[:16].astype(np.int16) == numbers[:16]).all():
            narrow = numbers.astype(np.int16)
            return narrow if (narrow == numbers).all() else numbers
    return numbers
