"""The bodies of the Open Inference Protocol's `infer` call. msgspec reads them, and makes their JSON Schema."""

import struct
from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct

LENGTH = struct.Struct("<I")  # before each element of a binary BYTES tensor
Size = Annotated[int, Meta(ge=0, le=2**40)]


# Forbidding unknown keys sends a body that has some to the slower reader, which judges each.
class TensorParameters(Struct, forbid_unknown_fields=True, gc=False):
    binary_data_size: Size | None = None
    content_type: Any = None  # unread, but so common that it should not cost a second decoding


class Tensor(Struct, forbid_unknown_fields=True, gc=False):
    """`data` holds the cells, row after row, unless `binary_data_size` bytes of them follow the JSON."""

    name: str
    shape: Annotated[list[Size], Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: TensorParameters | None = None
    data: Annotated[Any, Meta(extra_json_schema={"type": "array", "items": {}})] = None


class OutputParameters(Struct):
    binary_data: bool | None = None
    classification: Any = None  # what Triton's clients send for `class_count`


class RequestedOutput(Struct):
    name: str
    parameters: OutputParameters | None = None


class RequestParameters(Struct, forbid_unknown_fields=True):
    binary_data_output: bool = False
    content_type: Any = None


class InferenceRequest(Struct, forbid_unknown_fields=True, gc=False):
    inputs: list[Tensor]
    id: str | None = None
    parameters: RequestParameters | None = None
    outputs: list[RequestedOutput] | None = None
    model_name: Any = None  # unread, but KServe's client sends it


class InferenceReply(Struct):
    """`parameters` counts the rows with a category or text that training never saw, as `unseen.FEATURE`."""

    model_name: str
    model_version: str
    outputs: list[Tensor]
    id: str | None = None
    parameters: dict[str, int] | None = None


def pack_texts(texts: Iterable[str]) -> list[bytes]:
    """Each text as an element of a BYTES tensor."""
    return [LENGTH.pack(len(encoded)) + encoded for encoded in map(str.encode, texts)]
