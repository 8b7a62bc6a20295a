"""Metrics from plain scores: each row's label, predicted class and probabilities, wherever they come from."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, get_args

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


class Ranking(NamedTuple):
    """One class against the rest. The rows are counted by rank, likeliest first, and those of one rank tie."""

    members: Floats
    others: Floats
    flags: Floats
    """(2, THRESHOLDS): the members, and the others, that reach each."""

    def roc_auc(self) -> float | None:
        return _ratio(float(self.others @ _ahead(self.members)), self.others.sum() * self.members.sum())

    def average_precision(self) -> float | None:
        found, flagged = self._reaching()
        return float(self.members @ (found / flagged) / found[-1]) if self.others.any() else None

    def ks(self) -> float | None:
        """Kolmogorov and Smirnov's statistic."""
        found, alarms = self.members.cumsum(), self.others.cumsum()
        return float(np.abs(found / found[-1] - alarms / alarms[-1]).max()) if alarms[-1] else None

    def influences(self) -> Floats:
        """The derivatives of ROC AUC and of average precision by a row's weight: (figure, is a member, rank)."""
        auc, precision, (found, flagged) = self.roc_auc(), self.average_precision(), self._reaching()
        assert auc is not None and precision is not None
        members, others = found[-1], self.others.sum()
        # A row counts in the precision at its own rank and at every later one.
        gains, losses = (sums_from_the_end(self.members * each / flagged**2) for each in (flagged - found, found))
        on_auc = (_ahead(self.members) / members - auc) / others, (1 - _ahead(self.others) / others - auc) / members
        return np.array([on_auc, (-losses / members, (found / flagged + gains - precision) / members)])

    def by_threshold(self) -> list[ThresholdPoint]:
        total = self.members.sum()
        return [
            ThresholdPoint(threshold=level, flagged=rows, precision=_ratio(hits, rows), recall=hits / total)
            for level, hits, rows in zip(THRESHOLDS, self.flags[0], self.flags.sum(axis=0), strict=True)
        ]

    def _reaching(self) -> tuple[Floats, Floats]:
        found = self.members.cumsum()
        return found, (found + self.others.cumsum()).clip(1)


class Levels:
    """The distinct scores of a class's own rows. With a rank for each and for each gap, a `Ranking` is exact.

    So its memory follows those rows alone, and the others are counted as they stream past.
    """

    def __init__(self, own_scores: Floats) -> None:
        self.levels = np.unique(own_scores)
        members, others = np.zeros((2, 2 * len(self.levels) + 1))
        self.ranking = Ranking(members, others, np.zeros((2, len(THRESHOLDS))))
        self.count(own_scores, are_others=False)

    def count(self, scores: Floats, are_others: bool) -> None:
        scores = np.sort(scores)
        edges = np.column_stack([scores.searchsorted(self.levels, side) for side in ("left", "right")])
        self.ranking[are_others][::-1] += np.diff(edges.ravel(), prepend=0, append=len(scores))
        self.ranking.flags[int(are_others)] += len(scores) - scores.searchsorted(THRESHOLDS)

    def ranks(self, scores: Floats) -> Integers:
        below = self.levels.searchsorted(scores)
        return np.asarray(2 * (len(self.levels) - below) - (self.levels.take(below, mode="clip") == scores))


def sums_from_the_end(counts: Floats) -> Floats:
    return counts[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _ahead(counts: Floats) -> Floats:
    """Of each rank, with a tie counting half."""
    return np.asarray(counts.cumsum() - counts / 2)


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
        self.levels = {code: Levels(of_truth[self.truth == code]) for code in occurring}
        for places, (_, probabilities, _) in self._runs():
            for code, levels in self.levels.items():
                levels.count(probabilities[self.truth[places] != code, code], are_others=True)
        self.rankings = {code: levels.ranking for code, levels in self.levels.items()}
        self.right = self.predicted == self.truth
        self.bins = np.minimum((self.confidence * CONFIDENCE_BINS).astype(np.intp), CONFIDENCE_BINS - 1)
        self.losses = -np.log(of_truth.clip(LEAST_PROBABILITY, 1))
        self.support = np.bincount(self.truth, minlength=len(self.names))
        self.known, self.positive = known, positive_of(self.names[:known], self.support)

    def about(self, label: str | None) -> Self:
        """With this as the positive one of two classes, though it may not be the rarer in these rows."""
        self.positive = positive_of(self.names[: self.known], self.support, label)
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
        found = counted_metrics(self.names, counts, self.rankings, self.positive)
        more: dict[str, Any] = {name: share.figure for name, share in self.answering().items() if self.otherwise}
        found = found.model_copy(update={"bands": self._bands(), "otherwise": self.otherwise, **more})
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
            rankings = [self.rankings[code] for code in headline]
            influences = [each.influences() for each in rankings]
            for places, (_, probabilities, _) in self._runs():
                for code, own in zip(headline, influences, strict=True):
                    ranks = self.levels[code].ranks(probabilities[:, code])
                    ranked[:, places] += own[:, np.equal(truth[places], code).astype(np.intp), ranks]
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


def counted_metrics(names: list[str], counts: Counts, rankings: Mapping[int, Ranking], positive: int | None) -> Metrics:
    """Without intervals. Each of the model's classes that occurs has a ranking."""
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
    total, headline = support.sum(), _headline(support, rankings, positive)
    roc_auc = _mean([classes[code].roc_auc for code in headline])
    return Metrics(
        rows=total,
        accuracy=_ratio(hits.sum(), total),
        balanced_accuracy=_mean((hits[support > 0] / support[support > 0]).tolist()),
        majority_baseline=_ratio(support.max(), total),
        positive_class=None if positive is None else names[positive],
        roc_auc=roc_auc,
        gini=None if roc_auc is None else 2 * roc_auc - 1,
        average_precision=_mean([classes[code].average_precision for code in headline]),
        ks=_mean([rankings[code].ks() for code in headline]),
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


def positive_of(classes: list[str], support: Integers | Floats, wanted: str | None = None) -> int | None:
    """Of a model's two classes, if both occur: the one that is `wanted`, or else the rarer."""
    if len(classes) != 2 or not support[:2].all():
        return None
    return classes.index(wanted) if wanted in classes else int(support[1] <= support[0])


def _headline(support: Integers, ranked: Container[int], positive: int | None) -> list[int]:
    """The classes whose ranking the headline figures average."""
    return [code for code in _commonest(support, metrics.MAX_CLASSES) if positive in (None, code) and code in ranked]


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
