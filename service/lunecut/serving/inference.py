"""The Open Inference Protocol's `infer` call."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

import msgspec
import numpy as np
import simdjson
from numpy.typing import NDArray

from lunecut.errors import InvalidInput
from lunecut.records import Floats
from lunecut.serving.answers import Answerer, Answers, Extras
from lunecut.serving.blocks import Limits, Spools, block_starts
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
from lunecut.serving.tensors import Tensor, TensorParameters, tensor_blocks, tensor_values

OUTPUT_TYPES = {"label": "BYTES", "confidence": "FP64", "step": "INT64", "probabilities": "FP64", "version": "INT64"}
WITH_PROBABILITIES = Extras(probabilities=True)
NO_DATA, NO_BYTES = msgspec.Raw(b"null"), memoryview(b"")


class RequestParameters(msgspec.Struct, forbid_unknown_fields=True):
    binary_data_output: bool = False
    content_type: Any = None


class OutputParameters(msgspec.Struct):
    binary_data: bool | None = None
    classification: Any = None  # what Triton's clients send for `class_count`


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


class UnreadTensor(msgspec.Struct):
    name: str
    data: msgspec.Raw = NO_DATA


class UnreadRequest(msgspec.Struct):
    inputs: list[UnreadTensor]


class TensorBatch:
    def __init__(self, by_name: dict[str, tuple[Tensor, Any]]) -> None:
        self.by_name = by_name

    def raw(self, version: LoadedVersion) -> Floats:
        if (matrix := _matrix_among(version, self.by_name)) is None:
            return _from_columns(version, self.by_name)
        values = self.by_name[matrix][1]
        return version.cells.read(values) if isinstance(values, list) else version.cells.read_numbers(values)

    def column(self, version: LoadedVersion, name: str) -> Any:
        matrix, width = _matrix_among(version, self.by_name), len(version.names)
        if matrix is not None and name in version.places:
            return self.by_name[matrix][1][version.places[name] :: width]
        if name == matrix or name not in self.by_name:
            return None
        rows = len(self.by_name[matrix][1]) // width if matrix is not None else _rows_of(version, self.by_name)
        return values if len(values := self.by_name[name][1]) == rows else None


def answer_tensors(answerer: Answerer, body: bytes, header_length: int | None, limits: Limits) -> Reply:
    """With `header_length`, that many bytes of JSON come first, and raw tensors follow."""
    header, binary = _parted(body, header_length)
    request = _read_request(answerer.version.cells, header)
    outputs = _outputs(answerer, request)
    by_name = {
        tensor.name: (tensor, tensor_values(tensor, own)) for tensor, own in _with_bytes(request.inputs, binary, limits)
    }
    answers = answerer.answer(TensorBatch(by_name))
    described, blobs = [], []
    for name, is_binary in outputs.items():
        tensor = _described(answerer, name, len(answers.steps))
        if is_binary:
            blobs.append(_output_bytes(answerer, answers, name))
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            tensor["data"] = _output_values(answerer, answers, name).ravel().tolist()
        described.append(tensor)
    reply = _head(answerer, request, answers.unseen)
    reply["outputs"] = described
    header = msgspec.json.encode(reply)
    return _binary_reply(b"".join([header, *blobs]), len(header)) if blobs else Reply(header)


def stream_tensors(
    answerer: Answerer, body: bytes, header_length: int | None, limits: Limits, output: IO[bytes]
) -> Reply:
    """The same for a body of any size. The reply's body goes to `output`."""
    header, binary = _parted(body, header_length)
    request = _read_lazily(answerer.version.cells, header, limits)
    outputs = _outputs(answerer, request)
    rows, blocks = _blocks(answerer, _with_bytes(request.inputs, binary, limits), len(body), limits)
    unseen, done = Counter[str](), 0
    with Spools() as spools:
        for answers in answerer.answer_blocks(blocks):
            for name, is_binary in outputs.items():
                if is_binary:
                    spools.add_bytes(name, _output_bytes(answerer, answers, name))
                else:
                    spools.add_json(name, _output_values(answerer, answers, name).ravel().tolist())
            unseen.update(answers.unseen)
            done += len(answers.steps)
            limits.check_reply(spools.total(), done, rows)
        output.write(msgspec.json.encode(_head(answerer, request, unseen))[:-1] + b',"outputs":[')
        for place, (name, is_binary) in enumerate(outputs.items()):
            output.write(b"," if place else b"")
            sizes = {"parameters": {"binary_data_size": spools.size(name)}} if is_binary else {}
            spools.write_object(_described(answerer, name, rows) | sizes, {} if is_binary else {"data": name}, output)
        output.write(b"]}")
        reply = _binary_reply(b"", output.tell()) if spools.files else Reply(b"")
        for name in list(spools.files):
            spools.move(name, output)
    return reply


def _parted(body: bytes, header_length: int | None) -> tuple[bytes, memoryview]:
    if header_length is None:
        return body, NO_BYTES
    if header_length > len(body):
        raise InvalidInput("Inference-Header-Content-Length is longer than the body.")
    return body[:header_length], memoryview(body)[header_length:]


def _outputs(answerer: Answerer, request: Request) -> dict[str, bool]:
    """Whether each output goes as bytes. Tells the answerer if it must work out probabilities."""
    is_binary = request.parameters is not None and request.parameters.binary_data_output
    if not request.outputs:
        answerer.extras = WITH_PROBABILITIES
        return dict.fromkeys(OUTPUT_TYPES, is_binary)
    if any(output.parameters and output.parameters.classification for output in request.outputs):
        raise InvalidInput("class_count is not supported. Ask for `label`, or for `probabilities` to rank the classes.")
    choices = {output.name: output.parameters.binary_data if output.parameters else None for output in request.outputs}
    if len(OUTPUT_TYPES.keys() & choices.keys()) < len(request.outputs):
        raise InvalidInput(f"Ask for each output once at most. They are {', '.join(OUTPUT_TYPES)}.")
    if "probabilities" in choices:
        answerer.extras = WITH_PROBABILITIES
    return {name: is_binary if choice is None else choice for name, choice in choices.items()}


def _read_lazily(reader: CellReader, header: bytes, limits: Limits) -> Request:
    """The request with each tensor's `data` left as text."""
    try:
        texts = [tensor.data for tensor in msgspec.json.decode(header, type=UnreadRequest).inputs]
        limits.check_other(len(header) - sum(map(len, texts)), "What the body holds beside its tensors' data")
        fields: dict[str, Any] = msgspec.json.decode(header, type=dict[str, msgspec.Raw])
        tensors = msgspec.json.decode(fields["inputs"], type=list[dict[str, msgspec.Raw]])
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{error}.") from None
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise not_json(error) from None
    fields["inputs"] = [tensor | {"data": NO_DATA} for tensor in tensors]
    request = _read_request(reader, msgspec.json.encode(fields))
    for tensor, text in zip(request.inputs, texts, strict=True):
        tensor.data = text
    return request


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


def _with_bytes(tensors: list[Tensor], binary: memoryview, limits: Limits) -> list[tuple[Tensor, memoryview | None]]:
    paired = []
    for tensor in tensors:
        size = tensor.binary_size
        if size is not None and size > len(binary):
            raise InvalidInput(f"The body ends before the {size} bytes of input {tensor.name!r}.")
        paired.append((tensor, None if size is None else binary[:size]))
        binary = binary[size:] if size else binary
    if binary:
        raise InvalidInput(f"The body has {len(binary)} bytes that no input's binary_data_size accounts for.")
    if len(tensors) > 1:
        limits.check_columns(len(tensors))
        if len({tensor.name for tensor in tensors}) < len(tensors):
            raise InvalidInput("Two inputs have the same name.")
    return paired


def _matrix_among(version: LoadedVersion, by_name: dict[str, tuple[Tensor, Any]]) -> str | None:
    """The name of the one tensor that holds all features, perhaps beside the ids. None if each has its own."""
    if len(by_name) == 1:
        (name,) = by_name
    elif len(by_name) == 2 and version.id_column in by_name and version.id_column not in version.places:
        (name,) = by_name.keys() - {version.id_column}
    else:
        return None
    shape, width = by_name[name][0].shape, len(version.names)
    if shape[1:] != [width] and name in version.places:
        return None
    if shape[-1] != width and not (width == 1 == len(shape)):
        raise InvalidInput(f"Input {name!r} has shape {shape}. Send [rows, {width}], or one per feature.")
    return name


def _rows_of(version: LoadedVersion, by_name: dict[str, tuple[Tensor, Any]]) -> int:
    """Of a request with one tensor for each feature."""
    return by_name[version.names[0]][0].shape[0] if version.names[0] in by_name else 0


def _blocks(
    answerer: Answerer, inputs: list[tuple[Tensor, memoryview | None]], size: int, limits: Limits
) -> tuple[int, Iterator[TensorBatch]]:
    version, by_name = answerer.version, {tensor.name: (tensor, binary) for tensor, binary in inputs}
    if (matrix := _matrix_among(version, by_name)) is not None:
        tensor = by_name[matrix][0]
        tensor.shape = [math.prod(tensor.shape) // len(version.names), len(version.names)]
    rows = _rows_of(version, by_name) if matrix is None else tensor.shape[0]
    limits.check_rows(rows)
    starts, runs = block_starts(rows, size, answerer.block_rows()), []
    for name, (tensor, binary) in by_name.items():
        if name == matrix or tensor.shape in ([rows], [rows, 1]):
            runs.append(tensor_blocks(tensor, binary, starts))
        elif name in version.places and version.names[0] in by_name:
            raise _uneven(tensor)
    parts = zip(*runs, strict=True) if runs else [()]
    return rows, (TensorBatch({tensor.name: (tensor, values) for tensor, values in part}) for part in parts)


def _uneven(tensor: Tensor) -> InvalidInput:
    return InvalidInput(f"Input {tensor.name!r} has shape {tensor.shape}. Each feature needs one value for every row.")


def _from_columns(version: LoadedVersion, by_name: dict[str, tuple[Tensor, Any]]) -> Floats:
    columns: list[Any] = []
    for name in version.names:
        if name not in by_name:
            raise InvalidInput(
                f"There is no input {name!r}. Send one for each feature, or one [rows, features] tensor."
            )
        tensor, values = by_name[name]
        if len(values) != tensor.shape[0] or (columns and len(values) != len(columns[0])):
            raise _uneven(tensor)
        columns.append(values)
    if len(columns[0]) == 1 and set(map(type, columns)) == {list}:  # one row is quicker to read whole
        return version.cells.read([column[0] for column in columns])
    return version.cells.read_columns(columns)


def _head(answerer: Answerer, request: Request, unseen: dict[str, int]) -> dict[str, Any]:
    version = answerer.sole_version() or answerer.version.version
    head: dict[str, Any] = {"model_name": answerer.version.model, "model_version": str(version)}
    if request.id is not None:
        head["id"] = request.id
    if unseen:  # the protocol allows a parameter only a plain value
        head["parameters"] = {f"unseen.{name}": count for name, count in unseen.items()}
    return head


def _described(answerer: Answerer, name: str, rows: int) -> dict[str, Any]:
    shape = [rows, len(answerer.classes)] if name == "probabilities" else [rows]
    return {"name": name, "datatype": OUTPUT_TYPES[name], "shape": shape}


def _binary_reply(body: bytes, header_length: int) -> Reply:
    return Reply(body, b"application/octet-stream", ((b"inference-header-content-length", b"%d" % header_length),))


def _output_values(answerer: Answerer, answers: Answers, name: str) -> NDArray[Any]:
    if name == "label":
        return answerer.labels[answers.codes]
    if name == "confidence":
        return answers.confidence
    if name == "step":
        return answers.steps
    if name == "probabilities" and answers.probabilities is not None:
        return answers.probabilities
    return answerer.versions_of(answers)


def _output_bytes(answerer: Answerer, answers: Answers, name: str) -> bytes:
    if name == "label":
        return b"".join(answerer.packed_labels()[answers.codes].tolist())
    return _output_values(answerer, answers, name).tobytes()
