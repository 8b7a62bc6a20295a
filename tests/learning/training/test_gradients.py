"""Each gradient that was derived by hand, against finite differences."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from lunecut.data.rows.splits import FOLDS
from lunecut.learning.evidence import blend, linear, tree_growth
from lunecut.learning.evidence.rows import FoldedRows
from lunecut.learning.training.leads import Reading
from lunecut.learning.training.lesson import Lesson
from lunecut.learning.training.strict import calibration
from lunecut.model.probabilities import Leads, Odds
from lunecut.model.walk import Walker
from tests.model.lists import random_list, raw_of, table

ROWS = 60


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def handed_to_the_optimiser(monkeypatch, module, fit):
    calls = []

    def record(cost, start, **_):
        calls.append((cost, start))
        return SimpleNamespace(x=start)

    monkeypatch.setattr(module, "minimize", record)
    fit()
    return calls[0]


def assert_slopes(cost, point):
    assert cost(point)[1] == pytest.approx(approx_fprime(point, lambda at: cost(at)[0]), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("rates", [None, 0.7 * np.eye(3) + 0.1], ids=["noise", "rates"])
def test_the_blend(monkeypatch, rng, rates):
    problem = rng.normal(size=(2, 3, ROWS)).astype(np.float32), np.arange(ROWS) % 3, rng.uniform(0.5, 2, ROWS), rates
    cost, start = handed_to_the_optimiser(monkeypatch, blend, lambda: blend.Blend.fitted(*problem))
    assert_slopes(cost, start + rng.uniform(0, 0.3, len(start)))


def test_the_calibration_of_a_strict_list(monkeypatch, rng):
    frame = table(ROWS)
    model = random_list(0, frame)
    walker, targets = Walker(model), rng.dirichlet(np.ones(3), ROWS).T.astype(np.float32)
    lesson = Lesson(raw_of(model, frame), np.zeros(ROWS, int), targets, 0.0, 1.0)
    fit = partial(calibration.calibrate, walker, walker.labels, lesson)
    cost, start = handed_to_the_optimiser(monkeypatch, calibration, fit)
    point = start + rng.normal(0, 0.3, len(start))
    wanted = [(cost(point + nudge)[0] - cost(point - nudge)[0]) / 2e-3 for nudge in 1e-3 * np.eye(len(point))]
    assert cost(point)[1] == pytest.approx(wanted, rel=0.01, abs=0.02)


@pytest.mark.parametrize(("default", "apart"), [(2, None), (2, 0), (None, None)], ids=["list", "apart", "contest"])
def test_the_leads(rng, default, apart):
    reading = Reading(np.array([0, 0, 1, 2, 1]), default, 0.02, apart)
    margins, targets = rng.normal(0, 2, (5, 4)).astype(np.float32), rng.random((3, 4), np.float32)
    wanted = [
        (reading.loss(margins + nudge, targets, 2)[0] - reading.loss(margins - nudge, targets, 2)[0]) / 0.02
        for nudge in 0.01 * np.eye(20, dtype=np.float32).reshape(20, 5, 4)
    ]
    assert reading.loss(margins, targets, 2)[1].ravel() == pytest.approx(wanted, abs=2e-3)
    if default is not None:
        served = Leads(Odds(sharpness=[1.0] * 5, floors=[0.02] * 3, apart=apart), np.append(reading.labels, default))
        assert reading.chances(margins, 3, 1e-4) == pytest.approx(served.chances(margins), abs=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_trees(rng, classes):
    scores = rng.normal(size=(1 if classes == 2 else classes, ROWS)).astype(np.float32)
    codes, weights = np.arange(ROWS, dtype=np.int32) % classes, rng.uniform(0.5, 2, ROWS).astype(np.float32)

    def likelihoods(scores):
        return weights * np.log(softmax(linear.for_each_class(scores), axis=0)[codes, np.arange(ROWS)])

    slopes, curvatures = np.empty_like(scores), np.empty_like(scores)
    tree_growth._derivatives(scores, codes, weights, slopes, curvatures)
    for line, nudge in enumerate(1e-4 * np.eye(len(scores))[:, :, None]):
        up, level, down = (likelihoods(scores + sign * nudge) for sign in (1, 0, -1))
        assert slopes[line] == pytest.approx((up - down) / 2e-4, abs=1e-3)
        assert curvatures[line] == pytest.approx((2 * level - up - down) / 1e-8, abs=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_linear_member_ends_where_each_folds_loss_is_level(rng, classes):
    dense, sparse = rng.normal(size=(3, ROWS)).astype(np.float32), np.eye(4, dtype=np.float32)[np.arange(ROWS) % 4]
    codes, places = rng.integers(classes, size=ROWS), np.arange(ROWS)
    rows = FoldedRows(dense.T, codes, codes, rng.uniform(0.5, 2, ROWS), places, places, np.arange(classes))
    lines = 1 if classes == 2 else classes
    offsets = rng.normal(size=(lines, ROWS)).astype(np.float32)
    problem = linear._Problem(dense, rows, np.ones((lines, 1), np.float32), offsets)
    problem.extend([csr_array(sparse)], [np.ones(4)])
    for _ in range(4):
        problem.descend(np.full((7, 1, 1), 2, np.float32))

    def loss(weights, fold):
        scores = weights.reshape(7, -1).T @ np.vstack([dense, sparse.T]) + offsets
        logs = log_softmax(linear.for_each_class(scores), axis=0)[codes, places]
        return weights @ weights - logs @ (rows.weights * (rows.folds != fold))

    for fold in range(FOLDS):
        found = problem.weights[:, :, fold].ravel().astype(np.float64)
        assert np.abs(approx_fprime(found, loss, 1e-7, fold)).max() < 0.01
