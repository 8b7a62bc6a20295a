"""What each quick reader and writer of bodies gains, on the bodies of `benchmarks.serving`.

python -m benchmarks.readers

A figure is the CPU time of an answer without that part, over its time with it. HTTP is left out.
"""

import time
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import msgspec
import numpy as np

from benchmarks.serving import FORMS, INFER, variants
from benchmarks.shapes import make_table
from benchmarks.tables import SUITES
from lunecut import AsymmetricClassifier
from lunecut.core.settings import Settings
from lunecut.serving.answers import Answerer, Extras
from lunecut.serving.formats import open_inference, rows, tensor_batch
from lunecut.serving.formats.blocks import Limits
from lunecut.serving.loaded import LoadedVersion, StoredVersion
from lunecut.serving.readers import documents
from lunecut.serving.readers.json_cells import read_json_cells

NEVER = 2**62
ROUNDS, CALLS = 15, 8


def numbers_only(source, width):
    return None if b'"' in source else read_json_cells(source, width)


def as_lists(value, option):
    return msgspec.json.encode(value, enc_hook=np.ndarray.tolist)


WITHOUT = {
    "json_cells": [(rows, "BULK_BYTES", NEVER), (open_inference, "BULK_BYTES", NEVER)],
    "tokens": [
        (rows, "read_json_cells", numbers_only),
        (tensor_batch, "read_json_cells", numbers_only),
        (tensor_batch, "BULK_BYTES", NEVER),
    ],
    "named_rows": [(rows.RowsBatch, "_named", lambda *_: None)],
    "orjson": [(documents.orjson, "dumps", as_lists)],
}


def seconds(answer, replacements):
    with ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(patch.object(*replacement))
        started = time.process_time()
        for _ in range(CALLS):
            answer()
        return (time.process_time() - started) / CALLS


def answer(version, path, body, headers, limits):
    answerer, json_bytes = Answerer(version, Extras()), headers.get("Inference-Header-Content-Length")
    if path == INFER:
        return open_inference.answer_tensors(answerer, body, json_bytes and int(json_bytes), limits)
    return rows.answer_rows(answerer, body, limits)


def print_table(name, frame, definition):
    version, limits = LoadedVersion(StoredVersion("m", 1, definition, None), shares_a_loop=True), Limits.of(Settings())
    for title, (size, path, encode) in FORMS.items():
        if size > 1:
            ask = partial(answer, version, path, *encode(frame.sample(size, replace=True, random_state=0)), limits)
            rounds = np.array([[seconds(ask, each) for each in ((), *WITHOUT.values())] for _ in range(ROUNDS)])
            gains = " | ".join(f"{gain:.2f}x" for gain in np.median(rounds[:, 1:] / rounds[:, :1], axis=0))
            print(f"| {name} | {title} | {np.median(rounds[:, 0]) * 1e6:,.0f} | {gains} |", flush=True)


def tables():
    frames, labels = variants()
    found = {name: frame.assign(label=labels) for name, frame in frames.items()}
    return found | {"credit": SUITES["business"]["credit"](), "100 classes": make_table(1000, 12, 0, classes=100)}


def main():
    print(f"| Table | Body | µs | {' | '.join(WITHOUT)} |\n|---|---|---|{'---|' * len(WITHOUT)}")
    for name, frame in tables().items():
        labels = frame.pop("label")
        print_table(name, frame, AsymmetricClassifier().fit(frame, labels).model_)


if __name__ == "__main__":
    main()
