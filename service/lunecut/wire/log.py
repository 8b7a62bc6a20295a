"""The prediction log, outcomes, and the performance that they show."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lunecut.core.options.reading import ReadOptions
from lunecut.core.records import Record
from lunecut.model.metrics.coverage import Coverage
from lunecut.model.metrics.metrics import Metrics
from lunecut.wire.aliases import VersionNumber
from lunecut.wire.datasets import DatasetName
from lunecut.wire.paging import PAGE, PageSize


def _written_as_a_time(given: object) -> object:
    """Pydantic would take a number for seconds since 1970."""
    if not isinstance(given, int | float | str) or not re.fullmatch(r"[-+]?[\d.]+", text := str(given).strip()):
        return given
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    raise ValueError("Write a time as 2025-01-31 or 2025-01-31T12:00Z")


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year <= 2200:
        raise ValueError("Give a time from 1970 to 2200")
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


Moment = Annotated[datetime, BeforeValidator(_written_as_a_time), AfterValidator(_in_utc)]
RowId = Annotated[str, Field(min_length=1, max_length=10_000)]
Every = Literal["hour", "day", "week", "month"]
AppliesTo = Literal["latest", "all"]


class LogSettings(Record):
    keep_days: float = Field(30, gt=0, le=3660)
    """How long a prediction or an outcome is kept. A log that is on keeps its days unless this is given."""
    paused: bool = False
    """Log nothing new, and keep what is there."""


class Log(LogSettings):
    model: str
    started_at: datetime
    predictions: int
    outcomes: int
    """As they were sent, with repeats."""
    stored_bytes: int
    id_column: str | None = None
    time_column: str | None = None
    """These two are production's. They tie an outcome to its prediction."""
    warning: str | None = None
    """What cannot be done for lack of an id column."""


class Period(Record):
    since: Moment | None = None
    """Predictions made at this time or later. Without a zone it is UTC."""
    until: Moment | None = None
    """Predictions made before this time."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("since must be before until")
        return self


class PredictionFilter(Period):
    id: RowId | None = None
    request_id: Annotated[str, Field(min_length=1, max_length=128)] | None = None
    version: VersionNumber | None = None
    """The version that answered."""
    doubted: bool | None = None
    """Whether the row got its version's `otherwise`, and so was left to a person."""
    has_outcome: bool | None = None
    least_sure: int | None = Field(None, ge=1, le=1_000_000)
    """Of the rows that the other filters leave, only this many: those of the lowest confidence."""


class PredictionQuery(PredictionFilter):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,19}-[0-9]{1,9}$")] | None = None
    """The `next` of the page before."""
    limit: PageSize = PAGE


class ShadowAnswer(Record):
    version: int
    label: str
    confidence: float
    probabilities: dict[str, float]


class LoggedPrediction(Record):
    time: datetime
    request_id: str
    row: int
    """Its place in the request, from 0."""
    id: str | None
    version: int
    label: str
    confidence: float
    step: int
    probabilities: dict[str, float]
    score: float | None = None
    """If the version has a scale."""
    input: dict[str, float | str | None]
    """The cells as the version read them."""
    shadow: ShadowAnswer | None
    outcome: str | None


class Erased(Record):
    predictions: int
    outcomes: int


class OutcomeQuery(Period, ReadOptions):
    """With `since` or `until`, the outcomes hold only for the predictions of that period."""

    applies_to: AppliesTo | None = None
    """Where an id was predicted more than once: whether its outcome is about the latest prediction, or all."""
    rest_was_right: bool = False
    """The file holds only corrections. The period's other predictions get their own label as their outcome."""


class OutcomesTaken(Record):
    outcomes: int
    matched: int
    """Those that are about a logged prediction."""
    unmatched: int
    confirmed: int
    """With `rest_was_right`, the predictions that now count as right."""
    unlabelled_rows: int
    """Left out because their label was empty, or a decision's `otherwise`."""
    new_classes: list[str]
    """Labels that no version in use can give. They count as errors."""


class PerformanceQuery(Period):
    version: VersionNumber | None = None
    every: Every | None = None
    """One item for each version and such period, in UTC. A week starts on Monday."""


class ExpectedClass(Record):
    label: str
    support: float
    predicted: int
    precision: float | None
    recall: float | None


class Estimate(Record):
    """No measurement: what the version's own probabilities expect. It cannot see that they have become wrong."""

    rows: int
    answered_accuracy: float | None = None
    accuracy: float
    balanced_accuracy: float
    positive_class: str | None
    roc_auc: float | None
    average_precision: float | None
    log_loss: float
    classes: list[ExpectedClass]


class Performance(Record):
    version: int
    since: datetime
    until: datetime
    """With `every`, the period's bounds. Otherwise the times of the first row and the last."""
    answered: int
    shadowed: int
    metrics: Metrics
    """On the rows whose outcome is known. Only `answered_share` is of all the rows."""
    coverage: Coverage
    """Which rows those are, by the label that the caller got."""
    warning: str | None
    estimate: Estimate
    """On all the rows."""


class LoggedDataset(Period):
    name: DatasetName | None = None
    like_version: VersionNumber | None = None
    """Whose training table gives the columns and their kinds. By default production's."""
