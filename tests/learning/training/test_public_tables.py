"""The default model is accurate on real tables, and stays much the same when a tenth of the rows is taken away.

The tables are those that ship with scikit-learn. Each figure is a mean over three splits, and each bound leaves room
for a processor that rounds differently and so takes another step.
"""

from collections import namedtuple

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lunecut import AsymmetricClassifier

Trial = namedtuple("Trial", "first second regression points labels")


def diabetes():
    """Whether a patient is among the three in ten whose illness goes furthest. The classes overlap widely."""
    points, progress = datasets.load_diabetes(return_X_y=True, scaled=False)
    return points, progress > np.quantile(progress, 0.7)


def digits():
    """The four that look most alike."""
    points, labels = datasets.load_digits(return_X_y=True)
    is_kept = np.isin(labels, [3, 5, 8, 9])
    return points[is_kept], labels[is_kept]


TABLES = {
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "diabetes": diabetes,
    "digits": digits,
}


def trial(points, labels, seed):
    points, later, labels, truth = train_test_split(points, labels, test_size=0.4, stratify=labels, random_state=seed)
    is_kept = np.random.default_rng(seed).random(len(labels)) < 0.9
    first, second = (AsymmetricClassifier().fit(points[rows], labels[rows]) for rows in (slice(None), is_kept))
    regression = make_pipeline(StandardScaler(), LogisticRegression()).fit(points, labels)
    return Trial(first, second, regression, later, truth)


@pytest.fixture(scope="module", params=TABLES)
def mean(request):
    """Gives a figure's mean over one table's trials."""
    trials = [trial(*TABLES[request.param](), seed) for seed in range(3)]
    return lambda figure: np.mean([figure(each) for each in trials])


def test_it_is_about_as_good_as_logistic_regression_which_suits_these_tables(mean):
    def loss(model, each):
        return log_loss(each.labels, model.predict_proba(each.points))

    def accuracy(model, each):
        return model.score(each.points, each.labels)

    assert mean(lambda each: accuracy(each.first, each) - accuracy(each.regression, each)) > -0.025
    assert mean(lambda each: loss(each.first, each) - loss(each.regression, each)) < 0.04


def test_a_retraining_gives_much_the_same_answers(mean):
    def moved(each):
        first, second = (model.predict_proba(each.points) for model in (each.first, each.second))
        return np.abs(first - second).sum(axis=1).mean() / 2

    assert mean(lambda each: np.mean(each.first.predict(each.points) == each.second.predict(each.points))) > 0.95
    assert mean(moved) < 0.06


def test_a_retraining_reads_much_the_same_columns_in_few_steps(mean):
    def shared(each):
        first, second = ({term.feature for term in model.model_.terms} for model in (each.first, each.second))
        return len(first & second) / len(first | second)

    assert mean(shared) > 0.6
    assert mean(lambda each: len(each.first.model_.steps) / len(each.first.classes_)) <= 1.25
