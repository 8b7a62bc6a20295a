"""No real row is lost, and none is made up. In a file sent for prediction each keeps its place."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.errors import InvalidInput
from tests.data.files.samples import column, delimited, download, predicted, read, workbook

NAMES = ["rating", "a", "b"]
TABLE = read(
    delimited([[*NAMES, "y"], *([word, 1.5, 2, word[0]] for word in ["average", "total", "not at all good"] * 3)])
)
NAN = np.nan


def values(data, name="a", table=TABLE, **options):
    return predicted(data, table, **options).columns.by_name[name]


NUMBERS = st.sampled_from(["", "", "NA", 1, 2, 3])
ROWS = st.lists(st.tuples(st.sampled_from(["", "average", "Total", "not at all good"]), NUMBERS, NUMBERS), min_size=1)


@settings(max_examples=150)
@given(ROWS, st.sampled_from(",;\t"), st.booleans())
def test_each_row_keeps_its_place(rows, separator, header):
    rows = rows if header else [*rows, ("average", 1, 2)]
    found = values(delimited([NAMES] * header + rows, separator), header=None if header else False)
    np.testing.assert_array_equal(found, [a if isinstance(a, int) else NAN for _, a, _ in rows])


def test_an_empty_row_of_a_sheet_keeps_its_place():
    np.testing.assert_array_equal(values(workbook(data=[NAMES, [], ["", 1, 1], [], ["", 2, 2]])), [NAN, 1, NAN, 2])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
def test_an_empty_line_of_a_single_column_is_a_row(end):
    table = read("a,y\n1,p\n2,q\n")
    np.testing.assert_array_equal(
        values(end.join(["a", "", "1", "", " ", "2", ""]), table=table), [NAN, 1, NAN, NAN, 2]
    )
    with pytest.raises(InvalidInput, match="Line 4, column 'a'"):
        values(end.join(["a", "1", "", "many"]), table=table)


@pytest.mark.parametrize(
    ("body", "line"),
    [
        (",low,high\n,1,2\n,3,4\n", 2),
        ("-,-,-\n,1,2\n,3,4\n", 2),
        (",1,2\nC7\n,3,4\n", 3),
        (",1,2\n#7,5\n,3,4\n", 3),
        (",1,2\nC7,,\nrating,a,b\n,3,4\n", 3),
        (",1,2\n,3,4\nSum,4,6\n", 4),
        (",1,2\n,3,4\nSource: our own,,\n", 4),
    ],
)
def test_a_row_in_doubt_is_named(body, line):
    with pytest.raises(InvalidInput, match=f"^Line {line} "):
        values("rating,a,b\n" + body)


def test_the_reply_numbers_rows_as_the_file_does():
    text = "row,rating,a,b\nx,,1,2\ny,,1,2,3\n,,,\nz,,3,4\n"
    assert download(predicted(text, TABLE, uneven_rows="skip")) == "row_2,row\n0,x\n2,\n3,z\n"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("firm,size,staff,y\nShell,5,1,1\nBP,9,4,0\nTotal,3,,1\n", 3),
        ("rating,score,extra,y\ngood,0.2,1,1\npoor,0.4,2,0\naverage,0.9,,1\n", 3),
        ("firm,size,y\nShell,5,1\nBP,9,0\nEni,1,1\nTotal,15,2\nAverage,5,0.67\n", 3),
        ("y,a,b\np,1,2\nq,3,4\nq,,\nSource: our own,,\n", 3),
    ],
)
def test_an_upload_loses_only_totals_that_add_up(text, rows):
    assert len(read(text, label="y")) == rows


def test_copies_of_a_first_row_are_not_taken_for_headers():
    text = "red,small,p\nblue,big,q\ngreen,tall,r\n" * 5
    with pytest.raises(InvalidInput, match=r"Line 4 .*header=false"):
        read(text)
    assert [len(read(text, header=header)) for header in (False, True)] == [15, 10]
    assert len(read("x,y\n1,p\nx,y\n2,q\n" * 5)) == 10


def test_a_row_of_categories_may_spell_the_header():
    table = read("home,away,y\n" + "home,away,p\naway,home,q\nhome,home,p\n", header=True)
    assert len(predicted("home,away\naway,home\nhome,away\n", table)) == 2


def test_a_first_row_with_stray_words_is_not_taken_for_units():
    with pytest.raises(InvalidInput, match="Line 2, column 'a'"):
        read("a,b,y\npending,unknown,p\n1,2,p\n3,4,q\n")


ANSWERS = [[row * 7 % 50, ["Agree", "Disagree"][row % 2], ["Red", "", ""][row % 3], "yn"[row % 2]] for row in range(30)]


@pytest.mark.parametrize("save", [delimited, lambda rows: workbook(data=rows)])
@pytest.mark.parametrize(
    "questions", [["Your age?", "Do you agree?", "Which colours?", "Again?"], ["", "Response", "Red", "Response"]]
)
def test_a_surveys_second_header_row(save, questions):
    names = ["age", "Q1", "Q2", "Q3"]
    clean, survey = save([names, *ANSWERS]), save([names, questions, *ANSWERS])
    with pytest.raises(InvalidInput, match=r"(Line|Row) 2 .*note_rows=1"):
        read(survey)
    table = read(survey, note_rows=1)
    assert table.records() == read(clean).records()
    assert [len(predicted(later, table)) for later in (survey, clean)] == [30, 30]
    assert len(read(survey, note_rows=0, categorical=["age"])) == 31


@pytest.mark.parametrize("text", ["+1 1:0.5 3:2\n-1 2:1e-3\n", "# c\n0\n2 qid:1 1:5 # d\r\n1 qid:1 2:3 \r\n"])
def test_libsvm_is_refused(text):
    with pytest.raises(InvalidInput, match="LIBSVM"):
        read(text)


RECORDS = [{"age": row, "city": "Lyon", "outcome": "yn"[row % 2]} for row in range(20, 40)]


@pytest.mark.parametrize("absent", ["age", "city", "outcome"])
def test_a_key_absent_from_the_first_record(absent):
    first = {key: value for key, value in RECORDS[0].items() if key != absent}
    assert read(json.dumps([first, *RECORDS])).description.names() == ["age", "city", "outcome"]


def test_the_label_is_the_key_that_records_end_with():
    assert read(json.dumps([*RECORDS, RECORDS[0] | {"remark": "late"}])).description.label == "outcome"
    mixed = json.dumps(RECORDS + [dict(reversed(record.items())) for record in RECORDS])
    with pytest.raises(InvalidInput, match=r"end with 'outcome' and some with 'age'.*label="):
        read(mixed)
    assert column(read(mixed, label="outcome"), "age") == [*range(20, 40)] * 2
