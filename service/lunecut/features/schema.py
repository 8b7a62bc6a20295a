"""What a model remembers of each column, and the raw matrix that holds rows in those terms."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from lunecut.errors import InvalidInput
from lunecut.features.columns import Categories, Column, Columns, category_text
from lunecut.features.dates import days_since_epoch
from lunecut.records import Floats, Record

UNSEEN = -1.0
MAX_REMEMBERED_CATEGORIES = 10_000


class Feature(Record):
    name: str
    kind: Literal["numeric", "categorical"]
    fill: float = 0.0
    """Numeric: the training median, which stands in for a missing value."""
    low: float = 0.0
    """Numeric: the least training value."""
    high: float = 0.0
    """Numeric: the greatest training value."""
    categories: list[str] = []
    """Categorical: the training values, commonest first."""
    date_format: str | None = None
    """Set for a date, which counts as days since 1970: how its text is written, for `strptime`."""


def learn_features(columns: Columns) -> list[Feature]:
    return [_learn_feature(name, column) for name, column in columns.by_name.items()]


def raw_matrix(features: Sequence[Feature], columns: Columns) -> Floats:
    """(rows, features): numbers as given, a category as its index or UNSEEN, and NaN for a missing cell."""
    raw = np.empty((len(columns), len(features)), order="F")
    for index, feature in enumerate(features):
        if feature.name not in columns.by_name:
            raise InvalidInput(f"Column {feature.name!r} is absent. The model needs it.")
        raw[:, index] = raw_column(feature, columns.by_name[feature.name])
    return raw


def raw_column(feature: Feature, column: Column) -> Floats:
    if not isinstance(column, Categories):
        if feature.kind == "numeric":
            return column
        numbers, codes = np.unique(column, return_inverse=True)
        column = Categories(np.where(np.isnan(column), -1, codes), [category_text(number) for number in numbers])
    if feature.kind == "categorical":
        known = CategoryCodes(feature)
        return np.array([*(known[value] for value in column.values), np.nan])[column.codes]
    raw = np.array([*(_number_or_nan(feature, value) for value in column.values), np.nan])[column.codes]
    if (unread := np.isnan(raw) & (column.codes >= 0)).any():
        wanted = "a date" if feature.date_format else "a number"
        raise InvalidInput(f"Row {unread.argmax()}, column {feature.name!r} holds text. The model needs {wanted}.")
    if not feature.date_format and not np.isnan(raw).all():
        raise InvalidInput(f"Column {feature.name!r} holds its numbers as text. Convert it to a numeric type.")
    return raw


class CategoryCodes(dict[object, float]):
    """From any cell of a categorical feature to its entry in the raw matrix."""

    def __init__(self, feature: Feature) -> None:
        super().__init__({category: float(code) for code, category in enumerate(feature.categories)})
        whole = [text for text in feature.categories if re.fullmatch("0|-?[1-9][0-9]{0,14}", text)]
        self.update({int(text): self[text] for text in whole})  # spares a number the slower lookup below
        for truth in ("true", "false"):  # a typed boolean matches however the file spelled it
            spellings = [self[text] for text in (truth, truth.title(), truth.upper()) if text in self]
            self.update({truth: spellings[0]} if spellings else {})
        self[None] = np.nan
        self.setdefault("", np.nan)

    def __missing__(self, cell: object) -> float:
        return self.get(category_text(cell).strip(), UNSEEN)


def _number_or_nan(feature: Feature, text: str) -> float:
    try:
        return days_since_epoch(text, feature.date_format) if feature.date_format else float(text)
    except (ValueError, re.error):
        return np.nan


def _learn_feature(name: str, column: Column) -> Feature:
    if isinstance(column, Categories):
        counts = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:].tolist()
        ranked = sorted((-count, value) for count, value in zip(counts, column.values, strict=True) if count)
        categories = [value for _, value in ranked[:MAX_REMEMBERED_CATEGORIES]]
        return Feature(name=name, kind="categorical", categories=categories)
    present = column[~np.isnan(column)]
    if not len(present):
        return Feature(name=name, kind="numeric")
    median = 2 * float(np.median(present / 2))  # halved, so that the mean of the middle two cannot overflow
    return Feature(name=name, kind="numeric", fill=median, low=present.min(), high=present.max())
