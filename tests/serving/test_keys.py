"""Neither the order of a body's keys nor its size decides how it is read, and no key that matters is passed over."""

import json

import numpy as np
import pytest

from lunecut.data.cells.feature import Feature
from lunecut.errors import InvalidInput
from lunecut.model.terms import Term
from lunecut.serving.formats.rows import holds_rows
from lunecut.serving.loaded import LoadedVersion, StoredVersion
from lunecut.serving.readers.documents import BULK_BYTES
from tests.model.lists import listed
from tests.serving.ways import answer_rows, answer_tensors


def version_of(*names):
    """It says yes where the first feature is positive."""
    model = listed(
        [([1.0], 0.0)], [Feature(name=name, kind="numeric") for name in names], [Term(feature=0, kind="value")]
    )
    return LoadedVersion(StoredVersion("m", 1, model, None), shares_a_loop=False)


@pytest.fixture(params=[0, 2 * BULK_BYTES], ids=["small", "large"])
def ask(request):
    def labels(document):
        text = document if isinstance(document, str) else json.dumps(document)
        body, version = text.encode().ljust(request.param), version_of("a", "b")
        if '"inputs"' in text:
            return json.loads(answer_tensors(version, body, None))["outputs"][0]["data"]
        assert holds_rows(version, body, is_json=False)
        return json.loads(answer_rows(version, body))["labels"]

    return labels


def tensor(data, name="x", shape=(1, 2), **more):
    return {"name": name, "shape": shape, "datatype": "FP64", **more, "data": data}


@pytest.mark.parametrize("cells", [{"rows": [[2, None]]}, {"inputs": [tensor([2, None])]}])
def test_unknown_keys_count_the_same_before_and_after(ask, cells):
    for harmless in ({"id": "a"}, {"trace": {"tags": ["nightly"]}}, {"columns": None}):
        assert ask(harmless | cells) == ask(cells | harmless) == ["yes"]
    for weighty in ({"columns": ["b", "a"]}, {"cols": ["B", "A"]}, {"meta": {"b": 0}}, {"missing": 2}, {"version": 2}):
        for document in (weighty | cells, cells | weighty):
            with pytest.raises(InvalidInput, match=f"key {next(iter(weighty))!r}"):
                ask(document)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('{"rows": [[2, 0]], "rows": [[-2, 0]]}', "twice"),
        ({"inputs": [tensor([2, 0], "b", [2])]}, "no input 'a'"),
        ({"inputs": [tensor([2, 0], "b", [2, 1])]}, "no input 'a'"),
        ({"inputs": [tensor([2, 0], names=["b", "a"])]}, "'names'"),
        ({"inputs": [tensor([2, 0], parameters={"columns": ["b", "a"]})]}, "'columns'"),
        ({"inputs": [tensor([[2], [0, 1, 1]], shape=[2, 2])]}, "nested"),
        ({"inputs": [tensor([[1, 2, 3], [4, 5, 6]], shape=[3, 2])]}, "nested"),
        ({"inputs": [tensor([9e99, 1], "a", [2]), tensor([None, 1], "b", [2])]}, "Row 0, column 'a'"),
        ({"inputs": [tensor([None, 9e99])]}, "Row 0, column 'b'"),
        ({"rows": [[None, 9e99]]}, "Row 0, column 'b'"),
        ({"rows": [[1, 10**400]]}, "Row 0, column 'b'"),
    ],
)
def test_what_could_be_misread_is_refused(ask, document, cause):
    with pytest.raises(InvalidInput, match=cause):
        ask(document)


def test_a_lone_tensor_with_a_features_name_is_its_column_and_no_row(ask):
    assert ask({"inputs": [tensor([2, -1], "a", [2])]}) == ["yes", "no"]


def test_a_lone_tensor_of_whole_rows_may_have_any_name(ask):
    assert ask({"inputs": [tensor([2, 0], shape=[2])]}) == ask({"inputs": [tensor([[2, 0]], "a")]}) == ["yes"]
    assert ask({"inputs": [tensor([10**30, 0])]}) == ask({"rows": [[10**30, 0]]}) == ["yes"]


def test_a_file_with_a_column_called_rows_is_a_file():
    for body in (b'{"rows": 1, "b": 2}', b'{"b": [2], "rows": [1]}', b'{"rows": 1, "b": 2}\n{"rows": 3, "b": 4}'):
        assert not holds_rows(version_of("rows", "b"), body, is_json=False)
    assert holds_rows(version_of("rows", "b"), b'{"id": 1, "rows": [[1, 2]]}', is_json=False)


def test_a_signalling_nan_is_missing():
    binary = np.array([0x7F800001, 0], "<u4").tobytes()
    described = {"name": "x", "shape": [1, 2], "datatype": "FP32", "parameters": {"binary_data_size": 8}}
    header = json.dumps({"inputs": [described]}).encode()
    reply = answer_tensors(version_of("a", "b"), header + binary, len(header))
    assert json.loads(reply)["outputs"][0]["data"] == ["no"]
