"""A small clean table, and ways to save and read it."""

import csv
import io
from datetime import date, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.cells.schema import learn_features
from lunecut.data.files.reader import read_for_prediction, read_table
from lunecut.data.files.writing import csv_chunks

NAMES = ["customer_id", "age", "income", "city", "joined", "churn"]


def clean_rows(count=40):
    rng = np.random.default_rng(0)
    return [
        [
            f"C{row:04}",
            int(rng.integers(18, 80)),
            int(rng.integers(1, 9_000_000)) / 100,
            ["Köln", "New York", "Paris"][row % 3],
            date(2021, 1, 13) + timedelta(int(rng.integers(900))),
            ["no", "yes"][int(rng.integers(2))],
        ]
        for row in range(count)
    ]


ROWS = clean_rows()


def delimited(rows, separator=",", **format):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n", **format}).writerows(rows)
    return text.getvalue()


CLEAN = delimited([NAMES, *ROWS])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(columns, **format):
    pq.write_table(pa.table(columns), saved := io.BytesIO(), **format)
    return saved.getvalue()


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def read(data, like=None, limits=None, **options):
    return read_table(as_bytes(data), ReadOptions(**options), limits or TableLimits(), like and like.description)


def predicted(data, table, exclude=(), **options):
    features = learn_features(table.features(exclude))
    return read_for_prediction(as_bytes(data), features, table.description, ReadOptions(**options), TableLimits())


def download(table, extra=None):
    return b"".join(csv_chunks(table, extra)).decode()


def column(table, name):
    return [record[name] for record in table.records()]


def kinds(table):
    return {column.name: column.reason or column.kind for column in table.description.columns}


def labelled(cells, name="x", separator=","):
    """A file with one feature."""
    return delimited([[name, "label"], *([cell, "ab"[row % 2]] for row, cell in enumerate(cells))], separator)
