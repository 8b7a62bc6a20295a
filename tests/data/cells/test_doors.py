"""One model gets the same awkward cells through every door, and must give the same answers."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from functools import cache
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.app.tables import require_like
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.meaning import UNSEEN
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.data.files.reader import read_for_prediction
from lunecut.errors import InvalidInput
from lunecut.model.loading import Model
from lunecut.model.metrics.measure import measure
from lunecut.model.terms import Term
from lunecut.serving.answers import Answerer, Extras
from lunecut.serving.loaded import LoadedVersion, StoredVersion
from lunecut.serving.readers.documents import BULK_BYTES
from lunecut.wire.inference import pack_texts
from tests.data.files.samples import labelled, read
from tests.model.lists import listed
from tests.serving.ways import at_once_rows, at_once_tensors

BIG = 2**70
REFUSED, NEW = "refused", "new"
GAPS = [None, "", " ", -999, -999.0, "-999", "-999.0"]
# For each column: its cells in training, and then each meaning with the ways in which a caller may write it.
COLUMNS = {
    "size": (
        ["0", "1.5", "-999", "NA"],
        {None: [*GAPS, "NA", " n/a", "-"], 0: [0, 0.0], 1.5: [1.5], REFUSED: ["many", 9e99, -1e300]},
    ),
    "dose": (["0", "1.5", "withheld"], {None: [None, "withheld", "<5", -999], 0: [0], 1.5: [1.5]}),
    "day": (
        ["31/01/1970", "01/02/1970", "9999-12-31"],
        {
            None: [*GAPS, "NA", "9999-12-31", "0000-00-00"],
            30: ["31/01/1970", "1970-01-31", "1970-01-31T00:00:00+05:30", "1970-01-31 00:00:00.000-02", " 1970-01-31"],
            31: ["01/02/1970", "1970-02-01T00:00:00Z", "1970-02-01 00:00+0100"],
            REFUSED: [1643673600000, 20220201.5, "1970-13"],
        },
    ),
    "town": (
        ["Köln", "İzmir", "Aa", "AA", "Na", "NA"],
        {
            None: [*GAPS, "NA", "?", " NULL "],
            "Köln": ["Köln", "köln", "KÖLN", "Ko\u0308ln", " Köln\t", "Köln\xa0", "\u3000köln."],
            "İzmir": ["İzmir", "izmir", "IZMIR"],
            "Aa": ["Aa", " Aa"],
            "AA": ["AA", "AA "],
            "Na": ["Na", "na"],
            NEW: ["aa", "Oslo", 8e99],
        },
    ),
    "code": (
        ["NA", "2.0", "007", "7", "0.5", str(BIG), str(BIG + 1), str(2**53 + 1)],
        {
            None: GAPS,
            "NA": ["NA", "na"],
            "2.0": [2, 2.0, "2", "2.00"],
            "007": ["007"],
            "7": [7, "7.0", " +7"],
            "0.5": [0.5, "0.50"],
            str(BIG): [BIG, str(BIG)],
            str(BIG + 1): [BIG + 1, f"{BIG + 1}.0"],
            str(2**53 + 1): [2**53 + 1],
            NEW: ["07", "?", BIG + 2, 2**53],
        },
    ),
    "paid": (["True", "False"], {None: GAPS, "True": [True, 1, 1.0, "true", "1", "t"], "False": [False, 0, "FALSE"]}),
}
NAMES = list(COLUMNS)
CASES = {
    name: [(cell, meaning) for meaning, cells in meanings.items() for cell in cells]
    for name, (_, meanings) in COLUMNS.items()
}
ROWS = st.lists(st.tuples(*map(st.sampled_from, CASES.values())), min_size=1, max_size=3)


def as_csv(names, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([names, *rows])
    return text.getvalue().encode()


@cache
def training():
    rows = [[*(cells[row % len(cells)] for cells, _ in COLUMNS.values()), "ab"[row % 2]] for row in range(48)]
    return read(as_csv([*NAMES, "y"], rows), missing=["-999", "9999-12-31"], numeric=["dose"], categorical=["code"])


@cache
def model_of(name):
    """A list whose label is what the cell of this column means."""
    features, index = learn_features(training().features()), NAMES.index(name)
    feature, meanings = features[index], [m for m in COLUMNS[name][1] if m not in (None, NEW, REFUSED)]
    terms = [Term(feature=index, kind="missing")]
    if feature.kind == "categorical":
        terms += [Term(feature=index, kind="category", category=feature.categories.index(m)) for m in meanings]
        planes = [(row, -0.5) for row in np.eye(len(terms))]
    else:
        terms += [Term(feature=index, kind="square", centre=meaning) for meaning in meanings]
        planes = [(np.eye(len(terms))[0], -0.5), *((-row, 1e-12) for row in np.eye(len(terms))[1:])]
    return listed(planes, features, terms, [NEW, "None", *map(str, meanings)])


class Doors:
    """Each door gives the raw matrix that reached the walk."""

    def __init__(self):
        self.model = listed([], learn_features(training().features()), [])
        self.version = LoadedVersion(StoredVersion("m", 1, self.model, training().description), shares_a_loop=False)
        self.python = Model(self.model)

    def served(self, answer, *arguments):
        seen = []
        self.version.traffic.add = lambda raw, steps: seen.append(raw)
        return answer(self.version, *arguments), seen[0]

    def rows(self, rows, length):
        body = json.dumps({"rows": rows}, ensure_ascii=False).encode().ljust(length)
        reply, raw = self.served(at_once_rows, body)
        assert json.loads(reply).get("unseen", {}) == self.unseen(raw)
        return raw

    def tensors(self, tensors, length):
        reply, raw = self.served(at_once_tensors, json.dumps({"inputs": tensors}).encode().ljust(length), None)
        expected = {f"unseen.{name}": count for name, count in self.unseen(raw).items()}
        assert json.loads(reply).get("parameters", {}) == expected
        return raw

    def file(self, data):
        table = read_for_prediction(data, self.model.features, training().description, ReadOptions(), TableLimits())
        batch = SimpleNamespace(raw=lambda version: raw_matrix(version.features, table.columns))
        return self.served(lambda version: Answerer(version, Extras()).answer(batch))[1]

    def unseen(self, raw):
        return {name: count for name, count in zip(NAMES, (raw == UNSEEN).sum(0).tolist(), strict=True) if count}

    def all(self, rows):
        records = [dict(zip(NAMES, row, strict=True)) for row in rows]
        whole = [{"name": "x", "shape": [len(rows), len(NAMES)], "datatype": "BYTES", "data": rows}]
        apart = [
            {"name": name, "shape": [len(rows)], "datatype": "BYTES", "data": cells}
            for name, cells in zip(NAMES, zip(*rows, strict=True), strict=True)
        ]
        for length in (0, 2 * BULK_BYTES):
            yield f"arrays {length}", lambda length=length: self.rows(rows, length)
            yield f"objects {length}", lambda length=length: self.rows(records, length)
            yield f"one tensor {length}", lambda length=length: self.tensors(whole, length)
            yield f"tensors {length}", lambda length=length: self.tensors(apart, length)
        yield "csv", lambda: self.file(as_csv(NAMES, rows))
        yield "json file", lambda: self.file(json.dumps(records).encode())
        yield "lists", lambda: self.python._raw(rows)
        yield "frame", lambda: self.python._raw(pd.DataFrame(records, dtype=object).iloc[:, ::-1])


@pytest.fixture(scope="module")
def doors():
    return Doors()


def entry(feature, meaning):
    if meaning is None or feature.kind == "numeric":
        return np.nan if meaning is None else meaning
    return UNSEEN if meaning == NEW else feature.categories.index(meaning)


def check(doors, cases):
    rows = [[cell for cell, _ in row] for row in cases]
    for door, ask in doors.all(rows):
        if any(meaning == REFUSED for row in cases for _, meaning in row):
            with pytest.raises(InvalidInput, match="column"):
                ask()
        else:
            expected = [[entry(f, m) for f, (_, m) in zip(doors.model.features, row, strict=True)] for row in cases]
            np.testing.assert_equal(ask(), expected, err_msg=f"{door}: {rows}")


def test_each_cell_has_its_meaning_at_every_door(doors):
    usual = [cases[0] for cases in CASES.values()]
    usual[0] = (0, 0)
    for index, cases in enumerate(CASES.values()):
        for case in cases:
            check(doors, [[*usual[:index], case, *usual[index + 1 :]]])


@settings(max_examples=60)
@given(ROWS)
def test_and_keeps_it_in_any_company(doors, cases):
    check(doors, cases)


@pytest.mark.parametrize(
    ("name", "values", "meanings"),
    [
        ("code", np.array([2**53 + 1, 2**53, -999, 2], np.int64), [str(2**53 + 1), NEW, None, "2.0"]),
        ("code", np.array([0.5, np.nan, 7], np.float32), ["0.5", None, "7"]),
        ("paid", np.array([True, False]), ["True", "False"]),
        ("size", np.array([-999, 0], np.int16), [None, 0]),
        ("day", np.array([30, -999, np.nan]), [30, None, None]),
        ("size", ["NA", ""], [None, None]),
    ],
)
def test_binary_tensors(doors, name, values, meanings):
    feature = doors.model.features[NAMES.index(name)]
    version = LoadedVersion(StoredVersion("m", 1, listed([], [feature], []), None), shares_a_loop=False)
    if isinstance(values, list):
        datatype, binary = "BYTES", b"".join(pack_texts(values))
    else:
        datatype = {"i": "INT", "f": "FP", "b": "BOOL"}[values.dtype.kind] + str(8 * values.itemsize).strip("8")
        binary = values.tobytes()
    tensor = {
        "name": name,
        "shape": [len(values)],
        "datatype": datatype,
        "parameters": {"binary_data_size": len(binary)},
    }
    header = json.dumps({"inputs": [tensor]}).encode()
    at_once_tensors(version, header + binary, len(header))
    np.testing.assert_equal(version.traffic.pending[0][0].ravel(), [entry(feature, meaning) for meaning in meanings])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_sql_gives_each_cell_its_meaning(name, database, request):
    if database == "sqlite":
        connection, mark = sqlite3.connect(":memory:"), "?"
    else:
        url = request.getfixturevalue("postgres_url").replace("+psycopg", "")
        connection, mark = psycopg.connect(url, autocommit=True), "%s"
    sql = Model(model_of(name)).to_sql()
    with closing(connection):
        for cell, meaning in CASES[name]:
            if "/19" in str(cell):
                continue  # SQL reads ISO 8601 alone
            cell = str(cell) if type(cell) is int and cell >= 2**63 else cell
            connection.execute("DROP TABLE IF EXISTS t")
            kind = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE PRECISION"}.get(type(cell), "TEXT")
            connection.execute(f"CREATE TABLE t ({name} {kind})")
            connection.execute(f"INSERT INTO t VALUES ({mark})", [cell])
            try:
                (label,) = connection.execute(f"SELECT {sql} FROM t").fetchone()
            except (sqlite3.OperationalError, psycopg.DataError):
                label = REFUSED
            assert label == str(meaning), repr(cell)


@pytest.mark.parametrize("name", ["size", "town", "code", "paid"])
def test_onnx_gives_each_cell_its_meaning(name):
    model = model_of(name)
    if name == "size":
        cases = [(-999.0, None), (np.nan, None), (1.5, 1.5)]
    else:  # ONNX cannot trim
        cases = [(str(cell), meaning) for cell, meaning in CASES[name] if cell is not None]
        cases = [(text, meaning) for text, meaning in cases if text == text.strip() and text != "0.50"]
    inputs = {f.name: np.full(len(cases), 0.0 if f.kind == "numeric" else "") for f in model.features}
    inputs[name] = np.array([cell for cell, _ in cases])
    (labels,) = onnxruntime.InferenceSession(Model(model).to_onnx()).run(["label"], inputs)
    assert labels.tolist() == [str(meaning) for _, meaning in cases]


def test_a_later_dataset_is_scored_by_the_same_meanings():
    cases = CASES["code"]
    rows = [[0, 0, "1970-01-31", "Aa", cell, "t", f"[{meaning}]"] for cell, meaning in cases]
    later = read(as_csv([*NAMES, "y"], rows), like=training())
    model = model_of("code")
    labels = Categories(later.labels().codes, [label.strip("[]").upper() for label in later.labels().values])
    assert measure(model, later.features(), labels).accuracy == 1


@pytest.mark.parametrize(
    ("cells", "later", "cause"),
    [
        (["NA", "DE"], ["NA", "DE"], "'NA'.*categorical=x"),
        (["Bill", "bill"], ["Bill", "bill"], "'Bill'.*categorical=x"),
        ([1.5, 2], [1.5, 9e99], "Row 1, column 'x'.*beyond"),
    ],
)
def test_a_dataset_that_would_mean_something_else_is_not_scored(cells, later, cause):
    first = read(labelled(cells * 3), categorical=["x"] * isinstance(cells[0], str))
    features = learn_features(first.features())
    require_like(read(labelled(cells * 3), like=first), features)
    with pytest.raises(InvalidInput, match=cause):
        require_like(read(labelled(later * 3)), features)
