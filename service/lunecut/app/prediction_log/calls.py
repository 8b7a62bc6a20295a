"""Write, read and erase the prediction log, and take outcomes."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta
from time import perf_counter
from typing import IO

from sqlalchemy.orm import Session

from lunecut.app.prediction_log.entries import export_csv, export_parquet, logged_page, table_of
from lunecut.app.prediction_log.erasure import erase_id
from lunecut.app.prediction_log.gauges import figures_of
from lunecut.app.prediction_log.outcomes import read_outcomes
from lunecut.app.prediction_log.parts import merge_small_parts
from lunecut.app.prediction_log.performance import figures_to_export, measure_performance
from lunecut.app.prediction_log.reading import LogReader
from lunecut.app.prediction_log.spool import Source
from lunecut.app.prediction_log.writing import write_spool
from lunecut.core.settings import Settings
from lunecut.data.files.description import TableDescription
from lunecut.data.files.parts import to_parts
from lunecut.errors import Conflict, NotFound
from lunecut.store import datasets, log, models, versions
from lunecut.store.database import shared_database
from lunecut.store.idempotency import idempotency_of, once
from lunecut.wire.datasets import Dataset
from lunecut.wire.log import (
    Erased,
    LoggedDataset,
    OutcomeQuery,
    OutcomesTaken,
    Performance,
    PerformanceQuery,
    PredictionQuery,
)
from lunecut.wire.names import PRODUCTION

REST_FACTOR = 50  # so that measuring for Prometheus takes 2% of one core at most


def write(
    settings: Settings, process: str, offset: int, file: IO[bytes], size: int
) -> tuple[Counter[Source], Counter[tuple[Source, str]]]:
    """A plain pair, since the module of `Written` loads pyarrow."""
    lost, shadowed = write_spool(shared_database(settings), process, offset, file, size)
    return lost, shadowed


def write_page(settings: Settings, name: str, asked: PredictionQuery, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        output.write(logged_page(LogReader(session, name), asked).model_dump_json().encode())


def write_csv(settings: Settings, name: str, asked: PredictionQuery, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        output.writelines(export_csv(LogReader(session, name).select(asked)))


def write_parquet(settings: Settings, name: str, asked: PredictionQuery, output: IO[bytes]) -> None:
    with shared_database(settings).reading() as session:
        export_parquet(LogReader(session, name).select(asked), output)


def erase(settings: Settings, name: str, row_id: str) -> Erased:
    return erase_id(shared_database(settings), name, row_id)


def take_outcomes(settings: Settings, name: str, data: bytes, asked: OutcomeQuery) -> OutcomesTaken:
    database = shared_database(settings)
    runs, taken = read_outcomes(data, asked, database.read(_readings_with_ids, name), settings)
    parts = [part for run in runs for part in run.parts(name)]
    with database.writing() as session:
        log.lock_existing_log(session, name)
        for part in parts:
            log.add_part(session, part)
        merge_small_parts(session, name, "outcomes", parts[0].first_at)
    return taken


def performance(settings: Settings, name: str, asked: PerformanceQuery) -> list[Performance]:
    with shared_database(settings).reading() as session:
        return measure_performance(LogReader(session, name), asked)


def measure(settings: Settings, name: str, changes: int) -> None:
    """Work out what Prometheus is shown."""
    database, started = shared_database(settings), perf_counter()
    with suppress(NotFound):
        with database.reading() as session:
            figures = [each for found in figures_to_export(LogReader(session, name)) for each in figures_of(*found)]
        rest = timedelta(seconds=REST_FACTOR * (perf_counter() - started))
        database.write(log.store_figures, name, figures, changes, rest)


def make_dataset(settings: Settings, name: str, asked: LoggedDataset, key: str | None) -> Dataset:
    database = shared_database(settings)
    with database.reading() as session:
        like = _readings_with_ids(session, name, asked.like_version)[0]
        table = table_of(LogReader(session, name), asked, like, settings)
    digest, parts = table.digest(), list(to_parts(table))

    def store() -> str:
        return datasets.add_dataset(session, asked.name or f"{name} log", table.description, digest, parts)

    with database.writing() as session:
        return datasets.get_dataset(session, once(session, idempotency_of(key, "logged", name, asked), store))


def _readings_with_ids(session: Session, name: str, only: int | None = None) -> list[TableDescription]:
    """Of the versions in use, production's first, and of the latest."""
    log.oldest_kept(session, name)  # which refuses if the log is off
    model = models.get_model(session, name)
    targets = [model.aliases[alias] for alias in sorted(model.aliases, key=lambda alias: alias != PRODUCTION)]
    in_use = [each for target in targets for each in target.in_use()]
    numbers = [only] if only else dict.fromkeys([*in_use, model.latest_version])
    readings = (versions.read_about(session, name, number).reading for number in numbers)
    if not (found := [reading for reading in readings if reading and reading.role("id")]):
        raise Conflict(
            f"{f'Version {only}' if only else 'The model'} has no id column, which ties an outcome to a prediction. "
            "Upload the table with id=COLUMN, and train a version on it."
        )
    return found
