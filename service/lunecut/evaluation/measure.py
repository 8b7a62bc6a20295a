"""Score a model on labelled rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lunecut.errors import InvalidInput
from lunecut.evaluation import metrics
from lunecut.evaluation.intervals import Spread
from lunecut.evaluation.metrics import (
    ClassMetrics,
    Confusion,
    Headline,
    Interval,
    LengthPoint,
    Metrics,
    ThresholdCurve,
)
from lunecut.evaluation.ranking import Ranking
from lunecut.features.columns import Categories, Columns
from lunecut.features.schema import raw_matrix
from lunecut.features.spelling import match_labels
from lunecut.model.decision_list import DecisionList
from lunecut.model.walk import Walker
from lunecut.records import Floats, Integers

CHUNK_CELLS = 2**21
CONFIDENCE_BINS = 10
LEAST_PROBABILITY = 1e-15  # keeps the log loss finite where a class is unknown to the model


class Trial(NamedTuple):
    """A fit, and the rows that it is scored on."""

    model: DecisionList
    rows: Integers


def measure(model: DecisionList, columns: Columns, labels: Categories, units: Integers | None = None) -> Metrics:
    """A row of a class that the model does not know counts as an error. Memory is a few numbers a row.

    `units` numbers the rows that are no independent witnesses, for the intervals.
    """
    if len(labels) != len(columns):
        raise InvalidInput(f"There are {len(columns)} rows but {len(labels)} labels. Give one label for each row.")
    rows = np.arange(len(columns))
    return _measure(_Answers([Trial(model, rows)], columns, labels), rows if units is None else units)


def measure_trials(
    served: DecisionList, trials: Sequence[Trial], columns: Columns, labels: Categories, units: Integers
) -> Metrics:
    """The pooled answers of fits that stand in for the served model, which has seen every row."""
    rows = np.concatenate([trial.rows for trial in trials])
    found = _measure(_Answers(trials, columns, labels), units[rows])
    given = {served.classes[outcome.label] for outcome in served.outcomes if outcome.rows}
    return found.model_copy(update={"never_predicted": [one.label for one in found.classes if one.label not in given]})


class _Answers:
    """What the fits say of their rows, trial after trial. A class is an index into `names`, with the fits' first."""

    def __init__(self, trials: Sequence[Trial], columns: Columns, labels: Categories) -> None:
        self.trials, self.columns = trials, columns
        self.known = list(dict.fromkeys(name for trial in trials for name in trial.model.classes))
        self.names, self.truth = _true_classes(self.known, labels[np.concatenate([trial.rows for trial in trials])])
        count, known = len(self.truth), len(self.known)
        self.steps, self.predicted = np.empty(count, np.intp), np.empty(count, np.intp)
        self.confidence, self.of_truth = np.empty(count), np.empty(count)
        for places, steps, predicted, probabilities in self.chunks():
            within, truth = np.arange(len(steps)), self.truth[places]
            self.steps[places], self.predicted[places] = steps, predicted
            self.confidence[places] = probabilities[within, predicted]
            self.of_truth[places] = np.where(truth < known, probabilities[within, np.minimum(truth, known - 1)], 0)
        occurring = np.unique(self.truth[self.truth < known]).tolist()
        self.rankings = {code: Ranking(self.of_truth[self.truth == code]) for code in occurring}
        for places, _, _, probabilities in self.chunks():
            for code, ranking in self.rankings.items():
                ranking.count_others(probabilities[self.truth[places] != code, code])
        self.right = self.predicted == self.truth
        self.bins = np.minimum((self.confidence * CONFIDENCE_BINS).astype(np.intp), CONFIDENCE_BINS - 1)
        self.losses = -np.log(self.of_truth.clip(LEAST_PROBABILITY, 1))

    def chunks(self) -> Iterator[tuple[slice, Integers, Integers, Floats]]:
        """The rows' places among the answers, and their steps, classes and probabilities."""
        done = 0
        for model, rows in self.trials:
            walker, codes = Walker(model), self.codes_of(model)
            size = max(1, CHUNK_CELLS // max(len(model.features), len(model.terms), len(model.steps), len(self.known)))
            for start in range(0, len(rows), size):
                try:
                    raw = raw_matrix(model.features, self.columns[rows[start : start + size]])
                except InvalidInput:
                    raw_matrix(model.features, self.columns)  # fails again, naming the row by its place in the table
                    raise
                margins, steps = walker.walk(raw)
                probabilities = np.zeros((len(steps), len(self.known)))
                probabilities[:, codes] = walker.calibrator.probabilities(margins, steps)
                yield slice(done, done + len(steps)), steps, codes[walker.labels[steps]], probabilities
                done += len(steps)

    def codes_of(self, model: DecisionList) -> Integers:
        places = {name: place for place, name in enumerate(self.known)}
        return np.array([places[name] for name in model.classes])


def _measure(answers: _Answers, units: Integers) -> Metrics:
    names, truth, predicted, rankings = answers.names, answers.truth, answers.predicted, answers.rankings
    support, given, hits = (
        np.bincount(codes, minlength=len(names)) for codes in (truth, predicted, truth[answers.right])
    )
    with_steps = {model.classes[outcome.label] for model, _ in answers.trials for outcome in model.outcomes}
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
    rarest = sorted(rankings, key=lambda code: (support[code], -code))
    positive = rarest[0] if len(answers.known) == len(rarest) == 2 else None
    headline = {code: found for code, found in classes.items() if positive in (None, code) and code in rankings}
    found = Metrics(
        rows=len(truth),
        accuracy=_ratio(hits.sum(), len(truth)),
        balanced_accuracy=_mean((hits[support > 0] / support[support > 0]).tolist()),
        majority_baseline=_ratio(support.max(), len(truth)),
        positive_class=None if positive is None else names[positive],
        roc_auc=_mean([one.roc_auc for one in headline.values()]),
        average_precision=_mean([one.average_precision for one in headline.values()]),
        log_loss=_ratio(answers.losses.sum(), len(truth)),
        calibration_error=_ratio(
            np.abs(np.bincount(answers.bins, answers.right - answers.confidence)).sum(), len(truth)
        ),
        classes=list(classes.values()),
        by_threshold=[
            ThresholdCurve(label=names[code], points=rankings[code].by_threshold())
            for code in rarest[: metrics.MAX_CURVES]
        ],
        confusion=_confusion(names, support, truth, predicted),
        accuracy_by_length=_accuracy_by_length(answers) if len(truth) else [],
        never_predicted=[
            names[code] for code in classes if not given[code] and (support[code] or names[code] not in with_steps)
        ],
    )
    return found.model_copy(update={"intervals": _intervals(found, answers, list(headline), units)})


def _intervals(found: Metrics, answers: _Answers, headline: list[int], units: Integers) -> dict[Headline, Interval]:
    """`headline` holds the classes whose ranking the headline figures average."""
    distinct, units = np.unique(units, return_inverse=True)
    if len(distinct) < 2 or found.accuracy is None or found.balanced_accuracy is None:
        return {}
    spread, truth, right = Spread(units), answers.truth, answers.right
    support = np.bincount(truth)
    by_class = np.split(np.argsort(truth, kind="stable"), support.cumsum()[:-1])
    witnesses = {code: spread.units_among(rows) for code, rows in enumerate(by_class) if len(rows)}

    def behind_mean(codes: list[int]) -> float:
        """A mean over classes is as unsure as its rarest ones make it."""
        return len(codes) ** 2 / sum(1 / witnesses[code] for code in codes)

    recalls = np.bincount(truth, right) / support.clip(1)
    intervals: dict[Headline, Interval] = {
        "accuracy": spread.of_share(
            found.accuracy, (right - found.accuracy) / len(truth), spread.units_among(np.arange(len(truth)))
        ),
        "balanced_accuracy": spread.of_share(
            found.balanced_accuracy,
            (right - recalls[truth]) / (support[truth] * len(witnesses)),
            behind_mean(list(witnesses)),
        ),
        "log_loss": spread.of_mean_loss(answers.losses),
        "calibration_error": spread.of_summed_gaps(right - answers.confidence, answers.bins),
    }
    if found.roc_auc is not None and found.average_precision is not None:
        influences = np.zeros((2, len(truth)))
        for places, _, _, probabilities in answers.chunks():
            for code in headline:
                influences[:, places] += answers.rankings[code].influences(
                    probabilities[:, code], truth[places] == code
                )
        influences /= len(headline)
        intervals["roc_auc"] = spread.of_share(found.roc_auc, influences[0], behind_mean(headline))
        intervals["average_precision"] = spread.of_share(found.average_precision, influences[1], behind_mean(headline))
    return intervals


def _true_classes(known: list[str], labels: Categories) -> tuple[list[str], Integers]:
    """The known classes followed by the others that occur, and each row's index into them."""
    if (labels.codes < 0).any():
        raise InvalidInput(f"The label of row {labels.codes.argmin()} is missing. Leave that row out.")
    labels = match_labels(labels, known)
    occurring = {labels.values[code] for code in np.unique(labels.codes)}
    names = [*known, *sorted(occurring.difference(known))]
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places.get(value, -1) for value in labels.values], np.intp)[labels.codes]


def _confusion(names: list[str], support: Integers, truth: Integers, predicted: Integers) -> Confusion:
    shown = _commonest(support, metrics.MAX_CONFUSION_CLASSES)
    labels = [*(names[code] for code in shown), *([None] if len(shown) < len(names) else [])]
    places = np.full(len(names), len(shown))
    places[shown] = np.arange(len(shown))
    counts = np.bincount(places[truth] * len(labels) + places[predicted], minlength=len(labels) ** 2)
    return Confusion(labels=labels, counts=counts.reshape(len(labels), -1).tolist())


def _accuracy_by_length(answers: _Answers) -> list[LengthPoint]:
    count = max(len(model.outcomes) for model, _ in answers.trials)
    lengths = np.arange(count)
    if count > metrics.MAX_LENGTHS:  # the first steps claim the most rows, so they get the finest view
        lengths = np.unique(np.geomspace(1, count, metrics.MAX_LENGTHS).round().astype(np.intp) - 1)
    hits, done = np.zeros(len(lengths)), 0
    for model, rows in answers.trials:
        labels = answers.codes_of(model)[[outcome.label for outcome in model.outcomes]]
        trained = np.array([outcome.rows * outcome.purity for outcome in model.outcomes])
        steps, right, truth = (each[done : done + len(rows)] for each in (answers.steps, answers.right, answers.truth))
        done += len(rows)
        for place, length in enumerate(lengths.tolist()):
            left = np.bincount(labels[length:], trained[length:])
            default = left.argmax() if left.any() else labels[-1]
            hits[place] += np.where(steps < length, right, truth == default).sum()
    return [LengthPoint(steps=length, accuracy=hit / done) for length, hit in zip(lengths.tolist(), hits, strict=True)]


def _commonest(support: Integers, count: int) -> list[int]:
    return sorted(np.argsort(-support, kind="stable")[:count].tolist())


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean(figures: list[float | None]) -> float | None:
    defined = [figure for figure in figures if figure is not None]
    return _ratio(sum(defined), len(defined))
