"""Files read like an earlier one: next week's export, and files sent for prediction."""

import json

import numpy as np
import pytest

from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.data.files.description import TableDescription
from lunecut.data.files.reader import read_for_prediction
from lunecut.errors import InvalidInput
from tests.data.files.samples import CLEAN, NAMES, ROWS, column, delimited, download, kinds, labelled, predicted, read


def raw(data, table, **options):
    return raw_matrix(learn_features(table.features()), predicted(data, table, **options).columns)


def test_like_lends_label_names_kinds_and_formats():
    first = read("Y;zip;day;sum\na;01;31/01/2024;1.234,5\nb;02;30/01/2024;2\n", label="Y", categorical=["zip"])
    later = read("SUM;y;Zip;Day;new\n1.234;a;03;01/02/2024;5\n2.000;b;04;02/02/2024;6\n", like=first)
    assert later.records()[0] == {"sum": 1234, "Y": "a", "zip": "03", "day": "2024-02-01", "new": 5}


def test_like_lends_the_options_that_settled_doubts():
    first = read("x,y\n1,a\nsoon,b\n2,NA\n", numeric=["x"], missing_labels="skip")
    later = read("x,y\nlater,b\n2,NA\n3,a\n", like=first)
    assert column(later, "x") == [None, 3]
    assert kinds(read("x,y\nlater,b\n3,a\n", like=first, categorical=["x"])) == {"x": "categorical"}


def test_like_lends_the_spelling_of_classes():
    first = read("x,y\n1,Yes\n2,1\n")
    assert column(read("x,y\n1,YES\n2,1.0\n", like=first), "y") == ["Yes", "1"]


def test_like_keeps_an_identifier_ignored_in_a_short_file():
    assert kinds(read(delimited([NAMES, ROWS[0]]), like=read(CLEAN))) == kinds(read(CLEAN))


def test_a_description_holds_no_cells_and_survives_json():
    description = read(CLEAN).description
    text = description.model_dump_json()
    assert TableDescription.model_validate_json(text) == description
    assert not any(str(ROWS[0][place]) in text for place in (0, 2, 3, 4))


@pytest.mark.parametrize(
    "rows",
    [
        [NAMES[:-1], *(row[:-1] for row in ROWS)],
        [NAMES, *([*row[:-1], ["", "NA", "Yes"][place % 3]] for place, row in enumerate(ROWS))],
        [[name.upper() for name in NAMES[::-1]], *(row[::-1] for row in ROWS)],
        ROWS,
        [row[:-1] for row in ROWS],
        [row[1:-1] for row in ROWS],
    ],
)
def test_prediction_needs_no_label_and_loses_no_row(rows):
    table = read(CLEAN)
    np.testing.assert_array_equal(raw(delimited(rows), table), raw(CLEAN, table))


def test_prediction_of_one_row_or_one_column():
    table = read(labelled(["New York", "Paris", "Paris"]))
    np.testing.assert_array_equal(raw('x\nNew York\n""\nRome\n', table), [[1], [np.nan], [UNSEEN]])
    assert raw("x\n1,5\n", read(labelled([1, 2])), separator=";").tolist() == [[1.5]]
    assert raw('{"x": 3}', read(labelled([1, 2]))).tolist() == [[3]]


def test_prediction_keeps_rows_with_only_an_identifier_or_gaps():
    rows = predicted("customer_id,age,income,city,joined\nC1,,,,\nC2,?,NA,,\n,,,Paris,\n", read(CLEAN))
    assert len(rows) == 3


def test_a_number_and_its_text_are_one_category():
    table = read(labelled(["7", "True", "w", "7"]))
    records = [{"x": value} for value in (7, "7", 7.0, "7.0", True)]
    assert raw(json.dumps(records), table).ravel().tolist() == [0, 0, 0, 0, 1]


def test_prediction_uses_the_stored_date_order():
    table = read(labelled(["01/31/2024", "01/02/2024"]))
    assert raw("x\n01/02/2024\n2024-01-02\n", table).ravel().tolist() == [19724, 19724]
    with pytest.raises(InvalidInput, match="'31/01/2024' is not a date"):
        raw("x\n31/01/2024\n", table)


def test_a_download_is_not_read_with_the_decimal_mark_of_its_source():
    for separator in ";,":
        table = read(labelled(["1,234", "2,345"], separator=separator), decimal=",")
        for data in (download(table), labelled(["1,234", "2,345"], separator=separator)):
            assert raw(data, table).ravel().tolist() == [1.234, 2.345]


def test_a_file_read_by_options_can_be_predicted_without_them():
    for text, options in [
        ("x:y\n1:a\n2:b\n", {"separator": ":"}),
        ("3,1,2\n5,6,0\n7,8,1\n", {"header": True}),
        ("a,b\nc,d\ne,f\n", {"header": False}),
        ("a,b\n1,2\n3,4\n5,6\n7,8\n9,9\nx,y\n1,p\n2,q\n", {"skip_rows": 6}),
    ]:
        table = read(text, **options)
        expected = raw_matrix(learn_features(table.features()), table.features())
        for data in (text, download(table)):
            np.testing.assert_array_equal(raw(data, table), expected)


def test_prediction_refuses_what_it_cannot_use():
    table = read(CLEAN)
    with pytest.raises(InvalidInput, match="lacks the column 'age'"):
        predicted(CLEAN.replace("age", "years"), table)
    assert "age" not in predicted(CLEAN.replace("age", "years"), table, exclude=["age"]).columns.by_name
    for cell in ("many", "12%"):
        with pytest.raises(InvalidInput, match=f"Line 2, column 'x': '{cell}'"):
            predicted(f"x\n{cell}\n{cell}\n", read(labelled([1, 2])))


def test_prediction_skips_no_uneven_row_unasked():
    text = "x,z,y\n1,2,a\n3,4,5,b\n6,7,b\n8,9,a\n"
    with pytest.raises(InvalidInput, match="Line 3"):
        predicted(text, read(text, uneven_rows="skip"))


def test_the_reply_keeps_identifiers():
    rows = predicted(delimited([[*NAMES, "label"], [*ROWS[0], "=x"]]), read(CLEAN))
    reply = download(rows, {"label": ["no"], "confidence": np.array([0.75])})
    assert reply == "row,customer_id,label,label_2,confidence\n0,C0000,'=x,no,0.75\n"


def test_an_imported_model_has_only_its_features():
    features = [Feature(name="day", kind="numeric", date_format="%d/%m/%Y"), Feature(name="c", kind="categorical")]
    rows = read_for_prediction(b"id,C,Day\n9,07,01/02/1970\n", features, None, ReadOptions(), TableLimits())
    assert rows.columns.by_name["day"].tolist() == [31]
    assert rows.columns.by_name["c"].values == ["07"]
    assert download(rows) == "row,id\n0,9\n"
