"""Stored datasets as tables in memory. This loads pyarrow, so only child processes import it."""

from dataclasses import replace

import numpy as np
from sqlalchemy.orm import Session

from lunecut.data.cells.columns import Categories, Columns, gaps
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import meaning_of, refuse_huge_values
from lunecut.data.cells.schema import raw_column
from lunecut.data.cells.spelling import MISSING_ANYWHERE
from lunecut.data.files.categories import retyped_words
from lunecut.data.files.description import TableDescription
from lunecut.data.files.parts import from_parts
from lunecut.data.files.roles import with_roles
from lunecut.data.files.table import Table
from lunecut.errors import InvalidInput
from lunecut.model.compatibility import needed_columns
from lunecut.model.decision_list import DecisionList
from lunecut.store.datasets import get_dataset, read_parts


def load_table(session: Session, dataset_id: str) -> Table:
    description = get_dataset(session, dataset_id).part(TableDescription)
    table = from_parts(description, (data for _, data in read_parts(session, dataset_id)))
    return table if description.roles else with_roles(table, {})


def columns_for(model: DecisionList, table: Table) -> Columns:
    """As in a prediction, the table may lack the features that no step weighs. They are empty here in any case."""
    needed, columns = needed_columns(model), table.readable()
    require_like(table, [feature for feature in model.features if feature.name in needed])
    unused = {feature.name: gaps(feature.kind, len(table)) for feature in model.features if feature.name not in needed}
    return replace(columns, by_name=columns.by_name | unused)


def shared_features(model: DecisionList, *tables: TableDescription) -> tuple[str, ...]:
    """Those that every table has, and of the model's kind."""
    kinds = [{column.name: column.kind for column in table.columns} for table in tables]
    return tuple(one.name for one in model.features if all(own.get(one.name) == one.kind for own in kinds))


def require_like(table: Table, features: list[Feature]) -> None:
    """Refuse a dataset whose cells cannot mean to the model what they would in a prediction."""
    description = table.description
    description.require_kinds({feature.name: feature.kind for feature in features})
    columns = {column.name: column for column in description.columns}
    readable = table.readable()
    for feature in features:
        column = columns[feature.name]
        if column.has_offsets() and column.local_time != feature.local_time:
            raise InvalidInput(
                f"The model and that dataset differ in whether the times in column {column.name!r} count in UTC. "
                "Upload that file with like= set to the training dataset."
            )
        if feature.kind == "categorical" and not column.verbatim:
            blanked = sorted(MISSING_ANYWHERE.intersection(feature.categories)) if column.missing else []
            merges = column.name not in description.options.categorical and description.detected.format != "arff"
            known = Categories(np.arange(len(feature.categories)), feature.categories)
            if lost := blanked or [group[0] for group in retyped_words(known) if merges]:
                raise InvalidInput(
                    f"The model has the category {lost[0]!r} in column {column.name!r}, which that dataset "
                    f"does not keep as written. Upload that file with categorical={column.name}."
                )
        elif feature.kind == "numeric":
            refuse_huge_values([feature], raw_column(meaning_of(feature), readable)[:, None])
