"""What a version keeps of its scoring, so that another decision can be chosen and measured without any dataset.

That is margins and labels, and no cell of any feature. It stays under about 12 MB.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from lunecut.core.options.training import Decision
from lunecut.core.records import Floats, Integers, Mask, Record
from lunecut.core.rounding import roundest
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.feature import Feature
from lunecut.errors import InvalidInput
from lunecut.model.decision_list import DecisionList, OperatingPoint
from lunecut.model.metrics.measure import CHUNK_CELLS, Learned, Trial, condensed, measure_trials
from lunecut.model.metrics.metrics import Metrics
from lunecut.model.metrics.scores import true_classes
from lunecut.model.walk import Walker

# The most margins, and the most rows, that are kept of the scored rows.
HELD_CELLS, HELD_ROWS = 2**21, 120_000
LARGEST_MARGIN = 1e30  # they are stored in four bytes
LEAST_FLAGGED = 5  # the precision of fewer rows is luck
SHARE_TOLERANCE = 0.25  # of a `top_share`: a team that can take 100 cases is not given 130 or 70


class Fit(NamedTuple):
    """A list without its weights, which reads margins, and those of the rows that it did not see."""

    model: DecisionList
    margins: Floats
    """As `condensed` keeps them."""
    learned: Learned | None
    """None if the fit is the served model."""


class _Header(Record):
    models: list[DecisionList]
    labels: list[str]


@dataclass(frozen=True)
class HeldOut:
    learned: Learned
    """Of the served model."""
    fits: list[Fit]
    labels: Categories
    units: Integers
    """These two go fit after fit."""
    weights: Floats | None = None
    """What each of those rows counts for in choosing a threshold. They are not stored."""

    @classmethod
    def of(
        cls,
        learned: Learned,
        trials: Sequence[Trial],
        samples: Sequence[Learned | None],
        labels: Categories,
        units: Integers,
        weights: Floats | None = None,
    ) -> Self:
        """`samples` holds what each trial's fit learned from. Past the bound, rows are dropped at random."""
        walkers = [Walker(trial.model) for trial in trials]
        room = min(HELD_ROWS, HELD_CELLS // max(1, *(len(walker.owners) for walker in walkers)))
        kept, done, fits = np.random.default_rng(0).permutation(len(labels)) < room, 0, []
        for (model, runs), walker, sample in zip(trials, walkers, samples, strict=True):
            pieces = []
            for margins in runs():
                pieces.append(condensed(walker, margins)[:, kept[done : done + margins.shape[1]]])
                done += margins.shape[1]
            if (margins := np.concatenate(pieces, axis=1)).shape[1]:
                fits.append(Fit(_without_weights(model), margins, sample))
        return cls(learned, fits, labels[np.flatnonzero(kept)], units[kept], None if weights is None else weights[kept])

    def chances(self, served: DecisionList, label: int) -> tuple[Floats, Floats]:
        """Each row's probability of the class from its own fit, and the served model's at the same rank.

        Two fits differ more in their probabilities than in their order, so a rank among the rows that a fit learned
        from is what carries over.
        """
        name, own, carried = served.classes[label], [], []
        levels, below = _ranked(served, self.learned, name)
        for fit in self.fits:
            own.append(chances := _chances(fit.model, fit.margins, name))
            if fit.learned is not None:
                known, under = _ranked(fit.model, fit.learned, name)
                ranks = (under[known.searchsorted(chances, "left")] + under[known.searchsorted(chances, "right")]) / 2
                chances = levels[(below.searchsorted(ranks, "right") - 1).clip(0, len(levels) - 1)]
            carried.append(chances)
        return np.concatenate(own), np.concatenate(carried)

    def is_of(self, served: DecisionList, label: int) -> Mask:
        return np.equal(true_classes(served.classes, self.labels)[1], label)

    def threshold_at(self, served: DecisionList, label: int, carried: Floats, levels: Floats) -> Floats:
        """Halfway to the next lower row, so that rows which tie at a level are all given the class."""
        return np.asarray((levels + self._next_lower(served, label, carried, levels)) / 2).clip(0, 1)

    def _next_lower(self, served: DecisionList, label: int, carried: Floats, levels: Floats) -> Floats:
        known = np.unique(np.concatenate([[0.0], carried, _ranked(served, self.learned, served.classes[label])[0]]))
        return np.asarray(known[(known.searchsorted(levels * (1 - 1e-6)) - 1).clip(0)])

    def choose(self, served: DecisionList, label: int, decision: Decision, is_round: bool = False) -> tuple[float, str]:
        """The threshold that meets the aim, and a sentence on how it does. Unless it `is_round`, as `threshold_at`."""
        _, carried = self.chances(served, label)
        level, note = least_score(decision, carried, self.is_of(served, label), self.weights)
        if level is None:
            assert decision.costs
            # Past every score that is known, a row is flagged where its own probability says that it pays.
            (highest,) = self._next_lower(served, label, carried, np.array([np.inf]))
            pays = decision.costs.false_alarm / (decision.costs.false_alarm + decision.costs.missed)
            return max(pays, (highest + 1) / 2), note
        (lower,) = self._next_lower(served, label, carried, np.array([level]))
        halfway, least, most = (lower + np.array([0.5, 0.1, 0.9]) * (level - lower)).clip(0, 1).tolist()
        return roundest(halfway, least, most) if is_round else halfway, note

    def deciding_like(self, served: DecisionList, asked: Decision | None) -> Self:
        """With every fit under the served decision: at the threshold if one was asked for, or else at its rank."""
        if (point := served.decision) is None:
            return replace(self, fits=[fit._replace(model=fit.model.decided(served.doubt)) for fit in self.fits])
        name, fits = served.classes[point.label], []
        ends = np.cumsum([fit.margins.shape[1] for fit in self.fits])[:-1]
        parts = (np.split(each, ends) for each in self.chances(served, point.label))
        for fit, own, carried in zip(self.fits, *parts, strict=True):
            threshold = point.threshold
            if asked and asked.threshold is None and fit.learned is not None:
                flagged = carried >= threshold
                threshold = (own[flagged].min(initial=2.0) + own[~flagged].max(initial=-1.0)) / 2
            decision = None
            if {fit.model.classes[ending.label] for ending in fit.model.endings} > {name}:
                decision = OperatingPoint.model_construct(label=fit.model.classes.index(name), threshold=threshold)
            fits.append(fit._replace(model=fit.model.decided(decision)))
        return replace(self, fits=fits)

    def metrics(self, served: DecisionList) -> Metrics:
        return measure_trials(served, self.trials(), self.labels, self.units)

    def trials(self) -> list[Trial]:
        return [Trial(model, partial(_runs, model, margins)) for model, margins, _ in self.fits]

    def to_bytes(self) -> bytes:
        header = _Header(models=[fit.model.decided(None) for fit in self.fits], labels=self.labels.values)
        arrays: dict[str, Any] = {
            "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
            "labels": self.labels.codes.astype(np.int32),
            "units": np.diff(self.units, prepend=0).astype(np.int32),
        }
        for place, fit in enumerate(self.fits):
            arrays[f"{place}.held"] = _narrow(fit.margins)
        for key, sample in (("served", self.learned), *enumerate(fit.learned for fit in self.fits)):
            if sample is not None:
                narrow = sample._replace(margins=_narrow(sample.margins), codes=sample.codes.astype(np.int32))
                arrays |= {f"{key}.{name}": array for name, array in narrow._asdict().items()}
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:

            def sample(key: object) -> Learned:
                margins, sizes, codes = (arrays[f"{key}.{name}"] for name in Learned._fields)
                return Learned(margins.astype(np.float64), sizes, codes)

            header = _Header.model_validate_json(arrays["header"].tobytes())
            fits = [
                Fit(model, arrays[f"{key}.held"].astype(np.float64), sample(key) if f"{key}.sizes" in arrays else None)
                for key, model in enumerate(header.models)
            ]
            return cls(sample("served"), fits, Categories(arrays["labels"], header.labels), arrays["units"].cumsum())


def recounted(model: DecisionList, learned: Learned) -> DecisionList:
    """With each step's rows and purity as they are under the model's decision."""
    kept, walker = learned.codes >= 0, Walker(model)
    steps = np.concatenate([walker.steps(margins) for margins in _runs(model, learned.margins)])
    return model.counting(steps[kept], learned.codes[kept], learned.sizes[kept])


def _without_weights(model: DecisionList) -> DecisionList:
    steps = [step.model_copy(update={"weights": []}) for step in model.steps]
    return model.model_copy(update={"features": [Feature(name="", kind="numeric")], "terms": [], "steps": steps})


def _runs(model: DecisionList, margins: Floats) -> Iterator[Floats]:
    size = max(1, CHUNK_CELLS // max(len(model.steps), len(model.classes)))
    runs = (margins[:, start : start + size] for start in range(0, margins.shape[1], size))
    return runs if len(margins) == len(model.steps) else map(Walker(model).of_sums, runs)


def _chances(model: DecisionList, margins: Floats, name: str) -> Floats:
    if name not in model.classes:
        return np.zeros(margins.shape[1])
    calibrator, label = Walker(model).calibrator, model.classes.index(name)
    return np.concatenate([calibrator.chances(run)[label].copy() for run in _runs(model, margins)])


def _ranked(model: DecisionList, learned: Learned, name: str) -> tuple[Floats, Floats]:
    """The rows' probabilities of a class in rising order, and the share of the rows before each and after the last."""
    chances = _chances(model, learned.margins, name)
    order = chances.argsort()
    return chances[order], np.append(0, learned.sizes[order].cumsum()) / learned.sizes.sum()


def _narrow(margins: Floats) -> Any:
    return margins.clip(-LARGEST_MARGIN, LARGEST_MARGIN).astype(np.float32)


class Cuts(NamedTuple):
    """What comes of flagging the rows from each distinct score up, going down the scores."""

    levels: Floats
    flagged: Floats
    caught: Floats
    """The flagged rows of the class."""


def cuts(scores: Floats, is_class: Mask, weights: Floats | None = None) -> Cuts:
    weights = np.ones(len(scores)) if weights is None else weights / weights.mean()
    levels, places = np.unique(-scores, return_inverse=True)
    return Cuts(-levels, np.bincount(places, weights).cumsum(), np.bincount(places, weights * is_class).cumsum())


def least_score(
    decision: Decision, scores: Floats, is_class: Mask, weights: Floats | None = None
) -> tuple[float | None, str]:
    """The least score that meets the aim on these rows, or None to flag none, and a sentence on how it does."""
    levels, flagged, caught = cuts(scores, is_class, weights)
    if not caught[-1] and decision.top_share is None:
        raise InvalidInput(
            f"No row of {decision.label!r} could be held out to choose by. Give a threshold or top_share."
        )
    precisions, recalls = caught / flagged, caught / (caught[-1] or 1)
    if decision.top_share is not None:
        best = _nearest_share(flagged, decision.top_share, decision.label)
    elif decision.min_recall is not None:
        best = np.argmax(recalls >= decision.min_recall - 1e-12)
    elif decision.min_precision is not None:
        precisions[flagged < min(LEAST_FLAGGED, caught[-1])] = 0
        if not len(enough := np.flatnonzero(precisions >= decision.min_precision - 1e-12)):
            raise InvalidInput(
                f"No threshold reaches a precision of {decision.min_precision:g} for {decision.label!r}. "
                f"The best on held-out rows is {precisions.max():.2f}. Ask for less."
            )
        best = enough[recalls[enough].argmax()]
    else:
        assert decision.costs is not None
        added_costs = decision.costs.false_alarm * (flagged - caught) - decision.costs.missed * caught
        if added_costs[best := added_costs.argmin()] >= 0:
            return None, f"On the {len(scores):,} rows that it was chosen on, the decision to flag none costs least."
    note = (
        f"On the {len(scores):,} rows that it was chosen on, the decision gives {decision.label!r} to "
        f"{flagged[best] / flagged[-1]:.1%}, with precision {precisions[best]:.2f} and recall {recalls[best]:.2f}."
    )
    return float(levels[best]), note


def _nearest_share(flagged: Floats, wanted: float, label: object) -> np.intp:
    shares = flagged / flagged[-1]
    best = np.intp(np.abs(shares - wanted).argmin())
    if abs(shares[best] - wanted) > max(SHARE_TOLERANCE * min(wanted, 1 - wanted), 1 / flagged[-1]):
        near = [f"{share:.3g}" for share in (*shares[shares < wanted][-1:], *shares[shares > wanted][:1])]
        raise InvalidInput(
            f"No threshold gives {label!r} to {wanted:.3g} of the rows, because too many share one probability.",
            f"The nearest top_share is {' or '.join(near)}.",
            top_share=near,
        )
    return best
