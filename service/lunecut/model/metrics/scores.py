"""Metrics from plain scores: each row's label, predicted class and probabilities, wherever they come from."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, get_args

import numpy as np
from numpy.typing import NDArray

from lunecut.core.records import Floats, Integers, Mask
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.spelling import Spellings, match_labels
from lunecut.errors import InvalidInput
from lunecut.model.metrics import metrics
from lunecut.model.metrics.intervals import Uncertainty
from lunecut.model.metrics.metrics import (
    Band,
    ClassMetrics,
    Compared,
    Confusion,
    Difference,
    Headline,
    Interval,
    Metrics,
    ThresholdCurve,
    ThresholdPoint,
)

THRESHOLDS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, *(np.arange(1, 20) / 20), 0.98, 0.99])
CONFIDENCE_BINS = BANDS = 10
LEAST_PROBABILITY = 1e-15  # keeps the log loss finite where a class is unknown to the model


class Ranking:
    """Exact ROC AUC and average precision in memory for the class's own rows alone.

    Both depend only on how many other rows score above and level with each row of the class. So it takes the
    class's scores first, and counts the others as they stream past.
    """

    def __init__(self, own_scores: Floats) -> None:
        self.own_scores = np.sort(own_scores)
        self.levels, self.own = np.unique(own_scores, return_counts=True)
        self.others = 0
        self.others_reaching = np.zeros(len(self.levels) + 1, np.int64)
        self.others_passing = np.zeros(len(self.levels) + 1, np.int64)
        self.others_flagged = np.zeros(len(THRESHOLDS), np.int64)

    def count_others(self, scores: Floats) -> None:
        scores = np.sort(scores)
        self.others += len(scores)
        np.add.at(self.others_reaching, self.levels.searchsorted(scores, "right"), 1)
        np.add.at(self.others_passing, self.levels.searchsorted(scores, "left"), 1)
        self.others_flagged += len(scores) - scores.searchsorted(THRESHOLDS)

    def roc_auc(self) -> float | None:
        if not self.others:
            return None
        ahead = (_from_top(self.others_reaching) + _from_top(self.others_passing))[1:] / 2
        return float(1 - np.average(ahead, weights=self.own) / self.others)

    def average_precision(self) -> float | None:
        if not self.others:
            return None
        found = _from_top(self.own)
        return float(np.average(found / (found + _from_top(self.others_reaching)[1:]), weights=self.own))

    def ks(self) -> float | None:
        """Kolmogorov and Smirnov's statistic. The gap is widest just at or just past a level of the class's own."""
        if not self.others:
            return None
        reaching, total = _from_top(self.own), len(self.own_scores)
        ahead = reaching / total - _from_top(self.others_reaching)[1:] / self.others
        behind = _from_top(self.others_passing)[1:] / self.others - (reaching - self.own) / total
        return float(max(ahead.max(), behind.max()))

    def influences(self, scores: Floats, is_own: Mask) -> Floats:
        """(2, rows): the derivatives of ROC AUC and of average precision by each row's weight. Count all rows first."""
        total, auc, precision = len(self.own_scores), self.roc_auc(), self.average_precision()
        assert auc is not None and precision is not None
        found, reaching = _from_top(self.own), _from_top(self.others_reaching)[1:]
        flagged = (found + reaching).astype(np.float64)
        influences = np.empty((2, len(scores)))

        # A row counts in the precision at every level that it reaches.
        level = self.levels.searchsorted(scores[is_own]).clip(max=len(self.levels) - 1)
        ahead = (reaching + _from_top(self.others_passing)[1:]) / 2
        gains = found / flagged + (self.own * reaching / flagged**2).cumsum()
        influences[0, is_own] = (1 - ahead[level] / self.others - auc) / total
        influences[1, is_own] = (gains[level] - precision) / total

        passed, reached = (self.levels.searchsorted(scores[~is_own], side) for side in ("left", "right"))
        above, losses = np.append(found, 0), np.append(0, (self.own * found / flagged**2).cumsum())
        influences[0, ~is_own] = ((above[passed] + above[reached]) / (2 * total) - auc) / self.others
        influences[1, ~is_own] = -losses[reached] / total
        return influences

    def by_threshold(self) -> list[ThresholdPoint]:
        total = len(self.own_scores)
        found = total - self.own_scores.searchsorted(THRESHOLDS)
        return threshold_points(found, found + self.others_flagged, total)


def _from_top(counts: Integers) -> Integers:
    return counts[::-1].cumsum()[::-1]


class Scores(NamedTuple):
    """What a model said of a run of rows."""

    predicted: Integers
    """Indices into its classes."""
    probabilities: Floats
    """(rows, classes)."""
    is_doubted: Mask | None = None
    """The rows that got the decision's `otherwise` in place of their predicted class."""


class Share(NamedTuple):
    """A figure that is a share of some rows, or the mean of several such shares."""

    figure: float
    influences: Floats
    """How far each row moves it."""
    strata: list[Integers]
    """The rows of each of those shares."""


class ScoredRows:
    """A model's answers beside the truth. Memory is a few numbers a row, however many classes there are.

    `scores` is called up to three times, and yields the rows of `labels` in order, in runs of any length. A row of a
    class that the model does not know counts as an error. A class is an index into `names`, with the model's first.
    """

    def __init__(
        self,
        classes: Sequence[str],
        labels: Categories,
        scores: Callable[[], Iterable[Scores]],
        otherwise: str | None = None,
    ) -> None:
        self.scores, self.otherwise = scores, otherwise
        self.names, self.truth = true_classes(list(classes), labels)
        count, known = len(self.truth), len(classes)
        self.predicted, self.confidence, of_truth = np.empty(count, np.intp), np.empty(count), np.empty(count)
        self.is_answered, self.of_two = np.ones(count, np.bool_), np.empty((count, 2 if known == 2 else 0))
        for places, (predicted, probabilities, is_doubted) in self._runs():
            if is_doubted is not None:
                self.is_answered[places] = ~is_doubted
            within, truth = np.arange(len(predicted)), self.truth[places]
            self.predicted[places], self.confidence[places] = predicted, probabilities[within, predicted]
            self.of_two[places] = probabilities[:, : self.of_two.shape[1]]
            of_truth[places] = np.where(truth < known, probabilities[within, np.minimum(truth, known - 1)], 0)
        occurring = np.unique(self.truth[self.truth < known]).tolist()
        self.rankings = {code: Ranking(of_truth[self.truth == code]) for code in occurring}
        for places, (_, probabilities, _) in self._runs():
            for code, ranking in self.rankings.items():
                ranking.count_others(probabilities[self.truth[places] != code, code])
        self.right = self.predicted == self.truth
        self.bins = np.minimum((self.confidence * CONFIDENCE_BINS).astype(np.intp), CONFIDENCE_BINS - 1)
        self.losses = -np.log(of_truth.clip(LEAST_PROBABILITY, 1))
        self.support = np.bincount(self.truth, minlength=len(self.names))
        self.known, self.positive = known, _positive(self.support, known)

    def about(self, label: str | None) -> Self:
        """With this as the positive one of two classes, though it may not be the rarer in these rows."""
        if label is not None and self.positive is not None:
            self.positive = self.names.index(label)
        return self

    def knowing(self, classes: Sequence[str]) -> "ScoredRows":
        """The same answers, with a probability of 0 for each of these classes that the model lacks."""
        own = self.names[: self.known]
        spellings = Spellings(own)
        if not (lacking := [name for name in classes if spellings.find(name) is None]):
            return self

        def scores() -> Iterator[Scores]:
            for run in self.scores():
                yield run._replace(probabilities=np.pad(run.probabilities, ((0, 0), (0, len(lacking)))))

        return ScoredRows(own + lacking, Categories(self.truth, self.names), scores, self.otherwise)

    def metrics(self, units: Integers | None = None, is_live: bool = False) -> Metrics:
        """`units` numbers the rows that are no independent witnesses. Intervals of live rows hold at every look."""
        truth, gaps = self.truth, np.bincount(self.bins, self.right - self.confidence)
        counts = Counts(truth, self.predicted, np.ones(len(truth), np.intp), self.losses.sum(), gaps)
        found = counted_metrics(self.names, self.known, counts, self.rankings, self.positive)
        ks = _mean([self.rankings[code].ks() for code in _headline(self.support, self.rankings, self.positive)])
        found = found.model_copy(update={"ks": ks, "bands": self._bands()})
        if self.otherwise:
            figures: dict[str, float] = {name: share.figure for name, share in self.answering().items()}
            found = found.model_copy(update={"otherwise": self.otherwise, **figures})
        uncertainty = Uncertainty.over(np.arange(len(truth)) if units is None else units, is_live)
        return found.model_copy(update={"intervals": self._intervals(found, uncertainty)}) if uncertainty else found

    def shares(self, with_answering: bool) -> dict[Compared, Share]:
        """Those that the rows define."""
        truth, right, occurring = self.truth, self.right, np.flatnonzero(self.support).tolist()
        by_class = np.split(np.argsort(truth, kind="stable"), self.support.cumsum()[:-1])
        recalls = np.bincount(truth, right, len(self.names)) / self.support.clip(1)
        found: dict[Compared, Share] = {
            "accuracy": _share(right, np.ones_like(right)),
            "balanced_accuracy": Share(
                recalls[occurring].mean(),
                (right - recalls[truth]) / (self.support[truth] * len(occurring)),
                [by_class[code] for code in occurring],
            ),
        }
        headline = _headline(self.support, self.rankings, self.positive)
        if headline and len(occurring) > 1:
            ranked, strata = np.zeros((2, len(truth))), [by_class[code] for code in headline]
            for places, (_, probabilities, _) in self._runs():
                for code in headline:
                    ranked[:, places] += self.rankings[code].influences(probabilities[:, code], truth[places] == code)
            rankings = [self.rankings[code] for code in headline]
            auc, precision = np.array([[each.roc_auc(), each.average_precision()] for each in rankings]).mean(axis=0)
            found["roc_auc"] = Share(auc, ranked[0] / len(headline), strata)
            found["average_precision"] = Share(precision, ranked[1] / len(headline), strata)
        return found | self.answering() if with_answering else found

    def answering(self) -> dict[Compared, Share]:
        counted: dict[Compared, tuple[Mask, Mask]] = {
            "answered_share": (self.is_answered, np.ones_like(self.is_answered)),
            "answered_accuracy": (self.right, self.is_answered),
        }
        return {name: _share(counts, is_among) for name, (counts, is_among) in counted.items() if is_among.any()}

    def is_given(self, label: str) -> Mask:
        """The rows whose caller gets this label."""
        if label == self.otherwise:
            return ~self.is_answered
        return self.is_answered & np.equal(self.predicted, self.names.index(label))

    def _bands(self) -> list[Band]:
        chances, is_hit = self.confidence, self.right
        if self.positive is not None:
            chances, is_hit = self.of_two[:, self.positive], self.truth == self.positive
        ordered, of_hits = np.sort(chances), np.sort(chances[is_hit])
        starts = np.unique(ordered.searchsorted(ordered[np.arange(BANDS * bool(len(ordered))) * len(ordered) // BANDS]))
        return [
            Band(
                low=own[0],
                high=own[-1],
                rows=len(own),
                hits=of_hits.searchsorted(own[-1], "right") - of_hits.searchsorted(own[0]),
                expected=own.mean(),
            )
            for own in reversed(np.split(ordered, starts)[1:])
        ]

    def _intervals(self, found: Metrics, uncertainty: Uncertainty) -> dict[Headline, Interval]:
        intervals: dict[Headline, Interval] = {
            name: uncertainty.of_share(getattr(found, name), influences, uncertainty.units_among(*strata))
            for name, (_, influences, strata) in self.shares(bool(self.otherwise)).items()
        }
        intervals["log_loss"] = uncertainty.of_mean_loss(self.losses)
        intervals["calibration_error"] = uncertainty.of_summed_gaps(self.right - self.confidence, self.bins)
        return intervals

    def _runs(self) -> Iterator[tuple[slice, Scores]]:
        done = 0
        for predicted, probabilities, is_doubted in self.scores():
            scores = Scores(predicted, np.asarray(probabilities, np.float64), is_doubted)
            yield slice(done, done + len(predicted)), scores
            done += len(predicted)
        assert done == len(self.truth), "the scores are not those of the labelled rows"


def _share(counts: Mask, is_among: Mask) -> Share:
    rows = np.flatnonzero(is_among)
    share = float(counts[rows].mean())
    return Share(share, is_among * (counts - share) / len(rows), [rows])


class Counts(NamedTuple):
    """All that the figures need besides the rankings. Each true and predicted class comes with its count of rows."""

    truth: Integers
    predicted: Integers
    rows: Integers
    loss: float
    gaps: NDArray[Any]
    """For each bin of confidence, the rows that were right less their confidence."""


class Ranked(Protocol):
    def roc_auc(self) -> float | None: ...

    def average_precision(self) -> float | None: ...

    def by_threshold(self) -> list[ThresholdPoint]: ...


def counted_metrics(
    names: list[str], known: int, counts: Counts, rankings: Mapping[int, Ranked], positive: int | None = None
) -> Metrics:
    """Without intervals. The first `known` names are the model's, and each of those that occurs has a ranking."""
    truth, predicted, rows, loss, gaps = counts
    support, given, hits = (
        np.bincount(codes, weights, len(names)).astype(np.intp)
        for codes, weights in ((truth, rows), (predicted, rows), (truth, rows * (truth == predicted)))
    )
    classes = {
        code: ClassMetrics(
            label=names[code],
            support=support[code],
            predicted=given[code],
            precision=_ratio(hits[code], given[code]),
            recall=_ratio(hits[code], support[code]),
            roc_auc=rankings[code].roc_auc() if code in rankings else None,
            average_precision=rankings[code].average_precision() if code in rankings else None,
        )
        for code in _commonest(support, metrics.MAX_CLASSES)
    }
    total, positive = support.sum(), _positive(support, known) if positive is None else positive
    headline = [classes[code] for code in _headline(support, rankings, positive)]
    roc_auc = _mean([each.roc_auc for each in headline])
    return Metrics(
        rows=total,
        accuracy=_ratio(hits.sum(), total),
        balanced_accuracy=_mean((hits[support > 0] / support[support > 0]).tolist()),
        majority_baseline=_ratio(support.max(), total),
        positive_class=None if positive is None else names[positive],
        roc_auc=roc_auc,
        gini=None if roc_auc is None else 2 * roc_auc - 1,
        average_precision=_mean([each.average_precision for each in headline]),
        log_loss=_ratio(loss, total),
        calibration_error=_ratio(np.abs(gaps).sum(), total),
        classes=list(classes.values()),
        by_threshold=[
            ThresholdCurve(label=names[code], points=rankings[code].by_threshold())
            for code in sorted(rankings, key=lambda code: (support[code], -code))[: metrics.MAX_CURVES]
        ],
        confusion=_confusion(names, support, counts),
        accuracy_by_length=[],
        never_predicted=[names[code] for code in classes if support[code] and not given[code]],
    )


def _positive(support: Integers, known: int) -> int | None:
    """The rarer of a model's two classes, if both occur."""
    return int(support[1] <= support[0]) if known == 2 and support[:2].all() else None


def _headline(support: Integers, ranked: Container[int], positive: int | None) -> list[int]:
    """The classes whose ranking the headline figures average."""
    return [code for code in _commonest(support, metrics.MAX_CLASSES) if positive in (None, code) and code in ranked]


def threshold_points(found: Integers, flagged: Integers, total: int) -> list[ThresholdPoint]:
    """From the class's own rows, and all rows, that reach each of the THRESHOLDS."""
    return [
        ThresholdPoint(threshold=level, flagged=rows, precision=hits / rows if rows else None, recall=hits / total)
        for level, hits, rows in zip(THRESHOLDS, found, flagged, strict=True)
    ]


def true_classes(known: list[str], labels: Categories) -> tuple[list[str], Integers]:
    """The known classes followed by the others that occur, and each row's index into them."""
    if (labels.codes < 0).any():
        raise InvalidInput(f"The label of row {labels.codes.argmin()} is missing. Leave that row out.")
    labels = match_labels(labels, known)
    occurring = {labels.values[code] for code in np.unique(labels.codes)}
    names = [*known, *sorted(occurring.difference(known))]
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places.get(value, -1) for value in labels.values], np.intp)[labels.codes]


def _confusion(names: list[str], support: Integers, counts: Counts) -> Confusion:
    shown = _commonest(support, metrics.MAX_CONFUSION_CLASSES)
    labels = [*(names[code] for code in shown), *([None] if len(shown) < len(names) else [])]
    places = np.full(len(names), len(shown))
    places[shown] = np.arange(len(shown))
    cells = np.bincount(places[counts.truth] * len(labels) + places[counts.predicted], counts.rows, len(labels) ** 2)
    return Confusion(labels=labels, counts=cells.astype(np.intp).reshape(len(labels), -1).tolist())


def _commonest(support: Integers, count: int) -> list[int]:
    return sorted(np.argsort(-support, kind="stable")[:count].tolist())


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean(figures: list[float | None]) -> float | None:
    defined = [figure for figure in figures if figure is not None]
    return _ratio(sum(defined), len(defined))


def differences(
    champion: ScoredRows, challenger: ScoredRows, units: Integers, is_live: bool = False
) -> dict[Compared, Difference]:
    """Each figure that the rows define for both. They err on many of the same rows, so a gain is surer than either."""
    if not len(units):
        return {}
    # Or each figure would be a mean over other classes, and a version would gain by lacking a hard one.
    classes = [name for answers in (champion, challenger) for name in answers.names[: answers.known]]
    champion, challenger = champion.knowing(classes), challenger.knowing(classes)
    uncertainty, found = Uncertainty.over(units, is_live), dict[Compared, Difference]()
    with_answering = bool(champion.otherwise or challenger.otherwise)  # a version without it answers every row
    olds, news = champion.shares(with_answering), challenger.shares(with_answering)
    for shares, losses in ((olds, champion.losses), (news, challenger.losses)):
        shares["log_loss"] = Share(losses.mean(), (losses - losses.mean()) / len(losses), [np.arange(len(losses))])
    for name in (name for name in get_args(Compared) if name in olds and name in news):
        old, new = olds[name], news[name]
        gain = old.figure - new.figure if name == "log_loss" else new.figure - old.figure
        interval = uncertainty and uncertainty.of_gain(
            gain, new.influences - old.influences, min(uncertainty.units_among(*each.strata) for each in (old, new))
        )
        found[name] = Difference(champion=old.figure, challenger=new.figure, gain=gain, interval=interval)
    return found
