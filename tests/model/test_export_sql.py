from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
import sqlglot

from lunecut.core.options.training import Reason, Scale
from lunecut.data.cells.columns import Before
from lunecut.data.cells.dates import date_part
from lunecut.data.cells.feature import Feature
from lunecut.errors import InvalidInput
from lunecut.model.loading import Model
from lunecut.model.terms import Term
from tests.model.engines import ENGINES, FAILURES, connected
from tests.model.lists import (
    SCORECARD_TERMS,
    every_calibration,
    hostile,
    in_points,
    listed,
    random_list,
    table,
    trained,
    walked,
)

TYPES = ["DOUBLE PRECISION", "INTEGER", "TEXT", "TIMESTAMP"]
DAY = Feature(name="day", kind="numeric", date_format="%Y-%m-%d")


@pytest.fixture(params=ENGINES)
def engine(request):
    with connected(request.param, request) as engine:
        yield engine


@pytest.fixture(params=["expression", "query"])
def run(request, engine):
    """Stores a frame under the given column types, and gives the export's label for each row."""

    def labels(model, frame, types, missing=None):
        engine.store(frame, types, missing)
        if request.param == "expression":
            return engine.frame(f"SELECT {Model(model).to_sql()} AS x FROM t ORDER BY place").x.tolist()
        query = Model(model).to_sql(dialect=engine.dialect, table="t", prefix="our_", reasons=0)
        return engine.frame(query).sort_values("place").our_label.tolist()

    return labels


def comparing(feature, term=None):
    """A list that says whether the feature's value, or its term, is `equal` to the column `count`."""
    terms = [term or Term(feature=0, kind="value"), Term(feature=1, kind="value")]
    features = [feature, Feature(name="count", kind="numeric")]
    return listed([([1, -1], -1e-9), ([-1, 1], -1e-9)], features, terms, ["equal", "more", "less"])


def assert_answers(got, model, frame, reasons_for=None):
    """The rows of a whole query are what Python gives."""
    loaded, (steps, labels) = Model(model), walked(model, frame)
    chances = loaded.predict_proba(frame)
    assert (got.step.tolist(), got.label.tolist()) == (steps, labels)
    np.testing.assert_allclose(got.filter(like="probability_").to_numpy(float), chances, atol=1e-7)
    own = chances[np.arange(len(labels)), [model.endings[step].label for step in steps]]
    np.testing.assert_allclose(got.confidence.to_numpy(float), own, atol=1e-7)
    if model.scale:
        np.testing.assert_allclose(got.score.to_numpy(float), loaded.scores(frame), atol=0.05)
    if model.shifts() is not None:
        found = got.filter(like="reason_").to_numpy().reshape(len(frame), 3, 2)
        reasons = [[Reason(wording=wording, code=code) for wording, code in row if wording] for row in found]
        assert reasons == loaded.reasons(frame, reasons_for=reasons_for)


@pytest.mark.parametrize("date_type", ["TIMESTAMP", "TEXT"])
def test_every_form_of_term_gives_the_walks_labels(run, date_type):
    frame = table(400)
    for seed in range(3):
        model = random_list(seed, frame, terms=SCORECARD_TERMS)
        assert run(model, frame, ["DOUBLE PRECISION", "INTEGER", "TEXT", date_type]) == walked(model, frame)[1]


def test_every_calibration_and_decision(engine):
    engine.store(frame := table(150), TYPES)
    reasons = {"age": Reason(code="7", wording="It's the age"), "plan": Reason(code="9", wording="Use")}
    terms = {"scale": Scale(label="b", score=600, odds=50, double=40), "reasons": reasons | {"visits": reasons["plan"]}}
    for name, model in every_calibration(frame).items():
        print(name)
        model = model.model_copy(update=terms)
        assert_answers(engine.frame(Model(model).to_sql(dialect=engine.dialect, table="t")), model, frame)
        if model.decision or model.doubt:
            assert engine.frame(f"SELECT {Model(model).to_sql()} AS x FROM t").x.tolist() == walked(model, frame)[1]


@pytest.mark.parametrize("steps", [2, 6])
def test_reasons_for_one_class(engine, steps):
    engine.store(frame := table(100), TYPES)
    model = in_points(0, frame, "abc", steps=steps)
    got = engine.frame(Model(model).to_sql(dialect=engine.dialect, table="t", reasons_for="c"))
    assert_answers(got, model, frame, "c")


def test_reasons_of_a_row_whose_points_are_the_average(engine):
    features = [Feature(name=name, kind="numeric") for name in "xy"]
    model = listed([([1.0, 1.0], -1.0)], features, [Term(feature=f, kind="value") for f in (0, 1)], "ab")
    engine.store(frame := pd.DataFrame({"x": [1, -1, 0, 2], "y": [-1, 1, 0, 2]}), ["INTEGER"] * 2)
    got = engine.frame(Model(model).to_sql(dialect=engine.dialect, table="t"))
    assert got.reason_1.tolist() == ["y", "x", None, "x"]
    assert_answers(got, model, frame)


def test_reasons_that_sql_cannot_give_are_refused_or_said_to_be_absent():
    model = Model(every_calibration(table(50))["three classes, decided"])
    assert model.to_sql(dialect="duckdb", table="t").startswith("-- Reasons under this version's decision")
    with pytest.raises(InvalidInput, match="decision"):
        model.to_sql(dialect="duckdb", table="t", reasons=1)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "spark"])
def test_the_other_dialects_mean_the_same_when_read_back(dialect, request):
    frame = table(100)
    model = in_points(1, frame, "ab", 0.02, steps=2)
    (query,) = sqlglot.transpile(Model(model).to_sql(dialect=dialect, table="t"), dialect, "duckdb")
    with connected("duckdb", request) as engine:
        engine.connection.execute("CREATE MACRO raise_error(said) AS error(said)")
        engine.store(frame, TYPES)
        assert_answers(engine.frame(query), model, frame)


def test_a_query_keeps_the_tables_columns_and_reads_only_those_that_count(engine):
    features = [Feature(name=name, kind="numeric") for name in ("absent", "Step", "value")]
    model = listed([([0.0, 1.0, 1.0], 0.0)], features, [Term(feature=f, kind="value") for f in range(3)], "ab")
    engine.store(pd.DataFrame({"Step": [1, -1], "value": 0, "type": "x"}), ["INTEGER", "INTEGER", "TEXT"], table="a; b")
    engine.connection.execute('CREATE TEMPORARY VIEW seen AS SELECT * FROM "a; b"')
    for name in ("a; b", "seen"):
        got = engine.frame(Model(model).to_sql(dialect=engine.dialect, table=name, reasons=0))
        assert " ".join(got) == "place Step value type label probability_a probability_b confidence step_"
        assert got.label.tolist() == ["b", "a"]


@pytest.mark.parametrize("name", ["age", "plan", "joined"])
def test_a_misnamed_column_fails(run, name):
    frame = table(20)
    with pytest.raises(FAILURES):
        run(in_points(0, frame, "ab"), frame.rename(columns={name: "other"}), TYPES)


@pytest.mark.parametrize(
    ("written", "kind", "cells"),
    [
        ({}, "TEXT", ["1,200", "$5k", "many", "1-2", "1.2.3", "E5", "5E", "--5", "+", "inf", "1e100"]),
        ({}, "DOUBLE PRECISION", [np.inf, -1e100]),
        ({"clock": "h:mm"}, "TEXT", ["late", "1:75", "1:02:75", "1:02:03:04", ":30", "1:02 PM"]),
        ({"date_format": "%d/%m/%y"}, "TEXT", ["03/04/20", "soon", "2020-01-01 01:05 PM", "1700000000", "20x0-01-01"]),
        ({"date_format": "%Y-%m-%d"}, "TEXT", ["2023-02-29", "2020-04-31 12:00", "2020-13-01", "2020-01-01 25:00"]),
    ],
)
def test_a_cell_that_sql_cannot_read_fails(run, written, kind, cells):
    model = comparing(Feature(name="x", kind="numeric", **written))
    assert run(model, pd.DataFrame({"x": ["-1.5e2"], "count": -150}), [kind, "INTEGER"]) == ["equal"]
    for cell in cells:
        with pytest.raises(FAILURES):
            print(cell, run(model, pd.DataFrame({"x": [cell], "count": 0}), [kind, "INTEGER"]))


@pytest.mark.parametrize("kind", ["BIGINT", "NUMERIC(20, 8)", "REAL", "DOUBLE PRECISION", "TEXT"])
def test_ordinary_columns_of_numbers_are_read(run, kind):
    cells = {"BIGINT": [0, -7, 2**40], "TEXT": [" 12 ", "+3", "-.5", "5.", "1E+3", "2.5e-1", "007"]}
    cells = cells.get(kind, [0, -0.5, 2**-8, 2.0**34])
    frame = pd.DataFrame({"x": pd.array([*cells, None], object), "count": [*map(float, cells), 0]})
    assert set(run(comparing(Feature(name="x", kind="numeric")), frame, [kind, "DOUBLE PRECISION"])) == {"equal"}


def test_a_marker_is_found_in_four_bytes(run):
    model = comparing(Feature(name="x", kind="numeric", missing=["-99.9", "99999999"], fill=7))
    assert run(model, pd.DataFrame({"x": [-99.9, 2], "count": [7, 2]}), ["REAL", "INTEGER"]) == ["equal"] * 2
    frame = pd.DataFrame({"x": [99_999_999, 10**8], "count": [7, 10**8]})
    assert run(model, frame, ["DOUBLE PRECISION", "INTEGER"]) == ["equal"] * 2


def test_a_curve_reads_as_on_the_card(run):
    terms = [
        Term(feature=0, kind="value", centre=low, scale=high - low, low=low, high=high)
        for low, high in ((0, 2), (2, 5))
    ]
    terms += [Term(feature=0, kind="missing"), Term(feature=0, kind="code", code=-9)]
    model = listed([([30, -12, 7, 50], -19.5)], [Feature(name="x", kind="numeric", fill=1, high=9)], terms)
    model = model.model_copy(update={"steps": [model.steps[0].model_copy(update={"spread": 1.0})]})
    lines = [line.strip() for line in Model(model).to_sql(dialect="duckdb", table="t").splitlines()]
    assert lines[lines.index("WHEN x__value IS NULL THEN 22") + 1 :][:5] == [
        "WHEN x__value = -9 THEN 50",
        "WHEN x__value < 0 THEN 0",
        "WHEN x__value < 2 THEN 0 + 30 * (x__value) / 2",
        "WHEN x__value < 5 THEN 30 - 12 * (x__value - 2) / 3",
        "ELSE 18",
    ]
    frame = pd.DataFrame({"x": [None, -9, -8, 1.29, 1.31, 4.6, 4.7, 99]})
    assert run(model, frame, ["DOUBLE PRECISION"]) == ["yes", "yes", "no", "no", "yes", "yes", "no", "no"]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"], indirect=True)
def test_many_steps_on_few_scorecards(engine):
    engine.store(frame := table(10), TYPES)
    model = in_points(0, frame, "abc", steps=3)
    steps = [step.model_copy(update={"bias": step.bias - 110}) for step in model.steps]
    for turn in range(1, 110):
        shared = ({"weights": [], "scorecard_of": place, "bias": steps[place].bias + turn} for place in range(3))
        steps += [step.model_copy(update=own) for step, own in zip(steps, shared, strict=False)]
    odds = model.calibration.model_copy(update={"sharpness": [0.03] * len(steps)})
    model = model.model_copy(update={"steps": steps, "calibration": odds})
    query = Model(model).to_sql(dialect=engine.dialect, table="t")
    assert query.count("AS points__") == 3
    got = engine.frame(query)
    assert got.step.tolist() == walked(model, frame)[0]
    np.testing.assert_allclose(got.filter(like="probability_").to_numpy(float), Model(model).predict_proba(frame))


def test_more_classes_than_a_function_has_arguments(engine):
    engine.store(frame := table(10), TYPES)
    model = in_points(0, frame, [f"c{code}" for code in range(130)], 0.001, steps=2)
    assert_answers(engine.frame(Model(model).to_sql(dialect=engine.dialect, table="t")), model, frame)


def test_a_trained_model_gives_the_walks_labels(run):
    frame, model = table(400).drop(columns="joined"), trained(3)[2]
    assert run(model, frame, ["DOUBLE PRECISION", "BIGINT", "VARCHAR(9)"]) == walked(model, frame)[1]


def test_awkward_text_stays_text(run):
    frame, model = hostile()
    expected = walked(model, frame)[1]
    assert set(expected) == set(model.classes)
    assert run(model, frame, ["TEXT"] * frame.shape[1]) == expected


@pytest.mark.parametrize("engine", ["sqlite", "postgres"], indirect=True)  # which limit columns and depth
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


def test_dates_are_counted_to_the_day_and_the_month(run):
    years = (1600, 1899, 1900, 1969, 1970, 2000, 2023, 2024, 2100)
    days = [date(year, month, 1) - timedelta(back) for year in years for month in range(1, 13) for back in (1, 0)]
    frame = pd.DataFrame({"day": map(str, days), "count": [(day - date(1970, 1, 1)).days for day in days]})
    assert set(run(comparing(DAY), frame, ["DATE", "INTEGER"])) == {"equal"}
    months = Term(feature=0, kind="points", cycle="month", points=tuple((month, month) for month in range(12)))
    frame["count"] = date_part(frame["count"].to_numpy(float), "month")
    assert set(run(comparing(DAY, months), frame, ["TEXT", "INTEGER"])) == {"equal"}


@pytest.mark.parametrize(("local_time", "hours"), [(False, [0.5, 8, 6, 6]), (True, [6] * 4)])
def test_an_offset_counts_unless_the_date_is_in_local_time(run, local_time, hours):
    days = [f"1970-01-01{time}" for time in ("T06:00:00+05:30", " 06:00:00.000-02", "T06:00Z", " 06:00:00 UTC")]
    model = comparing(DAY.model_copy(update={"local_time": local_time}))
    frame = pd.DataFrame({"day": days, "count": np.divide(hours, 24)})
    assert set(run(model, frame, ["TEXT", "DOUBLE PRECISION"])) == {"equal"}


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/St_Johns", "Europe/Amsterdam"])
@pytest.mark.parametrize("dialect", ["postgres", "duckdb"])
def test_a_moment_is_the_same_in_any_time_zone_of_the_session(request, dialect, zone):
    model, first = (
        Model(comparing(DAY)),
        "1890" if dialect == "postgres" else "1940",
    )  # DuckDB's text cuts an odd offset
    ends = f"timestamptz '{first}-01-01 00:00:00.25Z', timestamptz '2030-01-01', interval '9000 hours 7 minutes'"
    rows = f'SELECT "day", extract(epoch FROM "day") / 86400 AS "count" FROM generate_series({ends}) AS days("day")'
    with connected(dialect, request) as engine:
        engine.connection.execute(f"SET timezone = '{zone}'; CREATE TEMPORARY VIEW seen AS {rows}")
        assert set(engine.frame(f"SELECT {model.to_sql()} AS x FROM seen").x) == {"equal"}
        query = model.to_sql(dialect=dialect, table="seen")
        assert set(engine.frame(f"SELECT label FROM ({query}) AS answers").label) == {"equal"}


@pytest.mark.parametrize("engine", ["postgres", "duckdb"], indirect=True)
def test_a_local_time_is_never_taken_from_the_sessions_zone(engine, run):
    model = comparing(DAY.model_copy(update={"local_time": True}))
    frame = pd.DataFrame({"day": ["1970-01-01 06:00:00+00"], "count": 0.25})
    engine.connection.execute("SET timezone = 'UTC'")
    assert run(model, frame, ["TIMESTAMPTZ", "REAL"]) == ["equal"]
    engine.connection.execute("SET timezone = 'Asia/Kolkata'")
    assert run(model, frame, ["TIMESTAMP", "REAL"]) == ["equal"]
    assert run(model, pd.DataFrame({"day": [-3], "count": -3}), ["SMALLINT", "REAL"]) == ["equal"]
    with pytest.raises(FAILURES):
        run(model, frame, ["TIMESTAMPTZ", "REAL"])


@pytest.mark.parametrize(
    ("clock", "kind", "seconds"),
    [
        ("h:mm", "TIME", {"13:45:10": 49_510, "00:00:00.5": 0.5}),
        ("h:mm", "TEXT", {"9:05": 32_700, "100:00:01": 360_001, "1:02.5": 62.5, "75": 75, "NA": 0}),
        ("m:ss", "TEXT", {"9:05": 545, "1:00:00": 3600}),
    ],
)
def test_a_clock_counts_seconds(run, clock, kind, seconds):
    frame = pd.DataFrame({"at": list(seconds), "count": list(seconds.values())})
    model = comparing(Feature(name="at", kind="numeric", clock=clock))
    assert set(run(model, frame, [kind, "DOUBLE PRECISION"])) == {"equal"}


@pytest.mark.parametrize(
    ("written", "rows"),
    [
        ({"date_format": "%Y-%m-%d"}, [("2020-02-27", 3, "2020-03-01"), (None, 0, "2020-03-01")]),
        ({"clock": "h:mm"}, [("23:00:00", 7200, "01:00:00"), ("01:00:00", 60, "01:01:00"), ("01:00:00", 0, None)]),
    ],
)
def test_a_time_counts_as_its_distance_before_another(run, written, rows):
    before = Before(column="end", date_format=written.get("date_format"))
    model = comparing(Feature(name="start", kind="numeric", clock=written.get("clock"), before=before))
    model = model.model_copy(update={"features": [*model.features, Feature(name="end", kind="numeric", **written)]})
    assert set(run(model, pd.DataFrame(rows, columns=["start", "count", "end"]), ["TEXT", "INTEGER", "TEXT"])) == {
        "equal"
    }


@pytest.mark.parametrize(
    ("categories", "cells", "kind"),
    [
        (["True", "False"], [True, False], "BOOLEAN"),
        (["7", "8"], [7, 8], "INTEGER"),
        (["7", "8"], [7.0, 8.0], "REAL"),
        (["1.0", "0.0"], [True, False], "BOOLEAN"),
        (["7.5", "70"], [7.5, 70], "NUMERIC(9, 4)"),
        (["7.5", "70"], ["7,5", "70"], "TEXT"),
        (["New York", "York"], ["new   york.", "York"], "TEXT"),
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
        Model(listed([([1.0], 0.0)], [Feature(name=name, kind="numeric")], [Term(feature=0, kind="value")])).to_sql()


def test_names_that_differ_only_in_case_need_an_engine_that_tells_them_apart():
    model = Model(comparing(Feature(name="Count", kind="numeric")))
    assert model.to_sql(dialect="postgres")
    with pytest.raises(InvalidInput, match="letter case"):
        model.to_sql(dialect="duckdb", table="t")
