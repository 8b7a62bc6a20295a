"""Every form of request gives the same raw matrix, and no bytes give anything but a reply or a refusal."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut import AsymmetricClassifier
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN, meaning_of
from lunecut.data.cells.raw import CellReader
from lunecut.errors import InvalidInput
from lunecut.serving.formats.tensors import NUMERIC_TYPES
from lunecut.serving.loaded import LoadedVersion, StoredVersion
from lunecut.serving.readers.documents import BULK_BYTES
from tests.serving.ways import answer_rows, answer_tensors

seeded = settings(max_examples=200)
POINTS = np.random.default_rng(0).integers(0, 100, (600, 3)).astype(float)

FEATURES = [
    Feature(name="x", kind="numeric", missing=["7"]),
    Feature(name="c", kind="categorical", categories=["7", "null", "[", str(10**17 + 1)]),
    Feature(name="d", kind="numeric", date_format="%d/%m/%Y"),
]
MIXED = CellReader([meaning_of(feature) for feature in FEATURES])


@pytest.fixture(scope="module")
def classifier():
    return AsymmetricClassifier().fit(POINTS, np.where(POINTS[:, 0] > POINTS[:, 1], "high", "low"))


@pytest.fixture(scope="module")
def version(classifier):
    return LoadedVersion(StoredVersion("m", 1, classifier.model_, None), shares_a_loop=False)


def by_rows(version, rows):
    return json.loads(answer_rows(version, json.dumps({"rows": rows}).encode()))


def by_tensors(version, tensors, binary=None, length=0):
    header = json.dumps({"inputs": tensors}).encode().ljust(length)
    reply = answer_tensors(version, header + (binary or b""), None if binary is None else len(header))
    return json.loads(reply)["outputs"][0]["data"]


@pytest.mark.parametrize("gaps", [False, True])
def test_every_json_form_agrees_with_python(version, classifier, gaps):
    points = np.where(gaps & (POINTS % 7 == 0), np.nan, POINTS)
    rows = np.where(np.isnan(points), None, points).tolist()
    expected = classifier.predict(points).tolist()
    assert by_rows(version, rows)["labels"] == expected
    assert by_rows(version, [dict(zip(version.names, row, strict=True)) for row in rows])["labels"] == expected
    for data in (rows, [cell for row in rows for cell in row]):
        assert by_tensors(version, [{"name": "x", "shape": [600, 3], "datatype": "FP64", "data": data}]) == expected
    first = [
        {"name": n, "shape": [1], "datatype": "FP64", "data": [c]} for n, c in zip(version.names, rows[0], strict=True)
    ]
    assert by_tensors(version, first[::-1]) == expected[:1]
    columns = zip(version.names, zip(*rows, strict=True), strict=True)
    assert (
        by_tensors(version, [{"name": n, "shape": [600], "datatype": "FP64", "data": c} for n, c in columns])
        == expected
    )


@pytest.mark.parametrize("datatype", sorted(NUMERIC_TYPES.keys() - {"BOOL"}))
def test_every_binary_type_agrees_with_python(version, classifier, datatype):
    values = POINTS.astype("<f4").view("<u4") >> 16 if datatype == "BF16" else POINTS
    binary = values.astype(NUMERIC_TYPES[datatype]).tobytes()
    tensor = {"name": "x", "shape": [600, 3], "datatype": datatype, "parameters": {"binary_data_size": len(binary)}}
    assert by_tensors(version, [tensor], binary) == classifier.predict(POINTS).tolist()


@pytest.mark.parametrize(
    "last_rows",
    [
        [[1, 2], [3, 4, 5, 6]],
        [[1, [2], 3]],
        [[1, "many", 3]],
        [[1, 2, 3], 4],
        [[1, 2, -1e307]],
        [[1, 2, 8e99]],
        [[1, 2, 9e99]],
    ],
)
def test_a_long_batch_hides_no_bad_row(version, last_rows):
    with pytest.raises(InvalidInput, match=r"60[01]"):
        by_rows(version, [*POINTS.tolist(), [1, None, 3], *last_rows][1:])


@pytest.mark.parametrize(
    ("shape", "binary", "cause"),
    [
        ([10**9, 3], bytes(24), "shape"),
        ([3, 1], bytes(24), "shape"),
        ([1, 3], bytes(23), "ends"),
        ([1, 3], bytes(25), "accounts"),
        ([1, 3], np.full(3, np.inf).tobytes(), "infinite"),
    ],
)
def test_a_false_tensor_is_refused(version, shape, binary, cause):
    with pytest.raises(InvalidInput, match=cause):
        by_tensors(
            version, [{"name": "x", "shape": shape, "datatype": "FP64", "parameters": {"binary_data_size": 24}}], binary
        )


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=8,
)
TENSORS = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["column_1", "column_2", "column_3"]),
        "shape": st.sampled_from([[1], [3], [1, 3], [0, 3]]) | JSON,
        "datatype": st.sampled_from([*NUMERIC_TYPES, "BYTES", "?"]),
    },
    optional={"data": JSON, "parameters": st.fixed_dictionaries({"binary_data_size": st.integers(-1, 24)}) | JSON},
)


def rows_answered(ask):
    try:
        return len(ask())
    except InvalidInput:
        return None


@seeded
@given(st.lists(TENSORS, max_size=3) | JSON, st.none() | st.binary(max_size=24), st.sampled_from([0, 2 * BULK_BYTES]))
def test_any_tensors_are_answered_or_refused(version, tensors, binary, length):
    assert rows_answered(lambda: by_tensors(version, tensors, binary, length)) in (None, 0, 1, 3)


@seeded
@given(st.sampled_from([*NUMERIC_TYPES, "BYTES"]), st.data())
def test_any_bytes_of_the_right_size_are_answered_or_refused(version, datatype, data):
    size = 3 * NUMERIC_TYPES.get(datatype, np.dtype("u4")).itemsize
    tensor = {"name": "x", "shape": [1, 3], "datatype": datatype, "parameters": {"binary_data_size": size}}
    binary = data.draw(st.binary(min_size=size, max_size=size))
    assert rows_answered(lambda: by_tensors(version, [tensor], binary)) in (None, 1)


@seeded
@given(st.lists(st.lists(JSON, min_size=3, max_size=3) | JSON, max_size=2))
def test_any_rows_are_answered_or_refused(version, rows):
    assert rows_answered(lambda: by_rows(version, rows)["labels"]) in (None, len(rows))


def test_numbers_in_an_array_are_read_as_the_same_cells_in_a_list():
    cells = [1.5, 7.0, 3.0, None, None, None, 2.0, 8.0, 4.5]
    np.testing.assert_equal(MIXED.read_numbers(np.array(cells, float)), MIXED.read(cells))


def test_a_category_is_the_same_however_it_is_typed():
    reader = CellReader([meaning_of(Feature(name="c", kind="categorical", categories=["7", "007", "True", "2.5"]))])
    codes = reader.read([7, "7", 7.0, " 7", "007", True, 2.5, "new", None, ""]).ravel()
    np.testing.assert_equal(codes, [0, 0, 0, 0, 1, 2, 3, UNSEEN, np.nan, np.nan])


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import lunecut.server, lunecut.server.application", "numba scipy sklearn pandas pyarrow onnx"),
        ("from lunecut import *", "fastapi starlette sqlalchemy"),
    ],
)
def test_each_side_loads_only_what_it_needs(statement, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"], text=True)
    assert not set(unwanted.split()) & set(loaded.split())
