from typing import get_args

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as reference

from lunecut.data.cells.columns import Categories
from lunecut.data.cells.frames import as_columns
from lunecut.learning.training.classifier import AsymmetricClassifier
from lunecut.model.doubt import Doubt
from lunecut.model.metrics.measure import measure
from lunecut.model.metrics.metrics import Headline
from lunecut.model.metrics.scores import Levels


def draw(rng, subjects, classes, rows_each=1, signal=1.5):
    """Rows of one subject share their label, and nearly their features."""
    codes = rng.choice(classes, subjects, p=[0.85, 0.15] if classes == 2 else None)
    units = np.arange(subjects).repeat(rows_each)
    points = (signal * np.eye(classes)[codes] + rng.normal(size=(subjects, classes)))[units]
    return points + 0.2 * rng.normal(size=points.shape), codes[units], units


def measured(model, points, codes, units):
    return measure(model, as_columns(points), Categories(codes, model.classes), units)


def fitted(rng, classes, **shape):
    model = AsymmetricClassifier().fit(*draw(rng, 400, classes, **shape)[:2]).model_
    return model.decided(Doubt(threshold=0.7, otherwise="a person"))  # so that it has every figure


@pytest.mark.parametrize(("classes", "subjects", "rows_each"), [(2, 300, 1), (2, 70, 8), (3, 60, 5)])
def test_intervals_hold_the_true_figure_about_95_times_in_100(classes, subjects, rows_each):
    rng = np.random.default_rng(0)
    model = fitted(rng, classes)
    true = measured(model, *draw(rng, 50_000, classes))
    samples = [measured(model, *draw(rng, subjects, classes, rows_each)) for _ in range(150)]
    for name in get_args(Headline):
        lows, highs = np.array([[one.intervals[name].low, one.intervals[name].high] for one in samples]).T
        figures = np.array([getattr(one, name) for one in samples])
        assert ((lows <= figures) & (figures <= highs)).all()
        assert np.mean((lows <= getattr(true, name)) & (getattr(true, name) <= highs)) >= 0.88, name
        assert np.mean(highs - lows) < 6.5 * figures.std(), name  # an exact interval is 3.9 deviations wide


@pytest.mark.parametrize("signal", [1.5, 30])
def test_accuracy_of_single_rows_gets_wilsons_interval_even_without_an_error(signal):
    rng = np.random.default_rng(0)
    found = measured(fitted(rng, 2, signal=signal), *draw(rng, 200, 2, signal=signal))
    expected = binomtest(round(found.accuracy * 200), 200).proportion_ci(method="wilson")
    assert list(dict(found.intervals["accuracy"]).values()) == pytest.approx(list(expected), abs=1e-3)


def test_copies_do_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    model, (points, codes, units) = fitted(rng, 2), draw(rng, 100, 2)
    copied = units.repeat(7)
    once, often = measured(model, points, codes, units), measured(model, points[copied], codes[copied], copied)
    for name in get_args(Headline):
        assert dict(often.intervals[name]) == pytest.approx(dict(once.intervals[name]))
    assert measured(model, points, codes, np.zeros(100, int)).intervals == {}


def test_influences_are_the_derivatives_by_a_rows_weight():
    rng = np.random.default_rng(0)
    own = rng.random(40) < 0.3
    scores = (rng.random(40) + 0.3 * own).round(1)
    levels = Levels(scores[own])
    levels.count(scores[~own], are_others=True)
    by_row = levels.ranking.influences()[:, own.astype(int), levels.ranks(scores)]
    figures = reference.roc_auc_score, reference.average_precision_score
    for figure, influences in zip(figures, by_row, strict=True):
        nudged = np.array([figure(own, scores, sample_weight=weights) for weights in 1 + 1e-6 * np.eye(40)])
        assert influences == pytest.approx((nudged - figure(own, scores)) / 1e-6, abs=1e-6)
