"""Between Arrow, NumPy and lists, by way of buffers: pyarrow's own converters import pandas wherever it is found."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories

Cells: TypeAlias = Any  # an Arrow array, chunked or not, of text or float64; null is an empty cell

NO_TEXT = pa.nulls(1, pa.string())[0]


def contiguous(cells: Cells) -> Cells:
    """The same cells in one piece."""
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    if cells.num_chunks == 1:
        return cells.chunk(0)
    return pa.concat_arrays(cells.chunks or [pa.nulls(0, cells.type)])


def pieces(cells: Cells) -> list[Cells]:
    return list(cells.chunks) if isinstance(cells, pa.ChunkedArray) else [cells]


def from_texts(texts: Sequence[str]) -> Cells:
    joined = "".join(texts)
    sizes = map(len, texts) if joined.isascii() else (len(text.encode()) for text in texts)
    offsets = np.zeros(len(texts) + 1, np.int32)
    np.cumsum(np.fromiter(sizes, np.int32, len(texts)), out=offsets[1:])
    return pa.Array.from_buffers(pa.string(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(joined.encode())])


def from_optional_texts(texts: Sequence[str | None]) -> Cells:
    if None not in texts:
        return from_texts(texts)  # type: ignore[arg-type]
    return blanked(from_texts([text or "" for text in texts]), np.array([text is None for text in texts]))


def from_categories(column: Categories) -> Cells:
    return take(from_texts(column.values), column.codes)


def from_column(column: Any) -> Cells:
    """Categories become text and NaN null. Arrow's own arrays stay as they are."""
    if isinstance(column, Categories):
        return from_categories(column)
    return from_numpy(column, np.isnan(column)) if isinstance(column, np.ndarray) else column


def literal(text: str) -> Any:
    return from_texts([text])[0]


def from_numpy(values: NDArray[Any], absent: Mask | None = None) -> Cells:
    validity = None if absent is None else pa.py_buffer(np.packbits(~absent, bitorder="little"))
    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(content)])


def to_numpy(cells: Cells, dtype: type, fill: float) -> NDArray[Any]:
    """Fixed-width cells of exactly that type, with `fill` for null."""
    cells = contiguous(cells)
    if not len(cells):
        return np.empty(0, dtype)
    values: NDArray[Any] = np.frombuffer(cells.buffers()[1], dtype, cells.offset + len(cells))[cells.offset :]
    return np.where(_bits(cells, 0), values, dtype(fill)) if cells.null_count else values


def to_floats(cells: Cells) -> Floats:
    return to_numpy(cells.cast(pa.float64()), np.float64, np.nan)


def to_mask(flags: Cells) -> Mask:
    """Null counts as false."""
    flags = contiguous(flags)
    if not len(flags):
        return np.zeros(0, bool)
    return _bits(flags, 1) & _bits(flags, 0) if flags.null_count else _bits(flags, 1)


def present(cells: Cells) -> Mask:
    return to_mask(pc.is_valid(cells)) if cells.null_count else np.ones(len(cells), bool)


def matches(cells: Cells, pattern: str) -> Mask:
    return to_mask(pc.match_substring_regex(cells, pattern))


def take(cells: Cells, rows: Integers) -> Cells:
    """Row -1 gives an empty cell."""
    return cells.take(from_numpy(rows, rows < 0))


def sample(cells: Cells, size: int) -> Cells:
    """At least that many cells, evenly spread. Of a column in several pieces, from the first long one."""
    cells = next((piece for piece in pieces(cells) if len(piece) >= size), cells)
    return cells if len(cells) < 2 * size else take(cells, np.arange(0, len(cells), len(cells) // size))


def blanked(cells: Cells, rows: Mask) -> Cells:
    return pc.if_else(from_numpy(rows), NO_TEXT, cells) if rows.any() else cells


def among(cells: Cells, texts: Iterable[str]) -> Mask:
    return to_mask(pc.is_in(cells, value_set=from_texts(list(texts))))


def without(cells: Cells, texts: Iterable[str]) -> Cells:
    """With null in place of each of these."""
    return blanked(cells, among(cells, texts))


def encoded(cells: Cells) -> tuple[Integers, Cells]:
    """Each cell's index into the distinct cells (-1 for null), and those."""
    chunks = pieces(pc.dictionary_encode(cells))
    if not chunks:
        return np.empty(0, np.int32), pa.nulls(0, cells.type)
    return np.concatenate([to_numpy(chunk.indices, np.int32, -1) for chunk in chunks]), chunks[-1].dictionary


def to_categories(cells: Cells) -> Categories:
    codes, values = encoded(cells)
    return Categories(codes, values.to_pylist())


def per_row(values: NDArray[Any], codes: Integers, fill: float) -> NDArray[Any]:
    """One value for each distinct cell becomes one for each row."""
    return np.append(values, values.dtype.type(fill)).take(codes)


def as_text(cells: Cells) -> Cells:
    """Numbers in their shortest exact spelling, whole ones without point or exponent."""
    if cells.type == pa.string():
        return cells
    numbers = to_floats(cells)
    is_whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)
    integers = from_numpy(np.where(is_whole, numbers, 0).astype(np.int64), ~is_whole).cast(pa.string())
    return pc.coalesce(integers, from_numpy(numbers, is_whole | np.isnan(numbers)).cast(pa.string()))


def text_bytes(cells: Cells) -> memoryview:
    """All the cells' text, end to end."""
    cells = contiguous(cells)
    if not len(cells):
        return memoryview(b"")
    _, offsets, content = cells.buffers()
    first, last = np.frombuffer(offsets, np.int32, cells.offset + len(cells) + 1)[[cells.offset, -1]]
    return memoryview(content or b"")[first:last]


def surely_differ(cells: Cells) -> bool:
    """A tenth of the work of telling texts apart. It goes by their last bytes, so False proves nothing."""
    tails = pc.binary_slice(pc.ascii_lpad(cells.drop_null(), 16).cast(pa.binary()), -16, 2**31 - 1)
    hashes = np.frombuffer(text_bytes(tails), np.uint64).reshape(-1, 2) @ np.array([1, 0x9E3779B97F4A7C15], np.uint64)
    return bool(np.diff(np.sort(hashes)).all())


def holds(cells: Cells, character: bytes) -> bool:
    return any(character in bytes(text_bytes(piece)) for piece in pieces(cells))


def _bits(cells: Cells, buffer: int) -> Mask:
    packed = np.frombuffer(cells.buffers()[buffer], np.uint8)
    return np.unpackbits(packed, count=cells.offset + len(cells), bitorder="little")[cells.offset :].view(bool)
