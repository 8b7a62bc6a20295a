"""A version's rows against its training rows."""

from datetime import datetime
from typing import Literal, TypeAlias

from lunecut.core.records import Record
from lunecut.model.drift import Histogram
from lunecut.wire.comparison import RowSource

Cause: TypeAlias = Literal["empty", "unseen", "out_of_range", "shifted"]
DriftSource: TypeAlias = Literal["dataset", "log", "process"]


class DriftQuery(RowSource):
    """A dataset's rows, or else logged ones: by default the version's last day of them. With no log, those that
    this process was last asked about."""


class SignalDrift(Histogram):
    rows: int
    """What these figures are of: the whole sample, or for an alarm the latest rows of it that show it most."""
    since: datetime | None
    """The time of the first of them, if they come from the log."""
    live: list[float]
    """The share of the rows in each bin."""
    drift: float
    """From 0, as in training, to 1."""
    is_alarming: bool
    cause: Cause | None
    """Of an alarm."""
    finding: str | None
    """The same in a sentence."""
    shift: float
    """About how far the mean has moved."""
    moved: float
    """`drift` times `spread`: for a feature, about how many points it has moved the answers by."""


class Drift(Record):
    version: int
    source: DriftSource
    rows: int
    """In the sample."""
    favoured: str | None
    """The class that points speak for."""
    scores: list[SignalDrift]
    """The rarest classes' probabilities. For a version that keeps no reference, its labels."""
    features: list[SignalDrift]
    """Those that moved the answers most come first."""
    refused_requests: int = 0
    """Predictions of the model that were refused for what they held, in the period or else the last day. Their rows
    are in no sample."""
    last_refused_at: datetime | None = None
