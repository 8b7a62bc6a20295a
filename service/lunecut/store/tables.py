"""Stored datasets as tables in memory. This loads pyarrow, so only child processes import it."""

from sqlalchemy.orm import Session

from lunecut.features.schema import Feature
from lunecut.store.datasets import get_dataset, read_parts, require_kinds
from lunecut.tables.description import TableDescription
from lunecut.tables.parts import from_parts
from lunecut.tables.table import Table


def load_table(session: Session, dataset_id: str) -> Table:
    description = get_dataset(session, dataset_id).part(TableDescription)
    return from_parts(description, (data for _, data in read_parts(session, dataset_id)))


def require_like(table: Table, features: list[Feature]) -> None:
    require_kinds(table.description, {feature.name: feature.kind for feature in features})
