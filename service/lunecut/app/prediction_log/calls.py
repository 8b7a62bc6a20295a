"""The log's work in a child process, where pyarrow may be loaded."""

from collections import Counter
from datetime import timedelta
from time import perf_counter
from typing import IO

from lunecut.app.prediction_log import ledgers
from lunecut.app.prediction_log.entries import export_csv, export_parquet, logged_page
from lunecut.app.prediction_log.erasure import erase_id
from lunecut.app.prediction_log.next_dataset import logged_table
from lunecut.app.prediction_log.parts import merge_past_hours
from lunecut.app.prediction_log.performance import figures_to_export, measure_performance
from lunecut.app.prediction_log.reading import reading_log
from lunecut.app.prediction_log.spool import Source, Spooled
from lunecut.app.prediction_log.status import readings_with_ids
from lunecut.app.prediction_log.writing import write_spool
from lunecut.core.settings import Settings
from lunecut.data.files.parts import to_parts
from lunecut.store import datasets, log
from lunecut.store.database import shared_database
from lunecut.store.idempotency import idempotency_of, once
from lunecut.store.schema import now
from lunecut.wire.datasets import Dataset
from lunecut.wire.log import Erased, LoggedDataset, Performance, PerformanceQuery, PredictionQuery

REST_FACTOR = 50  # so that measuring for Prometheus takes 2% of one core at most


def write(settings: Settings, spooled: Spooled, file: IO[bytes]) -> Counter[tuple[Source, str]]:
    return write_spool(shared_database(settings), spooled, file)


def settle(settings: Settings, name: str) -> None:
    ledgers.settle(shared_database(settings), name)


def write_page(settings: Settings, name: str, asked: PredictionQuery, output: IO[bytes]) -> None:
    with reading_log(shared_database(settings), name) as reader:
        output.write(logged_page(reader, asked).model_dump_json().encode())


def write_csv(settings: Settings, name: str, asked: PredictionQuery, output: IO[bytes]) -> None:
    with reading_log(shared_database(settings), name) as reader:
        export_csv(reader, asked, output)


def write_parquet(settings: Settings, name: str, asked: PredictionQuery, output: IO[bytes]) -> None:
    with reading_log(shared_database(settings), name) as reader:
        export_parquet(reader, asked, output)


def erase(settings: Settings, name: str, row_id: str) -> Erased:
    return erase_id(shared_database(settings), name, row_id)


def performance(settings: Settings, name: str, asked: PerformanceQuery) -> list[Performance]:
    with reading_log(shared_database(settings), name) as reader:
        return measure_performance(reader, asked)


def measure(settings: Settings, name: str, changes: int) -> None:
    """Work out what Prometheus is shown, and tidy the parts so that this stays quick."""
    database, started = shared_database(settings), perf_counter()
    with reading_log(database, name) as reader:
        figures = list(figures_to_export(reader))
    rest = timedelta(seconds=REST_FACTOR * (perf_counter() - started))
    database.write(log.note, name, figures=figures, measured_changes=changes, measure_after=now() + rest)
    merge_past_hours(database, name)


def make_dataset(settings: Settings, name: str, asked: LoggedDataset, key: str | None) -> Dataset:
    database = shared_database(settings)
    with reading_log(database, name) as reader:
        like = readings_with_ids(reader.session, name, asked.like_version)[0]
        table = logged_table(reader, asked, like, settings)
    digest, parts = table.digest(), list(to_parts(table))

    def store() -> str:
        return datasets.add_dataset(session, asked.name or f"{name} log", table.description, digest, parts)

    with database.writing() as session:
        return datasets.get_dataset(session, once(session, idempotency_of(key, "logged", name, asked), store))
