"""The few messages of ONNX's file format that an export needs, as protocol buffers.

The onnx package would write them too, but it is 45 MB. Each number here is that of a field in onnx.proto.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

UINT8, INT32, INT64, STRING, BOOL, DOUBLE = 2, 6, 7, 8, 9, 11
ELEMENT_TYPES = {"uint8": UINT8, "int32": INT32, "int64": INT64, "object": STRING, "bool": BOOL, "float64": DOUBLE}
IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 2}

Value = int | str | bytes


def model(nodes: list[bytes], inputs: list[bytes], outputs: list[bytes], properties: dict[str, str]) -> bytes:
    graph = _message({1: nodes, 2: "decision_list", 11: inputs, 12: outputs})
    opsets = [_message({1: domain, 2: version}) for domain, version in OPSETS.items()]
    entries = [_message({1: key, 2: value}) for key, value in properties.items()]
    return _message({1: IR_VERSION, 2: "lunecut", 7: graph, 8: opsets, 14: entries})


def port(name: str, element_type: int, width: int | None = None, is_optional: bool = False) -> bytes:
    """An input or output of shape [rows], or [rows, width]."""
    shape = _message({1: [_message({2: "rows"}), *([_message({1: width})] if width else [])]})
    kind = _message({1: _message({1: element_type, 2: shape})})
    return _message({1: name, 2: _message({9: _message({1: kind})}) if is_optional else kind})


def node(operator: str, inputs: list[str], output: str, domain: str = "", **attributes: Any) -> bytes:
    written = [_attribute(name, value) for name, value in attributes.items()]
    return _message({1: inputs, 2: output, 3: output, 4: operator, 5: written, 7: domain})


def _attribute(name: str, value: int | NDArray[Any] | list[int] | list[str]) -> bytes:
    """Field 20 says which of the others holds the value."""
    if isinstance(value, np.ndarray):
        return _message({1: name, 5: _tensor(value), 20: 4})
    if isinstance(value, int):
        return _message({1: name, 3: value, 20: 2})
    return _message({1: name, 9: value, 20: 8} if isinstance(value[0], str) else {1: name, 8: value, 20: 7})


def _tensor(array: NDArray[Any]) -> bytes:
    head = {1: list(array.shape), 2: ELEMENT_TYPES[array.dtype.name]}
    if array.dtype == object:
        return _message(head | {6: list(array.flat)})
    return _message(head | {9: array.astype(array.dtype.newbyteorder("<")).tobytes()})


def _message(fields: dict[int, Any]) -> bytes:
    """A list is a repeated field."""
    return b"".join(
        _field(number, each) for number, value in fields.items() for each in (value if type(value) is list else [value])
    )


def _field(number: int, value: Value) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
