import sqlite3
from datetime import date, timedelta

import numpy as np
import pandas as pd
import psycopg
import pytest

from lunecut.data.cells.schema import Feature
from lunecut.errors import InvalidInput
from lunecut.model.export.sql import to_sql
from lunecut.model.terms import Term
from tests.model.lists import SCORECARD_TERMS, decided, hostile, listed, random_list, table, trained, walked


@pytest.fixture(params=["sqlite", "postgres"])
def run(request):
    """Stores a frame under the given column types, and gives the expression's label for each row."""
    if request.param == "sqlite":
        connection, mark = sqlite3.connect(":memory:"), "?"
    else:
        url = request.getfixturevalue("postgres_url").replace("+psycopg", "")
        connection, mark = psycopg.connect(url), "%s"

    def labels(model, frame, types, missing=None):
        columns = ", ".join(
            f'"{name.replace(chr(34), chr(34) * 2)}" {kind}' for name, kind in zip(frame, types, strict=True)
        )
        rows = frame.astype(object).where(frame.notna(), missing).itertuples(name=None)
        cursor = connection.cursor()
        cursor.execute("DROP TABLE IF EXISTS t")
        cursor.execute(f"CREATE TABLE t (place INTEGER, {columns})")
        cursor.executemany(f"INSERT INTO t VALUES ({', '.join([mark] * (len(types) + 1))})", list(rows))
        return [label for (label,) in cursor.execute(f"SELECT {to_sql(model)} FROM t ORDER BY place")]

    yield labels
    connection.close()


@pytest.mark.parametrize("date_type", ["TIMESTAMP", "TEXT"])
def test_every_form_of_term_gives_the_walks_labels(run, date_type):
    frame = table(400)
    for seed in range(3):
        model = random_list(seed, frame, terms=SCORECARD_TERMS)
        assert run(model, frame, ["DOUBLE PRECISION", "INTEGER", "TEXT", date_type]) == walked(model, frame)[1]


@pytest.mark.parametrize(("classes", "root"), [("ab", True), ("abc", True), ("abcd", False)])
def test_a_decision_is_honoured(run, classes, root):
    frame = table(200)
    for seed in range(3):
        model = decided(seed, frame, classes, root)
        assert run(model, frame, ["DOUBLE PRECISION", "INTEGER", "TEXT", "TEXT"]) == walked(model, frame)[1]


def test_a_trained_model_gives_the_walks_labels(run):
    frame, model = table(400).drop(columns="joined"), trained(3)[2]
    assert run(model, frame, ["DOUBLE PRECISION", "BIGINT", "VARCHAR(9)"]) == walked(model, frame)[1]


def test_awkward_text_stays_text(run):
    frame, model = hostile()
    expected = walked(model, frame)[1]
    assert set(expected) == set(model.classes)
    assert run(model, frame, ["TEXT"] * frame.shape[1]) == expected


def test_a_thousand_columns(run):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (20, 1000))).add_prefix("x")
    features = [Feature(name=name, kind="numeric") for name in frame]
    terms = [Term(feature=f, kind=kind, centre=4, scale=3) for f in range(1000) for kind in ("value", "square")]
    model = random_list(0, frame, 2, features, terms)
    assert run(model, frame, ["SMALLINT"] * 1000) == walked(model, frame)[1]


def test_it_works_in_float64(run):
    frame = pd.DataFrame({"x": [1e9 + 1e-5, 1e9 - 1e-5]})
    model = listed([([1.0], 0.0)], [Feature(name="x", kind="numeric")], [Term(feature=0, kind="value", centre=1e9)])
    assert run(model, frame, ["DOUBLE PRECISION"]) == ["yes", "no"]


def test_a_stored_nan_is_missing(run):
    model = listed([([1.0], 0.0)], [Feature(name="x", kind="numeric", fill=-1)], [Term(feature=0, kind="value")])
    frame = pd.DataFrame({"x": [np.nan, 1.0]})
    assert run(model, frame, ["DOUBLE PRECISION"], missing=np.nan) == ["no", "yes"]


def test_dates_are_counted_to_the_day(run):
    years = (1600, 1899, 1900, 1969, 1970, 2000, 2023, 2024, 2100)
    days = [date(year, month, 1) - timedelta(back) for year in years for month in range(1, 13) for back in (1, 0)]
    features = [Feature(name="day", kind="numeric", date_format="%Y-%m-%d"), Feature(name="count", kind="numeric")]
    terms = [Term(feature=0, kind="value"), Term(feature=1, kind="value")]
    model = listed([([1, -1], -0.01), ([-1, 1], -0.01)], features, terms, ["equal", "more", "less"])
    frame = pd.DataFrame({"day": map(str, days), "count": [(day - date(1970, 1, 1)).days for day in days]})
    assert set(run(model, frame, ["DATE", "INTEGER"])) == {"equal"}


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/St_Johns", "Europe/Amsterdam"])
def test_a_moment_is_the_same_in_any_time_zone_of_the_session(postgres_url, zone):
    features = [Feature(name="seen", kind="numeric", date_format="%Y-%m-%d"), Feature(name="days", kind="numeric")]
    terms = [Term(feature=0, kind="value"), Term(feature=1, kind="value")]
    sql = to_sql(listed([([1, -1], -1e-9), ([-1, 1], -1e-9)], features, terms, ["equal", "more", "less"]))
    moments = "generate_series(timestamptz '1890-01-01 00:00:00.25Z', '2030-01-01', '9000 hours 7 minutes') AS seen"
    rows = f"SELECT seen, extract(epoch FROM seen) / 86400 AS days FROM {moments}"
    with psycopg.connect(postgres_url.replace("+psycopg", ""), options=f"-c timezone={zone}") as connection:
        assert connection.execute(f"SELECT DISTINCT {sql} FROM ({rows}) AS t").fetchall() == [("equal",)]


@pytest.mark.parametrize(
    ("categories", "cells", "kind"),
    [
        (["True", "False"], [True, False], "BOOLEAN"),
        (["7", "8"], [7, 8], "INTEGER"),
        (["7", "8"], [7.0, 8.0], "REAL"),
        (["1.0", "0.0"], [True, False], "BOOLEAN"),
        (["7.5", "70"], [7.5, 70], "NUMERIC(9, 4)"),
    ],
)
def test_categories_in_typed_columns(run, categories, cells, kind):
    feature = Feature(name="x", kind="categorical", categories=categories)
    model = listed([([1.0], -0.5)], [feature], [Term(feature=0, kind="category")])
    assert run(model, pd.DataFrame({"x": [*cells, None]}), [kind]) == ["yes", "no", "no"]


def test_lists_without_steps_or_weights(run):
    frame = pd.DataFrame({"age": [1.0]})
    assert run(listed([]), frame, ["REAL"]) == ["no"]
    assert run(listed([([], 1.0)], terms=[]), frame, ["REAL"]) == ["yes"]


@pytest.mark.parametrize(("name", "message"), [("a\0b", "NUL"), ("", "empty")])
def test_what_sql_cannot_name_is_refused(name, message):
    with pytest.raises(InvalidInput, match=message):
        to_sql(listed([([1.0], 0.0)], [Feature(name=name, kind="numeric")], [Term(feature=0, kind="value")]))
