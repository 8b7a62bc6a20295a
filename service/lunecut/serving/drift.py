"""Binned rows become a report of their drift.

A column that broke an hour ago is lost among a day's rows. So each signal is judged on the latest rows too, in windows
of growing length. A window never parts a request, since the rows of a healthy file may be sorted.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from lunecut.core.records import Floats, Integers
from lunecut.data.cells.feature import Feature
from lunecut.model.drift import ALARMING, ALARMING_ODD_SHARE, Histogram, Reference, by_chance
from lunecut.wire.drift import Cause, Drift, DriftSource, SignalDrift

LEAST_WINDOW = 200  # fewer rows may well be one customer's, or one branch's
GROWTH = 1.5  # so that a fault fills two thirds of some window
FINDINGS: dict[Cause, str] = {
    "empty": "is empty in {:.0%} of",
    "unseen": "has a category that training did not see in {:.0%} of",
    "out_of_range": "is outside its training range in {:.0%} of",
    "shifted": "is spread otherwise than in training in",
}
SUBJECTS = {"score": "The chance of {}", "points": "{}", "label": "The label"}


class Stretch(NamedTuple):
    """Rows that came one after another, as a `Binner` counts them."""

    counts: Integers
    since: datetime | None = None


def drift_of(
    version: int, source: DriftSource, features: Sequence[Feature], reference: Reference, stretches: Sequence[Stretch]
) -> Drift:
    """`stretches` go from the latest back."""
    windows = [_Window(features, reference, stretch) for stretch in _growing(stretches)]
    signals = []
    for histogram, place in _watched(reference) if windows else ():
        judged = [window.judge(histogram, place, window is windows[-1]) for window in windows]
        _, worst = max(judged, key=lambda pair: pair[0])
        if worst.is_alarming or histogram.edges:
            signals.append(worst if worst.is_alarming else judged[-1][1])
    return Drift(
        version=version,
        source=source,
        rows=windows[-1].rows if windows else 0,
        favoured=reference.favoured,
        scores=[signal for signal in signals if signal.signal != "points"],
        features=sorted((signal for signal in signals if signal.signal == "points"), key=lambda signal: -signal.moved),
    )


def _growing(stretches: Sequence[Stretch]) -> Iterator[Stretch]:
    """Ever more of the latest rows, and last all of them."""
    wanted, totals = float(LEAST_WINDOW), np.cumsum([stretch.counts for stretch in stretches], axis=0)
    for counts, (_, since) in zip(totals, stretches, strict=True):
        if counts[-1] and counts[-1] >= min(wanted, totals[-1, -1]):
            yield Stretch(counts, since)
            wanted = counts[-1] * GROWTH


def _watched(reference: Reference) -> Iterator[tuple[Histogram, slice]]:
    """Each histogram with its place among the counts. Other features have one bin, which all the rows are in."""
    yield from zip(reference.histograms, reference.places(), strict=True)
    binned = {histogram.name for histogram in reference.histograms if histogram.signal == "points"}
    for name in (name for name in reference.usual if name not in binned):
        yield (
            Histogram(signal="points", name=name, edges=[], shares=[1], weights=[1], means=[0], spread=0),
            slice(-1, None),
        )


class _Window:
    def __init__(self, features: Sequence[Feature], reference: Reference, stretch: Stretch) -> None:
        self.reference, self.counts, self.since = reference, stretch.counts.astype(np.float64), stretch.since
        self.rows = int(self.counts[-1])
        odd = self.counts[-1 - 2 * len(features) : -1].reshape(2, -1).T / self.rows
        self.features = {feature.name: (feature, shares) for feature, shares in zip(features, odd, strict=True)}

    def judge(self, histogram: Histogram, place: slice, is_whole: bool) -> tuple[float, SignalDrift]:
        """With how grave it is, where more than 1 is an alarm."""
        counts = self.counts[place]
        live, drift = counts / counts.sum(), histogram.drift_of(counts, self.reference.rows)
        gravity, rise, share = drift / ALARMING, 0.0, 0.0
        cause: Cause = "shifted"
        if histogram.signal == "points":
            odd_cause, share, rise = self._oddest(histogram.name)
            if histogram.name in self.reference.usual:
                gravity = max(gravity, rise / ALARMING_ODD_SHARE)
            # Odd cells are the cause if they account for half of the rows that changed bins.
            if rise > min(ALARMING_ODD_SHARE, np.abs(live - histogram.shares).sum() / 4):
                cause = odd_cause
        subject = SUBJECTS[histogram.signal].format(histogram.name)
        finding = f"{subject} {FINDINGS[cause].format(share)} the {'' if is_whole else 'latest '}{self.rows:,} rows."
        return gravity, SignalDrift(
            **dict(histogram),
            rows=self.rows,
            since=self.since,
            live=live.tolist(),
            drift=drift,
            is_alarming=gravity > 1,
            cause=cause if gravity > 1 else None,
            finding=finding if gravity > 1 else None,
            shift=(live - histogram.shares) @ histogram.means,
            moved=drift * histogram.spread,
        )

    def _oddest(self, name: str) -> tuple[Cause, float, float]:
        """The kind of odd cell that has risen most, its share, and its rise beyond chance."""
        feature, shares = self.features[name]
        rises: Floats = (
            shares - self.reference.usual.get(name, (0, 0)) - by_chance(shares, self.rows, self.reference.rows)
        )
        if feature.date_format or rises[0] >= rises[1]:  # a date leaves its range as the calendar moves
            return "empty", shares[0], rises[0]
        return "out_of_range" if feature.kind == "numeric" else "unseen", shares[1], rises[1]
