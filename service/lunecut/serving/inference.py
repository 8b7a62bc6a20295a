"""The Open Inference Protocol's `infer` call."""

from typing import Any

import msgspec
import numpy as np
import simdjson
from numpy.typing import NDArray

from lunecut.errors import InvalidInput
from lunecut.records import Floats, Integers
from lunecut.serving.cells import CellReader
from lunecut.serving.documents import BULK_BYTES, not_json, parse_document
from lunecut.serving.loaded import LoadedVersion, Reply
from lunecut.serving.tensors import Tensor, tensor_values

OUTPUT_TYPES = {"label": "BYTES", "confidence": "FP64", "step": "INT64", "probabilities": "FP64"}


class RequestParameters(msgspec.Struct):
    binary_data_output: bool = False


class OutputParameters(msgspec.Struct):
    binary_data: bool | None = None


class Output(msgspec.Struct):
    name: str
    parameters: OutputParameters | None = None


class Request(msgspec.Struct):
    inputs: list[Tensor]
    id: str | None = None
    parameters: RequestParameters | None = None
    outputs: list[Output] | None = None


decode_request = msgspec.json.Decoder(Request).decode
USUAL_OUTPUTS = [Output("label"), Output("confidence"), Output("step")]


def answer_tensors(version: LoadedVersion, body: bytes, header_length: int | None) -> Reply:
    """With `header_length`, that many bytes of JSON come first, and raw tensors follow."""
    if header_length is None:
        header_length = len(body)
    elif header_length > len(body):
        raise InvalidInput("Inference-Header-Content-Length is longer than the body.")
    request = _read_request(body[:header_length])
    wanted = [output.name for output in request.outputs] if request.outputs else []
    if wanted and len(OUTPUT_TYPES.keys() & wanted) < len(wanted):
        raise InvalidInput(f"Ask for each output once at most. They are {', '.join(OUTPUT_TYPES)}.")
    raw = _read_inputs(version, request.inputs, memoryview(body)[header_length:])
    margins, steps = version.walk(raw, "probabilities" in wanted)
    return _reply(version, request, margins, steps)


def _read_request(header: bytes) -> Request:
    try:
        return decode_request(header) if len(header) <= BULK_BYTES else _read_bulk_request(header)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{error}.") from None
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise not_json(error) from None


def _read_bulk_request(header: bytes) -> Request:
    """Everything but the tensors' data becomes plain Python, for msgspec to check."""
    document = parse_document(header)
    try:
        fields = {key: _plain(document[key]) for key in document if key != "inputs"}
        fields["inputs"] = [
            {key: tensor[key] if key == "data" else _plain(tensor[key]) for key in tensor}
            for tensor in document["inputs"]
        ]
    except (TypeError, ValueError, LookupError, OverflowError):
        raise InvalidInput("Send an object whose `inputs` is an array of tensors.") from None
    return msgspec.convert(fields, Request)


def _plain(value: Any) -> Any:
    kind = type(value)
    return value.as_list() if kind is simdjson.Array else value.as_dict() if kind is simdjson.Object else value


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
    if len(tensors) != 1:
        return _from_columns(version, by_name)
    tensor, values = by_name[tensors[0].name]
    width = len(version.names)
    if tensor.shape[-1] != width and not (width == 1 == len(tensor.shape)):
        raise InvalidInput(f"Input {tensor.name!r} has shape {tensor.shape}. Send [rows, {width}], or one per feature.")
    return _matrix(version.cells, values)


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
    return np.concatenate([_matrix(*pair).T for pair in zip(version.column_readers, columns, strict=True)]).T


def _matrix(reader: CellReader, values: Floats | list[Any]) -> Floats:
    return reader.read(values) if isinstance(values, list) else reader.read_numbers(values)


def _reply(version: LoadedVersion, request: Request, margins: Floats, steps: Integers) -> Reply:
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
    reply = {"model_name": version.model, "model_version": str(version.version), "outputs": described}
    if request.id is not None:
        reply["id"] = request.id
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
