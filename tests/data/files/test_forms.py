"""Each ordinary way to save a table gives the clean file's result."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pytest

from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.errors import InvalidInput
from tests.data.files.samples import CLEAN, NAMES, ROWS, delimited, download, kinds, parquet, predicted, read, workbook

LINES = CLEAN.splitlines()
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = {name: [record[name] for record in RECORDS] for name in NAMES}
UNITS = ["", "years", "EUR", "", "", ""]
TOTAL = ["Total", "", sum(COLUMNS["income"]), "", "", ""]


def lines(*parts):
    return "\n".join(parts) + "\n"


def rewritten(name, write, separator=","):
    return delimited([NAMES, *({**record, name: write(record[name])}.values() for record in RECORDS)], separator)


def zipped(data):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", data)
        archive.writestr("__MACOSX/._table.csv", "")
    return saved.getvalue()


def arff(quote):
    kinds = ["string", "integer", "REAL", "{'New York', Köln, Paris}", "date 'yyyy-MM-dd'", "{no,yes}"]
    declared = (f"@ATTRIBUTE '{name}'\t{kind}" for name, kind in zip(NAMES, kinds, strict=True))
    rows = (line.replace(",", ", ").replace("New York", f"{quote}New York{quote}") for line in LINES[1:])
    return lines("% It's a comment", "@relation churn", *declared, "", "@data", "% another", *rows, "%")


def dumps(value, **format):
    return json.dumps(value, default=str, **format)


FORMS = {
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": delimited([NAMES, *ROWS], "\t").encode("utf-16"),
    "separate accents": CLEAN.replace("ö", "o\u0308", 3),
    "NUL and end mark": CLEAN.replace("Paris", "Paris\0") + "\x1a",
    "semicolons": delimited([NAMES, *ROWS], ";"),
    "pipes": delimited([NAMES, *ROWS], "|"),
    "markdown": lines(*(f"| {line.replace(',', ' | ')} |" for line in [LINES[0], ",".join(["---"] * 6), *LINES[1:]])),
    "code fence": f"```csv\n{CLEAN}```\n",
    "single spaces": delimited([NAMES, *ROWS], " "),
    "aligned": lines(*("".join(f"{cell!s:>14}" for cell in row) for row in [NAMES, *ROWS])),
    "all quoted": delimited([NAMES, *ROWS], quoting=csv.QUOTE_ALL),
    "space before quotes": delimited([NAMES, *ROWS], quoting=csv.QUOTE_ALL).replace(",", ", "),
    "each line quoted": delimited(
        [line] for line in delimited([NAMES, *ROWS], ";", quoting=csv.QUOTE_ALL).splitlines()
    ),
    "padding": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "separator hint": "sep=;\n" + delimited([NAMES, *ROWS], ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in header": CLEAN.replace("\n", ",\n", 1),
    "trailing separator in rows": lines(LINES[0], *(line + "," for line in LINES[1:])),
    "trailing separator here and there": lines(*(line + "," * (row % 3) for row, line in enumerate(LINES))),
    "empty rows": lines("", *LINES[:5], "", "  ", ",,,,,", " , ,", *LINES[5:], ",,,,,", ""),
    "title": lines("Churn, by customer", "", *LINES),
    "padded title": lines("Churn report,,,,,", "Exported,2024-01-31,,,,", ",,,,,", *LINES),
    "comments": lines("# a, b, c, d, e, f", "# more", *LINES[:9], "# later, on", *LINES[9:]),
    "header as comment": "# " + CLEAN,
    "units": delimited([NAMES, UNITS, *ROWS]),
    "dashes for units": delimited([NAMES, ["", "-", "-", "", "", ""], *ROWS]),
    "groups above": delimited([["", "Person", "", "Account", "", ""], NAMES, *ROWS]),
    "merged header": delimited([["customer_id", "Person", "", "", "", "churn"], ["", *NAMES[1:5], ""], *ROWS]),
    "header again": lines(*LINES[:9], "", "Second region", LINES[0].upper(), *LINES[9:]),
    "padded heading": lines(*LINES[:9], "North,,,,,", LINES[0], *LINES[9:]),
    "total and footnote": delimited([NAMES, *ROWS, TOTAL, [], ["Source: our own records"]]),
    "decimal commas": rewritten("income", lambda x: str(x).replace(".", ","), ";"),
    "quoted decimal commas": rewritten("income", lambda x: str(x).replace(".", ",")),
    "thousands commas": rewritten("income", "{:,}".format),
    "thousands points": rewritten("income", lambda x: f"{x:_}".replace(".", ",").replace("_", "."), ";"),
    "thousands spaces": rewritten("income", lambda x: f"{x:_}".replace(".", ",").replace("_", "\u202f"), ";"),
    "currency": rewritten("income", " ${:,} ".format),
    "unit in cells": rewritten("age", "{} years".format),
    "day first": rewritten("joined", "{:%d/%m/%Y}".format),
    "month first": rewritten("joined", "{0.month}/{0.day}/{0:%y}".format),
    "month names": rewritten("joined", "{:%B %d, %Y}".format),
    "a category retyped": CLEAN.replace("Paris", "PARIS", 1).replace("Köln", "Köln.", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "xlsx": workbook(data=[NAMES, *ROWS], other=[["a", "b"], [1, 2]]),
    "gzipped xlsx": gzip.compress(workbook(data=[NAMES, *ROWS])),
    "untidy xlsx": workbook(
        blank=[],
        data=[[None, *row] for row in [[], ["Title"], [], NAMES, UNITS, *ROWS[:5], [], NAMES, *ROWS[5:], TOTAL]],
    ),
    "xlsx of text": workbook(data=[NAMES, *([str(cell) for cell in row] for row in ROWS)]),
    "parquet": parquet(COLUMNS),
    **{
        f"parquet with {kind}": parquet(COLUMNS, use_dictionary=False, column_encoding={"city": kind, "churn": kind})
        for kind in ("DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY")
    },
    "arff": arff("'"),
    "arff with double quotes": arff('"'),
    "json": dumps(RECORDS, indent=1),
    "json lines": lines(*map(dumps, RECORDS)),
    "json with a comment": "// exported\n" + dumps(RECORDS),
    "json in a wrapper": dumps({"count": 40, "items": RECORDS}),
    "json columns": dumps(COLUMNS),
    "json split": dumps({"columns": NAMES, "index": list(range(40)), "data": ROWS}),
    "json by column and index": dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "json by index": dumps(dict(enumerate(RECORDS))),
    "json keys in two cases": dumps(RECORDS[:-1] + json.loads(dumps(RECORDS[-1:]).replace('"age"', '"Age"'))),
}


def test_the_clean_file():
    table = read(CLEAN)
    assert table.records() == json.loads(dumps(RECORDS))
    assert list(kinds(table).values()) == ["identifier", "numeric", "numeric", "categorical", "numeric"]
    assert table.description.classes == {name: COLUMNS["churn"].count(name) for name in ("no", "yes")}
    assert table.description.warnings == []


@pytest.mark.parametrize("label", [None, "Churn"])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_result(form, label):
    table, clean = read(FORMS[form], label=label), read(CLEAN)
    assert table.records() == clean.records()
    assert table.digest() == clean.digest()
    assert table.description.unlabelled_rows == 0


DOUBTFUL_FOR_PREDICTION = {
    "comments": "Line 12",
    "padded heading": "Line 10",
    "total and footnote": "Line 42",
    "untidy xlsx": "Row 48",
}


@pytest.mark.parametrize(("form", "place"), DOUBTFUL_FOR_PREDICTION.items())
def test_what_an_upload_leaves_out_is_refused_for_prediction(form, place):
    with pytest.raises(InvalidInput, match=f"{place} may be a heading, a note or a total"):
        predicted(FORMS[form], read(FORMS[form]))


def test_empty_rows_are_predicted_and_empty_lines_are_not():
    ages = predicted(FORMS["empty rows"], read(CLEAN)).columns.by_name["age"]
    np.testing.assert_array_equal(ages, [*COLUMNS["age"][:4], np.nan, np.nan, *COLUMNS["age"][4:], np.nan])


@pytest.mark.parametrize("form", [form for form in FORMS if form not in {*DOUBTFUL_FOR_PREDICTION, "empty rows"}])
def test_a_form_and_its_download_are_predicted_alike(form):
    table = read(FORMS[form])
    features = learn_features(table.features())
    for data in (FORMS[form], download(table)):
        found = raw_matrix(features, predicted(data, table).columns)
        np.testing.assert_array_equal(found, raw_matrix(features, table.features()))


@pytest.mark.parametrize(
    ("form", "detected"),
    [
        ("decimal commas", {"separator": ";", "decimal": ",", "header": True}),
        ("cp1252", {"format": "delimited", "encoding": "cp1252", "decimal": "."}),
        ("gzipped xlsx", {"format": "workbook", "compression": "gzip", "sheet": "data"}),
        ("header again", {"skipped_rows": 2}),
        ("json lines", {"format": "jsonl"}),
    ],
)
def test_says_what_was_detected(form, detected):
    assert read(FORMS[form]).description.detected.model_dump(include=set(detected)) == detected
