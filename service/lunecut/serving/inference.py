"""The Open Inference Protocol's `infer` call."""

from typing import Any

import msgspec
import numpy as np
import simdjson
from numpy.typing import NDArray

from lunecut.errors import InvalidInput
from lunecut.records import Floats, Integers
from lunecut.serving.cells import CellReader
from lunecut.serving.documents import (
    BULK_BYTES,
    are_exact,
    flat_numbers,
    not_json,
    parse_document,
    plain,
    refuse_keys,
    restore_gaps,
)
from lunecut.serving.loaded import LoadedVersion, Reply
from lunecut.serving.tensors import Tensor, TensorParameters, tensor_values

OUTPUT_TYPES = {"label": "BYTES", "confidence": "FP64", "step": "INT64", "probabilities": "FP64"}


class RequestParameters(msgspec.Struct, forbid_unknown_fields=True):
    binary_data_output: bool = False
    content_type: Any = None


class OutputParameters(msgspec.Struct):
    binary_data: bool | None = None


class Output(msgspec.Struct):
    name: str
    parameters: OutputParameters | None = None


class Request(msgspec.Struct, forbid_unknown_fields=True):
    inputs: list[Tensor]
    id: str | None = None
    parameters: RequestParameters | None = None
    outputs: list[Output] | None = None
    model_name: Any = None  # unread, but KServe's client sends it


decode_request = msgspec.json.Decoder(Request).decode
USUAL_OUTPUTS = [Output("label"), Output("confidence"), Output("step")]


def answer_tensors(version: LoadedVersion, body: bytes, header_length: int | None) -> Reply:
    """With `header_length`, that many bytes of JSON come first, and raw tensors follow."""
    if header_length is None:
        header_length = len(body)
    elif header_length > len(body):
        raise InvalidInput("Inference-Header-Content-Length is longer than the body.")
    request = _read_request(version.cells, body[:header_length])
    wanted = [output.name for output in request.outputs] if request.outputs else []
    if wanted and len(OUTPUT_TYPES.keys() & wanted) < len(wanted):
        raise InvalidInput(f"Ask for each output once at most. They are {', '.join(OUTPUT_TYPES)}.")
    raw = _read_inputs(version, request.inputs, memoryview(body)[header_length:])
    margins, steps = version.walk(raw, "probabilities" in wanted)
    return _reply(version, request, margins, steps, version.cells.unseen(raw))


def _read_request(reader: CellReader, header: bytes) -> Request:
    try:
        fields = _bulk_fields(reader, header) if len(header) > BULK_BYTES else None
        if fields is None:
            try:
                return decode_request(header)
            except msgspec.ValidationError:  # perhaps only an unknown key
                fields = msgspec.json.decode(header)
        fields = _known(reader, fields, Request, RequestParameters)
        if isinstance(fields, dict) and isinstance(fields.get("inputs"), list):
            fields["inputs"] = [_known(reader, tensor, Tensor, TensorParameters) for tensor in fields["inputs"]]
        return msgspec.convert(fields, Request)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{error}.") from None
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise not_json(error) from None


def _known(reader: CellReader, fields: Any, shape: type[msgspec.Struct], parameters: Any = None) -> Any:
    """An object without the keys that its shape lacks, if they may be passed over. The same for its parameters."""
    if not isinstance(fields, dict):
        return fields
    refuse_keys({key: fields.pop(key) for key in list(fields) if key not in shape.__struct_fields__}, reader.features)
    if parameters:
        _known(reader, fields.get("parameters"), parameters)
    return fields


def _bulk_fields(reader: CellReader, header: bytes) -> dict[str, Any] | None:
    """The request as plain Python, with an array for each tensor of numbers. None leaves it to the general reader."""
    try:
        document, gaps = parse_document(header)
        fields = {key: plain(document[key]) for key in document if key != "inputs"}
        tensors = fields["inputs"] = [_bulk_tensor(tensor) for tensor in document["inputs"]]
    except (TypeError, ValueError, LookupError, OverflowError, RecursionError):
        return None
    arrays = [tensor["data"] for tensor in tensors if isinstance(tensor.get("data"), np.ndarray)]
    is_sound = len(fields) == len(document) and restore_gaps(arrays, gaps)
    return fields if is_sound and (not reader.categorical or all(map(are_exact, arrays))) else None


def _bulk_tensor(tensor: Any) -> dict[str, Any]:
    fields = {key: plain(tensor[key]) for key in tensor if key != "data"}
    if "data" in tensor:
        data = tensor["data"]
        numbers = flat_numbers(data) if type(data) is simdjson.Array else None
        if numbers is not None and (len(numbers) != len(data) or (len(data) and type(data[0]) is simdjson.Array)):
            rows, *width = fields["shape"]
            if len(data) != rows or set(map(len, data)) != {width[0] if width else 1}:
                raise ValueError("the nested arrays do not have the tensor's shape")
        fields["data"] = plain(data) if numbers is None else numbers
    if len(fields) < len(tensor):
        raise ValueError("a key comes twice")
    return fields


def _read_inputs(version: LoadedVersion, tensors: list[Tensor], binary: memoryview) -> Floats:
    by_name = {}
    for tensor in tensors:
        size = tensor.binary_size
        if size is not None and size > len(binary):
            raise InvalidInput(f"The body ends before the {size} bytes of input {tensor.name!r}.")
        by_name[tensor.name] = tensor, tensor_values(tensor, None if size is None else binary[:size])
        binary = binary[size:] if size else binary
    if binary:
        raise InvalidInput(f"The body has {len(binary)} bytes that no input's binary_data_size accounts for.")
    if len(by_name) < len(tensors):
        raise InvalidInput("Two inputs have the same name.")
    width = len(version.names)
    if len(tensors) != 1 or (tensors[0].shape[1:] != [width] and tensors[0].name in version.names):
        return _from_columns(version, by_name)
    tensor, values = by_name[tensors[0].name]
    if tensor.shape[-1] != width and not (width == 1 == len(tensor.shape)):
        raise InvalidInput(f"Input {tensor.name!r} has shape {tensor.shape}. Send [rows, {width}], or one per feature.")
    return version.cells.read(values) if isinstance(values, list) else version.cells.read_numbers(values)


def _from_columns(version: LoadedVersion, by_name: dict[str, tuple[Tensor, Any]]) -> Floats:
    columns: list[Any] = []
    for name in version.names:
        if name not in by_name:
            raise InvalidInput(
                f"There is no input {name!r}. Send one for each feature, or one [rows, features] tensor."
            )
        tensor, values = by_name[name]
        if len(values) != tensor.shape[0] or (columns and len(values) != len(columns[0])):
            raise InvalidInput(f"Input {name!r} has shape {tensor.shape}. Each feature needs one value for every row.")
        columns.append(values)
    if len(columns[0]) == 1 and set(map(type, columns)) == {list}:  # one row is quicker to read whole
        return version.cells.read([column[0] for column in columns])
    return version.cells.read_columns(columns)


def _reply(version: LoadedVersion, request: Request, margins: Floats, steps: Integers, unseen: dict[str, int]) -> Reply:
    usually_binary = request.parameters is not None and request.parameters.binary_data_output
    described, blobs = [], []
    for output in request.outputs or USUAL_OUTPUTS:
        values = _output_values(version, output.name, margins, steps)
        tensor: dict[str, Any] = {"name": output.name, "datatype": OUTPUT_TYPES[output.name], "shape": values.shape}
        own_choice = output.parameters and output.parameters.binary_data
        if usually_binary if own_choice is None else own_choice:
            blobs.append(_label_bytes(version, steps) if output.name == "label" else values.tobytes())
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            tensor["data"] = values.ravel().tolist()
        described.append(tensor)
    reply: dict[str, Any] = {"model_name": version.model, "model_version": str(version.version), "outputs": described}
    if request.id is not None:
        reply["id"] = request.id
    if unseen:  # the protocol allows a parameter only a plain value
        reply["parameters"] = {f"unseen.{name}": count for name, count in unseen.items()}
    header = msgspec.json.encode(reply)
    if not blobs:
        return Reply(header)
    length = (b"inference-header-content-length", b"%d" % len(header))
    return Reply(b"".join([header, *blobs]), b"application/octet-stream", (length,))


def _output_values(version: LoadedVersion, name: str, margins: Floats, steps: Integers) -> NDArray[Any]:
    if name == "label":
        return version.labels[steps]
    if name == "confidence":
        return version.walker.calibrator.confidence(margins, steps)
    return steps if name == "step" else version.walker.calibrator.probabilities(margins, steps)


def _label_bytes(version: LoadedVersion, steps: Integers) -> bytes:
    return b"".join(version.packed_labels[steps].tolist())
