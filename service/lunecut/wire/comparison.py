"""A champion against a challenger, and a promotion that rests on it."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from lunecut.core.records import Record
from lunecut.model.metrics.coverage import Coverage
from lunecut.model.metrics.metrics import Compared, Difference
from lunecut.wire.aliases import Alias, VersionNumber
from lunecut.wire.datasets import Identifier
from lunecut.wire.log import Period


class RowSource(Period):
    """A dataset's rows, or else the logged rows that both versions scored and whose outcome is known."""

    dataset_id: Identifier | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.dataset_id and (self.since or self.until):
            raise ValueError("since and until choose logged rows. Give them or dataset_id, not both")
        return self


class Contest(RowSource):
    """The rows to compare on, and how to take them."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    champion_column: str | None = Field(None, min_length=1, max_length=1000)
    """The champion is a model outside Lunecut, whose scores are this column of the dataset."""
    label: str | None = Field(None, alias="class", max_length=1000, coerce_numbers_to_str=True)
    """The class that a higher score in `champion_column` speaks for."""
    assume_new: bool = False
    """Take the dataset's rows to be new to a version whose training dataset is deleted, or hidden from this key."""

    @model_validator(mode="after")
    def _scores_have_a_class(self) -> Self:
        if (self.champion_column is None) != (self.label is None):
            raise ValueError("Give champion_column together with class, which a higher score speaks for")
        if self.champion_column and not self.dataset_id:
            raise ValueError("champion_column is a column of a dataset. Give its dataset_id")
        return self


class ComparisonQuery(Contest):
    challenger: VersionNumber
    champion: VersionNumber | None = None
    """By default the version in production."""

    @model_validator(mode="after")
    def _one_champion(self) -> Self:
        if self.champion and self.champion_column:
            raise ValueError("Give champion or champion_column, not both")
        return self


class Comparison(RowSource):
    champion: int | None
    """Null with `champion_column`."""
    champion_column: str | None = None
    challenger: int
    rows: int
    seen_rows: int = 0
    """Rows of the dataset that were left out, because either version was trained on them or their group."""
    metrics: dict[Compared, Difference]
    """Those that the rows define."""
    coverage: Coverage | None = None
    """Of logged rows: which of them have an outcome."""
    is_lopsided: bool = False
    """Whether the champion's answers chose these rows, so that no promotion may rest on them."""
    warnings: list[str] = []

    def champion_text(self) -> str:
        return f"version {self.champion}" if self.champion else f"the column {self.champion_column!r}"


class RequiredGain(Contest):
    metric: Compared = "roc_auc"
    min_gain: float = Field(0, ge=-100, le=100)
    """The whole interval of the gain must lie above this. Below 0, it asks only that little is lost."""


class PromotionRequest(Record):
    model_config = ConfigDict(serialize_by_alias=True)

    version: VersionNumber
    if_version: VersionNumber | None = None
    """Refuse unless the alias still means this version."""
    grounds: RequiredGain | None = Field(None, alias="evidence")
    """Refuse unless the version beats the alias's own, or the `champion_column`, on these rows."""


class Promotion(Alias):
    comparison: Comparison | None
    """Null if no `evidence` was asked for, or the alias meant this version already."""
