"""Score a model on labelled rows."""

from collections.abc import Iterator

import numpy as np

from lunecut.errors import InvalidInput
from lunecut.evaluation import metrics
from lunecut.evaluation.metrics import ClassMetrics, Confusion, LengthPoint, Metrics, ThresholdCurve
from lunecut.evaluation.ranking import Ranking
from lunecut.features.columns import Categories, Columns
from lunecut.features.schema import raw_matrix
from lunecut.model.decision_list import DecisionList
from lunecut.model.walk import Walker
from lunecut.records import Floats, Integers, Mask

CHUNK_CELLS = 2**21
CONFIDENCE_BINS = 10


def measure(model: DecisionList, columns: Columns, labels: Categories) -> Metrics:
    """A row of a class that the model does not know counts as an error. Memory is a few numbers a row."""
    if len(labels) != len(columns):
        raise InvalidInput(f"There are {len(columns)} rows but {len(labels)} labels. Give one label for each row.")
    names, truth = _true_classes(model, labels)
    walker = Walker(model)
    steps, confidence, rankings = _score(walker, columns, truth)
    predicted = walker.labels[steps]
    right = predicted == truth
    support, given, hits = (np.bincount(codes, minlength=len(names)) for codes in (truth, predicted, truth[right]))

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
    positive = rarest[0] if len(model.classes) == len(rarest) == 2 else None
    headline = [found for code, found in classes.items() if positive in (None, code)]
    bins = np.minimum((confidence * CONFIDENCE_BINS).astype(np.intp), CONFIDENCE_BINS - 1)
    return Metrics(
        rows=len(truth),
        accuracy=_ratio(hits.sum(), len(truth)),
        balanced_accuracy=_mean((hits[support > 0] / support[support > 0]).tolist()),
        majority_baseline=_ratio(support.max(), len(truth)),
        positive_class=None if positive is None else names[positive],
        roc_auc=_mean([found.roc_auc for found in headline]),
        average_precision=_mean([found.average_precision for found in headline]),
        calibration_error=_ratio(np.abs(np.bincount(bins, right - confidence)).sum(), len(truth)),
        classes=list(classes.values()),
        by_threshold=[
            ThresholdCurve(label=names[code], points=rankings[code].by_threshold())
            for code in rarest[: metrics.MAX_CURVES]
        ],
        confusion=_confusion(names, support, truth, predicted),
        accuracy_by_length=_accuracy_by_length(model, steps, truth, right) if len(truth) else [],
        never_predicted=[
            names[code] for code in classes if not given[code] and (support[code] or code not in walker.labels)
        ],
    )


def _true_classes(model: DecisionList, labels: Categories) -> tuple[list[str], Integers]:
    """The model's classes followed by the others that occur, and each row's index into them."""
    if (labels.codes < 0).any():
        raise InvalidInput(f"The label of row {labels.codes.argmin()} is missing. Leave that row out.")
    occurring = {labels.values[code] for code in np.unique(labels.codes)}
    names = [*model.classes, *sorted(occurring.difference(model.classes))]
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places.get(value, -1) for value in labels.values], np.intp)[labels.codes]


def _score(walker: Walker, columns: Columns, truth: Integers) -> tuple[Integers, Floats, dict[int, Ranking]]:
    """Each row's step and confidence, and the ranking of each of the model's classes that occurs."""
    known = len(walker.model.classes)
    steps, confidence, own = np.empty(len(truth), np.intp), np.empty(len(truth)), np.empty(len(truth))
    for rows, claims, probabilities in _predictions(walker, columns):
        within = np.arange(len(rows))
        steps[rows] = claims
        confidence[rows] = probabilities[within, walker.labels[claims]]
        own[rows] = probabilities[within, np.minimum(truth[rows], known - 1)]
    rankings = {code: Ranking(own[truth == code]) for code in np.unique(truth[truth < known]).tolist()}
    for rows, _, probabilities in _predictions(walker, columns):
        labels = truth[rows]
        for code, ranking in rankings.items():
            ranking.count_others(probabilities[labels != code, code])
    return steps, confidence, rankings


def _predictions(walker: Walker, columns: Columns) -> Iterator[tuple[Integers, Integers, Floats]]:
    """Chunk by chunk: the rows, the step that claims each, and their probabilities."""
    model = walker.model
    size = max(1, CHUNK_CELLS // max(len(model.features), len(model.terms), len(model.steps), len(model.classes)))
    for start in range(0, len(columns), size):
        rows = np.arange(start, min(start + size, len(columns)))
        try:
            raw = raw_matrix(model.features, columns[rows])
        except InvalidInput:
            raw_matrix(model.features, columns)  # fails again, naming the row by its place in the whole table
            raise
        margins, steps = walker.walk(raw)
        yield rows, steps, walker.calibrator.probabilities(margins, steps)


def _confusion(names: list[str], support: Integers, truth: Integers, predicted: Integers) -> Confusion:
    shown = _commonest(support, metrics.MAX_CONFUSION_CLASSES)
    labels = [*(names[code] for code in shown), *([None] if len(shown) < len(names) else [])]
    places = np.full(len(names), len(shown))
    places[shown] = np.arange(len(shown))
    counts = np.bincount(places[truth] * len(labels) + places[predicted], minlength=len(labels) ** 2)
    return Confusion(labels=labels, counts=counts.reshape(len(labels), -1).tolist())


def _accuracy_by_length(model: DecisionList, steps: Integers, truth: Integers, right: Mask) -> list[LengthPoint]:
    labels = np.array([outcome.label for outcome in model.outcomes])
    trained = np.array([outcome.rows * outcome.purity for outcome in model.outcomes])
    lengths = np.arange(len(labels))
    if len(lengths) > metrics.MAX_LENGTHS:  # the first steps claim the most rows, so they get the finest view
        lengths = np.unique(np.geomspace(1, len(labels), metrics.MAX_LENGTHS).round().astype(np.intp) - 1)
    points = []
    for length in lengths.tolist():
        left = np.bincount(labels[length:], trained[length:])
        default = left.argmax() if left.any() else labels[-1]
        points.append(LengthPoint(steps=length, accuracy=np.where(steps < length, right, truth == default).mean()))
    return points


def _commonest(support: Integers, count: int) -> list[int]:
    return sorted(np.argsort(-support, kind="stable")[:count].tolist())


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _mean(figures: list[float | None]) -> float | None:
    defined = [figure for figure in figures if figure is not None]
    return _ratio(sum(defined), len(defined))
