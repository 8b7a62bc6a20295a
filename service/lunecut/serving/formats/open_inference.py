"""The Open Inference Protocol's `infer` call."""

import re
from collections import Counter
from typing import IO, Any

import msgspec
import numpy as np

from lunecut.data.cells.raw import CellReader
from lunecut.errors import InvalidInput
from lunecut.serving.answers import Answerer, Answers, Extras
from lunecut.serving.formats.blocks import Limits, ReplyColumns
from lunecut.serving.formats.tensor_batch import TensorBatch
from lunecut.serving.formats.tensors import DATATYPES
from lunecut.serving.readers.documents import BULK_BYTES, not_json, refuse_keys, to_json
from lunecut.serving.readers.json_cells import BACKSLASH, BRACKET, QUOTE
from lunecut.wire.inference import InferenceRequest, RequestParameters, Tensor, TensorParameters

UNSCALED_TYPES = {"label": "BYTES", "confidence": "FP64", "step": "INT64", "probabilities": "FP64", "version": "INT64"}
OUTPUT_TYPES = UNSCALED_TYPES | {"score": "FP64"}
ANSWER_FIELDS = {"confidence": "confidence", "step": "steps", "probabilities": "probabilities", "score": "scores"}
WITH_PROBABILITIES = Extras(probabilities=True)
NO_DATA, NO_BYTES = msgspec.Raw(b"null"), memoryview(b"")
DATA_START = re.compile(rb'"data"\s*:\s*(\[)(\s*\[)?')

decode_request = msgspec.json.Decoder(InferenceRequest).decode


class UnreadTensor(msgspec.Struct):
    name: str
    data: msgspec.Raw = NO_DATA


class UnreadRequest(msgspec.Struct):
    inputs: list[UnreadTensor]


def answer_tensors(answerer: Answerer, body: bytes, json_bytes: int | None, limits: Limits) -> tuple[bytes, int | None]:
    """With `json_bytes`, that much JSON comes first, and binary tensors follow. The reply is given in the same way."""
    header, binary = (body, NO_BYTES) if json_bytes is None else _parted(body, json_bytes)
    reader = answerer.version.cells
    request = (len(header) > BULK_BYTES and _read_around_data(reader, header)) or _read_request(reader, header)
    outputs = _outputs(answerer, request)
    answers = answerer.answer(_batch(request.inputs, binary, limits))
    reply, blobs = _head(answerer, request, answers.unseen), list[bytes]()
    reply["outputs"] = tensors = []
    for name, is_binary in outputs.items():
        tensors.append(tensor := _described(answerer, name, len(answers.steps)))
        values = _output(answerer, answers, name, is_binary)
        if is_binary:
            blobs.append(values)
            tensor["parameters"] = {"binary_data_size": len(values)}
        else:
            tensor["data"] = values
    header = to_json(reply)
    return (b"".join([header, *blobs]), len(header)) if blobs else (header, None)


def stream_tensors(
    answerer: Answerer, body: bytes, json_bytes: int | None, limits: Limits, output: IO[bytes]
) -> int | None:
    """The same for a body of any size. The reply goes to `output`."""
    header, binary = (body, NO_BYTES) if json_bytes is None else _parted(body, json_bytes)
    request = _read_lazily(answerer.version.cells, header, limits)
    outputs = _outputs(answerer, request)
    batch = _batch(request.inputs, binary, limits)
    rows, blocks = batch.blocks(answerer.version, len(body), answerer.block_rows(), limits)
    unseen, done = Counter[str](), 0
    with ReplyColumns() as reply:
        for answers in answerer.answer_blocks(blocks):
            for name, is_binary in outputs.items():
                (reply.add_bytes if is_binary else reply.add_json)(name, _output(answerer, answers, name, is_binary))
            unseen.update(answers.unseen)
            done += len(answers.steps)
            limits.check_reply(reply.total(), done, rows)
        output.write(to_json(_head(answerer, request, unseen))[:-1] + b',"outputs":[')
        for place, (name, is_binary) in enumerate(outputs.items()):
            output.write(b"," if place else b"")
            sizes = {"parameters": {"binary_data_size": reply.size(name)}} if is_binary else {}
            reply.write_object(_described(answerer, name, rows) | sizes, {} if is_binary else {"data": name}, output)
        output.write(b"]}")
        json_bytes = output.tell() if reply.files else None
        for name in list(reply.files):
            reply.move(name, output)
    return json_bytes


def output_types(gives_scores: bool) -> dict[str, str]:
    return OUTPUT_TYPES if gives_scores else UNSCALED_TYPES


def _parted(body: bytes, json_bytes: int) -> tuple[bytes, memoryview]:
    if json_bytes > len(body):
        raise InvalidInput("Inference-Header-Content-Length is longer than the body.")
    return body[:json_bytes], memoryview(body)[json_bytes:]


def _outputs(answerer: Answerer, request: InferenceRequest) -> dict[str, bool]:
    """Whether each output goes as bytes. Tells the answerer if it must work out probabilities."""
    is_binary = request.parameters is not None and request.parameters.binary_data_output
    offered = output_types(answerer.gives_scores)
    if not request.outputs:
        answerer.extras = WITH_PROBABILITIES
        return dict.fromkeys(offered, is_binary)
    if any(output.parameters and output.parameters.classification for output in request.outputs):
        raise InvalidInput("class_count is not supported. Ask for `label`, or for `probabilities` to rank the classes.")
    choices = {output.name: output.parameters.binary_data if output.parameters else None for output in request.outputs}
    if len(offered.keys() & choices.keys()) < len(request.outputs):
        raise InvalidInput(f"Ask for each output once at most. They are {', '.join(offered)}.")
    if "probabilities" in choices:
        answerer.extras = WITH_PROBABILITIES
    return {name: is_binary if choice is None else choice for name, choice in choices.items()}


def _read_request(reader: CellReader, header: bytes) -> InferenceRequest:
    try:
        try:
            return decode_request(header)
        except msgspec.ValidationError:  # perhaps only an unknown key
            fields = _known(reader, msgspec.json.decode(header), InferenceRequest, RequestParameters)
        if isinstance(fields, dict) and isinstance(fields.get("inputs"), list):
            fields["inputs"] = [_known(reader, tensor, Tensor, TensorParameters) for tensor in fields["inputs"]]
        return msgspec.convert(fields, InferenceRequest)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{error}.") from None
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise not_json(error) from None


def _read_around_data(reader: CellReader, header: bytes) -> InferenceRequest | None:
    """The request with each tensor's `data` left as text. None if their ends do not show without reading them."""
    if BACKSLASH in header and b'\\"' in header:
        return None
    rest, texts, end = list[bytes](), list[bytes](), 0
    while found := DATA_START.search(header, end):
        rest += header[end : (start := found.start(1))], b"[%d]" % len(texts)
        if found[2]:  # rows of numbers end before the next key, or with their tensor
            stops = header.find(QUOTE, start), header.find(b"}", start)
            end = header.rfind(b"]", start, min(stops) if min(stops) > 0 else max(stops)) + 1
        else:
            end = header.find(b"]", start) + 1
        texts.append(text := header[start:end])
        if not end or (not found[2] and (text.rfind(BRACKET) or (QUOTE in text and _has_odd_quotes(text)))):
            return None
    try:
        request = _read_request(reader, b"".join([*rest, header[end:]]))
    except InvalidInput:
        return None
    tensors = [tensor for tensor in request.inputs if tensor.data is not None]
    if [tensor.data for tensor in tensors] != [[place] for place in range(len(texts))]:
        return None
    for tensor, text in zip(tensors, texts, strict=True):
        tensor.data = text
    return request


def _has_odd_quotes(text: bytes) -> bool:
    return bool(np.count_nonzero(np.frombuffer(text, np.uint8) == QUOTE) % 2)


def _read_lazily(reader: CellReader, header: bytes, limits: Limits) -> InferenceRequest:
    """The same for any request, and with its JSON checked, at the price of reading all of it."""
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


def _known(reader: CellReader, fields: Any, shape: type[msgspec.Struct], parameters: Any = None) -> Any:
    """An object without the keys that its shape lacks, if they may be passed over. The same for its parameters."""
    if not isinstance(fields, dict):
        return fields
    refuse_keys({key: fields.pop(key) for key in list(fields) if key not in shape.__struct_fields__}, reader.features)
    if parameters:
        _known(reader, fields.get("parameters"), parameters)
    return fields


def _batch(tensors: list[Tensor], binary: memoryview, limits: Limits) -> TensorBatch:
    """Gives each binary tensor its bytes."""
    by_name, end = {}, 0
    for tensor in tensors:
        by_name[tensor.name] = tensor
        if tensor.datatype not in DATATYPES:
            raise InvalidInput(f"Input {tensor.name!r} has the unknown datatype {tensor.datatype[:20]!r}.")
        if tensor.parameters and (size := tensor.parameters.binary_data_size) is not None:
            tensor.data = binary[end : (end := end + size)]
            if end > len(binary):
                raise InvalidInput(f"The body ends before the {size} bytes of input {tensor.name!r}.")
    if end < len(binary):
        raise InvalidInput(f"The body has {len(binary) - end} bytes that no input's binary_data_size accounts for.")
    if len(tensors) > 1:
        limits.check_columns(len(tensors))
        if len(by_name) < len(tensors):
            raise InvalidInput("Two inputs have the same name.")
    return TensorBatch(by_name)


def _head(answerer: Answerer, request: InferenceRequest, unseen: dict[str, int]) -> dict[str, Any]:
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


def _output(answerer: Answerer, answers: Answers, name: str, is_binary: bool) -> Any:
    """As bytes, or for JSON as a flat list or array."""
    if name == "label":
        labels = (answerer.packed_labels() if is_binary else answerer.labels).take(answers.codes).tolist()
        return b"".join(labels) if is_binary else labels
    values = answerer.versions_of(answers) if name == "version" else getattr(answers, ANSWER_FIELDS[name])
    return values.tobytes() if is_binary else values.ravel()
