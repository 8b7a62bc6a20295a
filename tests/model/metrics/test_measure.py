import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from lunecut.data.cells.columns import Categories
from lunecut.data.cells.frames import as_columns
from lunecut.errors import InvalidInput
from lunecut.learning.training.classifier import AsymmetricClassifier
from lunecut.model.loading import Model
from lunecut.model.metrics import measure as measure_module
from lunecut.model.metrics.measure import measure, measure_trials, trial_on
from lunecut.model.metrics.scores import ScoredRows, Scores
from tests.model.lists import trained, walked


def categories(labels):
    codes, values = pd.factorize(pd.Series(labels, dtype=object))
    return Categories(codes, [*values, "unused"])


def measured(model, frame, labels):
    return measure(model, as_columns(frame), categories(labels))


@pytest.fixture(params=[2, 3])
def case(request, monkeypatch):
    """Repeated rows with wrong labels, so that scores tie across classes, read in several chunks."""
    monkeypatch.setattr(measure_module, "CHUNK_CELLS", 2000)
    frame, labels, model = trained(request.param)
    rng = np.random.default_rng(0)
    rows = rng.integers(0, len(frame), 700)
    labels = np.where(rng.random(700) < 0.3, rng.choice(model.classes, 700), labels.to_numpy()[rows])
    return frame.iloc[rows], labels, model


def test_the_figures_are_scikit_learns(case):
    frame, labels, model = case
    found = measured(model, frame, labels)
    predicted, probabilities = Model(model).predict(frame), Model(model).predict_proba(frame)
    assert found.rows == 700
    assert found.accuracy == pytest.approx(reference.accuracy_score(labels, predicted))
    assert found.balanced_accuracy == pytest.approx(reference.balanced_accuracy_score(labels, predicted))
    assert found.majority_baseline == pd.Series(labels).value_counts().max() / 700
    assert found.confusion.labels == model.classes
    assert found.confusion.counts == reference.confusion_matrix(labels, predicted).tolist()
    assert found.never_predicted == []
    assert found.log_loss == pytest.approx(reference.log_loss(labels, probabilities))
    for one, scores in zip(found.classes, probabilities.T, strict=True):
        actual = labels == one.label
        assert (one.support, one.predicted) == (actual.sum(), (predicted == one.label).sum())
        assert one.precision == pytest.approx(reference.precision_score(actual, predicted == one.label))
        assert one.recall == pytest.approx(reference.recall_score(actual, predicted == one.label))
        assert one.roc_auc == pytest.approx(reference.roc_auc_score(actual, scores), abs=1e-4)
        assert one.average_precision == pytest.approx(reference.average_precision_score(actual, scores), abs=1e-3)
        (curve,) = (curve for curve in found.by_threshold if curve.label == one.label)
        for point in curve.points:
            flagged = scores >= point.threshold
            assert (point.flagged, point.recall) == (flagged.sum(), flagged[actual].mean())
            assert point.precision == (actual[flagged].mean() if flagged.any() else None)

    bins = pd.DataFrame({"confidence": probabilities.max(axis=1), "right": predicted == labels})
    sums = bins.groupby((bins.confidence * 10).astype(int).clip(upper=9)).sum()
    assert found.calibration_error == pytest.approx((sums.confidence - sums.right).abs().sum() / 700)


def test_the_headline_is_the_rarer_of_two_classes_or_the_mean_of_more(case):
    frame, labels, model = case
    found = measured(model, frame, labels)
    rarest = min(reversed(found.classes), key=lambda one: one.support)
    counted = [rarest] if len(model.classes) == 2 else found.classes
    assert found.positive_class == (rarest.label if len(model.classes) == 2 else None)
    assert found.roc_auc == pytest.approx(np.mean([one.roc_auc for one in counted]))
    assert found.average_precision == pytest.approx(np.mean([one.average_precision for one in counted]))
    assert found.by_threshold[0].label == rarest.label


def test_accuracy_by_length_is_that_of_the_shortened_list(case):
    frame, labels, model = case
    found = measured(model, frame, labels)
    steps, predicted = map(np.array, walked(model, frame))
    assert [point.steps for point in found.accuracy_by_length] == list(range(len(model.steps) + 1))
    assert found.accuracy_by_length[-1].accuracy == found.accuracy
    for point in found.accuracy_by_length:
        left = pd.DataFrame([(one.label, one.rows * one.purity) for one in model.endings[point.steps :]])
        default = model.classes[left.groupby(0)[1].sum().idxmax()]
        assert point.accuracy == np.mean(np.where(steps < point.steps, predicted, default) == labels)


def test_unknown_classes_count_as_errors():
    frame, labels, model = trained()
    labels = np.where(np.arange(300) < 100, "novel", labels)
    found = measured(model, frame, labels)
    assert found.accuracy == np.mean(Model(model).predict(frame) == labels)
    novel = found.classes[-1]
    assert (novel.label, novel.support, novel.recall, novel.precision, novel.roc_auc) == ("novel", 100, 0, None, None)
    assert found.never_predicted == ["novel"]


def test_a_class_that_no_step_gives_is_named_even_where_it_does_not_occur():
    frame, labels, _ = trained(3)
    model = AsymmetricClassifier(max_steps=1).fit(frame, labels).model_
    absent = sorted(set(model.classes) - {model.classes[ending.label] for ending in model.endings})
    rows = ~labels.isin(absent)
    assert measured(model, frame[rows], labels[rows]).never_predicted == absent != []


@pytest.mark.parametrize("rows", [0, 1])
def test_what_is_undefined_is_null(rows):
    frame, labels, model = trained()
    found = measured(model, frame[:rows], labels[:rows])
    assert (found.roc_auc, found.average_precision, found.positive_class) == (None, None, None)
    assert (found.accuracy is None) == (rows == 0)
    json.loads(found.model_dump_json(), parse_constant=pytest.fail)


def test_size_is_bounded_for_many_classes():
    frame, _, model = trained()
    found = measured(model, pd.concat([frame] * 10), [f"class {row}" for row in range(3000)])
    assert (len(found.classes), len(found.confusion.labels), found.confusion.labels[-1]) == (1000, 51, None)
    assert np.sum(found.confusion.counts) == 3000


def test_size_is_bounded_for_a_long_list():
    rng = np.random.default_rng(0)
    frame, labels = pd.DataFrame({"x": rng.random(300)}), rng.choice(["a", "b"], 300)
    model = AsymmetricClassifier(strategy="strict", edit=False).fit(frame, labels).model_
    points = measured(model, frame, labels).accuracy_by_length
    assert len(points) <= 100 < len(model.steps)
    assert (points[0].steps, points[-1].steps, points[-1].accuracy) == (0, len(model.steps), 1)


def test_bad_input_names_its_row(case):
    frame, labels, model = case
    with pytest.raises(InvalidInput, match="row 699 is missing"):
        measured(model, frame, [*labels[:-1], None])
    with pytest.raises(InvalidInput, match="700 rows but 699 labels"):
        measured(model, frame, labels[1:])
    with pytest.raises(InvalidInput, match="Row 699, column 'age'"):
        measured(model, frame.assign(age=[None] * 699 + ["old"]), labels)


def test_trials_are_pooled_though_their_classes_differ():
    frame, labels, served = trained(3)
    labels, halves = labels.to_numpy(), np.array_split(np.arange(len(frame)), 2)
    fewer = labels != served.classes[0]
    fits = [AsymmetricClassifier().fit(frame[fewer], labels[fewer]), AsymmetricClassifier().fit(frame, labels)]
    trials = [trial_on(fit.model_, as_columns(frame), rows) for fit, rows in zip(fits, halves, strict=True)]
    found = measure_trials(served, trials, categories(labels), np.arange(len(frame)))
    scores = pd.concat(
        pd.DataFrame(fit.predict_proba(frame.iloc[rows]), columns=fit.classes_)
        for fit, rows in zip(fits, halves, strict=True)
    ).fillna(0)
    assert found.accuracy == found.accuracy_by_length[-1].accuracy == np.mean(scores.idxmax(axis=1) == labels)
    expected = [reference.roc_auc_score(labels == name, scores[name]) for name in scores]
    assert found.roc_auc == pytest.approx(np.mean(expected), abs=1e-4)


def test_never_predicted_describes_the_served_model_and_not_its_stand_in():
    frame, labels, whole = trained(3)
    short, rows = AsymmetricClassifier(max_steps=1).fit(frame, labels).model_, np.arange(len(frame))
    for served, stand_in in ((whole, short), (short, whole)):
        found = measure_trials(served, [trial_on(stand_in, as_columns(frame))], categories(labels), rows)
        assert set(found.never_predicted) == set(labels) - set(Model(served).predict(frame))


def test_plain_scores_in_runs_of_any_length_give_the_models_metrics(case):
    frame, labels, model = case
    probabilities = Model(model).predict_proba(frame)
    runs = [Scores(run.argmax(axis=1), run) for run in np.split(probabilities, [1, 1, 450])]
    found = ScoredRows(model.classes, categories(labels), lambda: runs).metrics()
    expected = measured(model, frame, labels)
    assert (found.confusion, found.by_threshold) == (expected.confusion, expected.by_threshold)
    assert (found.roc_auc, found.log_loss) == pytest.approx((expected.roc_auc, expected.log_loss), abs=1e-4)
    assert found.intervals.keys() == expected.intervals.keys()
