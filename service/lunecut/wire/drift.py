"""How far a version's rows are from those that it was trained on."""

from typing import Literal

from lunecut.model.drift import Histogram
from lunecut.records import Record
from lunecut.wire.comparison import RowSource


class DriftQuery(RowSource):
    """A dataset's rows, or else logged ones: by default the version's last day of them. With no log, those that
    this process was last asked about."""


class SignalDrift(Histogram):
    live: list[float]
    """The share of the rows in each bin."""
    drift: float
    """From 0, as in training, to 1."""
    is_alarming: bool
    shift: float
    """About how far the mean has moved."""
    moved: float
    """`drift` times `spread`: for a feature, about how many points it has moved the answers by."""


class Drift(Record):
    version: int
    source: Literal["dataset", "log", "process"]
    rows: int
    """In the sample."""
    favoured: str | None
    """The class that points speak for."""
    scores: list[SignalDrift]
    """The rarest classes' probabilities. For a version that keeps no reference, its labels."""
    features: list[SignalDrift]
    """Those that moved the answers most come first."""
