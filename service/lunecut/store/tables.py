"""Stored datasets as tables in memory. This loads pyarrow, so only child processes import it."""

from sqlalchemy.orm import Session

from lunecut.errors import InvalidInput
from lunecut.features.schema import Feature
from lunecut.store.datasets import get_dataset, read_parts
from lunecut.tables.description import TableDescription
from lunecut.tables.parts import from_parts
from lunecut.tables.table import Table


def load_table(session: Session, dataset_id: str) -> Table:
    description = get_dataset(session, dataset_id).part(TableDescription)
    return from_parts(description, (data for _, data in read_parts(session, dataset_id)))


def require_like(table: Table, features: list[Feature]) -> None:
    """Refuse to score on a dataset whose columns were not read as the model's were."""
    kinds = {column.name: column.kind for column in table.description.columns}
    for feature in features:
        if (kind := kinds.get(feature.name, "absent")) != feature.kind:
            raise InvalidInput(
                f"Column {feature.name!r} is {kind} in the dataset to score on, but the model needs it {feature.kind}. "
                "Upload that file with like= set to the training dataset."
            )
