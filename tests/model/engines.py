"""The databases that run a SQL export."""

import sqlite3
from contextlib import contextmanager

import duckdb
import pandas as pd
import psycopg

ENGINES = ["sqlite", "postgres", "duckdb"]
FAILURES = (sqlite3.OperationalError, psycopg.DataError, psycopg.ProgrammingError, duckdb.Error)


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def store(self, frame, types, missing=None, table="t"):
        """With each row's `place` before the frame's columns."""
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(frame, types, strict=True))
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} (place INTEGER, {columns})")
        rows = list(frame.astype(object).where(frame.notna(), missing).itertuples(name=None))
        marks = f"({', '.join(['%s' if self.dialect == 'postgres' else '?'] * (len(types) + 1))})"
        cells = [cell for row in rows for cell in row]
        self.connection.execute(f"INSERT INTO {quoted(table)} VALUES {', '.join([marks] * len(rows))}", cells)

    def frame(self, query):
        cursor = self.connection.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description], dtype=object)


@contextmanager
def connected(dialect, request):
    if dialect == "postgres":
        url = request.getfixturevalue("cluster").url("postgres", "postgresql")
        # Its tables are temporary, which is quicker than a database of its own.
        connection = psycopg.connect(url, autocommit=True, options="-c jit=off -c search_path=pg_temp")
    else:
        connection = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect(config={"threads": 1})
    yield Engine(dialect, connection)
    connection.close()


def quoted(name):
    return '"' + name.replace('"', '""') + '"'
