"""A champion against a challenger, and a promotion that rests on it."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from lunecut.core.records import Record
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


class ComparisonQuery(RowSource):
    challenger: VersionNumber
    champion: VersionNumber | None = None
    """By default the version in production."""


class Comparison(RowSource):
    champion: int
    challenger: int
    rows: int
    seen_rows: int = 0
    """Rows of the dataset that were left out, because either version was trained on them or their group."""
    metrics: dict[Compared, Difference]
    """Those that the rows define."""


class RequiredGain(RowSource):
    metric: Compared = "roc_auc"
    min_gain: float = Field(0, ge=-100, le=100)
    """The whole interval of the gain must lie above this. Below 0, it asks only that little is lost."""


class PromotionRequest(Record):
    model_config = ConfigDict(serialize_by_alias=True)

    version: VersionNumber
    if_version: VersionNumber | None = None
    """Refuse unless the alias still means this version."""
    grounds: RequiredGain | None = Field(None, alias="evidence")
    """Refuse unless the version beats the alias's own on these rows."""


class Promotion(Alias):
    comparison: Comparison | None
    """Null if no `evidence` was asked for, or the alias meant this version already."""
