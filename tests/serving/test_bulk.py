"""The readers that make no Python object for a cell either decline or agree with the general one."""

import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN, meaning_of
from lunecut.errors import InvalidInput
from lunecut.serving.formats.tensors import text_tokens
from lunecut.serving.loaded import LoadedVersion, StoredVersion
from lunecut.serving.readers.bulk import BulkReader
from lunecut.serving.readers.documents import BULK_BYTES
from lunecut.serving.readers.json_cells import read_json_cells
from lunecut.wire.inference import pack_texts
from tests.model.lists import listed
from tests.serving.test_bodies import seeded
from tests.serving.ways import at_once_rows, at_once_tensors

LONG = "a long name, " * 6
TEXTS = ["7", "null", "true", "", "é", "[", "]", "a,b", "sixteen letters.", "fourteen signs", LONG + "1", LONG + "2"]
CELLS = st.sampled_from([*TEXTS, None, None, 7, 0, 1.5, 10**17 + 1, True, False, '"', "\\", "1970-01-03", "NA", [1]])
FEATURES = [
    Feature(name="x", kind="numeric", missing=["7", "0"]),
    Feature(name="c", kind="categorical", categories=[*filter(None, TEXTS), str(10**17 + 1)]),
    Feature(name="e", kind="categorical", categories=[*filter(None, TEXTS[::-1])]),
    Feature(name="d", kind="numeric", date_format="%d/%m/%Y"),
]
READER = BulkReader([meaning_of(feature) for feature in FEATURES])
ROWS = st.lists(
    st.tuples(
        st.sampled_from([1.5, 7, -2e-9, None, True, "NA"]), CELLS, CELLS, st.sampled_from([3, None, "", "03/01/1970"])
    )
    | st.tuples(CELLS, CELLS, CELLS, CELLS),
    min_size=1,
    max_size=5,
)


def in_bulk(text, by_column=False, rows=None):
    cells = read_json_cells(text.encode(), rows if by_column else len(FEATURES))
    return cells and READER.read_json(cells, by_column)


def outcome(read):
    try:
        return read()
    except InvalidInput:
        return "refused"


def served(ask, *arguments):
    version = LoadedVersion(StoredVersion("m", 1, listed([], FEATURES, []), None), shares_a_loop=False)
    with patch.object(version.traffic, "add") as add:
        ask(version, *arguments)
    return add.call_args[0][0]


@seeded
@given(ROWS, st.booleans(), st.sampled_from([(",", ":"), (" ,\n", " : ")]))
def test_any_cells_mean_the_same_in_every_long_form(rows, escapes, separators):
    def long(document):
        return json.dumps(document, ensure_ascii=escapes, separators=separators).encode().ljust(2 * BULK_BYTES)

    def tensor(name, shape, data):
        return {"data": data, "name": name, "shape": shape, "datatype": "BYTES"}

    flat, names = [cell for row in rows for cell in row], [feature.name for feature in FEATURES]
    expected = outcome(lambda: READER.read(flat))
    for each in (rows, [dict(zip(names, row, strict=True)) for row in rows]):
        np.testing.assert_equal(outcome(lambda each=each: served(at_once_rows, long({"rows": each}))), expected)
    if [1] not in flat:  # to a tensor, that is one more level of nesting
        apart = [tensor(name, [len(rows)], cells) for name, *cells in zip(names, *rows, strict=True)]
        for inputs in (apart[::-1], [tensor("all", [len(rows), 4], flat)], [tensor("all", [len(rows), 4], rows)]):
            body = long({"inputs": inputs})
            np.testing.assert_equal(outcome(lambda body=body: served(at_once_tensors, body, None)), expected)


@pytest.mark.parametrize("escapes", [False, True])
def test_categories_dates_flags_and_gaps_are_all_read_in_bulk(escapes):
    rows = [
        [1.5, "null", LONG + "2", "1970-01-03"],
        [None, 7, "é", 4],
        [True, "new", LONG + "1", None],
        [0, False, "", ""],
    ]
    expected = [[1.5, 1, 0, 2], [np.nan, 0, 7, 4], [1, UNSEEN, 1, np.nan], [np.nan, UNSEEN, np.nan, np.nan]]
    for _ in range(2):  # the second time, from the table
        np.testing.assert_equal(in_bulk(json.dumps(rows, ensure_ascii=escapes)), expected)
        np.testing.assert_equal(in_bulk(json.dumps(list(zip(*rows, strict=True))), True, len(rows)), expected)


@pytest.mark.parametrize(
    "text",
    [
        "[[1,2,3,[4]]]",
        "[[1,2,3],[4,5,6,7,8]]",
        "[[1,2,3,4],5]",
        "[[1,2,3,[4,[5,6,7,8]]]]",
        "[[1,2,3,4,[5,6,7]],8]",
        "[[1,2,3,[]],[4,5,6,7,8]]",
        "[[1,2,3,-null]]",
        "[[1,2,3,1null]]",
        "[[1,2,3,nul]]",
        "[[1,2,3,{}]]",
        '[[1,"a" "b",3,4]]',
        '[[1,"a,3,4]]',
        '[[1,"\\x",3,4]]',
        '[[1,"a\nb",3,4]]',
        "[[1,2,3,4]],[[1,2,3,4]]",
    ],
)
def test_what_is_not_a_table_is_declined(text):
    assert in_bulk(text) is None


def test_tokens_that_share_a_slot_are_not_mistaken():
    names = [f"customer {number}" for number in range(40_000)]
    reader = BulkReader([meaning_of(Feature(name="c", kind="categorical", categories=names))])
    for seed in range(2):
        codes = np.random.default_rng(seed).integers(len(names), size=20_000)
        cells = read_json_cells(json.dumps([[names[code]] for code in codes]).encode(), 1)
        assert reader.read_json(cells, by_column=False).ravel().tolist() == codes.tolist()


WORDS = st.sampled_from([*TEXTS, "", "", "a\0", "\0\0\0", "\1\0\0\0a", "x" * 255, "x" * 256, "x" * 300])


@seeded
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5))
def test_binary_texts_are_found_or_declined(rows):
    columns = list(zip(*rows, strict=True))
    tokens = text_tokens([memoryview(b"".join(pack_texts(column))) for column in columns], len(rows))
    texts = [*columns[0], *columns[1]]
    if tokens:
        assert tokens.cells(np.arange(len(texts))) == texts
    else:
        assert any("\0" in text or len(text) > 255 for text in texts)


@seeded
@given(st.lists(st.binary(max_size=2) | st.sampled_from(pack_texts(["", "a", "bc"])), max_size=5), st.integers(1, 4))
def test_bytes_that_are_not_so_many_texts_are_declined(pieces, count):
    binary = b"".join(pieces)
    if tokens := text_tokens([memoryview(binary)], count):
        found = [binary[start : start + size] for start, size in zip(tokens.starts, tokens.sizes, strict=True)]
        assert len(found) == count and b"".join(found) == binary
        assert all(int.from_bytes(each[:4], "little") == len(each) - 4 for each in found)


def test_binary_columns_of_mixed_types():
    rng, count = np.random.default_rng(0), 300
    numbers, days = rng.choice([1.5, 7, np.nan], count), rng.choice(["03/01/1970", "", "1970-02-01"], count).tolist()
    texts, codes = rng.choice([*TEXTS, "new"], count).tolist(), rng.choice([7, 8], count).astype("<i2")
    columns = [numbers.tobytes(), b"".join(pack_texts(texts)), codes.tobytes(), b"".join(pack_texts(days))]
    inputs = [
        {"name": feature.name, "shape": [count], "datatype": kind, "parameters": {"binary_data_size": len(column)}}
        for feature, kind, column in zip(FEATURES, ["FP64", "BYTES", "INT16", "BYTES"], columns, strict=True)
    ]
    header = json.dumps({"inputs": inputs}).encode()
    cells = [cell for row in zip(numbers.tolist(), texts, codes.tolist(), days, strict=True) for cell in row]
    np.testing.assert_equal(served(at_once_tensors, header + b"".join(columns), len(header)), READER.read(cells))
