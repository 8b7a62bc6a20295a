"""Binned rows become a report of their drift."""

from typing import Literal

from lunecut.core.records import Floats
from lunecut.model.drift import ALARMING, Reference
from lunecut.wire.comparison import Drift, SignalDrift


def drift_of(version: int, source: Literal["dataset", "log", "process"], reference: Reference, counts: Floats) -> Drift:
    signals, rows = [], 0
    for histogram, place in zip(reference.histograms, reference.places(), strict=True):
        if rows := round(counts[place].sum()):
            live, drift = counts[place] / counts[place].sum(), histogram.drift_of(counts[place], reference.rows)
            signals.append(
                SignalDrift(
                    **dict(histogram),
                    live=live.tolist(),
                    drift=drift,
                    is_alarming=drift > ALARMING,
                    shift=(live - histogram.shares) @ histogram.means,
                    moved=drift * histogram.spread,
                )
            )
    return Drift(
        version=version,
        source=source,
        rows=rows,
        favoured=reference.favoured,
        scores=[signal for signal in signals if signal.signal != "points"],
        features=sorted((signal for signal in signals if signal.signal == "points"), key=lambda signal: -signal.moved),
    )
