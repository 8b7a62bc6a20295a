"""Numbers, dates, categories and ignored columns."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.data.cells.dates import days_since_epoch
from lunecut.errors import InvalidInput
from tests.data.files.samples import column, delimited, kinds, labelled, parquet, read, workbook

SCATTERED = np.random.default_rng(0).choice(900_000, 100, replace=False).tolist()


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1", "?", "NA", " ", "n/a", "-", "#DIV/0!", "None", "NaN"], ",", [1, *[None] * 8]),
        (["+1", ".5", "2.", "1E3", "007"], ",", [1, 0.5, 2, 1000, 7]),
        (["−1.5", "(2.5)", "3.5-", "１２"], ",", [-1.5, -2.5, -3.5, 12]),
        (["$1,200", "-$5", "($7.50)", "950"], ",", [1200, -5, -7.5, 950]),
        (["12%", "7.5 %", "0"], ",", [12, 7.5, 0]),
        (["1 year", "3 years"], ",", [1, 3]),
        (["1'234.5", "1,23,456"], ";", [1234.5, 123456]),
        (["1,234", "12"], ",", [1234, 12]),
        (["1.234", "12"], ",", [1.234, 12]),
        (["1.234", "2.345"], "\t", [1.234, 2.345]),
        (["1,234", "0,5"], ";", [1.234, 0.5]),
        (["1.234", "1.234.567"], ";", [1234, 1234567]),
        (["1.234", *range(100, 112)], "\t", [1234, *range(100, 112)]),
        (["1,5E-3", "2"], ";", [0.0015, 2]),
    ],
)
def test_spellings_of_numbers(cells, separator, numbers):
    assert column(read(labelled(cells, separator=separator)), "x") == numbers


@pytest.mark.parametrize(("last", "separator"), [("0.5", ","), ("0,5", ";")])
def test_a_first_decimal_after_many_integers(last, separator):
    values = read(labelled([7] * 30_000 + [last], separator=separator)).features().by_name["x"]
    assert values.sum() == 210_000.5


def test_a_doubtful_mark_is_settled_by_another_column_or_an_option():
    assert column(read("x;z;y\n1.234;0,5;a\n2.345;1;b\n"), "x") == [1234, 2345]
    text = labelled(["1,234", "2,345"], separator=";")
    with pytest.raises(InvalidInput, match=r"Line 2, column 'x': '1,234' .*decimal="):
        read(text)
    assert column(read(text, decimal=","), "x") == [1.234, 2.345]
    assert column(read(text, decimal="."), "x") == [1234, 2345]


@pytest.mark.parametrize("stray", ["about 5", "inf", "1e999", "5 kg", "1,5", "0x10"])
def test_stray_text_among_numbers(stray):
    text = labelled([*(number / 4 for number in SCATTERED), stray])
    with pytest.raises(InvalidInput, match=f"Line 102, column 'x': '{stray}'.*numeric=x.*categorical=x"):
        read(text)
    assert column(read(text, numeric=["x"]), "x")[-2:] == [SCATTERED[-1] / 4, None]
    assert column(read(text, missing=[stray]), "x")[-1] is None
    assert column(read(text, categorical=["X"]), "x")[-1] == stray


def test_a_workbook_names_the_row_of_stray_text():
    with pytest.raises(InvalidInput, match="Row 6, column 'x'"):
        read(workbook(data=[[], ["x", "y"], [1, "a"], [], [2, "b"], ["soon", "a"], [3, "b"]]))


def test_plenty_of_text_is_text():
    few = read(labelled(["2", "3", "4", "5more"] * 10))
    assert (kinds(few), few.description.warnings[1:]) == ({"x": "categorical"}, [])
    many = read(labelled(SCATTERED + ["withheld"] * 20))
    assert kinds(many) == {"x": "categorical"}
    assert "numeric=x" in many.description.warnings[0].message


def test_numbers_in_different_units_are_not_mixed():
    assert kinds(read(labelled(["5 kg", "7 lb"] * 4))) == {"x": "categorical"}


def test_more_spellings_of_missing():
    assert column(read(labelled([1, -999, "-999.0", 2]), missing=["-999"]), "x") == [1, None, None, 2]


def test_a_column_set_as_categorical_keeps_every_word():
    table = read(labelled(["NA", "?", "", "-1.0", "na"]), categorical=["X"], missing=["-1"])
    assert column(table, "x") == ["NA", "?", None, None, "na"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["02134", "10001", "NA", " 00501"], ["02134", "10001", None, "00501"]),
        (["7"] * 200 + ["007"], ["7"] * 200 + ["007"]),
        (["01", "02"] * 100 + ["K1"], ["01", "02"] * 100 + ["K1"]),
        (["0", "10", "0 "], [0, 10, 0]),
        (["01.5", "02"], [1.5, 2]),
        (["-05", "07"], [-5, 7]),
    ],
)
def test_digits_with_leading_zeros_are_a_code(cells, values):
    assert column(read(labelled(cells)), "x") == values
    assert column(read(labelled(["007", "012"]), numeric=["x"]), "x") == [7, 12]


@pytest.mark.parametrize(
    ("name", "values"), [("month", [6, 11]), ("StartMinutes", [6, 11]), ("day_code", ["06", "11"])]
)
def test_a_padded_part_of_a_date_is_a_number(name, values):
    assert column(read(labelled(["06", "11"] * 3, name)), name) == values * 3


def test_categories():
    cells = ["None", "-", "unknown", "?", "NA", "Aa", "AA", "aa"]
    assert column(read(labelled(cells)), "x") == ["None", "-", "unknown", None, None, "Aa", "AA", "aa"]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", range(1, 101), "row number"),
        ("", np.random.default_rng(0).permutation(100), "row number"),
        ("Unnamed: 0", range(10), "row number"),
        ("PassengerId", SCATTERED, "identifier"),
        ("CLIENTNUM", SCATTERED, "identifier"),
        ("account", [2**60 + number for number in SCATTERED], "identifier"),
        ("who", [f"u-{number}" for number in SCATTERED], "identifier"),
        ("Ticket", [*SCATTERED, "A/5 21171"], "identifier"),
        ("review", [f"It broke after {number} days of use" for number in SCATTERED], "text"),
        ("population", SCATTERED, "numeric"),
        ("area", sorted(SCATTERED), "numeric"),
        ("amount_paid", SCATTERED, "numeric"),
        ("year", range(1950, 2020), "numeric"),
        ("age", range(1, 90), "numeric"),
        ("store_id", [1, 2, 3] * 30, "categorical"),
        ("flag", [0, 0, 1] * 30, "numeric"),
        ("surname", [f"n{number % 150}" for number in range(500)], "categorical"),
    ],
)
def test_identifiers_are_ignored_and_kept(name, cells, kind):
    table = read(labelled(cells, name))
    assert list(kinds(table).values()) == [kind]
    assert [str(cell) for cell in column(table, name or "column_1")] == [str(cell) for cell in cells]


def test_a_measurement_called_number():
    rows = [[0.5, number, "ab"[number % 2]] for number in SCATTERED]
    assert kinds(read(delimited([["z", "Reynolds number", "y"], *rows])))["Reynolds number"] == "numeric"


def test_kinds_can_be_overridden():
    text = "id,a,b,y\n1,1,5,p\n2,2,6,q\n"
    table = read(text, numeric=["id"], categorical=["a"], ignored=["b"])
    assert kinds(table) == {"id": "numeric", "a": "categorical", "b": "ignored on request"}
    with pytest.raises(InvalidInput, match=r"no column 'c'.*ignored="):
        read(text, ignored=["c"])
    with pytest.raises(InvalidInput, match="'y' is the label"):
        read(text, ignored=["y"])


DATE_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%d %b %Y", "%d-%b-%y", "%d%b%Y"),
    *("%B %d, %Y", "%a, %d %b %Y %H:%M:%S %z", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S.%f", "%m/%d/%Y %I:%M %p"),
    *("%Y%m%dT%H%M%S", "%Y-%m", "%b %Y", "%Y-%m-%d %H:%M:%S %Z", "%Y年%m月%d日"),
]


@settings(max_examples=10)
@given(st.lists(st.integers(0, 2 * 10**12), min_size=2, max_size=5))
@pytest.mark.parametrize("form", DATE_FORMATS)
def test_dates_agree_with_strptime(form, milliseconds):
    moments = [datetime(1970, 1, 31, tzinfo=UTC) + timedelta(milliseconds=step) for step in [0, *milliseconds]]
    cells = [moment.strftime(form) for moment in moments]
    table = read(labelled(cells), latest_year=2068)
    stored = table.description.columns[0].date_format
    for date_format in (form, stored):
        expected = [days_since_epoch(cell, date_format) for cell in cells]
        assert table.features().by_name["x"].tolist() == expected


def test_two_digit_years_that_land_in_the_future():
    births = labelled(["25/03/85", "14/07/65"])
    with pytest.raises(InvalidInput, match=r"Line 3, column 'x': '14/07/65' may lie .* latest_year="):
        read(births)
    table = read(births, latest_year=2026)
    assert column(table, "x") == ["1985-03-25", "1965-07-14"]
    assert column(read(labelled(["01/02/30", "01/02/26"]), like=table), "x") == ["1930-02-01", "2026-02-01"]
    due = datetime.now(UTC).year + 2
    assert column(read(labelled([f"25/03/{due % 100}"] * 2)), "x") == [f"{due}-03-25"] * 2


def test_far_dates_as_spark_writes_them():
    days = [datetime(1500, 1, 2), datetime(9999, 12, 31)]
    table = read(parquet({"x": days, "y": ["a", "b"]}, use_deprecated_int96_timestamps=True))
    assert column(table, "x") == ["1500-01-02", "9999-12-31"]


def test_a_time_is_the_one_that_it_shows_but_was_utc_in_older_datasets():
    cells = ["2024-01-31T12:00:00+05:30", "2024-01-31 06:30Z", "2024-01-30 22:30:00 -0800", "2024-01-31 06:30"]
    table = read(labelled(cells))
    assert [cell[8:16] for cell in column(table, "x")] == ["31T12:00", "31T06:30", "30T22:30", "31T06:30"]
    assert column(read(labelled(cells[:2])), "x") == column(table, "x")[:2]
    columns = [table.description.columns[0].model_copy(update={"local_time": False})]
    older = replace(table, description=table.description.model_copy(update={"columns": columns}))
    for some in (cells, cells[:2]):
        assert set(column(read(labelled(some), like=older), "x")) == {"2024-01-31T06:30:00"}


def test_day_and_month_that_could_be_swapped():
    text = labelled(["01/01/2024", "01/02/2024"])
    with pytest.raises(InvalidInput, match=r"Line 3, column 'x': '01/02/2024'.*day_first="):
        read(text)
    assert column(read(text, day_first=True), "x")[1] == "2024-02-01"
    assert column(read(text, day_first=False), "x")[1] == "2024-01-02"
    assert column(read("x,z,y\n01/02/2024,01/31/2024,a\n03/04/2024,,b\n"), "x") == ["2024-01-02", "2024-03-04"]


def test_an_impossible_date():
    with pytest.raises(InvalidInput, match="'2023-02-29' is not a date"):
        read(labelled(["2023-02-27", "2023-02-28", "2023-02-29"]))


@pytest.mark.parametrize("cells", [["1.2.10", "1.3.11"], ["10-19", "20-29"], ["18.00.00", "19.00.00"], ["may", "jun"]])
def test_what_only_resembles_a_date(cells):
    assert kinds(read(labelled(cells * 3))) == {"x": "categorical"}


def test_parquet_types():
    columns = {
        "small": pa.array([0.1, None], pa.float32()),
        "price": [Decimal("1.234"), Decimal("2.500")],
        "flag": [True, False],
        "at": pa.array([0, 1500], pa.timestamp("ms", "Europe/Paris")),
        "took": [timedelta(seconds=90), None],
        "home": [{"city": "A"}, {"city": None}],
        "tags": [["a"], []],
        "raw": [b"\xff", b"\0"],
        "user_id": [2**62 + 1, 2**62 + 2],
        "y": pa.array([1, 2]).dictionary_encode(),
    }
    assert read(parquet(columns)).records()[0] == {
        "small": 0.1,
        "price": 1.234,
        "flag": "true",
        "at": "1970-01-01T01:00:00.000",
        "took": 90,
        "home.city": "A",
        "tags": '["a"]',
        "raw": "ff",
        "user_id": str(2**62 + 1),
        "y": "1",
    }


def test_json_cells():
    records = [
        {"n": 1, "c": 7, "o": {"a": True}, "y": 1.0},
        {"n": float("nan"), "c": "7", "y": "1"},
        {"c": "NaN x", "y": 2},
    ]
    table = read(json.dumps(records), categorical=["c"])
    assert [column(table, name) for name in ("n", "c", "o.a", "y")] == [
        [1, None, None],
        ["7", "7", "NaN x"],
        ["true", None, None],
        ["1", "1", "2"],
    ]


def test_arff_declarations_and_sparse_rows():
    head = "@relation r\n@attribute x real [0, 9]\n@attribute c{1,2}\n@attribute y {no,'it\\'s'}\n@inputs x\n@data\n"
    dense = read(head + "0,1,no\n2.5,2,'it\\'s'\n?,1,?\n")
    assert dense.records() == [{"x": 0, "c": "1", "y": "no"}, {"x": 2.5, "c": "2", "y": "it's"}]
    assert dense.description.unlabelled_rows == 1
    assert read(head + "{}\n{0 2.5, 1 2, 2 'it\\'s'}\n").digest() == dense.digest()


def test_short_years_that_come_first():
    assert column(read(labelled([f"21-03-{day:02}" for day in range(1, 29)])), "x")[-1] == "2021-03-28"
