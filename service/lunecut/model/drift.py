"""Whether the rows that a model is asked about look to it like those that it learned from.

Each signal, a class's probability or a feature's points, is cut into a few bins. Drift is how far the bins' shares have
changed beyond chance, from 0 to 1. A bin weighs its share of all training rows or of the rarer classes' rows, whichever
is larger, so the few rows which make a rare class count as much as all the rest.

Odd cells, which are empty or outside what training saw, are counted beside the bins. They say why a feature drifted.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from lunecut.core.records import Floats, Integers, Mask, Record
from lunecut.data.cells.columns import Columns
from lunecut.data.cells.feature import Feature
from lunecut.data.cells.meaning import UNSEEN, meaning_of
from lunecut.data.cells.schema import raw_column, raw_matrix
from lunecut.data.rows.splits import drawn_lots, stratified
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList, OperatingPoint
from lunecut.model.scale import learned_doubling
from lunecut.model.walk import Walker

BINS = 8  # more would leave a rare class's bins too few rows to tell a change from chance
MAX_SCORES, MAX_FEATURES = 3, 30  # with BINS, these bound a version's series
CHANCE = 2  # standard errors. deploy/prometheus/recording.yml has the same formula
ALARMING, ALARMING_ODD_SHARE = 0.2, 0.1  # as in deploy/prometheus/alerts.yml
REFERENCE_ROWS, REFERENCE_CELLS = 50_000, 2**22  # which give a bin's share to about a fiftieth of itself
LEAST_CLASS_ROWS = 30  # a smaller class is weighed up no further, or single rows would own the bins
# A table with more entries has learned some of the rare class's training rows by heart, so fresh ones lie elsewhere.
# There that class counts half.
MANY_ENTRIES = 50
DIGITS = 6  # values that agree this far share a bin, however their sums were rounded
LARGEST = 1e12

Signal: TypeAlias = Literal["score", "points", "label"]
Share = Annotated[float, Field(ge=0, le=1)]
Shares = Annotated[list[Share], Field(max_length=BINS)]


def by_chance(shares: Floats, rows: float, training_rows: int) -> Floats:
    """How far shares of so many live rows and training rows may differ though nothing has changed."""
    return CHANCE * np.sqrt(shares * (1 / rows + 1 / training_rows))


class Histogram(Record):
    signal: Signal
    name: str
    """The class of a score, or the feature of points."""
    edges: list[float]
    shares: Shares
    """Of the training rows, in each bin."""
    weights: Shares
    """What each bin counts towards the drift."""
    means: list[float]
    spread: float
    """The standard deviation."""

    @model_validator(mode="after")
    def _bins_agree(self) -> Self:
        if not len(self.edges) + 1 == len(self.shares) == len(self.weights) == len(self.means):
            raise ValueError("a histogram's lists differ in length")
        return self

    def drift_of(self, counts: Floats, training_rows: int) -> float:
        """Of rows that fall into the bins like this."""
        live, rows = counts / counts.sum(), counts.sum()
        larger = np.maximum(live, self.shares).clip(1e-12)
        beyond = np.abs(live - self.shares) - by_chance(larger, rows, training_rows)
        return min(float(beyond.clip(0) / larger @ self.weights), 1.0)


class Reference(Record):
    """What the training rows looked like to a model."""

    rows: PositiveInt
    histograms: list[Histogram] = Field(max_length=MAX_SCORES + MAX_FEATURES)
    favoured: str | None = None
    """The class that points speak for: the rarest."""
    pulls: list[float] = []
    """What each step's margin counts towards a feature's points."""
    decision: OperatingPoint | None = None
    """The one under which labels were counted."""
    usual: dict[str, tuple[Share, Share]] = {}
    """For each feature that a step weighs, the shares of empty cells and of unseen categories to be expected of fresh
    rows. Versions from before 0.3.0 have none."""

    def places(self) -> list[slice]:
        """Where each histogram's bins lie among a `Binner`'s counts."""
        ends = accumulate((len(histogram.shares) for histogram in self.histograms), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    def check(self, model: DecisionList) -> None:
        known = {"score": model.classes, "points": [feature.name for feature in model.features], "label": [""]}
        named = {(histogram.signal, histogram.name) for histogram in self.histograms}
        pulls = len(model.steps) if any(signal == "points" for signal, _ in named) else len(self.pulls)
        fits = all(name in known[signal] for signal, name in named) and len(named) == len(self.histograms)
        fits = fits and self.usual.keys() <= {*known["points"]}
        if not fits or len(self.pulls) != pulls or (self.decision and self.decision.label >= len(model.classes)):
            raise InvalidInput("The export's `reference` does not fit its model. Use the JSON export as it came.")


class OddCells:
    """Finds the cells that are empty, and those outside training's range or categories."""

    def __init__(self, features: Sequence[Feature]) -> None:
        # An unseen category is coded below 0, so it is out of range like any number.
        self.lows = np.array([feature.low if feature.kind == "numeric" else 0.0 for feature in features])
        self.highs = np.array([feature.high if feature.kind == "numeric" else np.inf for feature in features])

    def counts(self, raw: Floats) -> Integers:
        """Each feature's empty cells, and then each one's that are outside."""
        usual, width = raw >= self.lows, len(self.lows)
        usual &= raw <= self.highs
        order: Literal["C", "F"] = "F" if raw.flags.f_contiguous else "C"
        places = np.logical_not(usual, out=usual).ravel(order).nonzero()[0]
        features = places // len(raw) if order == "F" else places % width
        return np.bincount(features + width * ~np.isnan(raw.ravel(order).take(places)), minlength=2 * width)


class Binner:
    """Sorts rows into a reference's bins."""

    def __init__(self, walker: Walker, reference: Reference) -> None:
        self.reference, self.signals = reference, _Signals(walker, reference.pulls, reference.decision)
        self.edges = [np.array(histogram.edges) for histogram in reference.histograms]
        self.odd_cells = OddCells(walker.model.features)

    def counts(self, raw: Floats) -> Integers:
        """The rows in each bin, then the counts of `OddCells`, and last the number of rows."""
        values = self.signals.of(raw, [(histogram.signal, histogram.name) for histogram in self.reference.histograms])
        counts = (
            np.bincount(edges.searchsorted(own), minlength=len(edges) + 1)
            for edges, own in zip(self.edges, values, strict=True)
        )
        return np.concatenate([*counts, self.odd_cells.counts(np.asarray(raw)), [len(raw)]])


def learn_reference(model: DecisionList, columns: Columns, codes: Integers, was_trained_on: bool = True) -> Reference:
    """From a sample of labelled rows."""
    count = min(REFERENCE_ROWS, max(1_000, REFERENCE_CELLS // len(model.features)))
    rows, sizes = stratified(codes, count, drawn_lots(columns, codes, np.arange(len(codes))), is_even=False)
    raw, codes = raw_matrix(model.features, columns[rows]), codes[rows]
    if was_trained_on:
        _forget_lone_categories(model.features, columns, raw)
    walker, totals = Walker(model), np.bincount(codes, sizes)
    balanced = sizes / totals.clip(LEAST_CLASS_ROWS)[codes]
    with_steps = np.unique(walker.labels)
    rarest = with_steps[np.append(totals, np.zeros(len(model.classes)))[with_steps].argsort(kind="stable")].tolist()
    # A step counts in points, for the rarest class or against it, as far as rows reach it.
    ended = np.array([ending.rows for ending in model.endings])
    reaching = (ended[::-1].cumsum()[::-1] / max(ended.sum(), 1))[:-1]
    pulls = np.where(walker.labels[:-1] == rarest[0], 1, -1) * reaching * model.calibration.sharpness
    pulls *= learned_doubling(model.scale) / math.log(2)
    signals = _Signals(walker, pulls.tolist(), None)
    scores: list[tuple[Signal, str]] = [("score", model.classes[code]) for code in rarest[:-1][:MAX_SCORES]]
    dates = {one.name for one in model.features if one.date_format}  # which move with the calendar, and so always drift
    points: list[tuple[Signal, str]] = [("points", name) for name in signals.terms if name not in dates]
    long = {("points", one.name) for one in model.features if len(one.categories) + len(one.words) > MANY_ENTRIES}
    found = [
        _histogram(*named, values, sizes, balanced, named in long)
        for start in range(0, len(scores + points), MAX_FEATURES)  # so many at a time, for memory's sake
        for batch in [(scores + points)[start : start + MAX_FEATURES]]
        for named, values in zip(batch, signals.of(raw, batch), strict=True)
    ]
    widest = sorted(found[len(scores) :], key=lambda histogram: -histogram.spread)[:MAX_FEATURES]
    return Reference(
        rows=len(codes),
        histograms=[histogram for histogram in (*found[: len(scores)], *widest) if histogram.edges],
        favoured=model.classes[rarest[0]],
        pulls=pulls.tolist(),
        usual={
            feature.name: (_share(np.isnan(cells), sizes), _share(cells == UNSEEN, sizes) * (feature.kind != "numeric"))
            for feature, cells in zip(model.features, np.asarray(raw).T, strict=True)
            if feature.name in signals.terms
        },
    )


def _forget_lone_categories(features: Sequence[Feature], columns: Columns, raw: Floats) -> None:
    """A category that one training row has would be unseen had that row come later, as a fresh row's is as often."""
    for index, feature in enumerate(features):
        if feature.kind == "categorical":
            categories, counts = np.unique(raw_column(meaning_of(feature), columns), return_counts=True)
            raw[np.isin(raw[:, index], categories[counts == 1]), index] = UNSEEN


def _share(chosen: Mask, sizes: Floats) -> float:
    return round(float(np.average(chosen, weights=sizes)), DIGITS)


def reference_of_labels(model: DecisionList) -> Reference:
    """All that the model itself remembers of its training rows: how many got each label."""
    rows = np.bincount([ending.label for ending in model.endings], [ending.rows for ending in model.endings])
    given = np.flatnonzero(rows)
    if len(given) < 2:
        return Reference(rows=1, histograms=[])
    sizes = rows[given].astype(np.float64)
    histogram = _histogram("label", "", given.astype(np.float64), sizes, sizes / sizes.clip(LEAST_CLASS_ROWS))
    return Reference(rows=int(rows.sum()), histograms=[histogram], decision=model.decision)


class _Signals:
    def __init__(self, walker: Walker, pulls: list[float], decision: OperatingPoint | None) -> None:
        model = walker.model
        self.walker = walker
        self.labeller = walker if pulls or decision == model.decision else Walker(model.decided(decision))
        self.pulls = np.array(pulls) @ walker.weights if pulls else np.zeros(len(model.terms))
        self.terms: dict[str, list[int]] = {}
        for index in np.flatnonzero(self.pulls).tolist():
            self.terms.setdefault(model.features[model.terms[index].feature].name, []).append(index)

    def of(self, raw: Floats, named: list[tuple[Signal, str]]) -> Floats:
        """(signals, rows)."""
        with np.errstate(all="ignore"):
            blocks = [np.array(list(self._of_block(block, named)), np.float64) for block in self.walker.blocks(raw)]
        return np.nan_to_num(np.concatenate(blocks, axis=-1)).clip(-LARGEST, LARGEST)

    def _of_block(self, raw: Floats, named: list[tuple[Signal, str]]) -> Iterator[Floats | Integers]:
        walker = self.walker
        terms = walker.encoder.encode(raw).T
        margins, steps = self.labeller.walk_from(walker.card_weights @ terms)
        chances = walker.calibrator.chances(margins)
        for signal, name in named:
            if signal == "points":
                lines = self.terms.get(name, [])
                yield self.pulls[lines] @ terms[lines]
            elif signal == "score":
                yield chances[walker.model.classes.index(name)]
            else:
                yield walker.labels[steps]


def _histogram(
    signal: Signal, name: str, values: Floats, sizes: Floats, balanced: Floats, is_by_heart: bool = False
) -> Histogram:
    """The bins are of about equal weight, and never part equal values."""
    levels, places = np.unique(values.round(DIGITS), return_inverse=True)
    below = np.bincount(places, balanced).cumsum()[:-1] / balanced.sum()
    cuts = sorted({np.abs(below - part / BINS).argmin() for part in range(1, BINS)}) if len(below) else []
    edges = ((levels[:-1] + levels[1:]) / 2)[cuts]
    bins = np.searchsorted(cuts, places)
    rows, weights = np.bincount(bins, sizes), np.bincount(bins, balanced) / balanced.sum()
    if signal != "label" and not is_by_heart:
        weights += np.abs(weights - rows / rows.sum())  # of two classes, weights lay halfway between their shares
    return Histogram(
        signal=signal,
        name=name,
        edges=edges.tolist(),
        shares=(rows / rows.sum()).tolist(),
        weights=weights.clip(max=1).round(DIGITS).tolist(),
        means=(np.bincount(bins, sizes * values) / rows).round(DIGITS).tolist(),
        spread=round(math.sqrt(np.average((values - np.average(values, weights=sizes)) ** 2, weights=sizes)), DIGITS),
    )
