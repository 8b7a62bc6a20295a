"""Input past a limit, and input that is no table, is refused and never crashes."""

import bz2
import contextlib
import gzip
import io
import json
import lzma
import tracemalloc
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.core.options.reading import TableLimits
from lunecut.data.files.parts import from_parts, to_parts
from lunecut.errors import InvalidInput, LunecutError, TooLarge
from tests.data.files.samples import CLEAN, NAMES, ROWS, as_bytes, download, labelled, parquet, predicted, read
from tests.data.files.test_forms import FORMS
from tests.data.files.workbooks import archive, xls, xlsb

FORMATS = ["semicolons", "trailing separator", "aligned", "xlsx", "parquet", "arff", "json", "json lines", "gzip"]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("limit", "size"), [("max_rows", 40), ("max_columns", 6), ("max_classes", 2)])
def test_limits_are_exact(form, limit, size):
    assert len(read(FORMS[form], limits=TableLimits(**{limit: size}))) == 40
    with pytest.raises(TooLarge, match=f"more than {size - 1} {limit.removeprefix('max_')}"):
        read(FORMS[form], limits=TableLimits(**{limit: size - 1}))


def test_line_breaks_within_cells_are_not_rows():
    assert len(read(labelled(["a\n" * 3000 + "b"] * 2), limits=TableLimits(max_rows=2))) == 2


def far_cell(place="XFD20000"):
    book = openpyxl.Workbook()
    book.active["A1"], book.active[place] = "x", 1
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def shared_text():
    book = zipfile.ZipFile(io.BytesIO(far_cell()))
    rows = "".join(f'<row r="{row}"><c r="A{row}" t="s"><v>1</v></c></row>' for row in range(1, 900))
    changed = {
        "xl/sharedStrings.xml": f"<sst><si><t>x</t></si><si><t>{'long' * 2000}</t></si></sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    return archive({name: book.read(name) for name in book.namelist()} | changed)


def open_document(rows, columns, text):
    """Like cells, and then the empty ones up to the sheet's edges, as LibreOffice writes them."""
    row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'.format
    cell = '<table:table-cell table:number-columns-repeated="{}" {}</table:table-cell>'.format
    filled = cell(columns, f'office:value-type="string"><text:p>{text}</text:p>') + cell(1000, ">")
    sheet = f'<table:table table:name="s">{row(rows, filled)}{row(10**6, cell(1024, ">"))}</table:table>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return archive({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": sheet})


def test_the_empty_rest_of_an_open_document_does_not_count():
    assert len(read(open_document(30, 2, "1"), limits=TableLimits(max_upload_bytes=10**4))) == 30


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"1,a\n" * 5_000_000, 1),
        lambda: b"1,a\n" * 200_000,
        lambda: b"1," * 400_000,
        lambda: b"1 " * 400_000,
        lambda: json.dumps([{}] * 200_000).encode(),
        lambda: parquet({"x": ["long" * 2000] * 900, "y": [1] * 900}),
        far_cell,
        lambda: far_cell("Z3000"),
        lambda: parquet({f"x{place}": [0.5] * 900 for place in range(200)}),
        lambda: parquet({"x": [[0] * 100] * 900, "y": [1] * 900}),
        lambda: parquet({"x": [[{"a": "long" * 2000}]] * 900, "y": [1] * 900}),
        lambda: parquet({"x": pa.array([b"long" * 2000] * 900, pa.binary(8000)), "y": [1] * 900}),
        lambda: parquet({"x": ["long" * 2000] * 900}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
        lambda: json.dumps([{f"x{row % 200}": 1, "y": 1} for row in range(900)]).encode(),
        lambda: "@relation r\n" + "@attribute x real\n" * 200 + "@data\n" + "{}\n" * 900,
        shared_text,
        lambda: open_document(900, 200, "1"),
        lambda: open_document(900, 2, "long" * 2000),
    ],
)
def test_a_refusal_takes_little_memory(make):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge):
            read(data, limits=TableLimits(max_upload_bytes=10**6, max_rows=1000))
        assert tracemalloc.get_traced_memory()[1] < 6 * 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("save", [xls, xlsb])
def test_a_binary_workbook_is_read_within_the_limit(save):
    limits = TableLimits(max_upload_bytes=10**6)
    cells = {(row, column): cell for row, own in enumerate([NAMES, *ROWS]) for column, cell in enumerate(own)}
    given = {
        place: cell if isinstance(cell, float) else str(cell) for place, cell in cells.items() if cell not in (None, "")
    }
    assert read(save(given), limits=limits).digest() == CLEAN_TABLE.digest()
    long = "long" * 2000
    with pytest.raises(TooLarge, match="table is over 1,000,000 bytes"):
        read(save({(row, column): long if column else row for row in range(130) for column in (0, 1)}), limits=limits)
    for unopened in ({(row, 0): long for row in range(10_000)}, {(0, 0): 1, (60_000, 200): 1}):
        with pytest.raises(TooLarge, match="workbook is over 1,000,000 bytes"):
            read(save(unopened), limits=limits)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_packed_file_is_read_whole_or_refused(compress):
    first, second = compress(CLEAN[:500].encode()), compress(CLEAN[500:].encode())
    assert read(first + second + bytes(8)).digest() == CLEAN_TABLE.digest()
    for damaged in (second[:-1], second[:3], b"x" + second[1:]):
        with pytest.raises(InvalidInput, match="damaged"):
            read(first + damaged)


def read_or_refused(data, **options):
    with contextlib.suppress(LunecutError):
        predicted(data, CLEAN_TABLE, **options)
    try:
        table = read(data, **options)
    except LunecutError:
        return
    assert "\\u0000" not in table.description.model_dump_json().replace("\\\\", "")
    assert from_parts(table.description, [part.data for part in to_parts(table)]).digest() == table.digest()
    assert len(json.loads(json.dumps(table.records(), allow_nan=False))) == table.description.rows
    assert download(table)


CLEAN_TABLE = read(CLEAN)
PIECES = [
    *',,,,;;\t|  \n\n\n\r""\'\\\0#%{}[]:-.=é',
    *(
        "1",
        "2.5",
        "1,234",
        "1e999",
        "a",
        "b",
        "age",
        "NA",
        "?",
        "Total",
        "01/02/2024",
        "2024-01-31",
        "$5",
        "٣",
        "\ufeff",
    ),
    *("@relation r\n", "@attribute a real\n", "@attribute b {a,b}\n", "@data\n", '{"a":', "null", "sep=;\n", "```"),
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "header": st.booleans(),
        "separator": st.sampled_from(",; "),
        "decimal": st.sampled_from(".,"),
        "skip_rows": st.integers(0, 3),
        "uneven_rows": st.sampled_from(["skip", "fit"]),
        "duplicate_names": st.just("number"),
    },
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(PIECES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "A", "", "0", "\0"]), inner),
    max_leaves=12,
)
EXAMPLES = settings(max_examples=150)


@EXAMPLES
@given(st.binary() | TEXTS | JSON.map(json.dumps), OPTIONS)
def test_any_bytes_are_read_or_refused(data, options):
    read_or_refused(data, **options)


@EXAMPLES
@given(st.sampled_from(list(FORMS)), st.floats(0, 1), st.integers(0, 30), st.binary(max_size=3) | TEXTS)
def test_a_damaged_file_is_read_or_refused(form, place, lost, gained):
    data = as_bytes(FORMS[form])
    start = int(place * len(data))
    read_or_refused(data[:start] + as_bytes(gained) + data[start + lost :])
