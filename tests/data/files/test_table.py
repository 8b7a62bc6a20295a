"""Tables in memory, at rest and as downloads."""

import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lunecut.data.cells.columns import Categories
from lunecut.data.files import parts
from lunecut.data.files.parts import from_parts, to_parts
from lunecut.data.files.writing import csv_chunks
from lunecut.errors import InvalidInput
from tests.data.files.samples import CLEAN, NAMES, ROWS, column, delimited, download, labelled, parquet, read, workbook


def test_features_leave_out_ignored_and_excluded_columns():
    table = read(CLEAN)
    assert list(table.features(["INCOME"]).by_name) == ["age", "city", "joined"]
    with pytest.raises(InvalidInput, match=r"no column 'height'.*exclude="):
        table.features(["height"])
    with pytest.raises(InvalidInput, match="nothing to learn from"):
        table.features(NAMES)


def test_an_edited_table_is_recounted():
    table = read("x,c,y\n1,p,a\n,q,b\n3,,b\n")
    edited = table.edited(np.array([0, 2]), Categories(np.array([1, 1]), ["a", "b"]))
    assert edited.description.model_dump(include={"rows", "classes"}) == {"rows": 2, "classes": {"b": 2}}
    assert [column.missing for column in edited.description.columns] == [0, 1]
    assert edited.digest() == read("x,c,y\n1,p,b\n3,,b\n").digest()


@pytest.mark.parametrize(
    "change", [("C0001", "C0x01"), ("Paris", "Rome"), ("age", "old"), (",no", ",n"), ("2021", "2020")]
)
def test_the_digest_follows_the_content(change):
    assert read(CLEAN.replace(*change, 1)).digest() != read(CLEAN).digest()


def test_any_run_of_parts_can_be_read(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 4000)
    rows = [
        [f"u{row}" * (row % 9 > 0), row / 3, f"c{row % 300}" * (row % 7 > 0), "ab"[row > 600]] for row in range(900)
    ]
    table = read(delimited([["id", "x", "c", "y"], *rows]), label="y")
    stored = list(to_parts(table))
    assert len(stored) > 4
    assert from_parts(table.description, [part.data for part in stored]).digest() == table.digest()
    run = from_parts(table.description, [part.data for part in stored[2:4]])
    assert run.records() == table.records()[stored[2].first_row : stored[3].first_row + stored[3].rows]
    assert from_parts(table.description, []).records() == []


def test_the_download_of_a_clean_file_is_that_file():
    assert download(read(CLEAN)) == delimited([NAMES, *([*row[:2], f"{row[2]:.15g}", *row[3:]] for row in ROWS)])


def test_formulas_stay_text():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=kept", "-1", "-", "a;=b"]
    table = read(workbook(data=[["'=name", "y"], *([f"'{cell}" if cell[0] in "='" else cell] * 2 for cell in cells)]))
    rows = list(csv.reader(io.StringIO(download(table))))
    assert [row[1] for row in rows[1:]] == ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "''=kept", "-1", "-", "a;=b"]
    assert rows[0] == ["'=name", "y"]
    assert column(read(download(table)), "=name") == cells


def test_extra_columns_stand_first_and_give_way_in_a_clash():
    table = read("row,label\n5,a\n6,b\n").take(np.array([1]))
    extra = {"row": np.array([1]), "suggested": Categories(np.array([0]), ["=a"]), "votes": [None]}
    assert download(table, extra) == "row_2,suggested,votes,row,label\n1,'=a,,6,b\n"
    assert b"".join(csv_chunks(table, header=False)) == b"6,b\n"


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.floats(allow_infinity=False), st.text("ab=+'\",;\n\t é#", max_size=5), st.text(max_size=5)),
        min_size=1,
        max_size=8,
    )
)
@example([(1.0, "a", "\x01\x02")])
def test_a_download_uploads_to_the_same_values(rows):
    columns = dict(zip(["x", "c", "note"], map(list, zip(*rows, strict=True)), strict=True))
    table = read(parquet(columns | {"y": ["a"] * len(rows)}), numeric=["x"], categorical=["c"], ignored=["note"])
    np.testing.assert_array_equal(table.features().by_name["x"], columns["x"])
    assert read(download(table), like=table).records() == table.records()


def test_reading_does_not_import_pandas(tmp_path):
    for index, data in enumerate([CLEAN.encode(), labelled(["$1", "?"]).encode(), parquet({"x": [1], "y": ["a"]})]):
        (tmp_path / str(index)).write_bytes(data)
    script = """
import io, pathlib, sys
from lunecut.data.files import parts, reader, writing
for path in pathlib.Path(sys.argv[1]).iterdir():
    table = reader.read_table(path.read_bytes(), reader.ReadOptions(), reader.TableLimits())
    table = parts.from_parts(table.description, [part.data for part in parts.to_parts(table)])
    table.digest(), table.records(), list(writing.csv_chunks(table))
    writing.write_parquet(dict.fromkeys(table.by_name, writing.pa.string()), [table.shown().values()], io.BytesIO())
print("pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "False\n"
