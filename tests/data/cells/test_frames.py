"""What pandas, polars, Arrow and database drivers hand over means the same as plain values."""

import sqlite3
from collections import namedtuple
from contextlib import closing
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sqlalchemy import create_engine, text

from lunecut import AsymmetricClassifier, SkeletonEditor
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.frames import as_columns, read_rows
from lunecut.data.cells.meaning import UNSEEN, meaning_of
from lunecut.data.cells.raw import CellReader
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.errors import InvalidInput
from lunecut.model.loading import Model

NAN, BIG = np.nan, 2**60
INDIA = ZoneInfo("Asia/Kolkata")
FRAMES = {
    "dict": lambda columns: columns,
    "records": lambda columns: [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame({name: pd.array(cells) for name, cells in columns.items()}),
    "pandas on arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "polars": pl.DataFrame,
}


@pytest.fixture(autouse=True, params=[0, 100], ids=["by column", "by cell"])
def few_rows(request, monkeypatch):
    monkeypatch.setattr("lunecut.data.cells.frames.FEW_ROWS", request.param)


def read(table, *features):
    return read_rows(CellReader([meaning_of(feature) for feature in features]), table)


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_every_type_of_every_frame(make):
    columns = {
        "count": [3, None, 5],
        "price": [Decimal("1.25"), None, Decimal("2.50")],
        "wait": [timedelta(minutes=1), None, timedelta(days=1)],
        "day": [date(1970, 1, 3), None, date(1969, 12, 31)],
        "moment": [datetime(1970, 1, 2, 12, tzinfo=INDIA), None, datetime(1970, 1, 1, tzinfo=INDIA)],
        "written": ["1970-01-03", "NA", "1970-01-01T12:00:00+06:00"],
        "flag": [False, None, True],
        "plan": ["a", None, "b"],
    }
    expected = [[3, 1.25, 60, 2, 1.5, 2, 0, 0], [NAN] * 8, [5, 2.5, 86_400, -1, 0, 0.5, 1, 1]]
    typed = as_columns(make(columns))
    features = learn_features(typed)
    assert [feature.name for feature in features if feature.date_format] == ["day", "moment", "written"]
    np.testing.assert_equal(raw_matrix(features, typed), expected)
    later = make({"extra": [1, 2, 3], "id": [BIG + 1, None, BIG + 2]} | dict(reversed(columns.items())))
    np.testing.assert_equal(read(later, *features), expected)
    code = Feature(name="id", kind="categorical", categories=[str(BIG), str(BIG + 1)])
    np.testing.assert_equal(read(later, code).ravel(), [1, NAN, UNSEEN])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"c": pd.Categorical(["7", None, "8"], ["9", "8", "7"])}),
        pd.DataFrame({"c": pd.Categorical([7, None, 8])}),
        pa.table({"c": pa.chunked_array([pa.array(cells).dictionary_encode() for cells in ([7, None], [8])])}),
        pl.DataFrame({"c": pl.Series(["7", None, "8"], dtype=pl.Categorical)}),
        pl.DataFrame({"c": pl.Series(["7", None, "8"], dtype=pl.Enum(["8", "7"]))}),
        {"c": [b"7", pd.NA, memoryview(b"8")]},
        {"c": ["7", " ", "8"]},
        pl.DataFrame({"c": pl.Series(["7", None, 8], dtype=pl.Object)}),
    ],
)
def test_a_categorical_type_stays_categorical(table):
    (feature,) = learn_features(as_columns(table))
    assert feature.categories == ["7", "8"]
    np.testing.assert_equal(read(table, feature).ravel(), [0, NAN, 1])


def test_days_are_read_in_the_order_that_a_file_has_them():
    days = pd.date_range("2021-03-01", periods=28)
    assert as_columns({"x": list(days.strftime("%y-%m-%d"))}).by_name["x"].tolist() == list(range(18_687, 18_715))
    for cells, doubt in ((["01/02/2024", "03/04/2024"], "month first"), (["31/01/75", "28/02/65"], "century")):
        with pytest.raises(InvalidInput, match=doubt):
            as_columns({"born": cells})


def test_rarer_cells():
    number = Feature(name="x", kind="numeric", missing=["-99.9"])
    np.testing.assert_equal(read(np.array([[-99.9], [1]], np.float32), number).ravel(), [NAN, 1])
    np.testing.assert_equal(read(np.ma.array([[1], [2]], mask=[[1], [0]]), number).ravel(), [NAN, 2])
    np.testing.assert_equal(read([[pd.NA], [pd.NaT], [Decimal("NaN")], [np.int8(2)]], number).ravel(), [NAN] * 3 + [2])
    months = as_columns(pd.DataFrame({"x": pd.period_range("1970-01", periods=2, freq="M")}))
    assert (months.by_name["x"].tolist(), months.notation("x").date_format) == ([0, 31], "%Y-%m-%d")
    category = Feature(name="x", kind="categorical", categories=["0.1", "2024-01-31", "[1]", str(2**100)])
    assert read(pl.DataFrame({"x": [[1]]}), category).item() == 2
    assert read(pl.DataFrame({"x": pl.Series([2**100], dtype=pl.Int128)}), category).item() == 3
    assert read(np.array([[0.1]], np.float32), category).item() == 0
    assert read(pd.DataFrame({"x": pd.to_datetime(["2024-01-31"])}), category).item() == 1


A, B = (Feature(name=name, kind="numeric") for name in "ab")


def test_rows_of_drivers_are_read_by_name():
    query = "SELECT 2 AS b, 9 AS z, 1 AS a"
    with closing(sqlite3.connect(":memory:")) as database, create_engine("sqlite://").connect() as connection:
        tables = [database.execute(query), connection.execute(text(query)), connection.execute(text(query)).all()]
        database.row_factory = sqlite3.Row
        tables += [database.execute(query).fetchall(), [namedtuple("Row", "b a")(2, 1)], iter([(1, 2)])]
        tables += [np.array([(2, 1)], [("b", int), ("a", int)]), [pd.Series({"b": 2, "a": 1})]]
        for table in tables:
            assert read(table, A, B).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pa.table({"b": [1], "A": [2]}), "'a' is absent"),
        ([namedtuple("Row", "b c")(1, 2)], "'a' is absent"),
        (pa.table([[1], [2], [3]], names=["a", "b", "a"]), "same name"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (pl.DataFrame({"a": ["1"], "b": [1]}), "Row 0, column 'a' holds '1'"),
        (pl.DataFrame({"a": [1], "b": [1]}).lazy(), "2D array"),
        ([[1, 9e99]], "Row 0, column 'b'.*beyond"),
    ],
)
def test_rows_that_do_not_fit_are_refused(table, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(table, A, B)


@cache
def signs():
    a, b = np.random.default_rng(0).normal(size=(2, 80)).tolist()
    return {"a": a, "b": b}, [int(number > 0) for number in a]


@pytest.mark.parametrize("kind", ["arrow", "polars", "records", "dict"])
def test_the_estimators_take_any_frame(kind):
    make, (columns, labels) = FRAMES[kind], signs()
    classifier = AsymmetricClassifier().fit(make(columns), pl.Series(labels) if kind == "polars" else pa.array(labels))
    assert classifier.feature_names_in_.tolist() == ["a", "b"]
    swapped = make({"b": [3.0, -3.0], "a": [-2.0, 2.0]})
    assert classifier.predict(swapped).tolist() == [0, 1]
    assert Model(classifier.model_).predict(swapped).tolist() == ["0", "1"]
    assert classifier.score(swapped, [False, True]) == classifier.score(swapped, ["0.0", "1.0"]) == 1
    editor = SkeletonEditor(rule="vote")
    rows, kept = editor.fit_resample(make(columns), labels)
    assert type(rows) is type(swapped)
    assert as_columns(rows).by_name["a"].tolist() == [columns["a"][row] for row in editor.sample_indices_]
    assert kept == [labels[row] for row in editor.sample_indices_]


def test_a_short_frame_keeps_what_only_its_columns_types_hold():
    frame = pd.DataFrame({"id": pd.Categorical([BIG + 1, None]), "size": np.float32([0.1, 2.5]), "n": [1, 2]})
    ids = Feature(name="id", kind="categorical", categories=[str(BIG), str(BIG + 1)])
    sizes = Feature(name="size", kind="categorical", categories=["2.5", "0.1"])
    np.testing.assert_equal(read(frame, ids), [[1], [NAN]])
    np.testing.assert_equal(read(frame, sizes), [[1], [0]])
    np.testing.assert_equal(read(frame, Feature(name="size", kind="numeric", missing=["0.1"])), [[NAN], [2.5]])
