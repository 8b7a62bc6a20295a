"""A frame as the body of a prediction, in each form. Each gives the bytes and the headers."""

import json

from lunecut.wire.inference import pack_texts

JSON = {"Content-Type": "application/json"}


def compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def cells(frame):
    return frame.astype(object).where(frame.notna(), None)


def tensors(frame):
    """The head and the cells of one tensor, or with categories of one for each feature."""
    if frame.select_dtypes(object).empty:
        return [({"name": "x", "shape": frame.shape, "datatype": "FP64"}, frame)]
    return [
        ({"name": name, "shape": column.shape, "datatype": "BYTES" if column.dtype == object else "FP64"}, column)
        for name, column in frame.items()
    ]


def json_tensor(frame):
    inputs = [head | {"data": cells(part).to_numpy().ravel().tolist()} for head, part in tensors(frame)]
    return compact({"inputs": inputs}), JSON


def labels_alone(frame):
    """Without the probabilities, which are given by default."""
    body, headers = json_tensor(frame)
    return compact(json.loads(body) | {"outputs": [{"name": "label"}]}), headers


def binary_tensors(frame):
    inputs, blobs = [], []
    for head, part in tensors(frame):
        is_text = head["datatype"] == "BYTES"
        blobs.append(b"".join(pack_texts(part.fillna(""))) if is_text else part.to_numpy(float).tobytes())
        inputs.append(head | {"parameters": {"binary_data_size": len(blobs[-1])}})
    header = compact({"inputs": inputs, "parameters": {"binary_data_output": True}})
    return b"".join([header, *blobs]), {"Inference-Header-Content-Length": str(len(header))}


def named_rows(frame):
    return compact({"rows": cells(frame).to_dict("records")}), JSON


def array_rows(frame):
    return compact({"rows": cells(frame).to_numpy().tolist()}), JSON
