"""Large requests and large versions take memory by the block, and obey the limits of files."""

import json
import tracemalloc
from tempfile import TemporaryFile
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunecut.data.cells.feature import Feature
from lunecut.data.example import EXAMPLE_ROW
from lunecut.errors import TooLarge
from lunecut.model.rules import NOT_SHOWN, readable_steps
from lunecut.model.terms import Term
from lunecut.serving.answers import Answerer, Extras
from lunecut.serving.formats.blocks import JsonArray
from lunecut.serving.formats.open_inference import stream_tensors
from lunecut.serving.formats.rows import stream_rows
from lunecut.serving.loaded import LoadedVersion, StoredVersion
from tests.model.lists import listed
from tests.service import Server
from tests.serving.test_bodies import seeded
from tests.serving.ways import LIMITS

TEXTS = st.text('\\",[]{}a', max_size=6)
VALUES = st.recursive(
    st.integers() | TEXTS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2)
)


def of_steps(count):
    steps = [([1.0], -float(step)) for step in range(count, 0, -1)]
    return listed(steps, [Feature(name="x", kind="numeric")], [Term(feature=0, kind="value")])


@seeded
@given(st.lists(VALUES, max_size=6), st.integers(1, 9), st.sampled_from([None, 1]))
def test_any_array_is_cut_between_its_elements(values, piece, indent):
    with patch("lunecut.serving.formats.blocks.BLOCK_BYTES", piece):
        array = JsonArray(memoryview(json.dumps(values, indent=indent).encode()), 1, 100)
    assert [json.loads(array.rows(row, row + 1))[0] for row in range(array.count)] == values


@pytest.mark.parametrize(
    ("form", "rows"), [("rows", 40_000), ("explained", 4000), ("tensor", 40_000), ("binary", 40_000)]
)
def test_memory_follows_the_block(form, rows):
    version = LoadedVersion(StoredVersion("m", 1, of_steps(200), None), shares_a_loop=False)

    def peak(count):
        tensor = {"name": "x", "shape": [count, 1], "datatype": "UINT8"}
        header = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": count}}]}).encode()
        stream, *body = {
            "tensor": (stream_tensors, json.dumps({"inputs": [tensor | {"data": [7] * count}]}).encode(), None),
            "binary": (stream_tensors, header + bytes(count), len(header)),
        }.get(form, (stream_rows, json.dumps({"rows": [[7]] * count}).encode()))
        with TemporaryFile() as output:
            tracemalloc.start()
            stream(Answerer(version, Extras(True, form == "explained")), *body, LIMITS, output)
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most

    assert peak(rows) < 1.3 * peak(rows // 8)


def test_a_reply_past_the_limit_is_refused_after_the_first_block():
    version = LoadedVersion(StoredVersion("m", 1, of_steps(200), None), shares_a_loop=False)
    body, limits = json.dumps({"rows": [[7]] * 50_000}).encode(), LIMITS._replace(body_bytes=50_000)
    with TemporaryFile() as output, pytest.raises(TooLarge, match="reply"):
        stream_rows(Answerer(version, Extras()), body, limits, output)
    assert version.traffic.claimed.sum() < 5000


def test_steps_past_the_limit_come_without_their_weights():
    whole, short = readable_steps(of_steps(30)), readable_steps(of_steps(30), most_weights=250)
    shown = [rule.text for rule in short].index(NOT_SHOWN)
    assert 0 < shown < 30 and short[:shown] == whole[:shown] and short[-1] == whole[-1]
    assert [(rule.label, rule.weights) for rule in short[shown:]] == [(rule.label, []) for rule in whole[shown:]]


def test_json_and_imports_obey_the_limits_of_files(tmp_path, example_export):
    with Server(f"sqlite:///{tmp_path}/db", "--no-jobs", max_rows=10, max_columns=6, max_classes=2) as server:
        server.call("POST", "/models/m/import", example_export)
        assert len(server.predict("m", [EXAMPLE_ROW] * 10)["labels"]) == 10
        assert "10 rows" in server.refusal(413, "POST", "/models/m/predict", {"rows": [EXAMPLE_ROW] * 11})
        wide = EXAMPLE_ROW | dict.fromkeys("abc", 1)
        assert "6 columns" in server.refusal(413, "POST", "/models/m/predict", {"rows": [wide]})
        tensor = {"name": "x", "shape": [11, 4], "datatype": "FP64", "data": np.ones(44).tolist()}
        assert server.http.post("/v2/models/m/infer", json={"inputs": [tensor]}).status_code == 413

        document = json.loads(of_steps(1).model_dump_json())
        features = [{"name": name, "kind": "numeric"} for name in "abcdefg"]
        assert "6 features" in server.refusal(413, "POST", "/models/m/import", document | {"features": features})
        assert "2 classes" in server.refusal(413, "POST", "/models/m/import", document)
