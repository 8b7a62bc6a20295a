"""Tensors of the Open Inference Protocol, as JSON or as raw bytes."""

import math
import struct
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
import numpy as np
import simdjson

from lunecut.errors import InvalidInput
from lunecut.records import Floats
from lunecut.serving.documents import flat_numbers

NUMERIC_TYPES = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BF16": np.dtype("<u2"),
}
LENGTH = struct.Struct("<I")
Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


class TensorParameters(msgspec.Struct):
    binary_data_size: Size | None = None


class Tensor(msgspec.Struct):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: TensorParameters | None = None
    data: Any = None

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None


def tensor_values(tensor: Tensor, binary: memoryview | None) -> Floats | list[Any]:
    """Flat, row after row: an array of numbers, or a list of any cells."""
    if tensor.datatype not in NUMERIC_TYPES and tensor.datatype != "BYTES":
        raise InvalidInput(f"Input {tensor.name!r} has the unknown datatype {tensor.datatype[:20]!r}.")
    values = _from_json(tensor) if binary is None else _from_binary(tensor, binary)
    if len(values) != math.prod(tensor.shape):
        raise InvalidInput(f"Input {tensor.name!r} has {len(values)} values, but its shape is {tensor.shape}.")
    return values


def pack_texts(texts: Iterable[str]) -> list[bytes]:
    """Each text as an element of a BYTES tensor."""
    return [LENGTH.pack(len(encoded)) + encoded for encoded in map(str.encode, texts)]


def _from_json(tensor: Tensor) -> Floats | list[Any]:
    cells: list[Any] | simdjson.Array | None = tensor.data
    if isinstance(cells, simdjson.Array):
        if (numbers := flat_numbers(cells)) is not None:
            return numbers
        cells = cells.as_list()
    elif not isinstance(cells, list):
        raise InvalidInput(f"Input {tensor.name!r} needs an array as `data`, or `binary_data_size`.")
    if cells and isinstance(cells[0], list):
        return [cell for row in cells for cell in (row if isinstance(row, list) else [row])]
    return cells


def _from_binary(tensor: Tensor, binary: memoryview) -> Floats | list[Any]:
    try:
        if tensor.datatype == "BYTES":
            return _unpack_texts(bytes(binary))
        values = np.frombuffer(binary, NUMERIC_TYPES[tensor.datatype])
    except (ValueError, struct.error):
        raise InvalidInput(f"The bytes of input {tensor.name!r} are not whole {tensor.datatype} elements.") from None
    if tensor.datatype == "BOOL":  # as a category, true is not 1
        return list(values.tolist())
    if tensor.datatype == "BF16":  # the upper half of a float32
        values = (values.astype(np.uint32) << 16).view(np.float32)
    if values.dtype == np.float64:
        return values if values.flags.aligned else values.copy()
    with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value like any other
        return values.astype(np.float64)


def _unpack_texts(binary: bytes) -> list[str]:
    texts, position, end, read_length = [], 0, len(binary), LENGTH.unpack_from
    while position < end:
        start = position + 4
        position = start + read_length(binary, position)[0]
        texts.append(binary[start:position].decode())
    if position > end:
        raise ValueError("the last element is cut short")
    return texts
