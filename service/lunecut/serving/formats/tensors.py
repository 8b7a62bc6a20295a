"""Tensors of the Open Inference Protocol.

Once its request is read, a tensor's `data` is decoded JSON, or `bytes` of JSON that is still to be decoded, or a
`memoryview` of binary elements.
"""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lunecut.errors import InvalidInput
from lunecut.serving.formats.blocks import JsonArray
from lunecut.serving.readers.documents import NOT_JSON, not_json
from lunecut.serving.readers.tokens import PADDING, Tokens, read_windows
from lunecut.wire.inference import LENGTH, Tensor

NUMERIC_TYPES = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BF16": np.dtype("<u2"),
}
DATATYPES = {*NUMERIC_TYPES, "BYTES"}
NESTED = re.compile(rb"\[\s*\[")


def tensor_values(tensor: Tensor) -> NDArray[Any] | list[Any]:
    """Flat, row after row: an array of numbers in their own type, or a list of any cells."""
    values = _from_binary(tensor) if type(tensor.data) is memoryview else _from_json(tensor)
    if len(values) != math.prod(tensor.shape):
        raise _misfit(tensor, len(values))
    return values


def tensor_blocks(tensor: Tensor, starts: range) -> Iterator[Tensor]:
    """Runs of its rows, each as a tensor."""
    rows, width, data = tensor.shape[0], math.prod(tensor.shape[1:]), tensor.data
    is_binary = type(data) is memoryview
    array = _json_rows(tensor) if rows * width and not is_binary else None
    size = NUMERIC_TYPES[tensor.datatype].itemsize if tensor.datatype in NUMERIC_TYPES else 0
    if is_binary and size and len(data) != rows * width * size:
        raise _misfit(tensor, len(data) // size)
    for start in starts:
        count = min(starts.step, rows - start)
        if is_binary:
            end = len(data) if start == starts[-1] else count * width * size or _texts_end(data, count * width)
            piece, data = data[:end], data[end:]
        else:
            piece = array.rows(start, start + count) if array else bytes(data)
        yield Tensor(tensor.name, [count, *tensor.shape[1:]], tensor.datatype, None, piece)


def text_tokens(binaries: Sequence[memoryview], count: int) -> Tokens | None:
    """The elements of BYTES tensors that have `count` each. None unless all are under 256 bytes and free of NULs.

    Only then do the three zeros of a length show where each begins, without following them one by one.
    """
    source, total = b"".join([*binaries, PADDING]), count * len(binaries)
    characters = np.frombuffer(source, np.uint8)
    is_zero = characters == 0
    is_start = is_zero[1:-3] & is_zero[2:-2]
    is_start &= is_zero[3:-1]
    starts = (is_start > (is_zero[:-4] | is_zero[4:])).nonzero()[0]  # of those that are not empty
    sizes = characters.take(starts) + np.intp(LENGTH.size)
    if len(starts) < total:  # what lies between them can only be empty ones, of four bytes each
        lengths = sizes - LENGTH.size
        places = (starts - lengths.cumsum() + lengths) >> 2
        sizes = np.full(total, LENGTH.size)
        sizes.put(places, lengths + LENGTH.size, mode="clip")
    ends = sizes.cumsum()
    if ends[count - 1 :: count].tolist() != list(accumulate(map(len, binaries))) or len(sizes) != total:
        return None
    starts = ends - sizes
    words, past_end = read_windows(source, starts, sizes)
    if (words.view("<u4")[:, 0] + LENGTH.size != sizes).any():
        return None
    return Tokens(source, starts, sizes, words | past_end, lambda tokens: [each[4:].decode() for each in tokens])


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


def _texts_end(binary: memoryview, count: int) -> int:
    position = 0
    for _ in range(count):
        if position + LENGTH.size <= len(binary):
            position += LENGTH.size + LENGTH.unpack_from(binary, position)[0]
    return position


def _misfit(tensor: Tensor, values: int) -> InvalidInput:
    return InvalidInput(f"Input {tensor.name!r} has {values} values, but its shape is {tensor.shape}.")


def _from_json(tensor: Tensor) -> list[Any]:
    try:
        cells = msgspec.json.decode(tensor.data) if type(tensor.data) is bytes else tensor.data
    except NOT_JSON as error:
        raise not_json(error) from None
    if not isinstance(cells, list):
        raise InvalidInput(f"Input {tensor.name!r} needs an array as `data`, or `binary_data_size`.")
    if not cells or not isinstance(cells[0], list):
        return cells
    if not all(isinstance(row, list) and len(row) == len(cells[0]) for row in cells) or (
        len(tensor.shape) == 2 and len(cells) not in (1, tensor.shape[0])
    ):
        raise InvalidInput(f"The nested arrays of input {tensor.name!r} do not have its shape, {tensor.shape}.")
    return [cell for row in cells for cell in row]


def _from_binary(tensor: Tensor) -> NDArray[Any] | list[Any]:
    try:
        if tensor.datatype == "BYTES":
            return _unpack_texts(bytes(tensor.data))
        values = np.frombuffer(tensor.data, NUMERIC_TYPES[tensor.datatype])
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
