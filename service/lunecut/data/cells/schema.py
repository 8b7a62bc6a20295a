"""Typed columns become features, and the raw matrix that holds rows in those terms."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from lunecut.core.records import Floats
from lunecut.data.cells.columns import Before, Categories, Columns, Texts
from lunecut.data.cells.feature import MAX_DECIMALS, Feature
from lunecut.data.cells.meaning import UNSEEN as UNSEEN
from lunecut.data.cells.meaning import DateMeaning, Distances, Meaning, meaning_of, with_texts
from lunecut.data.cells.words import cutting_for, vocabulary
from lunecut.errors import InvalidInput


def learn_features(columns: Columns) -> list[Feature]:
    return [_learn_feature(name, columns) for name in columns.by_name]


def raw_matrix(features: Sequence[Feature], columns: Columns) -> Floats:
    """(rows, features): each cell's meaning, as `meaning` defines it."""
    return read_columns([meaning_of(feature) for feature in features], columns)


def read_columns(meanings: Sequence[Meaning], columns: Columns) -> Floats:
    raw = np.empty((len(columns), len(meanings)), order="F")
    for index, meaning in enumerate(meanings):
        raw[:, index] = raw_column(meaning, columns)

    def cells_of(index: int) -> tuple[Any, Any]:
        column = columns.by_name[meanings[index].feature.name]
        return (column.values, column.codes) if isinstance(column, Categories) else (column, None)

    return with_texts(meanings, Distances(meanings).taken(raw), cells_of)


def raw_column(meaning: Meaning, columns: Columns) -> Floats:
    name = meaning.feature.name
    if (column := columns.by_name.get(name)) is None:
        raise InvalidInput(f"Column {name!r} is absent. The model needs it.")
    if isinstance(column, Categories):
        # Some rows of a table keep all its values, and one that training never saw is slow to read.
        used = np.flatnonzero(column.counts())
        places = np.full(used.max(initial=-1) + 2, -1)
        places[used] = np.arange(len(used))
        return meaning.column(np.array([column.values[code] for code in used.tolist()], object), places[column.codes])
    return meaning.dates(column) if columns.notation(name).date_format else meaning.column(column)


def _learn_feature(name: str, columns: Columns) -> Feature:
    column, notation = columns.by_name[name], columns.notation(name)._asdict()
    if isinstance(column, Texts):
        cutting = cutting_for(texts := list(compress(column.values, column.counts())))
        return Feature(name=name, kind="text", words=vocabulary(texts, cutting), cutting=cutting, **notation)
    if isinstance(column, Categories):
        counts = column.counts().tolist()
        ranked = sorted((-count, value) for count, value in zip(counts, column.values, strict=True) if count)
        return Feature(name=name, kind="categorical", categories=[value for _, value in ranked], **notation)
    feature = Feature(name=name, kind="numeric", **notation)
    feature = _with_range(feature, raw_column(meaning_of(feature), columns))
    if (later := columns.before.get(name)) is None or later not in columns.by_name:
        return feature
    if isinstance(meaning := meaning_of(feature), DateMeaning):  # the range will no longer tell the century
        feature = feature.model_copy(update={"latest_year": meaning.latest_year})
    before = Before(column=later, date_format=feature.date_format)
    feature = feature.model_copy(update={"before": before, "date_format": None})
    return _with_range(feature, raw_matrix([feature, _learn_feature(later, columns)], columns)[:, 0])


def _with_range(feature: Feature, numbers: Floats) -> Feature:
    present = numbers[~np.isnan(numbers)] if not np.isnan(numbers).all() else np.zeros(1)
    median = 2 * float(np.median(present / 2))  # halved, so that the mean of the middle two cannot overflow
    with np.errstate(over="ignore"):
        decimals = next((count for count in range(MAX_DECIMALS + 1) if (present.round(count) == present).all()), None)
    span = {"low": float(present.min()), "high": float(present.max())}
    return feature.model_copy(update={"fill": median, "decimals": decimals, **span})
