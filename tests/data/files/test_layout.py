"""Headers, separators and uneven rows."""

import tarfile

import pytest

from lunecut.errors import InvalidInput
from tests.data.files.samples import CLEAN, NAMES, ROWS, column, delimited, kinds, labelled, read, workbook

LINES = CLEAN.splitlines()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (delimited(ROWS), 40),
        ("|Exported rows\n" + delimited(ROWS), 40),
        ("1.5,2,a\n2.5,3,b\n", 2),
        ("?,?,3,a\n1,2,3,b\n4,5,6,a\n", 3),
        ("7,,,,a\n1,2,3,4,b\n4,5,6,7,a\n", 3),
        ("high,small,no\nhigh,big,yes\nlow,small,no\nlow,big,no\n", 4),
        ("1,5;2,5;a\n3,5;4,25;b\n5,5;6,5;a\n", 3),
        ("1\t2\t\ta\n3\t4\tb\n5\t\t6\ta\n7\t8\tb\n", 4),
        ("+,S1,\t\tacgt\n-,S2,\t\tttga\n+,S3,\t\tacgt\n", 3),
        ('18.0   8   307.0\t"ford torino"\n15.0   8   350.0\t"amc rebel"\n16.0   6   304.0\t"ford torino"\n', 3),
    ],
)
def test_a_file_without_header_keeps_its_first_row(text, rows):
    description = read(text).description
    assert (description.rows, description.detected.header) == (rows, False)
    assert description.names() == [f"column_{place + 1}" for place in range(len(description.names()))]
    assert len(description.names()) >= 3


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("price,size,buy\nhigh,small,no\nlow,big,yes\n", ["price", "size", "buy"]),
        ("0,1,2,y\n5.5,1.5,3,a\n4.5,2.5,1,b\n", ["0", "1", "2", "y"]),
        ("400,410,430,class\n0.5,0.7,0.2,1\n0.4,0.1,0.3,0\n", ["400", "410", "430", "class"]),
        (",x,y\nA,NA,0\nB,1,0\nC,2,1\n", ["column_1", "x", "y"]),
        ('"x","y"\n"1",0.5,a\n"2",0.7,b\n', ["column_1", "x", "y"]),
        ("# x y\n0.5 1\n0.7 0\n", ["x", "y"]),
        ("# of rooms,y\n3,a\n4,b\n", ["# of rooms", "y"]),
        ('"Weight\n(kg)",y\n3,a\n4,b\n', ["Weight (kg)", "y"]),
        (",X1,X2,Y\nID,limit,age,default\n1,200,24,1\n2,120,26,0\n", ["ID", "limit", "age", "default"]),
        ("L,,R,,\nlo,hi,lo,hi,y\n1,2,3,4,a\n5,6,7,8,b\n", ["L lo", "L hi", "R lo", "R hi", "y"]),
        ("x,X,y\n1,2,a\n3,4,b\n", ["x", "X", "y"]),
    ],
)
def test_finds_the_header(text, names):
    assert read(text).description.names() == names


def test_the_label_tells_whether_a_row_is_the_header():
    assert read("3,1,2\n5,6,0\n7,8,1\n", label="2").description.rows == 2
    assert read("a,b\nc,d\ne,f\n", label="column_2").description.rows == 3


def test_the_form_can_be_overridden():
    assert read("3,1,2\n5,6,0\n7,8,1\n", header=True).description.names() == ["3", "1", "2"]
    assert read("a,b\nc,d\ne,f\n", header=False).description.rows == 3
    assert column(read("x:y\n1,5:a\n2,5:b\n", separator=":"), "x") == [1.5, 2.5]
    assert read("a,b\n1,2\nx,y\n1,p\n2,q\n", skip_rows=2).description.names() == ["x", "y"]


def test_sheets():
    book = workbook(About=[["What", "Who"], ["Churn", "Us"]], Data=[["Title"], [], NAMES, *ROWS])
    assert read(book).description.detected.sheet == "About"
    for options in ({"sheet": "data"}, {"sheet": "2", "skip_rows": 2}, {"label": "churn"}):
        assert read(book, **options).digest() == read(CLEAN).digest()
    with pytest.raises(InvalidInput, match=r"no sheet 'x'.*'About', 'Data'"):
        read(book, sheet="x")


def test_duplicate_names():
    text = "x,x,x_2,y\n1,2,3,a\n4,5,6,b\n"
    with pytest.raises(InvalidInput, match=r"named 'x'.*duplicate_names=number"):
        read(text)
    assert read(text, duplicate_names="number").description.names() == ["x", "x_3", "x_2", "y"]


@pytest.mark.parametrize("ending", ["", ","])
def test_a_row_with_a_cell_too_many(ending):
    lines = [line + ending for line in LINES]
    lines[7] = LINES[7].replace(".", ",")
    text = "\n".join(["Title", "", *lines[:3], "", *lines[3:]])
    with pytest.raises(InvalidInput, match=r"Line 11 has .* shifted.*uneven_rows=skip"):
        read(text)
    table = read(text, uneven_rows="skip")
    assert column(table, "customer_id") == [row[0] for row in ROWS[:6] + ROWS[7:]]
    assert table.description.detected.skipped_rows == 2


@pytest.mark.parametrize("line", ["C1,30,Paris,2021-01-01,no", "C1;30;5.5;Paris;2021-01-01;no", "17"])
def test_a_row_with_too_few_cells(line):
    with pytest.raises(InvalidInput, match=r"Line 6 has . cells? where the table has 6"):
        read("\n".join([*LINES[:5], line, *LINES[5:]]))


def test_short_rows_can_be_padded():
    text = "y,a,b\np,1,2\nq,3\np,5,6\n"
    assert column(read(text, label="y", uneven_rows="fit"), "b") == [2, None, 6]


def test_empty_last_cells_left_off_throughout():
    text = "y,a,b\n" + "p,1,2\nq,3\n" * 10
    assert column(read(text, label="y"), "b") == [2, None] * 10


def test_a_quote_that_is_never_closed():
    with pytest.raises(InvalidInput, match="Line 3 has a quote that is not closed"):
        read('x,y\n1,a\n2,"b\n3,a\n4,b\n')


def test_quotes_and_line_breaks_within_cells():
    assert column(read('x,y\n5" nail,a\n"two\nlines, ""so""",b\n'), "x") == ['5" nail', 'two\nlines, "so"']


def test_a_cell_longer_than_a_block():
    assert len(column(read(labelled(["a", "b" * 9_000_000, "c"])), "x")[1]) == 9_000_000


def test_a_row_called_total_can_be_data():
    table = read("firm,size,y\nShell,5,1\nBP,9,0\nTotal,3,1\n")
    assert column(table, "firm") == ["Shell", "BP", "Total"]


def test_empty_columns():
    assert kinds(read("x,,note,y\n1,,,a\n2,,?,b\n")) == {"x": "numeric", "note": "no values"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"x,y\n", "no data rows"),
        (b"x\n1\n2\n", "only one column"),
        (b"<!DOCTYPE html><p>a,b</p>", "web page"),
        (bytes(range(256)) * 4, "not a table"),
        (b"\x1f\x8b\x08\x00", "damaged"),
        (tarfile.TarInfo("table.csv").tobuf() + b"x,y\n1,a\n", "tar archive"),
        (b"PAR1\0\0\0", "Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "workbook is damaged"),
        (b'[{"x": 1},\n{"x": 2,}]', "line 2"),
        (b"@relation r\n@attribute x real\n", "no @data"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(InvalidInput, match=message):
        read(data)


def test_quotes_as_plain_characters_between_tabs():
    assert column(read('x\ty\n"Hello\ta\nBye\tb\n"So" long\ta\n'), "x") == ['"Hello', "Bye", '"So" long']
