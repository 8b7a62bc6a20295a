"""In a helper process: take an upload out of its request, and hand the file and its options to the service."""

from typing import IO

from lunecut.app import datasets, versions
from lunecut.app.prediction_log import outcomes
from lunecut.app.reviews import reports  # noqa: F401
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.core.settings import Settings
from lunecut.data.example import example_csv
from lunecut.data.files.reader import read_table
from lunecut.server import large_predictions  # noqa: F401
from lunecut.server.forms import unwrap
from lunecut.store.database import shared_database
from lunecut.wire.datasets import Dataset, UploadQuery
from lunecut.wire.log import OutcomeQuery, OutcomesTaken


def add_dataset(
    settings: Settings, query: list[tuple[str, str]], content_type: bytes, key: str | None, body: bytes | IO[bytes]
) -> Dataset:
    file, file_name, fields = unwrap(body, content_type)
    return datasets.upload(settings, file, file_name, UploadQuery.from_pairs([*fields, *query]), key)


def add_outcomes(
    settings: Settings,
    name: str,
    query: list[tuple[str, str]],
    content_type: bytes,
    sent_at: int,
    body: bytes | IO[bytes],
) -> OutcomesTaken:
    file, _, fields = unwrap(body, content_type)
    asked = OutcomeQuery.from_pairs([*fields, *query])
    return outcomes.take_outcomes(shared_database(settings), name, file.read(), asked, sent_at, settings)


def add_version(settings: Settings, name: str, content_type: bytes, key: str | None, body: bytes | IO[bytes]) -> int:
    return versions.import_(settings, name, unwrap(body, content_type).file.read(), key)


def warm_up() -> None:
    """Before the first call comes. The imports above also load what a review and a large prediction need."""
    read_table(example_csv(), ReadOptions(), TableLimits())
