"""Tensors of the Open Inference Protocol, as JSON or as raw bytes."""

import math
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lunecut.errors import InvalidInput
from lunecut.serving.blocks import JsonArray
from lunecut.serving.documents import are_exact, flat_numbers, not_json, parse_document

NUMERIC_TYPES = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BF16": np.dtype("<u2"),
}
NESTED = re.compile(rb"\[\s*\[")
LENGTH = struct.Struct("<I")
Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


class TensorParameters(msgspec.Struct, forbid_unknown_fields=True):
    binary_data_size: Size | None = None
    content_type: Any = None  # unread, but so common that it should not cost a second decoding


class Tensor(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: TensorParameters | None = None
    data: Any = None

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None


def tensor_values(tensor: Tensor, binary: memoryview | None) -> NDArray[Any] | list[Any]:
    """Flat, row after row: an array of numbers in their own type, or a list of any cells."""
    if tensor.datatype not in NUMERIC_TYPES and tensor.datatype != "BYTES":
        raise InvalidInput(f"Input {tensor.name!r} has the unknown datatype {tensor.datatype[:20]!r}.")
    values = _from_json(tensor) if binary is None else _from_binary(tensor, binary)
    if len(values) != math.prod(tensor.shape):
        raise _misfit(tensor, len(values))
    return values


def tensor_blocks(tensor: Tensor, binary: memoryview | None, starts: range) -> Iterator[tuple[Tensor, Any]]:
    """Runs of its rows, each as a tensor with its values. JSON `data` is still text."""
    rows, width = tensor.shape[0], math.prod(tensor.shape[1:])
    array = _json_rows(tensor) if binary is None and rows * width else None
    size = NUMERIC_TYPES[tensor.datatype].itemsize if tensor.datatype in NUMERIC_TYPES else 0
    if binary is not None and size and len(binary) != rows * width * size:
        raise _misfit(tensor, len(binary) // size)
    for start in starts:
        count, piece = min(starts.step, rows - start), None
        part = Tensor(tensor.name, [count, *tensor.shape[1:]], tensor.datatype)
        if binary is None:
            part.data = _decoded(array.rows(start, start + count) if array else bytes(tensor.data))
        else:
            end = len(binary) if start == starts[-1] else count * width * size or _texts_end(binary, count * width)
            piece, binary = binary[:end], binary[end:]
        yield part, tensor_values(part, piece)


def _json_rows(tensor: Tensor) -> JsonArray | None:
    text, rows, width = memoryview(tensor.data), tensor.shape[0], math.prod(tensor.shape[1:])
    if bytes(text[:1]) != b"[":
        return None
    if NESTED.match(text):
        if (array := JsonArray(text, 1, rows)).count == rows:
            return array
        if array.count > 1:
            raise InvalidInput(f"The nested arrays of input {tensor.name!r} do not have its shape, {tensor.shape}.")
        text = memoryview(bytes(text[1:-1]).strip())
    if (array := JsonArray(text, width, rows)).count != rows * width:
        raise _misfit(tensor, array.count)
    return array


def _decoded(text: bytes) -> Any:
    if b'"' not in text and b"n" not in text and text.count(b"[") == 1:
        with suppress(InvalidInput):  # the general reader takes whole numbers of any length
            if (numbers := flat_numbers(parse_document(text)[0])) is not None and are_exact(numbers):
                return numbers
    try:
        return msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise not_json(error) from None


def _texts_end(binary: memoryview, count: int) -> int:
    position = 0
    for _ in range(count):
        if position + LENGTH.size <= len(binary):
            position += LENGTH.size + LENGTH.unpack_from(binary, position)[0]
    return position


def _misfit(tensor: Tensor, values: int) -> InvalidInput:
    return InvalidInput(f"Input {tensor.name!r} has {values} values, but its shape is {tensor.shape}.")


def pack_texts(texts: Iterable[str]) -> list[bytes]:
    """Each text as an element of a BYTES tensor."""
    return [LENGTH.pack(len(encoded)) + encoded for encoded in map(str.encode, texts)]


def _from_json(tensor: Tensor) -> NDArray[Any] | list[Any]:
    cells = tensor.data
    if isinstance(cells, np.ndarray):
        return cells
    if not isinstance(cells, list):
        raise InvalidInput(f"Input {tensor.name!r} needs an array as `data`, or `binary_data_size`.")
    if not cells or not isinstance(cells[0], list):
        return cells
    if not all(isinstance(row, list) and len(row) == len(cells[0]) for row in cells) or (
        len(tensor.shape) == 2 and len(cells) not in (1, tensor.shape[0])
    ):
        raise InvalidInput(f"The nested arrays of input {tensor.name!r} do not have its shape, {tensor.shape}.")
    return [cell for row in cells for cell in row]


def _from_binary(tensor: Tensor, binary: memoryview) -> NDArray[Any] | list[Any]:
    try:
        if tensor.datatype == "BYTES":
            return _unpack_texts(bytes(binary))
        values = np.frombuffer(binary, NUMERIC_TYPES[tensor.datatype])
    except (ValueError, struct.error):
        raise InvalidInput(f"The bytes of input {tensor.name!r} are not whole {tensor.datatype} elements.") from None
    if tensor.datatype == "BF16":  # the upper half of a float32
        values = (values.astype(np.uint32) << 16).view(np.float32)
    if values.dtype.kind == "f" and values.itemsize < 8:
        with np.errstate(invalid="ignore"):  # a signalling NaN is a missing value like any other
            return np.asarray(values * values.dtype.type(1))
    return values if values.flags.aligned else values.copy()


def _unpack_texts(binary: bytes) -> list[str]:
    texts, position, end, read_length = [], 0, len(binary), LENGTH.unpack_from
    while position < end:
        start = position + 4
        position = start + read_length(binary, position)[0]
        texts.append(binary[start:position].decode())
    if position > end:
        raise ValueError("the last element is cut short")
    return texts
