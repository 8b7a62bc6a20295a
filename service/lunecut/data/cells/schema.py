"""What a model remembers of each column, and the raw matrix that holds rows in those terms."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from lunecut.core.records import Floats, Record
from lunecut.data.cells.columns import Before, Categories, Columns, MissingWords, Texts
from lunecut.data.cells.dates import Clock
from lunecut.data.cells.meaning import UNSEEN as UNSEEN
from lunecut.data.cells.meaning import DateMeaning, Distances, Meaning, meaning_of, with_texts
from lunecut.data.cells.words import Cutting, cutting_for, vocabulary
from lunecut.errors import InvalidInput

MAX_DECIMALS = 6


class Feature(Record):
    name: str
    kind: Literal["numeric", "categorical", "text"]
    fill: float = 0.0
    """Numeric: the training median, which stands in for a missing value."""
    low: float = 0.0
    """Numeric: the least training value."""
    high: float = 0.0
    """Numeric: the greatest training value."""
    decimals: int | None = Field(None, ge=0, le=MAX_DECIMALS)
    """Numeric: how many the training values have, if they are rounded."""
    categories: list[str] = []
    """Categorical: the training values, commonest first."""
    words: list[str] = []
    """Text: the words that the model knows, commonest first."""
    cutting: Cutting = "words"
    """Text: how it is cut into words."""
    date_format: str | None = None
    """Set for a date, which counts as days since 1970: how its text is written, for `strptime`."""
    latest_year: int | None = None
    """The latest year that two digits can mean. If unset, they mean the one nearest to the training dates."""
    missing: list[str] = []
    """The markers that training was told mean a missing cell, such as `-999`."""
    missing_words: MissingWords = "usual"
    """Which other text is missing: the `usual` words such as `NA`, `none` of them, or `any` word among numbers."""
    local_time: bool = False
    """A date counts as the time that it shows. Otherwise one with an offset counts in UTC."""
    clock: Clock | None = None
    """Set for a time of day or a duration that is written as a clock, and counts in seconds."""
    before: Before | None = None

    @property
    def written_date(self) -> str | None:
        """The format of the cells if they are dates, whatever they count as."""
        return self.before.date_format if self.before else self.date_format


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
        used = np.flatnonzero(np.bincount(column.codes + 1)[1:])
        places = np.full(used.max(initial=-1) + 2, -1)
        places[used] = np.arange(len(used))
        return meaning.column(np.array([column.values[code] for code in used.tolist()], object), places[column.codes])
    return meaning.dates(column) if columns.notation(name).date_format else meaning.column(column)


def _learn_feature(name: str, columns: Columns) -> Feature:
    column, notation = columns.by_name[name], columns.notation(name)._asdict()
    if isinstance(column, Texts):
        used = np.unique(column.codes[column.codes >= 0]).tolist()
        cutting = cutting_for(texts := [column.values[code] for code in used])
        return Feature(name=name, kind="text", words=vocabulary(texts, cutting), cutting=cutting, **notation)
    if isinstance(column, Categories):
        counts = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:].tolist()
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
