"""What a model remembers of each column."""

from typing import Literal

from pydantic import Field

from lunecut.core.records import Record
from lunecut.data.cells.columns import Before, MissingWords
from lunecut.data.cells.dates import Clock
from lunecut.data.cells.words import Cutting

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
